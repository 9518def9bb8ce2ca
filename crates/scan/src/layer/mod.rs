//! One layer's facts. They depend on that layer alone, so they can be cached by its digest.

mod builder;
mod collector;
mod stored;

pub(crate) use builder::{Builder, LayerEntry};

use crate::file::FileFacts;
use cudafit_facts::path;
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Change {
    File(Arc<FileFacts>),
    /// A hard link to the file of an earlier change, by its index.
    Twin(usize),
    Symlink(Arc<str>),
    /// To a file that this layer does not have under that name.
    HardLink(Arc<str>),
    /// A file that says nothing, where an earlier change may have put something.
    Inert,
    /// A directory in such a place.
    Dir,
}

#[derive(Debug, Default, PartialEq)]
pub struct Layer {
    /// In the layer's order, since each may be written through an earlier one's link.
    pub(crate) changes: Vec<(Arc<str>, Change)>,
    /// Paths deleted from lower layers.
    pub(crate) whiteouts: BTreeSet<String>,
    /// Directories emptied of what lower layers put there.
    pub(crate) opaque: BTreeSet<String>,
    /// Other files and directories matter only if they replace something, so a hash of each path is enough.
    files: HashSet<u64>,
    dirs: HashSet<u64>,
    /// The directories above those that have no entry of their own. A lower layer may have a link there.
    implied_dirs: HashSet<u64>,
    software: Software,
}

/// Whether a layer has the facts of all its scripts and modules.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
enum Software {
    #[default]
    Whole,
    /// Other layers of the image had taken the room.
    CrowdedOut,
    /// No image has room for it.
    TooLarge,
}

/// What a path is in the layer, where its hash is all that is kept.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
enum Hashed {
    File,
    Dir,
    ImpliedDir,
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

    /// Whether something with no facts is written through this link of a lower layer.
    pub(crate) fn writes_through(&self, link: &str) -> bool {
        self.implied_dirs.contains(&hash(link))
    }

    pub(crate) fn may_write_through_links(&self) -> bool {
        !self.implied_dirs.is_empty()
    }

    pub(crate) fn lacks_software(&self) -> bool {
        self.software != Software::Whole
    }

    /// Whether these facts would serve any other image that has the layer.
    pub fn may_be_cached(&self) -> bool {
        self.software != Software::CrowdedOut
    }

    fn hashes(&self, kind: Hashed) -> &HashSet<u64> {
        match kind {
            Hashed::File => &self.files,
            Hashed::Dir => &self.dirs,
            Hashed::ImpliedDir => &self.implied_dirs,
        }
    }

    /// Of a change that is a file of this layer.
    pub(crate) fn facts_of<'a>(&'a self, change: &'a Change) -> Option<&'a Arc<FileFacts>> {
        let original = match change {
            Change::Twin(index) => &self.changes.get(*index)?.1,
            _ => change,
        };
        match original {
            Change::File(facts) => Some(facts),
            _ => None,
        }
    }
}
