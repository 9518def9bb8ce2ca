//! Knows the files that configure glibc's loader, and reads its cache.

use crate::{Error, limits, memory::weight, names};

pub(crate) const CACHE: &str = "/etc/ld.so.cache";
pub(crate) const CONF: &str = "/etc/ld.so.conf";
pub(crate) const PRELOAD: &str = "/etc/ld.so.preload";

/// The start of the cache's header. Before glibc 2.32 a table in an older format comes first.
const MAGIC: &[u8] = b"glibc-ld.so.cache1.1";
const HEADER_BYTES: usize = 48;
const ENTRY_BYTES: usize = 24;

// The offsets of u32 fields, in the header and in an entry. Names and paths are offsets from the header.
const COUNT: usize = 20;
const FLAGS: usize = 0;
const NAME: usize = 4;
const PATH: usize = 8;

/// None of these is set for a 32-bit x86 library.
const ARCHITECTURE_FLAGS: usize = 0xff00;

/// Real caches have a few thousand entries, with short paths.
const MAX_STRING: usize = 512;

pub(crate) fn is_text(path: &str) -> bool {
    path == PRELOAD || path.contains("/ld.so.conf")
}

/// The names and paths of the 64-bit libraries, in the loader's order of preference.
///
/// With only some of them a library could seem to be missing, so too many are an error.
pub(crate) fn parse_cache(bytes: &[u8]) -> Result<Vec<(String, String)>, Error> {
    let Some(start) = memchr::memmem::find(bytes, MAGIC) else {
        return Ok(Vec::new());
    };
    let cache = &bytes[start..];
    let count = number_at(cache, COUNT).unwrap_or(0);
    let mut entries = Vec::new();
    let mut total = 0;
    for index in 0..count.min(cache.len() / ENTRY_BYTES) {
        let Some((name, path)) = entry_at(cache, HEADER_BYTES + ENTRY_BYTES * index) else {
            continue;
        };
        total += weight::of_texts([&name, &path]);
        if total > limits::METADATA_FACT_BYTES {
            return Err(Error::Limit {
                what: "bytes of entries in ld.so.cache",
                limit: limits::METADATA_FACT_BYTES as u64,
            });
        }
        entries.push((name, path));
    }
    Ok(entries)
}

fn entry_at(cache: &[u8], at: usize) -> Option<(String, String)> {
    if number_at(cache, at + FLAGS)? & ARCHITECTURE_FLAGS == 0 {
        return None;
    }
    let name = string_at(cache, number_at(cache, at + NAME)?)?;
    let path = string_at(cache, number_at(cache, at + PATH)?)?;
    Some((name, path))
}

fn number_at(cache: &[u8], at: usize) -> Option<usize> {
    Some(u32::from_le_bytes(*cache.get(at..)?.first_chunk()?) as usize)
}

fn string_at(cache: &[u8], at: usize) -> Option<String> {
    let rest = cache.get(at..)?;
    let length = memchr::memchr(0, &rest[..rest.len().min(MAX_STRING)])?;
    Some(names::text(&rest[..length]).into_owned())
}
