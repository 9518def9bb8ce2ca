//! Knows the files that configure glibc's loader, and reads its cache.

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
const MAX_ENTRIES: usize = 100_000;
const MAX_STRING: usize = 512;

pub(crate) fn is_text(path: &str) -> bool {
    path == PRELOAD || path.contains("/ld.so.conf")
}

/// The names and paths of the 64-bit libraries, in the loader's order of preference.
pub(crate) fn parse_cache(bytes: &[u8]) -> Vec<(String, String)> {
    let Some(start) = memchr::memmem::find(bytes, MAGIC) else {
        return Vec::new();
    };
    let cache = &bytes[start..];
    let count = number_at(cache, COUNT).unwrap_or(0).min(MAX_ENTRIES);
    (0..count)
        .filter_map(|index| entry_at(cache, HEADER_BYTES + ENTRY_BYTES * index))
        .collect()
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
    Some(String::from_utf8_lossy(&rest[..length]).into_owned())
}
