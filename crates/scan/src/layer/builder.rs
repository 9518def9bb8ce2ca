//! Makes a layer of its entries, whatever they are read from.

use super::{Change, Hashed, Layer, collector::Collector, hash};
use crate::{
    Error, Memory, archive::Allowance, file, limits, memory::Lender, names, window::Scratch,
};
use cudafit_facts::path;
use std::{
    collections::HashMap,
    io::{self, Read},
    sync::Arc,
};

/// OCI writes a deletion as a file named by this prefix and the deleted name.
const WHITEOUT_PREFIX: &str = ".wh.";

/// In place of the deleted name, it deletes all that lower layers have in the directory.
const OPAQUE_MARKER: &str = ".wh..opq";

pub(crate) struct Builder {
    facts: Collector,
    /// By the hash of a path, the index of the last change there.
    latest: HashMap<u64, usize>,
    entries: u64,
    scratch: Scratch,
    allowance: Allowance,
}

pub(crate) enum LayerEntry<'a> {
    File {
        size: u64,
        content: &'a mut dyn Read,
    },
    Dir,
    Symlink(&'a str),
    HardLink(&'a str),
    /// A device or a pipe.
    Other,
}

impl Default for Builder {
    /// For a layer that is an image by itself.
    fn default() -> Self {
        let memory = Memory::default();
        Self::new(&memory, memory.lender(0))
    }
}

impl Builder {
    pub(crate) fn new(memory: &Memory, lender: Lender) -> Self {
        Self {
            facts: Collector::new(memory),
            latest: HashMap::new(),
            entries: 0,
            scratch: Scratch::new(lender),
            allowance: Allowance::default(),
        }
    }

    /// Errors of our own come wrapped, as [`Error::from_stream`] expects.
    pub(crate) fn add(&mut self, path: &str, entry: LayerEntry) -> io::Result<()> {
        let memory = &self.facts.memory;
        memory.check_not_recalled().map_err(io::Error::other)?;
        self.count_entry()?;
        let path = path::clean(path);
        if path.is_empty() || names::is_too_long(&path[1..]) {
            return Ok(());
        }
        let added = match path::name(&path).strip_prefix(WHITEOUT_PREFIX) {
            Some(deleted) => self.add_whiteout(path::parent(&path), deleted),
            None => {
                let change = self.change_for(&path, entry)?;
                self.add_change(&path, change)
            }
        };
        added.map_err(io::Error::other)
    }

    pub(crate) fn finish(self) -> Layer {
        self.facts.layer
    }

    fn count_entry(&mut self) -> io::Result<()> {
        self.entries += 1;
        if self.entries > limits::LAYER_ENTRIES {
            return Err(Error::limit_in_stream(
                "entries in one layer",
                limits::LAYER_ENTRIES,
            ));
        }
        Ok(())
    }

    fn change_for(&mut self, path: &str, entry: LayerEntry) -> io::Result<Change> {
        Ok(match entry {
            LayerEntry::Dir => Change::Dir,
            LayerEntry::File { size, content } => {
                let facts = file::read(path, size, content, &mut self.scratch, &self.allowance)?;
                facts.map_or(Change::Inert, |facts| Change::File(Arc::new(facts)))
            }
            LayerEntry::Symlink(target) if names::is_too_long(target) => Change::Inert,
            LayerEntry::Symlink(target) => Change::Symlink(target.into()),
            LayerEntry::HardLink(target) => self.hard_link_to(&path::clean(target)),
            LayerEntry::Other => Change::Inert,
        })
    }

    fn hard_link_to(&self, target: &str) -> Change {
        match self.change_at(target) {
            Some((index, Change::File(_))) => Change::Twin(index),
            Some((_, change)) => change.clone(),
            None if self.facts.has(Hashed::File, target) => Change::Inert,
            None => Change::HardLink(target.into()),
        }
    }

    fn change_at(&self, path: &str) -> Option<(usize, &Change)> {
        let index = *self.latest.get(&hash(path))?;
        Some((index, &self.facts.layer.changes[index].1))
    }

    fn add_whiteout(&mut self, dir: &str, deleted: &str) -> Result<(), Error> {
        match deleted {
            OPAQUE_MARKER => self.facts.add_opaque(dir.to_owned()),
            "" | "." | ".." => Ok(()),
            _ => self.facts.add_whiteout([dir, deleted].join("/")),
        }
    }

    fn add_change(&mut self, path: &str, change: Change) -> Result<(), Error> {
        let is_dir = change == Change::Dir;
        if (is_dir || change == Change::Inert) && !self.may_meet_earlier_change(path, is_dir) {
            return self.add_hash(path, if is_dir { Hashed::Dir } else { Hashed::File });
        }
        let index = self.facts.layer.changes.len();
        if !self.facts.add_change(path, change)? {
            return self.add_change(path, Change::Inert);
        }
        self.latest.insert(hash(path), index);
        Ok(())
    }

    /// Hashes hide only what lower layers have. So they do not serve where this layer has put something at the path
    /// or below it, or a link on the way to it.
    fn may_meet_earlier_change(&self, path: &str, is_dir: bool) -> bool {
        if self.change_at(path).is_some() || (!is_dir && self.is_known_dir(path)) {
            return true;
        }
        for dir in path::ancestors(path) {
            if self.change_at(dir).is_some() {
                return true;
            }
            if self.is_known_dir(dir) {
                break;
            }
        }
        false
    }

    fn add_hash(&mut self, path: &str, kind: Hashed) -> Result<(), Error> {
        for dir in path::ancestors(path) {
            if self.is_known_dir(dir) {
                break;
            }
            self.facts.add_hash(Hashed::ImpliedDir, hash(dir))?;
        }
        self.facts.add_hash(kind, hash(path))
    }

    fn is_known_dir(&self, path: &str) -> bool {
        self.facts.has(Hashed::Dir, path) || self.facts.has(Hashed::ImpliedDir, path)
    }
}
