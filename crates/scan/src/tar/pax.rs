//! The records of a PAX header, each of the form `LENGTH KEY=VALUE\n`.

use super::malformed;
use std::io;

/// Those that we use. An empty value counts as none.
#[derive(Default)]
pub(super) struct Records {
    pub(super) path: Vec<u8>,
    pub(super) target: Vec<u8>,
    size: Vec<u8>,
    pub(super) sparse: SparseRecords,
}

/// Those named `GNU.sparse.*`.
#[derive(Default)]
pub(super) struct SparseRecords {
    pub(super) major: Vec<u8>,
    pub(super) minor: Vec<u8>,
    pub(super) path: Vec<u8>,
    pub(super) size: Vec<u8>,
    pub(super) real_size: Vec<u8>,
    /// Offsets and lengths in turn, between commas.
    pub(super) map: Vec<u8>,
}

impl Records {
    pub(super) fn parse(mut body: &[u8]) -> io::Result<Self> {
        let mut records = Self::default();
        // Version 0.0 of the sparse format has a record for each number of the map.
        let mut listed = Vec::new();
        while !body.is_empty() {
            let Some((key, value)) = take_record(&mut body) else {
                return Err(malformed("a PAX header has a malformed record"));
            };
            if matches!(key, b"GNU.sparse.offset" | b"GNU.sparse.numbytes") {
                listed.push(value);
            } else if let Some(field) = records.field(key) {
                *field = value.to_vec();
            }
        }
        if !listed.is_empty() {
            records.sparse.map = listed.join(&b',');
        }
        Ok(records)
    }

    fn field(&mut self, key: &[u8]) -> Option<&mut Vec<u8>> {
        Some(match key {
            b"path" => &mut self.path,
            b"linkpath" => &mut self.target,
            b"size" => &mut self.size,
            b"GNU.sparse.major" => &mut self.sparse.major,
            b"GNU.sparse.minor" => &mut self.sparse.minor,
            b"GNU.sparse.name" => &mut self.sparse.path,
            b"GNU.sparse.size" => &mut self.sparse.size,
            b"GNU.sparse.realsize" => &mut self.sparse.real_size,
            b"GNU.sparse.map" => &mut self.sparse.map,
            _ => return None,
        })
    }

    pub(super) fn size(&self) -> io::Result<Option<u64>> {
        if self.size.is_empty() {
            return Ok(None);
        }
        decimal(&self.size).map(Some)
    }
}

/// Only its length says where a record ends, since a value may hold newlines.
fn take_record<'a>(body: &mut &'a [u8]) -> Option<(&'a [u8], &'a [u8])> {
    let space = memchr::memchr(b' ', body)?;
    let length = usize::try_from(decimal(&body[..space]).ok()?).ok()?;
    let record = body.split_off(..length)?;
    let pair = record.get(space + 1..)?.strip_suffix(b"\n")?;
    let equals = memchr::memchr(b'=', pair)?;
    Some((&pair[..equals], &pair[equals + 1..]))
}

pub(super) fn decimal(digits: &[u8]) -> io::Result<u64> {
    let signed: Option<i64> = str::from_utf8(digits).ok().and_then(|it| it.parse().ok());
    let value = signed.and_then(|it| u64::try_from(it).ok());
    value.ok_or_else(|| malformed("a PAX header has a malformed number"))
}
