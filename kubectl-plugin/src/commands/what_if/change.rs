//! The fleet as it would be after some of its nodes got another driver or GPU.

use crate::inventory::Inventory;
use cudafit_cluster::fleet::{Facts, Fleet, Group, Place, Profile};
use cudafit_compat::{DriverVersion, Gpu, Severity, tables::releases};
use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
};

/// The nodes of one profile that change.
pub(super) struct Swap<'a> {
    pub(super) before: &'a Profile,
    pub(super) after: Arc<Profile>,
    pub(super) nodes: Vec<&'a Place>,
}

pub(super) struct Change<'a> {
    pub(super) swaps: Vec<Swap<'a>>,
    /// The names of all that change.
    pub(super) nodes: HashSet<&'a str>,
    pub(super) fleet_after: Fleet,
}

impl<'a> Change<'a> {
    pub(super) fn new(
        inventory: &'a Inventory,
        chosen: &HashSet<String>,
        gpu: Option<&Gpu>,
        driver: Option<DriverVersion>,
    ) -> Self {
        let fleet = &inventory.fleet;
        let mut swaps = Vec::new();
        let mut places: Vec<_> = fleet
            .unprobed
            .iter()
            .map(|node| (node.clone(), None))
            .collect();
        for group in &fleet.groups {
            let after = Arc::new(with_hardware(&group.profile, gpu, driver));
            let mut nodes = Vec::new();
            for place in &group.places {
                let is_chosen = !place.is_pool() && chosen.contains(&place.name);
                if is_chosen {
                    nodes.push(&**place);
                }
                places.push((
                    place.clone(),
                    facts_of(group, if is_chosen { &after } else { &group.profile }),
                ));
            }
            if !nodes.is_empty() {
                swaps.push(Swap {
                    before: &group.profile,
                    after,
                    nodes,
                });
            }
        }
        let nodes = swaps
            .iter()
            .flat_map(|swap| &swap.nodes)
            .map(|node| node.name.as_str())
            .collect();
        Self {
            swaps,
            nodes,
            fleet_after: fleet.with_places(places),
        }
    }

    /// Why the new driver would not even find a GPU.
    pub(super) fn unsupported(&self) -> BTreeSet<String> {
        let mut reasons = BTreeSet::new();
        for swap in &self.swaps {
            for finding in swap.after.node.unsupported_gpus() {
                // A node that works as it is, against our table, does not break by staying so.
                if finding.severity == Severity::Error || *swap.after != *swap.before {
                    reasons.insert(finding.message);
                }
            }
        }
        reasons
    }

    /// The listed drivers that support the GPUs of all the changed nodes.
    pub(super) fn supporting_drivers(&self) -> BTreeSet<DriverVersion> {
        let mut drivers = releases::milestones();
        for swap in &self.swaps {
            drivers.retain(|&driver| swap.with_driver(driver).node.unsupported_gpus().is_empty());
        }
        drivers
    }
}

impl Swap<'_> {
    pub(super) fn with_driver(&self, driver: DriverVersion) -> Profile {
        with_hardware(&self.after, None, Some(driver))
    }
}

fn facts_of(group: &Group, profile: &Arc<Profile>) -> Option<Facts> {
    Some(Facts {
        profile: profile.clone(),
        source: *group.sources.first()?,
    })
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
