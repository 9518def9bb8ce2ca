//! Collects the containers of one file, and sums them up as kernel sets.

use crate::limits;
use cudafit_facts::{Entry, KernelSet, Section};
use std::{
    collections::{BTreeSet, HashMap},
    ops::Range,
};

/// What one container holds.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Contents {
    pub(super) entries: BTreeSet<Entry>,
    /// All of them are too small to hold a kernel.
    pub(super) empty: bool,
}

/// Numbers the distinct contents. A file has thousands of containers, and only a few of those.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct ContentsId(usize);

#[derive(Default)]
struct Total {
    containers: u64,
    bytes: u64,
}

/// Which section each is in is known only once the file has ended.
#[derive(Default)]
pub(crate) struct Containers {
    found: Vec<(Range<u64>, ContentsId)>,
    ids: HashMap<Contents, ContentsId>,
    /// In all of those.
    entries: usize,
    /// Where a container began and then made no sense.
    pub(crate) broken: Vec<u64>,
    pub(crate) over_limit: bool,
    /// The oldest major version that any cubin was seen to come from.
    pub(crate) toolkit: Option<u16>,
}

impl Containers {
    /// One without contents is broken.
    pub(super) fn add(&mut self, range: Range<u64>, contents: Option<Contents>) {
        if self.found.len() + self.broken.len() >= limits::CONTAINERS
            || self.ids.len() >= limits::KERNEL_SETS
            || self.entries >= limits::KERNEL_SET_ENTRIES
        {
            self.over_limit = true;
            return;
        }
        let Some(contents) = contents else {
            self.broken.push(range.start);
            return;
        };
        let next_id = ContentsId(self.ids.len());
        let entries = contents.entries.len();
        let id = *self.ids.entry(contents).or_insert(next_id);
        if id == next_id {
            self.entries += entries;
        }
        self.found.push((range, id));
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
        let mut totals: HashMap<ContentsId, HashMap<Section, Total>> = HashMap::new();
        for (range, id) in &self.found {
            let by_section = totals.entry(*id).or_default();
            let total = by_section.entry(section_at(range.start)).or_default();
            total.containers += 1;
            total.bytes += range.end - range.start;
        }
        let mut sets = Vec::new();
        for (contents, id) in self.ids {
            if contents.entries.is_empty() {
                continue;
            }
            for (section, total) in totals.remove(&id).unwrap_or_default() {
                let set = KernelSet {
                    entries: contents.entries.clone(),
                    section,
                    empty: contents.empty,
                    containers: total.containers,
                    bytes: total.bytes,
                };
                set.add_to(&mut sets);
            }
        }
        sets
    }
}
