//! Finds fatbin containers in a stream and reads their headers. All but the smallest payloads are skipped.

mod containers;
pub(crate) mod cubin;
mod format;

pub(crate) use containers::Containers;
pub(crate) use format::MAGIC;

use crate::{limits, window::Window};
use containers::Contents;
use format::{CONTAINER_HEADER, EntryHeader, MIN_ENTRY_HEADER};
use memchr::memmem::Finder;
use std::{collections::BTreeSet, io, sync::LazyLock};

/// How far past its share of the stream an observer may look.
pub(crate) const LOOKAHEAD: usize = 64;

/// How a report words the damage.
pub(crate) const BROKEN_HEADERS: &str = "its fatbin headers make no sense";

/// Reads to the end of the file. `observe` gets each stretch outside containers: its offset, its length,
/// and its bytes with up to [`LOOKAHEAD`] more.
pub(crate) fn find(
    window: &mut Window,
    mut observe: impl FnMut(u64, usize, &[u8]),
) -> io::Result<Containers> {
    static FINDER: LazyLock<Finder> = LazyLock::new(|| Finder::new(&MAGIC));
    let mut containers = Containers::default();
    while window.remaining() > 0 {
        let position = window.position();
        let remaining = window.remaining();
        let bytes = window.fill(2 * LOOKAHEAD)?;
        let hit = FINDER.find(bytes);
        let length = match hit {
            Some(at) => at,
            None if bytes.len() as u64 == remaining => bytes.len(),
            // A magic number may lie across the end.
            None => bytes.len() - LOOKAHEAD,
        };
        observe(
            position,
            length,
            &bytes[..bytes.len().min(length + LOOKAHEAD)],
        );
        window.skip(length as u64)?;
        if hit.is_some() {
            let start = window.position();
            let contents = read_container(window)?;
            containers.add(start..window.position(), contents);
        }
    }
    Ok(containers)
}

/// `None` unless the entries fill the container exactly.
fn read_container(window: &mut Window) -> io::Result<Option<Contents>> {
    let size = format::container_size(window.fill(CONTAINER_HEADER)?);
    window.skip(MAGIC.len() as u64)?;
    let rest = (CONTAINER_HEADER - MAGIC.len()) as u64;
    let Some(mut left) = size.filter(|size| size.saturating_add(rest) <= window.remaining()) else {
        return Ok(None);
    };
    window.skip(rest)?;
    let mut contents = Contents {
        entries: BTreeSet::new(),
        empty: true,
    };
    while left > 0 {
        let Some(entry_size) = read_entry(window, left, &mut contents)? else {
            return Ok(None);
        };
        left -= entry_size;
    }
    Ok(Some(contents))
}

/// Adds the next entry to `contents`, and gives its size. `None` if it makes no sense or is larger than `room`.
fn read_entry(window: &mut Window, room: u64, contents: &mut Contents) -> io::Result<Option<u64>> {
    let Some((header_size, entry_size)) = EntryHeader(window.fill(MIN_ENTRY_HEADER)?).sizes()
    else {
        return Ok(None);
    };
    if entry_size > room {
        return Ok(None);
    }
    let header = window.fill(header_size)?.get(..header_size);
    let Some(members) = header.and_then(|header| EntryHeader(header).members()) else {
        return Ok(None);
    };
    let payload = if entry_size <= format::SMALL_ENTRY {
        EntryHeader(window.fill(entry_size as usize)?).payload()
    } else {
        None
    };
    for (entry, unpacked_size) in members {
        contents.empty &= format::is_empty(&entry, unpacked_size, payload);
        contents.entries.insert(entry);
    }
    if contents.entries.len() > limits::CONTAINER_ENTRIES {
        return Ok(None);
    }
    window.skip(entry_size)?;
    Ok(Some(entry_size))
}
