//! Reads and writes YAML. `serde_yaml` is no longer maintained, so only this module calls it.

mod anchors;
mod outline;
mod stop;
#[cfg(test)]
mod tests;

pub use outline::Outline;

use cudafit_text as text;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_yaml::Value;

/// Aliases may repeat this much, plus [`REPEAT_RATIO`] times the file. Each can repeat all that came before it.
const FREE_REPEATED_BYTES: usize = 4 << 20;

/// kubectl also refuses a large file of which 99% comes from aliases.
const REPEAT_RATIO: usize = 100;

/// The writer puts text with a NUL in double quotes, and leaves the second character as it is. That one is active
/// itself, so once every active character has been replaced, it stands nowhere else.
const ESCAPE_MARK: &str = "\0\u{202e}";
const WRITTEN_ESCAPE_MARK: &str = "\\0\u{202e}";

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
    #[error("its values lie too deep within each other, at line {0}")]
    TooDeep(usize),
    #[error("its aliases repeat more than {REPEAT_RATIO} times its own size")]
    TooManyAliases,
    #[error("{0}")]
    NotStrict(String),
}

/// The documents that are not empty, each with its position among all.
pub type Documents<V> = Vec<(usize, V)>;

/// JSON is read as well.
fn documents<V: DeserializeOwned + PartialEq + Default>(
    bytes: &[u8],
) -> Result<(Documents<V>, Outline), Error> {
    let text = text::decode(bytes).ok_or(Error::Encoding)?;
    let (all, outline) = match json_documents(&text) {
        Some(read) => read,
        None => yaml_documents(&text)?,
    };
    let mut documents: Documents<V> = all.into_iter().enumerate().collect();
    documents.retain(|(_, value)| *value != V::default());
    Ok((documents, outline))
}

/// JSON may be indented with tabs, which YAML forbids, and its documents follow each other with no separator.
fn json_documents<V: DeserializeOwned>(text: &str) -> Option<(Vec<V>, Outline)> {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter();
    let mut values = Vec::new();
    let mut parts = Vec::new();
    let mut start = 0;
    while let Some(value) = stream.next() {
        values.push(value.ok()?);
        parts.push(&text[start..stream.byte_offset()]);
        start = stream.byte_offset();
    }
    Some((values, Outline::of_json(&parts)))
}

/// `serde_yaml` takes quadratic time over deep nesting and over aliases, so the outline has to allow both first.
fn yaml_documents<V: DeserializeOwned>(text: &str) -> Result<(Vec<V>, Outline), Error> {
    let outline = Outline::of_yaml(text);
    if let Some(line) = outline.too_deep_at {
        return Err(Error::TooDeep(line));
    }
    let most_bytes = FREE_REPEATED_BYTES + REPEAT_RATIO * text.len();
    if outline.repeated_bytes > most_bytes {
        return Err(Error::TooManyAliases);
    }
    let written_out = text.len() + outline.repeated_bytes;
    let text = match &outline.stop {
        None => outline.anchors.made_unique(text),
        Some(stop) if stop.may_hide_too_much(text, written_out, most_bytes) => {
            return Err(Error::NotStrict(stop.problem.clone()));
        }
        // Like kubectl, `serde_yaml` accepts a few mistakes that the outline stops at.
        Some(_) => text.into(),
    };
    let values = serde_yaml::Deserializer::from_str(&text).map(V::deserialize);
    Ok((values.collect::<Result<_, _>>()?, outline))
}

/// Reads as kubectl does: merge keys are applied, and of two equal keys the last counts.
pub fn objects(bytes: &[u8]) -> Result<Documents<serde_json::Value>, Error> {
    Ok(objects_with_outline(bytes)?.0)
}

/// The same, with where their values lie.
pub fn objects_with_outline(
    bytes: &[u8],
) -> Result<(Documents<serde_json::Value>, Outline), Error> {
    let (mut objects, outline) = documents(bytes)?;
    for (_, object) in &mut objects {
        apply_merge_keys(object);
    }
    Ok((objects, outline))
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

/// A file with one document, in which no key is repeated. An empty file is an empty mapping.
pub fn from_slice<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    let (mut documents, _) = documents::<Value>(bytes)?;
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

/// It is safe to print. The writer by itself leaves some characters as they are that a terminal would act on.
pub fn to_string(value: &impl Serialize) -> Result<String, Error> {
    let written = serde_yaml::to_string(value)?;
    if !written.contains(needs_escape) {
        return Ok(written);
    }
    let marked = with_escapes_marked(serde_yaml::to_value(value)?);
    Ok(serde_yaml::to_string(&marked)?.replace(WRITTEN_ESCAPE_MARK, "\\u"))
}

fn needs_escape(c: char) -> bool {
    c != '\n' && text::is_active(c)
}

fn with_escapes_marked(value: Value) -> Value {
    match value {
        Value::String(text) => Value::String(mark_escapes(&text)),
        Value::Sequence(items) => items.into_iter().map(with_escapes_marked).collect(),
        Value::Mapping(entries) => {
            let mut marked = serde_yaml::Mapping::new();
            for (key, value) in entries {
                marked.insert(with_escapes_marked(key), with_escapes_marked(value));
            }
            Value::Mapping(marked)
        }
        Value::Tagged(mut tagged) => {
            tagged.value = with_escapes_marked(tagged.value);
            Value::Tagged(tagged)
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => value,
    }
}

fn mark_escapes(text: &str) -> String {
    let mut marked = String::new();
    for c in text.chars() {
        if needs_escape(c) {
            marked += &format!("{ESCAPE_MARK}{:04x}", u32::from(c));
        } else {
            marked.push(c);
        }
    }
    marked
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
