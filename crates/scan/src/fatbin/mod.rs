//! Finds fatbin containers in a stream and reads their headers. Of a payload only the start is looked at.

mod containers;
pub(crate) mod cubin;
mod format;
mod payload;

pub(crate) use containers::Containers;
use cudafit_facts::{Entry, EntryKind};
pub(crate) use format::MAGIC;

use crate::{limits, ptx, window::Window};
use containers::Contents;
use format::{CONTAINER_HEADER, EntryHeader, MIN_ENTRY_HEADER};
use memchr::memmem::Finder;
use std::{collections::BTreeSet, io, sync::LazyLock};

/// How far past its share of the stream an observer may look.
pub(crate) const LOOKAHEAD: usize = 128;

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
        let bytes = window.fill(2 * LOOKAHEAD)?;
        let hit = FINDER.find(bytes);
        let length = match hit {
            Some(at) => at,
            None if bytes.len() < 2 * LOOKAHEAD => bytes.len(),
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
            let mut toolkit = None;
            let contents = read_container(window, &mut toolkit)?;
            containers.toolkit = containers.toolkit.into_iter().chain(toolkit).min();
            containers.add(start..window.position(), contents);
        }
    }
    Ok(containers)
}

/// `None` unless the entries fill the container exactly. One toolkit writes them all.
fn read_container(window: &mut Window, toolkit: &mut Option<u16>) -> io::Result<Option<Contents>> {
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
        let Some(entry_size) = read_entry(window, left, &mut contents, toolkit)? else {
            return Ok(None);
        };
        left -= entry_size;
    }
    Ok(Some(contents))
}

/// Adds the next entry to `contents`, and gives its size. `None` if it makes no sense or is larger than `room`.
fn read_entry(
    window: &mut Window,
    room: u64,
    contents: &mut Contents,
    toolkit: &mut Option<u16>,
) -> io::Result<Option<u64>> {
    let Some((header_size, entry_size)) = EntryHeader(window.fill(MIN_ENTRY_HEADER)?).sizes()
    else {
        return Ok(None);
    };
    if entry_size > room {
        return Ok(None);
    }
    let header = window.fill(header_size)?.get(..header_size);
    let Some(mut members) = header.and_then(|header| EntryHeader(header).members()) else {
        return Ok(None);
    };
    // The members of a group share one payload, and only nvcc writes those.
    if let [(entry, _)] = &mut members[..]
        && !entry.grouped
    {
        match entry.kind {
            EntryKind::Ptx(_) => {
                let start = start_of_payload(window, entry, header_size, entry_size)?;
                believe_directives(entry, &start);
            }
            EntryKind::Cubin if toolkit.is_none() => {
                let start = start_of_payload(window, entry, header_size, entry_size)?;
                *toolkit = cubin::toolkit_of_start(&start);
            }
            _ => {}
        }
    }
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

fn start_of_payload(
    window: &mut Window,
    entry: &Entry,
    header_size: usize,
    entry_size: u64,
) -> io::Result<Vec<u8>> {
    let wanted = header_size + payload::stored_bytes(entry.compression);
    let end = entry_size.min(wanted as u64) as usize;
    let stored = window.fill(end)?.get(header_size..end);
    Ok(payload::start(
        stored.unwrap_or_default(),
        entry.compression,
    ))
}

/// The driver compiles the text, whatever its header says. Compilers other than nvcc leave the `a` out of that.
fn believe_directives(entry: &mut Entry, start: &[u8]) {
    if let Some(stated) = ptx::of_module(start) {
        entry.kind = stated.kind;
        entry.target = stated.target;
    }
}
