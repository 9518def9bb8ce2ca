//! The fleet as it would be after some of its places were changed, added or retired.

use super::request::Request;
use crate::inventory::Inventory;
use anyhow::ensure;
use cudafit_cluster::fleet::{Facts, Fleet, Place, PlaceCount, Profile};
use cudafit_compat::{DriverVersion, Gpu, Severity};
use std::{collections::BTreeSet, sync::Arc};

/// The places of one profile that change, or a new pool.
pub(super) struct Swap {
    /// `None` for a new pool.
    pub(super) before: Option<Arc<Profile>>,
    pub(super) after: Arc<Profile>,
    pub(super) places: Vec<Arc<Place>>,
}

#[derive(Default)]
pub(super) struct Change {
    pub(super) swaps: Vec<Swap>,
    pub(super) retired: Vec<Arc<Place>>,
    /// One for each of those.
    pub(super) retired_profiles: Vec<Option<Arc<Profile>>>,
    /// The nodes that would change, and whose GPU is not known.
    pub(super) unknown_nodes: usize,
    pub(super) fleet_after: Fleet,
}

impl Change {
    /// A cluster's pools stay as they are declared, whatever its nodes get. Those in a file are all there may be.
    pub(super) fn new(
        inventory: &Inventory,
        request: &Request,
        changes_pools: bool,
    ) -> anyhow::Result<Self> {
        let mut change = Self::default();
        let mut unused = BTreeSet::from_iter(request.remove.iter().map(|it| &it.text));
        let mut places = Vec::new();
        for (place, mut facts) in inventory.fleet.places() {
            let profile = facts.as_ref().map(|it| &*it.profile);
            let mut is_retired = false;
            for retirement in &request.remove {
                if retirement.takes(&place, profile, &inventory.rules.growth.declared)? {
                    unused.remove(&retirement.text);
                    is_retired = true;
                }
            }
            if is_retired {
                change.retired.push(place);
                change.retired_profiles.push(facts.map(|it| it.profile));
                continue;
            }
            if (changes_pools || !place.is_pool()) && request.chooses(&place, profile)? {
                facts = change.swap(&place, facts, request);
            }
            places.push((place, facts));
        }
        if let Some(text) = unused.first() {
            anyhow::bail!("--remove {text} takes no GPU node and no pool");
        }
        ensure!(
            !request.changes_hardware() || !change.swaps.is_empty(),
            "no node that would change has a known GPU; for a new pool, give --add"
        );
        for pool in &request.add {
            let place = Arc::new(pool.place());
            let facts = pool.facts(inventory.rules.policy.runtime);
            change.swaps.push(Swap {
                before: None,
                after: facts.profile.clone(),
                places: vec![place.clone()],
            });
            places.push((place, Some(facts)));
        }
        change.fleet_after = inventory.fleet.with_places(places);
        Ok(change)
    }

    /// Returns the place's new facts. Those of one profile come one after the other.
    fn swap(
        &mut self,
        place: &Arc<Place>,
        facts: Option<Facts>,
        request: &Request,
    ) -> Option<Facts> {
        let Some(Facts { profile, source }) = facts else {
            self.unknown_nodes += 1;
            return None;
        };
        if self
            .swaps
            .last()
            .is_none_or(|last| last.before.as_ref() != Some(&profile))
        {
            self.swaps.push(Swap {
                after: Arc::new(with_hardware(
                    &profile,
                    request.gpu.as_ref(),
                    request.driver,
                )),
                before: Some(profile),
                places: Vec::new(),
            });
        }
        let swap = self.swaps.last_mut()?;
        swap.places.push(place.clone());
        Some(Facts {
            profile: swap.after.clone(),
            source,
        })
    }

    /// The places that get another driver or GPU.
    pub(super) fn changed(&self) -> impl Iterator<Item = &Arc<Place>> {
        let existing = self.swaps.iter().filter(|swap| swap.before.is_some());
        existing.flat_map(|swap| &swap.places)
    }

    /// Why the new driver would not even find a GPU.
    pub(super) fn unsupported(&self) -> BTreeSet<String> {
        let mut reasons = BTreeSet::new();
        for swap in &self.swaps {
            for finding in swap.after.node.unsupported_gpus() {
                // A node that works as it is, against our table, does not break by staying so.
                if finding.severity == Severity::Error || swap.before.as_ref() != Some(&swap.after)
                {
                    reasons.insert(finding.message);
                }
            }
        }
        reasons
    }
}

impl Swap {
    pub(super) fn with_driver(&self, driver: DriverVersion) -> Profile {
        with_hardware(&self.after, None, Some(driver))
    }

    /// As they would be.
    pub(super) fn in_words(&self) -> String {
        match self.before {
            Some(_) => format!("{} with {}", PlaceCount::of(&self.places), self.after),
            None => format!("the new {}", PlaceCount::of(&self.places)),
        }
    }
}

fn with_hardware(profile: &Profile, gpu: Option<&Gpu>, driver: Option<DriverVersion>) -> Profile {
    let mut changed = profile.clone();
    if let Some(gpu) = gpu {
        changed.node.gpus = vec![gpu.clone()];
        changed.node.has_unseen_gpus = false;
    }
    if let Some(driver) = driver {
        changed.node.driver = driver;
    }
    // What was measured is of the old driver. Nor may it vouch for a GPU that this driver has never met.
    let has_unproven_gpu = changed != *profile && !changed.node.unsupported_gpus().is_empty();
    if changed.node.driver != profile.node.driver || has_unproven_gpu {
        changed.node.cuda = None;
        changed.node.ptx = None;
        changed.node.missing_functions = None;
    }
    changed
}
