//! What a pod needs of a place, besides its labels: taints that it tolerates, and the resources that it asks for.

use crate::{
    fleet::{Health, Place, Resources},
    names,
};
use k8s_openapi::api::core::v1::{self as core, Container, PodSpec, Taint};

/// Whether the scheduler could put a pod on a place, once that has room.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reach {
    No,
    /// It depends on something that cannot be seen, such as the labels of a node that does not exist yet.
    Perhaps,
    Sure,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Needs {
    tolerations: Vec<Toleration>,
    /// `None` if an amount cannot be read.
    resources: Option<Resources>,
    has_unseen_limits: bool,
}

/// For a question about an image alone. Its pod could be given any toleration.
impl Default for Needs {
    fn default() -> Self {
        Self {
            tolerations: vec![Toleration::default()],
            resources: Some(Resources::default()),
            has_unseen_limits: false,
        }
    }
}

impl Needs {
    pub(super) fn of(spec: &PodSpec) -> Self {
        let tolerations = spec.tolerations.iter().flatten();
        Self {
            tolerations: tolerations.map(Toleration::of).collect(),
            resources: resources_of(spec),
            has_unseen_limits: has_unseen_limits(spec),
        }
    }

    pub(super) fn reach(&self, place: &Place) -> Reach {
        if place.is_closed || place.health() == Health::Unhealthy || !self.tolerates(&place.taints)
        {
            return Reach::No;
        }
        let Some(resources) = &self.resources else {
            return Reach::Perhaps;
        };
        let mut reach = if self.has_unseen_limits {
            Reach::Perhaps
        } else {
            Reach::Sure
        };
        for (resource, amount) in resources.iter() {
            reach = reach.min(reach_for(resource, amount, place));
        }
        reach
    }

    fn tolerates(&self, taints: &[Taint]) -> bool {
        let mut binding = taints
            .iter()
            .filter(|taint| taint.effect != "PreferNoSchedule");
        binding.all(|taint| self.tolerations.iter().any(|it| it.covers(taint)))
    }
}

fn reach_for(resource: &str, amount: u64, place: &Place) -> Reach {
    let is_extended = resource.contains('/');
    let may_have_more = place.is_pool || names::stands_for_claim(resource);
    match place.resources.get(resource) {
        offered if offered.unwrap_or(0) >= amount => Reach::Sure,
        // A pool does not declare its processors and memory, and nearly every pod asks for some.
        None if !is_extended => Reach::Sure,
        _ if may_have_more => Reach::Perhaps,
        // An extender of the scheduler may supply it.
        None if !names::is_gpu_resource(resource) => Reach::Perhaps,
        _ => Reach::No,
    }
}

/// A claim may select its devices by any expression, affinity to other pods may hold on any node or none, and whoever
/// else gates the pod may narrow its selector, as a queue does.
fn has_unseen_limits(spec: &PodSpec) -> bool {
    let affinity = spec.affinity.iter().flat_map(|it| &it.pod_affinity);
    let mut terms = affinity.flat_map(|it| &it.required_during_scheduling_ignored_during_execution);
    let mut gates = spec.scheduling_gates.iter().flatten();
    spec.resource_claims.iter().any(|it| !it.is_empty())
        || terms.any(|it| !it.is_empty())
        || gates.any(|gate| gate.name != names::GATE)
}

/// The most that it holds at one time, as the scheduler counts.
fn resources_of(spec: &PodSpec) -> Option<Resources> {
    let mut lasting = Resources::default();
    let mut most = Resources::default();
    for container in spec.init_containers.iter().flatten() {
        let during = lasting.plus(&asked_by(container)?);
        most = most.at_least(&during);
        if container.restart_policy.as_deref() == Some("Always") {
            lasting = during;
        }
    }
    for container in &spec.containers {
        lasting = lasting.plus(&asked_by(container)?);
    }
    Some(most.at_least(&lasting))
}

/// A limit stands in for a request that is left out.
fn asked_by(container: &Container) -> Option<Resources> {
    let resources = container.resources.clone().unwrap_or_default();
    let mut asked = resources.limits.unwrap_or_default();
    asked.extend(resources.requests.unwrap_or_default());
    Resources::of(&asked)
}

/// The default one covers every taint.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
struct Toleration {
    /// Empty for any.
    key: String,
    /// Empty for any.
    effect: String,
    /// `None` for any.
    value: Option<String>,
}

impl Toleration {
    fn of(toleration: &core::Toleration) -> Self {
        let value = match toleration.operator.as_deref() {
            Some("Exists") => None,
            _ => Some(toleration.value.clone().unwrap_or_default()),
        };
        Self {
            key: toleration.key.clone().unwrap_or_default(),
            effect: toleration.effect.clone().unwrap_or_default(),
            value,
        }
    }

    fn covers(&self, taint: &Taint) -> bool {
        let tainted_with = taint.value.as_deref().unwrap_or_default();
        (self.effect.is_empty() || self.effect == taint.effect)
            && (self.key.is_empty() || self.key == taint.key)
            && self.value.as_ref().is_none_or(|it| it == tainted_with)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, from_value, json};

    fn needs(spec: Value) -> Needs {
        Needs::of(&from_value(spec).unwrap())
    }

    #[test]
    fn taints_are_tolerated_as_the_scheduler_does() {
        for (toleration, effect, expected) in [
            (json!({ "operator": "Exists" }), "NoSchedule", true),
            (json!({ "key": "k", "value": "v" }), "NoExecute", true),
            (json!({ "key": "k", "value": "other" }), "NoSchedule", false),
            (
                json!({ "key": "k", "operator": "Exists", "effect": "NoExecute" }),
                "NoSchedule",
                false,
            ),
            (
                json!({ "key": "other", "operator": "Exists" }),
                "PreferNoSchedule",
                true,
            ),
        ] {
            let taint = from_value(json!({ "key": "k", "value": "v", "effect": effect })).unwrap();
            let needs = needs(json!({ "containers": [], "tolerations": [toleration] }));
            assert_eq!(needs.tolerates(&[taint]), expected, "{toleration}");
        }
    }

    fn asking(count: u32) -> Value {
        let gpus = json!({ "nvidia.com/gpu": count.to_string() });
        json!({ "name": "c", "resources": { "limits": gpus, "requests": gpus } })
    }

    fn sidecar(count: u32) -> Value {
        crate::testing::merged(asking(count), json!({ "restartPolicy": "Always" }))
    }

    #[test]
    fn gpus_are_added_up_only_for_containers_that_run_together() {
        for (first, main, expected) in [
            (vec![], vec![asking(1), asking(2)], 3),
            (vec![asking(4), asking(2)], vec![asking(1)], 4),
            (vec![asking(1)], vec![asking(2)], 2),
            (vec![sidecar(1)], vec![asking(2)], 3),
            (vec![sidecar(1), asking(4)], vec![asking(1)], 5),
            (vec![asking(4), sidecar(1)], vec![asking(1)], 4),
        ] {
            let spec = json!({ "initContainers": first, "containers": main });
            let alike = json!({ "containers": [asking(expected)] });
            assert_eq!(needs(spec.clone()), needs(alike), "{spec}");
        }
    }
}
