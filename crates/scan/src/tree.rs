//! The file system that a container would see, after all layers have been applied.

use crate::{
    Error, Layer, Memory,
    archive::ArchiveFacts,
    file::{BinaryFacts, FileFacts},
    layer::Change,
    limits,
    memory::weight,
    names,
};
use cudafit_facts::path;
use std::{
    collections::{BTreeMap, HashMap},
    ops::Range,
    sync::Arc,
};

#[derive(Debug, Clone)]
enum Inode {
    File(Arc<FileFacts>),
    Link(Arc<str>),
}

/// Holds only links, and files with facts. No path in it runs through a link.
///
/// It shares paths and facts with the layers, which have paid for them.
#[derive(Debug, Default)]
pub struct Tree {
    inodes: BTreeMap<Arc<str>, Inode>,
    memory: Memory,
    files_behind_links: u64,
    /// Whether the image has more scripts and modules than this holds.
    pub(crate) lacks_software: bool,
}

impl Tree {
    /// For the layers that were read within this memory.
    pub fn within(memory: &Memory) -> Self {
        Self {
            memory: memory.clone(),
            ..Self::default()
        }
    }

    /// Lays the next layer on top.
    pub fn apply(&mut self, layer: &Layer) -> Result<(), Error> {
        // A hard link keeps its content even if this layer deletes the other name.
        let lower_targets = self.hard_link_targets(layer);
        self.remove_hidden_by(layer)?;
        self.lacks_software |= layer.lacks_software();
        for (path, change) in &layer.changes {
            self.memory.check_not_recalled()?;
            let inode = match change {
                Change::File(_) | Change::Twin(_) => {
                    layer.facts_of(change).cloned().map(Inode::File)
                }
                Change::Symlink(target) => Some(Inode::Link(target.clone())),
                Change::HardLink(target) => {
                    let inode = self.inode_at(target).or(lower_targets.get(&**target));
                    self.pay_for_another_name(inode)?;
                    inode.cloned()
                }
                Change::Inert | Change::Dir => None,
            };
            let Some(place) = self.place_of(path) else {
                continue;
            };
            self.inodes.remove(place.as_str());
            if *change != Change::Dir {
                self.remove_below(&place);
            }
            if let Some(inode) = inode {
                self.insert(path, &place, inode)?;
            }
        }
        Ok(())
    }

    /// `place` is where `path` leads.
    fn insert(&mut self, path: &Arc<str>, place: &str, inode: Inode) -> Result<(), Error> {
        if **path == *place {
            self.inodes.insert(path.clone(), inode);
        } else if !names::is_too_long(place) {
            self.memory.spend(weight::of_text(place) as u64)?;
            self.inodes.insert(place.into(), inode);
        }
        Ok(())
    }

    fn pay_for_another_name(&self, inode: Option<&Inode>) -> Result<(), Error> {
        let weight = match inode {
            Some(Inode::File(facts)) => facts.weight_of_another_name(),
            Some(Inode::Link(target)) => weight::of_text(target),
            None => 0,
        };
        self.memory.spend(weight as u64)
    }

