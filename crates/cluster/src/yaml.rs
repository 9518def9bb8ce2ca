//! Reads and writes YAML. `serde_yaml` is no longer maintained, so only this module calls it.

use cudafit_compat::text;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_yaml::Value;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it is not UTF-8 or UTF-16 text")]
    Encoding,
    #[error(transparent)]
    Syntax(#[from] serde_yaml::Error),
    #[error("{key}: {problem}")]
    Value { key: String, problem: String },
    #[error("it holds {0} documents, and one is expected")]
    Several(usize),
}

/// The documents that are not empty, with merge keys applied. JSON is read as well.
fn values(bytes: &[u8]) -> Result<Vec<Value>, Error> {
    let text = text::decode(bytes).ok_or(Error::Encoding)?;
    // JSON may be indented with tabs, which YAML forbids.
    if let Ok(value) = serde_json::from_str::<Value>(&text) {
        return Ok(Vec::from_iter(Some(value).filter(|value| !value.is_null())));
    }
    let mut values = Vec::new();
    for document in serde_yaml::Deserializer::from_str(&text) {
        let mut value = Value::deserialize(document)?;
        value.apply_merge()?;
        values.extend(Some(value).filter(|value| !value.is_null()));
    }
    Ok(values)
}

fn typed<T: DeserializeOwned>(value: Value) -> Result<T, Error> {
    serde_path_to_error::deserialize(value)
        .map_err(|error| Error::Value { key: error.path().to_string(), problem: error.inner().to_string() })
}

pub fn documents<T: DeserializeOwned>(bytes: &[u8]) -> Result<Vec<T>, Error> {
    values(bytes)?.into_iter().map(typed).collect()
}

/// A file with one document. An empty file is an empty mapping.
pub fn from_slice<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    let mut values = values(bytes)?;
    if values.len() > 1 {
        return Err(Error::Several(values.len()));
    }
    typed(values.pop().unwrap_or(Value::Mapping(Default::default())))
}

pub fn to_string(value: &impl Serialize) -> Result<String, Error> {
    Ok(serde_yaml::to_string(value)?)
}

/// For fields such as `driver: 535`, which people do not quote.
pub fn text_or_integer<'de, D: serde::Deserializer<'de>, T: std::str::FromStr<Err: std::fmt::Display>>(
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
