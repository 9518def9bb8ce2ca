//! The file system that a container would see, after all layers have been applied.

use crate::{Error, Layer, file::FileFacts, layer::Change, limits};
use cudafit_facts::path;
use std::{collections::BTreeMap, sync::Arc};

#[derive(Debug, Clone)]
pub(crate) enum Inode {
    File(Arc<FileFacts>),
    Link(String),
}

/// Holds only links, and files with facts. No path in it runs through a link.
#[derive(Debug, Default)]
pub struct Tree {
    inodes: BTreeMap<String, Inode>,
    weight: u64,
}

impl Tree {
    /// Lays the next layer on top.
    pub fn apply(&mut self, layer: &Layer) -> Result<(), Error> {
        // A hard link keeps its content even if this layer deletes the other name.
        let linked = |change: &Change| {
            if let Change::HardLink(target) = change {
                self.inodes.get(&self.place_of(target)?).cloned()
            } else {
                None
            }
        };
        let lower: BTreeMap<&String, Inode> = layer
            .changes
            .iter()
            .filter_map(|(path, change)| Some((path, linked(change)?)))
            .collect();

        self.inodes.retain(|path, _| !layer.covers(path));
        for dir in &layer.opaque {
            self.resolve(dir).inspect(|dir| self.remove_below(dir));
        }
        for deleted in &layer.whiteouts {
            self.place_of(deleted).inspect(|place| self.remove(place));
        }
        for (path, change) in &layer.changes {
            self.weight += change.weight(path);
            if self.weight > limits::FACT_BYTES {
                return Err(Error::Limit {
                    what: "bytes of facts",
                    limit: limits::FACT_BYTES,
                });
            }
            let Some(place) = self
                .place_of(path)
                .filter(|place| place.len() <= limits::PATH_BYTES)
            else {
                continue;
            };
            self.remove(&place);
            let inode = match change {
                Change::File(facts) => Some(Inode::File(facts.clone())),
                Change::Symlink(target) => Some(Inode::Link(target.clone())),
                Change::HardLink(_) => lower.get(path).cloned(),
                Change::Inert => None,
            };
            self.inodes.extend(inode.map(|inode| (place, inode)));
        }
        Ok(())
    }

    /// Follows links in the directories of a path, but not in its last part.
    pub(crate) fn place_of(&self, path: &str) -> Option<String> {
        Some(format!(
            "{}/{}",
            self.resolve(path::parent(path))?,
            path::name(path)
        ))
    }

    fn remove(&mut self, path: &str) {
        self.inodes.remove(path);
        self.remove_below(path);
    }

    fn remove_below(&mut self, dir: &str) {
        // '0' follows '/'.
        self.inodes
            .extract_if(format!("{dir}/")..format!("{dir}0"), |_, _| true)
            .for_each(drop);
    }

    pub(crate) fn below(&self, dir: &str) -> impl Iterator<Item = (&str, &Inode)> + use<'_> {
        self.inodes
            .range(format!("{dir}/")..format!("{dir}0"))
            .map(|(path, inode)| (path.as_str(), inode))
    }

    pub(crate) fn link_at(&self, path: &str) -> Option<&str> {
        if let Inode::Link(target) = self.inodes.get(path)? {
            Some(target)
        } else {
            None
        }
    }

    pub(crate) fn resolve(&self, path: &str) -> Option<String> {
        path::resolve(path, |link| self.link_at(link))
    }

    pub(crate) fn facts_at(&self, path: &str) -> Option<&FileFacts> {
        if let Inode::File(facts) = self.inodes.get(&self.resolve(path)?)? {
            Some(facts)
        } else {
            None
        }
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = (&str, &FileFacts)> {
        self.below("").filter_map(|(path, inode)| {
            if let Inode::File(facts) = inode {
                Some((path, &**facts))
            } else {
                None
            }
        })
    }

    pub(crate) fn links(&self) -> impl Iterator<Item = &str> {
        self.below("")
            .filter(|(_, inode)| matches!(inode, Inode::Link(_)))
            .map(|(path, _)| path)
    }
}
