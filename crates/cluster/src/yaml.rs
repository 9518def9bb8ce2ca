//! Reads and writes YAML. `serde_yaml` is no longer maintained, so only this module calls it.

use cudafit_text as text;
use serde::{
    Deserialize, Serialize,
    de::{self, DeserializeOwned, DeserializeSeed, IgnoredAny},
};
use serde_yaml::Value;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it is not UTF-8 or UTF-16 text")]
    Encoding,
    // The parser leaves out the position if it is the very start.
    #[error("{0}{line}", line = if .0.location().is_some_and(|at| at.index() == 0) { ", at line 1" } else { "" })]
    Syntax(#[from] serde_yaml::Error),
    #[error("{key}: {problem}")]
    Value { key: String, problem: String },
    #[error("it holds {0} documents, and one is expected")]
    Several(usize),
}

/// The documents that are not empty, each with its position among all. JSON is read as well.
fn documents<V: DeserializeOwned + PartialEq + Default>(
    bytes: &[u8],
) -> Result<Vec<(usize, V)>, Error> {
    let text = text::decode(bytes).ok_or(Error::Encoding)?;
    // JSON may be indented with tabs, which YAML forbids, and its documents follow each other with no separator.
    let as_json = serde_json::Deserializer::from_str(&text)
        .into_iter()
        .collect::<Result<Vec<V>, _>>();
    let all = match as_json {
        Ok(all) => all,
        Err(_) => serde_yaml::Deserializer::from_str(&text)
            .map(V::deserialize)
            .collect::<Result<_, _>>()?,
    };
    Ok(all
        .into_iter()
        .enumerate()
        .filter(|(_, value)| *value != V::default())
        .collect())
}

/// Reads as kubectl does: merge keys are applied, and of two equal keys the last counts.
pub fn objects(bytes: &[u8]) -> Result<Vec<(usize, serde_json::Value)>, Error> {
    let mut objects = documents(bytes)?;
    for (_, object) in &mut objects {
        apply_merge_keys(object);
    }
    Ok(objects)
}

fn apply_merge_keys(value: &mut serde_json::Value) {
    value
        .as_array_mut()
        .into_iter()
        .flatten()
        .for_each(apply_merge_keys);
    let Some(object) = value.as_object_mut() else {
        return;
    };
    object.values_mut().for_each(apply_merge_keys);
    let bases = match object.remove("<<") {
        Some(serde_json::Value::Array(bases)) => bases,
        one => Vec::from_iter(one),
    };
    for (key, value) in bases
        .iter()
        .filter_map(serde_json::Value::as_object)
        .flatten()
    {
        object.entry(key).or_insert_with(|| value.clone());
    }
}

/// The line of a value in one of the documents, or else of the nearest value that holds it.
pub fn line_of(bytes: &[u8], document: usize, path: &[String]) -> Option<usize> {
    // The parser tells a position only with an error.
    let text = text::decode(bytes)?;
    let error = Seek(path)
        .deserialize(
            serde_yaml::Deserializer::from_str(&text)
                .take(document + 1)
                .last()?,
        )
        .err()?;
    Some(error.location()?.line())
}

/// Fails at the end of its path.
#[derive(Clone, Copy)]
struct Seek<'a>(&'a [String]);

impl<'de> DeserializeSeed<'de> for Seek<'_> {
    type Value = ();

    fn deserialize<D: serde::Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> de::Visitor<'de> for Seek<'_> {
    type Value = ();

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("nothing")
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            match self.0.split_first().filter(|(wanted, _)| **wanted == key) {
                Some((_, rest)) => return map.next_value_seed(Seek(rest)),
                None => map.next_value::<IgnoredAny>()?,
            };
        }
        Err(de::Error::custom("here"))
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        if let Some(index) = self.0.first().and_then(|index| index.parse::<usize>().ok()) {
            (0..index).try_for_each(|_| items.next_element::<IgnoredAny>().map(drop))?;
            items.next_element_seed(Seek(&self.0[1..]))?;
        }
        Err(de::Error::custom("here"))
    }
}

/// A file with one document, in which no key is repeated. An empty file is an empty mapping.
pub fn from_slice<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    let mut documents = documents::<Value>(bytes)?;
    if documents.len() > 1 {
        return Err(Error::Several(documents.len()));
    }
    let mut value = documents
        .pop()
        .map_or(Value::Mapping(Default::default()), |(_, value)| value);
    value.apply_merge()?;
    serde_path_to_error::deserialize(value).map_err(|error| Error::Value {
        key: error.path().to_string(),
        problem: error.inner().to_string(),
    })
}

pub fn to_string(value: &impl Serialize) -> Result<String, Error> {
    Ok(serde_yaml::to_string(value)?)
}

/// For fields such as `driver: 535`, which people do not quote.
pub fn text_or_integer<
    'de,
    D: serde::Deserializer<'de>,
    T: std::str::FromStr<Err: std::fmt::Display>,
>(
    deserializer: D,
) -> Result<T, D::Error> {
    use serde::de::Error;
    match Value::deserialize(deserializer)? {
        Value::String(text) => text.parse().map_err(D::Error::custom),
        // 8.6 is exact, but 570.10 would lose its zero.
        Value::Number(number) if number.is_f64() && number.as_f64() >= Some(100.0) => {
            Err(D::Error::custom("put this version in quotes"))
        }
        Value::Number(number) => number.to_string().parse().map_err(D::Error::custom),
        _ => Err(D::Error::custom("expected text")),
    }
}
