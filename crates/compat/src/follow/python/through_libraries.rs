//! Finds what installed libraries import from source trees, as those of editable installs are.

use super::{Reach, SysPath, editables::Editables};
use crate::{
    follow::Disk,
    trail::{Link, Trail},
};
use std::collections::{HashMap, VecDeque};

/// A top-level name, and the way to its importer.
pub(super) struct Wanted {
    pub(super) top: String,
    pub(super) reach: Reach,
    pub(super) trail: Trail,
}

#[derive(Default)]
pub(super) struct ThroughLibraries {
    /// For each top-level name, the surest way so far.
    reached: HashMap<String, Reach>,
    pending: VecDeque<Wanted>,
}

impl ThroughLibraries {
    pub(super) fn add(&mut self, top: &str, reach: Reach, trail: &Trail) {
        if self.reached.get(top).is_none_or(|known| *known < reach) {
            self.reached.insert(top.to_owned(), reach);
            self.pending.push_back(Wanted {
                top: top.to_owned(),
                reach,
                trail: trail.clone(),
            });
        }
    }

    pub(super) fn pop(&mut self) -> Option<Wanted> {
        self.pending.pop_front()
    }

    /// Adds what the library of that name imports. False if no library supplies all of it.
    pub(super) fn pass(
        &mut self,
        wanted: &Wanted,
        sys_path: &SysPath,
        editables: &Editables,
        disk: &Disk,
    ) -> bool {
        let sites = sys_path.sites_with(&wanted.top, disk);
        if sites.is_empty() || editables.has(&wanted.top) {
            return false;
        }
        let trail = wanted.trail.then(Link::Imports, &wanted.top);
        for library in sites.iter().filter_map(|it| disk.library(it, &wanted.top)) {
            // What an engine imports is a part of it.
            if !library.loads.is_empty() {
                continue;
            }
            for top in &library.imports {
                self.add(top, wanted.reach, &trail);
            }
            for top in &library.builds_on {
                self.add(top, wanted.reach.min(Reach::Usual), &trail);
            }
        }
        true
    }
}
