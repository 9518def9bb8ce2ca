//! The file system that a container would see, after all layers have been applied.

use crate::{
    Error, Layer,
    file::{BinaryFacts, FileFacts},
    layer::Change,
    limits,
};
use cudafit_facts::path;
use std::{collections::BTreeMap, ops::Range, sync::Arc};

#[derive(Debug, Clone)]
enum Inode {
    File(Arc<FileFacts>),
    Link(String),
}

/// Holds only links, and files with facts. No path in it runs through a link.
#[derive(Debug, Default)]
pub struct Tree {
    inodes: BTreeMap<String, Inode>,
    weight: u64,
    software_weight: u64,
    /// Whether the image has more scripts and modules than this holds.
    pub(crate) lacks_software: bool,
}

impl Tree {
    /// Lays the next layer on top.
    pub fn apply(&mut self, layer: &Layer) -> Result<(), Error> {
        // A hard link keeps its content even if this layer deletes the other name.
        let hard_links = self.hard_link_targets(layer);
        self.remove_hidden_by(layer);
        self.lacks_software |= layer.lacks_software;
        for (path, change) in &layer.changes {
            self.pay_for(path, change)?;
            let Some(place) = self.place_of(path) else {
                continue;
            };
            if place.len() > limits::PATH_BYTES {
                continue;
            }
            self.remove(&place);
            let inode = match change {
                Change::File(facts) if facts.is_software() && self.lacks_software => None,
                Change::File(facts) => Some(Inode::File(facts.clone())),
                Change::Symlink(target) => Some(Inode::Link(target.clone())),
                Change::HardLink(_) => hard_links.get(path.as_str()).cloned(),
                Change::Inert => None,
            };
            if let Some(inode) = inode {
                self.inodes.insert(place, inode);
            }
        }
        Ok(())
    }

    fn pay_for(&mut self, path: &str, change: &Change) -> Result<(), Error> {
        if change.is_software() {
            self.software_weight += change.weight(path);
            self.lacks_software |= self.software_weight > limits::SOFTWARE_FACT_BYTES;
            return Ok(());
        }
        self.weight += change.weight(path);
        if self.weight > limits::FACT_BYTES {
            return Err(Error::Limit {
                what: "bytes of facts",
                limit: limits::FACT_BYTES,
            });
        }
        Ok(())
    }

    /// What each of the layer's hard links to a lower layer stands for.
    fn hard_link_targets<'a>(&self, layer: &'a Layer) -> BTreeMap<&'a str, Inode> {
        let mut targets = BTreeMap::new();
        for (path, change) in &layer.changes {
            if let Change::HardLink(target) = change
                && let Some(place) = self.place_of(target)
                && let Some(inode) = self.inodes.get(&place)
            {
                targets.insert(path.as_str(), inode.clone());
            }
        }
        targets
    }

    /// Removes what the layer deletes, or replaces by something with no facts.
    fn remove_hidden_by(&mut self, layer: &Layer) {
        self.inodes.retain(|path, _| !layer.covers(path));
        for dir in &layer.opaque {
            if let Some(dir) = self.resolve(dir) {
                self.remove_below(&dir);
            }
        }
        for deleted in &layer.whiteouts {
            if let Some(place) = self.place_of(deleted) {
                self.remove(&place);
            }
        }
    }

    /// Follows links in the directories of a path, but not in its last part.
    fn place_of(&self, path: &str) -> Option<String> {
        let dir = self.resolve(path::parent(path))?;
        Some(format!("{dir}/{}", path::name(path)))
    }

    fn remove(&mut self, path: &str) {
        self.inodes.remove(path);
        self.remove_below(path);
    }

    fn remove_below(&mut self, dir: &str) {
        self.inodes
            .extract_if(below(dir), |_, _| true)
            .for_each(drop);
    }

    /// Of files and links, at any depth and in order. The root is `""`.
    pub(crate) fn paths_below(&self, dir: &str) -> impl Iterator<Item = &str> + use<'_> {
        self.inodes.range(below(dir)).map(|(path, _)| path.as_str())
    }

    pub(crate) fn link_at(&self, path: &str) -> Option<&str> {
        match self.inodes.get(path)? {
            Inode::Link(target) => Some(target),
            Inode::File(_) => None,
        }
    }

    pub(crate) fn resolve(&self, path: &str) -> Option<String> {
        path::resolve(path, |link| self.link_at(link))
    }

    pub(crate) fn facts_at(&self, path: &str) -> Option<&FileFacts> {
        // No path in the tree runs through a link, so a file that is found at once needs no resolving.
        if let Some(Inode::File(facts)) = self.inodes.get(path) {
            return Some(facts);
        }
        match self.inodes.get(&self.resolve(path)?)? {
            Inode::File(facts) => Some(facts),
            Inode::Link(_) => None,
        }
    }

    /// In the order of their paths.
    pub(crate) fn files(&self) -> impl Iterator<Item = (&str, &FileFacts)> {
        self.inodes.iter().filter_map(|(path, inode)| match inode {
            Inode::File(facts) => Some((path.as_str(), &**facts)),
            Inode::Link(_) => None,
        })
    }

    /// In the order of their paths.
    pub(crate) fn binaries(&self) -> impl Iterator<Item = (&str, &BinaryFacts)> {
        self.files().filter_map(|(path, facts)| match facts {
            FileFacts::Binary(binary) => Some((path, &**binary)),
            _ => None,
        })
    }

    /// Each link, and the path at which it ends. Loops are left out.
    pub(crate) fn resolved_links(&self) -> impl Iterator<Item = (&str, String)> {
        self.inodes.iter().filter_map(|(path, inode)| match inode {
            Inode::Link(_) => Some((path.as_str(), self.resolve(path)?)),
            Inode::File(_) => None,
        })
    }
}

/// The paths below a directory, as a range in sorted order: '0' follows '/'.
fn below(dir: &str) -> Range<String> {
    format!("{dir}/")..format!("{dir}0")
}
