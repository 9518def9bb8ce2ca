//! Reads conda's record of a package. Its lists may be of any length, so each string is used as it passes.

use super::{MAX_LINE_BYTES, Metadata, short};
use cudafit_facts::package_name;
use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor},
};
use std::fmt;

pub(super) fn parse(bytes: &[u8]) -> Option<Metadata> {
    // The error for a string in the place of an object would quote all of it.
    if !bytes.trim_ascii_start().starts_with(b"{") {
        return None;
    }
    let mut json = serde_json::Deserializer::from_slice(bytes);
    let metadata = json.deserialize_map(Record).ok()?;
    (!metadata.name.is_empty()).then_some(metadata)
}

#[derive(Deserialize)]
#[serde(field_identifier, rename_all = "lowercase")]
enum Field {
    Name,
    Version,
    Depends,
    Files,
    #[serde(other)]
    Other,
}

struct Record;

impl<'de> Visitor<'de> for Record {
    type Value = Metadata;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a package's record")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Metadata, A::Error> {
        let mut metadata = Metadata::default();
        while let Some(field) = map.next_key()? {
            let add: fn(&mut Metadata, &str) = match field {
                Field::Name => |it, name| it.name = package_name(&short(name)),
                Field::Version => |it, version| it.version = short(version),
                Field::Depends => Metadata::add_requirement,
                Field::Files => |metadata, file| metadata.add_file(file, None),
                Field::Other => {
                    map.next_value::<IgnoredAny>()?;
                    continue;
                }
            };
            map.next_value_seed(&mut Strings {
                metadata: &mut metadata,
                add,
            })?;
        }
        Ok(metadata)
    }
}

/// Adds a string, or each of a list.
struct Strings<'a> {
    metadata: &'a mut Metadata,
    add: fn(&mut Metadata, &str),
}

impl<'de> DeserializeSeed<'de> for &mut Strings<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Strings<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("strings")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<(), E> {
        if text.len() <= MAX_LINE_BYTES {
            (self.add)(self.metadata, text);
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        while list.next_element_seed(&mut *self)?.is_some() {}
        Ok(())
    }
}
