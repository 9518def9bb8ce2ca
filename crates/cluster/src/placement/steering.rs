//! Chooses the label values that a pod is kept away from.

use super::{assessment::Assessment, fit::JudgedPod, image::ImageJudge};
use crate::{
    fleet::{Fleet, Group, Health, Place, clouds},
    names,
};
use cudafit_compat::{Verdict, tables::gpus};
use std::collections::{BTreeMap, BTreeSet};

/// No node has it.
const NO_PROFILE: &str = "none";

/// Always `NotIn`: it also matches nodes that lack the label, while `In` would stop a scale-up from zero.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Steering {
    /// For each label, the values that the pod cannot run on, or is kept off.
    pub(super) excluded: BTreeMap<String, BTreeSet<String>>,
    /// The profiles on which it is degraded.
    pub(super) avoided: BTreeSet<String>,
    /// Those of them on which it is likely to fail.
    pub(super) avoided_most: BTreeSet<String>,
}

impl Steering {
    pub fn of(judged: &JudgedPod, fleet: &Fleet) -> Self {
        let mut steering = Self::default();
        let mut fitting = Vec::new();
        let mut unfit = Vec::new();
        let mut kept_off = Vec::new();
        for group in &fleet.groups {
            let Some(assessment) = Assessment::of(&judged.containers, &group.profile) else {
                continue;
            };
            if !assessment.fits {
                unfit.push(group);
                continue;
            }
            if judged.is_kept_off(&assessment) {
                kept_off.push(group);
            } else {
                steering.avoid_if_degraded(group, &assessment);
                fitting.push(group);
            }
        }
        for container in &judged.containers {
            steering.exclude_hopeless(&container.image, &fitting);
            steering.exclude_hopeless_models(&container.image, &fitting, fleet);
        }
        for group in unfit {
            steering.exclude_group(group, &fitting);
        }
        for group in kept_off {
            // Also for a pool. Without a label of ours before it, the pool's would later pass for the pod's own choice.
            steering.exclude(names::PROFILE, &group.label);
            steering.exclude_group(group, &fitting);
        }
        steering.make_recognisable();
        steering
    }

    /// Our exclusions are told from a pod's own by the health or the profile among them.
    fn make_recognisable(&mut self) {
        if !self.excluded.is_empty() && !self.excluded.contains_key(names::HEALTH) {
            let profiles = self.excluded.entry(names::PROFILE.to_owned());
            profiles.or_insert_with(|| [NO_PROFILE.to_owned()].into());
        }
    }

    pub(super) fn exclude(&mut self, key: &str, value: impl ToString) {
        self.excluded
            .entry(key.to_owned())
            .or_default()
            .insert(value.to_string());
    }

    fn avoid_if_degraded(&mut self, group: &Group, assessment: &Assessment) {
        if assessment.verdict() != Verdict::Degraded || group.nodes().next().is_none() {
            return;
        }
        self.avoided.insert(group.label.clone());
        if assessment.is_likely_to_fail() {
            self.avoided_most.insert(group.label.clone());
        }
    }

    /// These labels follow the node, so they also hold for nodes that join, fail or recover later.
    fn exclude_hopeless(&mut self, image: &ImageJudge, fitting: &[&Group]) {
        if image.minds_health {
            self.exclude(names::HEALTH, Health::Unhealthy);
        }
        for capability in &image.hopeless().capabilities {
            self.exclude(names::COMPUTE_CAPABILITY, capability);
        }
        for &cuda in &image.hopeless().cuda {
            // A measured PTX limit can make a node better than its CUDA version suggests.
            if fitting
                .iter()
                .all(|group| group.profile.node.cuda != Some(cuda))
            {
                self.exclude(names::CUDA, cuda);
            }
        }
    }

    /// By the clouds' own labels, so that an autoscaler does not buy such a machine.
    fn exclude_hopeless_models(&mut self, image: &ImageJudge, fitting: &[&Group], fleet: &Fleet) {
        for (key, seen) in &fleet.model_labels {
            let mut models: Vec<&str> = clouds::known_models(key).collect();
            models.extend(seen.iter().map(String::as_str));
            for model in models {
                let is_hopeless = gpus::capability_of(model)
                    .is_some_and(|it| image.hopeless().capabilities.contains(&it));
                if is_hopeless && !any_has_label(fitting, key, model) {
                    self.exclude(key, model);
                }
            }
        }
    }

    fn exclude_group(&mut self, group: &Group, fitting: &[&Group]) {
        if group.nodes().next().is_some() {
            self.exclude(names::PROFILE, &group.label);
        }
        for pool in group.pools() {
            if let Some((key, value)) = telling_label(pool, fitting) {
                self.exclude(key, value);
            }
        }
    }
}

fn any_has_label(groups: &[&Group], key: &str, value: &str) -> bool {
    let mut places = groups.iter().flat_map(|group| &group.places);
    places.any(|place| place.labels.get(key) == Some(value))
}

/// A label by which an autoscaler can tell this pool from all that fit.
fn telling_label<'a>(pool: &'a Place, fitting: &[&Group]) -> Option<(&'a str, &'a str)> {
    let candidates = pool
        .labels
        .iter()
        // An administrator wrote them, and an invalid one would make the API server refuse the pod.
        .filter(|(key, value)| names::is_label(key, value))
        .filter(|(key, value)| !is_general(key) && !any_has_label(fitting, key, value));
    candidates.min_by_key(|(key, _)| vagueness(key))
}

/// Pools that are added later would share such a label.
fn is_general(key: &str) -> bool {
    key.starts_with("kubernetes.io/")
        || key.starts_with("topology.")
        || key.ends_with("capacity-type")
}

/// A label that names the pool is best, and then one that names its GPU.
fn vagueness(key: &str) -> usize {
    match clouds::POOL_LABELS.iter().position(|known| *known == key) {
        Some(at) => at,
        None if clouds::is_model_label(key) => clouds::POOL_LABELS.len(),
        None => usize::MAX,
    }
}
