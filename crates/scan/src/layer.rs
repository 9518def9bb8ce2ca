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
        (own + path.len() + 96) as u64
    }
}

/// Collects a layer from its entries, whatever they are read from.
#[derive(Default)]
pub(crate) struct Builder {
    layer: Layer,
    entries: u64,
    weight: u64,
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
        self.entries += 1;
        let over = |what, limit| Err(io::Error::other(Error::Limit { what, limit }));
        if self.entries > limits::LAYER_ENTRIES {
            return over("entries in one layer", limits::LAYER_ENTRIES);
        }
        if self.weight > limits::FACT_BYTES {
            return over("bytes of facts", limits::FACT_BYTES);
        }
        if path.len() > limits::PATH_BYTES {
            return Ok(());
        }
        let path = path::clean(path);
        if let Some(hidden) = path::name(&path).strip_prefix(".wh.") {
            self.weight += Change::Inert.weight(&path);
            match hidden {
                ".wh..opq" => self.layer.opaque.insert(path::parent(&path).to_owned()),
                "" | "." | ".." => false,
                _ => self
                    .layer
                    .whiteouts
                    .insert(format!("{}/{hidden}", path::parent(&path))),
            };
            return Ok(());
        }

        let change = match entry {
            _ if path.is_empty() => return Ok(()),
            LayerEntry::Dir => {
                self.layer.changes.remove(&path);
                self.layer.dirs.insert(hash(&path));
                return Ok(());
            }
            LayerEntry::File { size, content } => {
                file::read(&path, size, content, &mut self.scratch)?
                    .map(|facts| Change::File(Arc::new(facts)))
            }
            LayerEntry::Symlink(target) | LayerEntry::HardLink(target)
                if target.len() > limits::PATH_BYTES =>
            {
                None
            }
            LayerEntry::Symlink(target) => Some(Change::Symlink(target.to_owned())),
            LayerEntry::HardLink(target) => {
                let target = path::clean(target);
                let is_inert = self.layer.files.contains(&hash(&target));
                self.layer
                    .changes
                    .get(&target)
                    .cloned()
                    .or((!is_inert).then_some(Change::HardLink(target)))
            }
            LayerEntry::Other => None,
        };
        // It may be written through a lower layer's link, which a hash of its path would not show.
        match change.or(path::name(&path).contains(".so").then_some(Change::Inert)) {
            Some(change) => {
                self.weight += change.weight(&path);
                self.layer.changes.insert(path, change);
            }
            None => {
                self.layer.changes.remove(&path);
                self.layer.files.insert(hash(&path));
            }
        }
        Ok(())
    }

    pub(crate) fn finish(self) -> Layer {
        self.layer
    }
}
