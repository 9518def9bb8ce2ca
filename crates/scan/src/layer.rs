//! One layer's facts. They depend on that layer alone, so they can be cached by its digest.

use crate::{
    Error,
    file::{self, FileFacts},
    limits,
    window::Scratch,
};
use cudafit_facts::path;
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    io::{self, Read},
    sync::Arc,
};

/// Roughly the memory for one entry of a map, besides its strings.
const ENTRY_OVERHEAD: usize = 96;

/// OCI writes a deletion as a file named by this prefix and the deleted name.
const WHITEOUT_PREFIX: &str = ".wh.";

/// In place of the deleted name, it deletes all that lower layers have in the directory.
const OPAQUE_MARKER: &str = ".wh..opq";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Change {
    File(Arc<FileFacts>),
    Symlink(String),
    /// To a file of a lower layer.
    HardLink(String),
    /// A file that says nothing, but is named like one that does.
    Inert,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Layer {
    pub(crate) changes: BTreeMap<String, Change>,
    /// Paths deleted from lower layers.
    pub(crate) whiteouts: BTreeSet<String>,
    /// Directories emptied of what lower layers put there.
    pub(crate) opaque: BTreeSet<String>,
    /// Whether it has more scripts and modules than it has facts for.
    pub(crate) lacks_software: bool,
    /// Other files and directories matter only if they replace something, so a hash of each path is enough.
    files: HashSet<u64>,
    dirs: HashSet<u64>,
}

fn hash(path: &str) -> u64 {
    xxhash_rust::xxh3::xxh3_64(path.as_bytes())
}

impl Layer {
    /// Whether a file or link of a lower layer gives way to something here that has no facts.
    pub(crate) fn covers(&self, path: &str) -> bool {
        let own = hash(path);
        self.files.contains(&own)
            || self.dirs.contains(&own)
            || path::ancestors(path).any(|dir| self.files.contains(&hash(dir)))
    }
}

impl Change {
    pub(crate) fn weight(&self, path: &str) -> u64 {
        let own = match self {
            Self::File(facts) => facts.weight(),
            Self::Symlink(target) | Self::HardLink(target) => target.len(),
            Self::Inert => 0,
        };
        (own + path.len() + ENTRY_OVERHEAD) as u64
    }

    pub(crate) fn is_software(&self) -> bool {
        matches!(self, Self::File(facts) if facts.is_software())
    }
}

/// Collects a layer from its entries, whatever they are read from.
#[derive(Default)]
pub(crate) struct Builder {
    layer: Layer,
    entries: u64,
    weight: u64,
    software_weight: u64,
    scratch: Scratch,
}

pub(crate) enum LayerEntry<'a> {
    File {
        size: u64,
        content: &'a mut dyn Read,
    },
    Dir,
    Symlink(&'a str),
    HardLink(&'a str),
    /// A device, a pipe or a sparse file.
    Other,
}

impl Builder {
    /// Errors of our own come wrapped, as [`Error::from_stream`] expects.
    pub(crate) fn add(&mut self, path: &str, entry: LayerEntry) -> io::Result<()> {
        self.count_entry()?;
        if path.len() > limits::PATH_BYTES {
            return Ok(());
        }
        let path = path::clean(path);
        if path.is_empty() {
            return Ok(());
        }
        if let Some(deleted) = path::name(&path).strip_prefix(WHITEOUT_PREFIX) {
            self.weight += Change::Inert.weight(&path);
            self.add_whiteout(path::parent(&path), deleted);
            return Ok(());
        }

        let change = match entry {
            LayerEntry::Dir => {
                self.layer.changes.remove(&path);
                self.layer.dirs.insert(hash(&path));
                return Ok(());
            }
            LayerEntry::File { size, content } => {
                let facts = file::read(&path, size, content, &mut self.scratch)?;
                facts.map(|facts| Change::File(Arc::new(facts)))
            }
            LayerEntry::Symlink(target) | LayerEntry::HardLink(target)
                if target.len() > limits::PATH_BYTES =>
            {
                None
            }
            LayerEntry::Symlink(target) => Some(Change::Symlink(target.to_owned())),
            LayerEntry::HardLink(target) => self.hard_link_to(path::clean(target)),
            LayerEntry::Other => None,
        };
        match change {
            Some(change) if change.is_software() => self.add_software(path, change),
            Some(change) => self.add_change(path, change),
            // It may be written through a lower layer's link, which a hash of its path would not show.
            None if path::name(&path).contains(".so") => self.add_change(path, Change::Inert),
            None => self.add_plain_file(&path),
        }
        Ok(())
    }

    fn add_plain_file(&mut self, path: &str) {
        self.layer.changes.remove(path);
        self.layer.files.insert(hash(path));
    }

    fn add_software(&mut self, path: String, change: Change) {
        self.software_weight += change.weight(&path);
        if self.software_weight > limits::SOFTWARE_FACT_BYTES {
            self.layer.lacks_software = true;
            self.add_plain_file(&path);
        } else {
            self.layer.changes.insert(path, change);
        }
    }

    fn count_entry(&mut self) -> io::Result<()> {
        self.entries += 1;
        if self.entries > limits::LAYER_ENTRIES {
            return Err(Error::limit_in_stream(
                "entries in one layer",
                limits::LAYER_ENTRIES,
            ));
        }
        if self.weight > limits::FACT_BYTES {
            return Err(Error::limit_in_stream("bytes of facts", limits::FACT_BYTES));
        }
        Ok(())
    }

    fn add_whiteout(&mut self, dir: &str, deleted: &str) {
        if deleted == OPAQUE_MARKER {
            self.layer.opaque.insert(dir.to_owned());
        } else if !matches!(deleted, "" | "." | "..") {
            self.layer.whiteouts.insert(format!("{dir}/{deleted}"));
        }
    }

    fn add_change(&mut self, path: String, change: Change) {
        self.weight += change.weight(&path);
        self.layer.changes.insert(path, change);
    }

    /// `None` if the target is a file of this layer that says nothing.
    fn hard_link_to(&self, target: String) -> Option<Change> {
        if let Some(change) = self.layer.changes.get(&target) {
            return Some(change.clone());
        }
        if self.layer.files.contains(&hash(&target)) {
            return None;
        }
        Some(Change::HardLink(target))
    }

    pub(crate) fn finish(self) -> Layer {
        self.layer
    }
}
