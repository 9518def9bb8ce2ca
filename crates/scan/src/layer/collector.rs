//! Adds facts to a layer, and first pays for each from the image's memory.

use super::{Change, Hashed, Layer, Software, hash};
use crate::{
    Error, Memory, limits,
    memory::{Spent, weight},
};
use std::sync::Arc;

/// A change's place in the layer and in the tree, whose nodes are half empty, and the counts of its shared path.
const CHANGE_BYTES: usize = 160;

/// A path's place in a set of whiteouts.
const WHITEOUT_BYTES: usize = 32;

/// A hash in a set that has just grown, and in the table that the set left.
const HASH_BYTES: u64 = 24;

pub(super) struct Collector {
    pub(super) layer: Layer,
    pub(super) memory: Memory,
    spent: Spent,
    /// With what there was no room for.
    software_wanted: u64,
}

impl Collector {
    pub(super) fn new(memory: &Memory) -> Self {
        Self {
            layer: Layer::default(),
            memory: memory.clone(),
            spent: Spent::default(),
            software_wanted: 0,
        }
    }

    /// Returns whether it was added. Software that there is no room for is not, unless it has effects to keep.
    pub(super) fn add_change(&mut self, path: &str, mut change: Change) -> Result<bool, Error> {
        let software = self.layer.facts_of(&change).filter(|it| it.is_software());
        if let Some(facts) = software.cloned() {
            if self.spend_on_software(self.weight(path, &change))? {
                self.layer.changes.push((path.into(), change));
                return Ok(true);
            }
            let Some(effects) = facts.effects_alone() else {
                return Ok(false);
            };
            change = Change::File(Arc::new(effects));
        }
        self.spend(self.weight(path, &change))?;
        self.layer.changes.push((path.into(), change));
        Ok(true)
    }

    pub(super) fn add_hash(&mut self, kind: Hashed, hash: u64) -> Result<(), Error> {
        if self.layer.hashes(kind).contains(&hash) {
            return Ok(());
        }
        self.spend(HASH_BYTES)?;
        match kind {
            Hashed::File => self.layer.files.insert(hash),
            Hashed::Dir => self.layer.dirs.insert(hash),
            Hashed::ImpliedDir => self.layer.implied_dirs.insert(hash),
        };
        Ok(())
    }

    pub(super) fn has(&self, kind: Hashed, path: &str) -> bool {
        self.layer.hashes(kind).contains(&hash(path))
    }

    pub(super) fn add_whiteout(&mut self, path: String) -> Result<(), Error> {
        self.spend((WHITEOUT_BYTES + weight::of_block(path.capacity())) as u64)?;
        self.layer.whiteouts.insert(path);
        Ok(())
    }

    pub(super) fn add_opaque(&mut self, dir: String) -> Result<(), Error> {
        self.spend((WHITEOUT_BYTES + weight::of_block(dir.capacity())) as u64)?;
        self.layer.opaque.insert(dir);
        Ok(())
    }

    /// Gives the image back its memory.
    pub(super) fn abandon(self) {
        drop(self.layer);
        self.memory.refund(self.spent);
    }

    fn weight(&self, path: &str, change: &Change) -> u64 {
        let own = match change {
            Change::File(facts) => facts.weight(),
            Change::Twin(_) => {
                let facts = self.layer.facts_of(change);
                facts.map_or(0, |it| it.weight_of_another_name())
            }
            Change::Symlink(target) | Change::HardLink(target) => weight::of_text(target),
            Change::Inert | Change::Dir => 0,
        };
        (CHANGE_BYTES + weight::of_block(path.len()) + own) as u64
    }

    fn spend(&mut self, bytes: u64) -> Result<(), Error> {
        self.memory.spend(bytes)?;
        self.spent.total += bytes;
        Ok(())
    }

    fn spend_on_software(&mut self, bytes: u64) -> Result<bool, Error> {
        self.software_wanted += bytes;
        let has_room = self.memory.spend_on_software(bytes)?;
        if has_room {
            self.spent.total += bytes;
            self.spent.software += bytes;
        } else if self.software_wanted > limits::SOFTWARE_FACT_BYTES {
            self.layer.software = Software::TooLarge;
        } else if self.layer.software == Software::Whole {
            self.layer.software = Software::CrowdedOut;
        }
        Ok(has_room)
    }
}
