//! Finds fatbin containers in a stream and reads their headers. All but the smallest payloads are skipped.

pub(crate) mod cubin;
mod format;

pub(crate) use format::MAGIC;

use crate::{limits, window::Window};
use cudafit_facts::{Entry, KernelSet, Section};
use format::{CONTAINER_HEADER, EntryHeader, MIN_ENTRY_HEADER};
use memchr::memmem::Finder;
use std::{
    collections::{BTreeSet, HashMap},
    io,
    ops::Range,
    sync::LazyLock,
};

/// How far past its share of the stream an observer may look.
pub(crate) const LOOKAHEAD: usize = 64;

/// A container's entries, and whether all are too small to hold a kernel.
type Contents = (BTreeSet<Entry>, bool);

/// The containers of one file. Which section each is in is known only once the file has ended.
#[derive(Default)]
pub(crate) struct Containers {
    /// Each with the number of its contents.
    found: Vec<(Range<u64>, usize)>,
    contents: HashMap<Contents, usize>,
    /// Where a container began and then made no sense.
    pub(crate) broken: Vec<u64>,
    pub(crate) over_limit: bool,
}

/// Reads to the end of the file. `observe` gets each stretch outside containers: its offset, its length,
/// and its bytes with up to [`LOOKAHEAD`] more.
pub(crate) fn find(
    window: &mut Window,
    mut observe: impl FnMut(u64, usize, &[u8]),
) -> io::Result<Containers> {
    static FINDER: LazyLock<Finder> = LazyLock::new(|| Finder::new(&MAGIC));
    let mut containers = Containers::default();
    while window.remaining() > 0 {
        let (position, remaining) = (window.position(), window.remaining());
        let bytes = window.fill(2 * LOOKAHEAD)?;
        let hit = FINDER.find(bytes);
        let length = hit.unwrap_or(if bytes.len() as u64 == remaining {
            bytes.len()
        } else {
            bytes.len() - LOOKAHEAD
        });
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
    let (mut entries, mut empty) = (BTreeSet::new(), true);
    while left > 0 {
        let Some((header_size, total)) = EntryHeader(window.fill(MIN_ENTRY_HEADER)?)
            .sizes()
            .filter(|(_, total)| *total <= left)
        else {
            return Ok(None);
        };
        let Some(members) = window
            .fill(header_size)?
            .get(..header_size)
            .and_then(|header| EntryHeader(header).members())
        else {
            return Ok(None);
        };
        let small = if total <= format::SMALL_ENTRY {
            Some(EntryHeader(window.fill(total as usize)?))
        } else {
            None
        };
        let payload = small.as_ref().and_then(EntryHeader::payload);
        for (entry, unpacked_size) in members {
            empty &= format::is_empty(&entry, unpacked_size, payload);
            entries.insert(entry);
        }
        if entries.len() > limits::CONTAINER_ENTRIES {
            return Ok(None);
        }
        window.skip(total)?;
        left -= total;
    }
    Ok(Some((entries, empty)))
}

impl Containers {
    fn add(&mut self, range: Range<u64>, contents: Option<Contents>) {
        if self.found.len() + self.broken.len() >= limits::CONTAINERS
            || self.contents.len() >= limits::KERNEL_SETS
        {
            self.over_limit = true;
            return;
        }
        match contents {
            None => self.broken.push(range.start),
            Some(contents) => {
                let next = self.contents.len();
                self.found
                    .push((range, *self.contents.entry(contents).or_insert(next)));
            }
        }
    }

    /// How many bytes of `range` containers account for.
    pub(crate) fn coverage(&self, range: &Range<u64>) -> u64 {
        self.found
            .iter()
            .filter(|(found, _)| range.contains(&found.start))
            .map(|(found, _)| found.end - found.start)
            .sum()
    }

    pub(crate) fn into_sets(self, section_at: impl Fn(u64) -> Section) -> Vec<KernelSet> {
        let mut totals: HashMap<usize, HashMap<Section, (u64, u64)>> = HashMap::new();
        for (range, contents) in &self.found {
            let (containers, bytes) = totals
                .entry(*contents)
                .or_default()
                .entry(section_at(range.start))
                .or_default();
            *containers += 1;
            *bytes += range.end - range.start;
        }
        let mut sets = Vec::new();
        for ((entries, empty), number) in self
            .contents
            .into_iter()
            .filter(|((entries, _), _)| !entries.is_empty())
        {
            for (section, (containers, bytes)) in totals.remove(&number).unwrap_or_default() {
                KernelSet {
                    entries: entries.clone(),
                    section,
                    empty,
                    containers,
                    bytes,
                }
                .add_to(&mut sets);
            }
        }
        sets
    }
}
