//! What is left of a pod that cannot be read: enough to take our gate off, and to say why.

use crate::decode::Unreadable;
use k8s_openapi::api::core::v1::{Pod, PodCondition, PodSchedulingGate, PodSpec, PodStatus};
use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Outline {
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    scheduling_gates: Option<Vec<PodSchedulingGate>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    conditions: Option<Vec<Condition>>,
}

/// Without its times.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Condition {
    r#type: String,
    status: String,
    reason: Option<String>,
    message: Option<String>,
}

/// A pod with the gates and conditions of the unreadable one, and no containers.
pub fn outline(unreadable: &Unreadable) -> Pod {
    let Outline { spec, status } = unreadable.outline();
    let conditions = status.conditions.into_iter().flatten();
    let conditions = conditions.map(|condition| PodCondition {
        type_: condition.r#type,
        status: condition.status,
        reason: condition.reason,
        message: condition.message,
        ..PodCondition::default()
    });
    Pod {
        metadata: unreadable.metadata.clone(),
        spec: Some(PodSpec {
            scheduling_gates: spec.scheduling_gates,
            ..PodSpec::default()
        }),
        status: Some(PodStatus {
            conditions: Some(conditions.collect()),
            ..PodStatus::default()
        }),
    }
}