    /// What lower layers have at the targets of the layer's hard links.
    fn hard_link_targets<'a>(&self, layer: &'a Layer) -> HashMap<&'a str, Inode> {
        let mut targets = HashMap::new();
        for (_, change) in &layer.changes {
            if let Change::HardLink(target) = change
                && let Some(inode) = self.inode_at(target)
            {
                targets.insert(&**target, inode.clone());
            }
        }
        targets
    }

    fn inode_at(&self, path: &str) -> Option<&Inode> {
        self.inodes.get(self.place_of(path)?.as_str())
    }

    /// Removes what the layer deletes, or replaces by something with no facts.
    fn remove_hidden_by(&mut self, layer: &Layer) -> Result<(), Error> {
        self.inodes.retain(|path, _| !layer.covers(path));
        for dir in &layer.opaque {
            if let Some(dir) = self.resolve(dir) {
                self.remove_below(&dir);
            }
        }
        for deleted in &layer.whiteouts {
            if let Some(place) = self.place_of(deleted) {
                self.inodes.remove(place.as_str());
                self.remove_below(&place);
            }
        }
        if layer.may_write_through_links() {
            self.remove_hidden_behind_links(layer)?;
        }
        Ok(())
    }

    /// The layer has only a hash of each path as it wrote it. So where it writes through a link, all that lies behind
    /// the link is asked about under that name.
    fn remove_hidden_behind_links(&mut self, layer: &Layer) -> Result<(), Error> {
        // Each is a link as the layer names it, and as the tree does.
        let mut pending = Vec::new();
        for (path, inode) in &self.inodes {
            if matches!(inode, Inode::Link(_)) && layer.writes_through(path) {
                pending.push((path.clone(), path.clone()));
            }
        }
        while let Some((link_as_written, link)) = pending.pop() {
            let Some(dir) = self.resolve(&link) else {
                continue;
            };
            let mut hidden = Vec::new();
            for (path, inode) in self.inodes.range(below(&dir)) {
                self.files_behind_links += 1;
                let as_written = format!("{link_as_written}{}", &path[dir.len()..]);
                if layer.covers(&as_written) {
                    hidden.push(path.clone());
                } else if matches!(inode, Inode::Link(_)) && layer.writes_through(&as_written) {
                    self.memory.spend(weight::of_text(&as_written) as u64)?;
                    pending.push((as_written.into(), path.clone()));
                }
            }
            for path in hidden {
                self.inodes.remove(&path);
            }
            if self.files_behind_links > limits::FILES_BEHIND_LINKS {
                return Err(Error::Limit {
                    what: "files behind links that layers write through",
                    limit: limits::FILES_BEHIND_LINKS,
                });
            }
        }
        Ok(())
    }

    /// Follows links in the directories of a path, but not in its last part.
    fn place_of(&self, path: &str) -> Option<String> {
        let dir = self.resolve(path::parent(path))?;
        Some(format!("{dir}/{}", path::name(path)))
    }

    fn remove_below(&mut self, dir: &str) {
        self.inodes
            .extract_if(below(dir), |_, _| true)
            .for_each(drop);
    }

    /// Of files and links, at any depth and in order. The root is `""`.
    pub(crate) fn paths_below(&self, dir: &str) -> impl Iterator<Item = &str> + use<'_> {
        self.inodes.range(below(dir)).map(|(path, _)| &**path)
    }

    /// Those that start with `stem` and a dot or a slash, or are the stem.
    pub(crate) fn paths_of_stem(&self, stem: &str) -> impl Iterator<Item = &str> + use<'_> {
        let longer = self
            .inodes
            .range(Arc::from(format!("{stem}."))..below(stem).end);
        let all = self.inodes.get_key_value(stem).into_iter().chain(longer);
        all.map(|(path, _)| &**path)
    }

    /// The tree's own copy of the path at which this one ends, if a file with facts lies there.
    pub(crate) fn real_path(&self, path: &str) -> Option<&str> {
        let (real, _) = self.inodes.get_key_value(self.resolve(path)?.as_str())?;
        Some(real)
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
            return facts.own();
        }
        match self.inodes.get(self.resolve(path)?.as_str())? {
            Inode::File(facts) => facts.own(),
            Inode::Link(_) => None,
        }
    }

    pub(crate) fn archives(&self) -> impl Iterator<Item = (&str, &ArchiveFacts)> {
        self.inodes.iter().filter_map(|(path, inode)| match inode {
            Inode::File(facts) => match &**facts {
                FileFacts::Archive(archive) => Some((&**path, &**archive)),
                _ => None,
            },
            Inode::Link(_) => None,
        })
    }

    /// In the order of their paths.
    pub(crate) fn files(&self) -> impl Iterator<Item = (&str, &FileFacts)> {
        self.inodes.iter().filter_map(|(path, inode)| match inode {
            Inode::File(facts) => Some((&**path, facts.own()?)),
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
            Inode::Link(_) => Some((&**path, self.resolve(path)?)),
            Inode::File(_) => None,
        })
    }
}

/// The paths below a directory, as a range in sorted order: '0' follows '/'.
fn below(dir: &str) -> Range<Arc<str>> {
    format!("{dir}/").into()..format!("{dir}0").into()
}
