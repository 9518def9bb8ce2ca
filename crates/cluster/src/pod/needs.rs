//! What a pod needs of a place, besides its labels: taints that it tolerates, and the GPUs that it asks for.

use crate::{
    fleet::{GpuCounts, Health, Place},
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
    gpus: Option<GpuCounts>,
    /// A claim may select its devices by any expression, or be bound to one node already.
    has_claims: bool,
}

/// For a question about an image alone. Its pod could be given any toleration.
impl Default for Needs {
    fn default() -> Self {
        Self {
            tolerations: vec![Toleration::default()],
            gpus: Some(GpuCounts::default()),
            has_claims: false,
        }
    }
}

impl Needs {
    pub(super) fn of(spec: &PodSpec) -> Self {
        let tolerations = spec.tolerations.iter().flatten();
        Self {
            tolerations: tolerations.map(Toleration::of).collect(),
            gpus: gpus_of(spec),
            has_claims: spec.resource_claims.iter().flatten().next().is_some(),
        }
    }

    pub(super) fn reach(&self, place: &Place) -> Reach {
        if place.is_closed || place.health() == Health::Unhealthy || !self.tolerates(&place.taints)
        {
            return Reach::No;
        }
        let Some(gpus) = &self.gpus else {
            return Reach::Perhaps;
        };
        if !place.gpus.covers(gpus) {
            let may_have_more = place.is_pool || gpus.resources().any(names::stands_for_claim);
            return if may_have_more {
                Reach::Perhaps
            } else {
                Reach::No
            };
        }
        if self.has_claims {
            Reach::Perhaps
        } else {
            Reach::Sure
        }
    }

    fn tolerates(&self, taints: &[Taint]) -> bool {
        let mut binding = taints
            .iter()
            .filter(|taint| taint.effect != "PreferNoSchedule");
        binding.all(|taint| self.tolerations.iter().any(|it| it.covers(taint)))
    }
}

/// The most that it holds at one time, as the scheduler counts.
fn gpus_of(spec: &PodSpec) -> Option<GpuCounts> {
    let mut lasting = GpuCounts::default();
    let mut most = GpuCounts::default();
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

fn asked_by(container: &Container) -> Option<GpuCounts> {
    let mut asked = GpuCounts::default();
    if let Some(resources) = &container.resources {
        for side in resources.limits.iter().chain(&resources.requests) {
            asked = asked.at_least(&GpuCounts::of(side)?);
        }
    }
    Some(asked)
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
