//! Chooses the label values that a pod is kept away from.

use super::{
    assessment::Assessment,
    fit::JudgedPod,
    image::{ImageJudge, JudgedContainer},
    pool_labels::{UnfitPool, any_has_label},
};
use crate::{
    fleet::{Fleet, Group, Health, clouds},
    names,
};
use cudafit_compat::Verdict;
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
    /// Karpenter buys by a pod's heaviest preference, which must not be ours.
    pub(super) yields_to_own_preferences: bool,
}

impl Steering {
    pub fn of(judged: &JudgedPod, fleet: &Fleet) -> Self {
        let mut steering = Self {
            yields_to_own_preferences: fleet.autoscalers.karpenter,
            ..Self::default()
        };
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
        let containers = &judged.containers;
        for container in containers {
            steering.exclude_unhealthy(&container.image, fleet);
            steering.exclude_hopeless(&container.image, &fitting);
        }
        steering.exclude_hopeless_models(containers, &fitting, fleet);
        for group in unfit {
            steering.exclude_group(group, containers, &fitting, fleet);
        }
        for group in kept_off {
            // Also for a pool. Without a label of ours before it, the pool's would later pass for the pod's own choice.
            steering.exclude(names::PROFILE, &group.label);
            steering.exclude_group(group, containers, &fitting, fleet);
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

    /// Without what it excludes by any other label.
    pub(crate) fn by_profile_alone(mut self) -> Self {
        self.excluded.retain(|key, _| key == names::PROFILE);
        Self {
            excluded: self.excluded,
            ..Self::default()
        }
    }

    pub(crate) fn excludes_nothing(&self) -> bool {
        self.excluded.is_empty()
    }

    pub(crate) fn excludes(&self, key: &str, value: &str) -> bool {
        self.excluded.get(key).is_some_and(|it| it.contains(value))
    }

    pub(crate) fn exclude(&mut self, key: &str, value: impl ToString) {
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

    /// Cluster Autoscaler would take a group's next node for as unhealthy as its last, so there a taint does this.
    fn exclude_unhealthy(&mut self, image: &ImageJudge, fleet: &Fleet) {
        if image.minds_health && !fleet.autoscalers.cluster_autoscaler {
            self.exclude(names::HEALTH, Health::Unhealthy);
        }
    }

    /// These labels follow the node, so they also hold for nodes that join or change later.
    fn exclude_hopeless(&mut self, image: &ImageJudge, fitting: &[&Group]) {
        for capability in &image.hopeless().capabilities {
            self.exclude(names::COMPUTE_CAPABILITY, capability);
        }
        for &cuda in &image.hopeless().cuda {
            // A node can be better than its CUDA version suggests, as by a measured PTX limit.
            if fitting
                .iter()
                .all(|group| group.profile.cuda() != Some(cuda))
            {
                self.exclude(names::CUDA, cuda);
            }
        }
    }

    /// By the clouds' own labels, so that an autoscaler does not buy such a machine.
    fn exclude_hopeless_models(
        &mut self,
        containers: &[JudgedContainer],
        fitting: &[&Group],
        fleet: &Fleet,
    ) {
        for label in clouds::MODEL_LABELS {
            let seen = fleet.model_labels.get(label.key);
            let is_in_use = seen.is_some() || fleet.autoscalers.buy_by(label);
            if !is_in_use || !fleet.autoscalers.accept(label.key) {
                continue;
            }
            let seen = seen.into_iter().flatten().map(String::as_str);
            for model in label.models.iter().copied().chain(seen) {
                if JudgedContainer::any_is_hopeless_with_model(containers, model)
                    && !any_has_label(fitting, label.key, model)
                {
                    self.exclude(label.key, model);
                }
            }
        }
    }

    fn exclude_group(
        &mut self,
        group: &Group,
        containers: &[JudgedContainer],
        fitting: &[&Group],
        fleet: &Fleet,
    ) {
        if group.nodes().next().is_some() {
            self.exclude(names::PROFILE, &group.label);
        }
        for place in group.pools() {
            let pool = UnfitPool {
                place,
                profile: &group.profile,
            };
            if let Some((key, value)) = pool.telling_label(containers, fitting, fleet) {
                self.exclude(key, value);
            }
        }
    }
}
