//! Small questions about a pod, and the patches that remove our gate.

use crate::names;
use k8s_openapi::{
    api::core::v1::{Pod, PodCondition, Secret},
    apimachinery::pkg::apis::meta::v1::OwnerReference,
};
use kube::ResourceExt;
use serde_json::{Value, json};

pub fn node_of(pod: &Pod) -> Option<&str> {
    pod.spec
        .as_ref()?
        .node_name
        .as_deref()
        .filter(|name| !name.is_empty())
}

pub fn controller_of(pod: &Pod) -> Option<&OwnerReference> {
    pod.owner_references()
        .iter()
        .find(|owner| owner.controller == Some(true))
}

/// A static or DaemonSet pod. Such pods are what repairs a node.
pub fn belongs_to_its_node(pod: &Pod) -> bool {
    pod.annotations()
        .contains_key("kubernetes.io/config.mirror")
        || controller_of(pod)
            .is_some_and(|owner| matches!(owner.kind.as_str(), "DaemonSet" | "Node"))
}

pub fn condition<'a>(pod: &'a Pod, kind: &str) -> Option<&'a PodCondition> {
    pod.status
        .as_ref()?
        .conditions
        .as_ref()?
        .iter()
        .find(|condition| condition.type_ == kind)
}

/// The Docker configuration in a pull secret.
pub fn docker_config(secret: &Secret) -> Option<&[u8]> {
    let key = match secret.type_.as_deref()? {
        "kubernetes.io/dockerconfigjson" => ".dockerconfigjson",
        "kubernetes.io/dockercfg" => ".dockercfg",
        _ => return None,
    };
    Some(&secret.data.as_ref()?.get(key)?.0)
}

fn gate_position(pod: &Pod) -> Option<usize> {
    pod.spec
        .as_ref()?
        .scheduling_gates
        .as_ref()?
        .iter()
        .position(|gate| gate.name == names::GATE)
}

/// Whether it has our gate.
pub fn is_gated(pod: &Pod) -> bool {
    gate_position(pod).is_some()
}

/// From operations that we wrote ourselves.
pub fn patch(operations: Vec<Value>) -> json_patch::Patch {
    serde_json::from_value(operations.into()).unwrap_or_default()
}

/// A JSON patch that ends in a conflict if the pod has changed.
pub fn ungate(pod: &Pod) -> json_patch::Patch {
    let unchanged = json!({ "op": "replace", "path": "/metadata/resourceVersion", "value": pod.resource_version() });
    let remove = gate_position(pod)
        .map(|at| json!({ "op": "remove", "path": format!("/spec/schedulingGates/{at}") }));
    patch([unchanged].into_iter().chain(remove).collect())
}

/// A strategic merge patch that suits any pod, and leaves other gates alone.
pub fn without_gate() -> Value {
    json!({ "spec": { "schedulingGates": [{ "name": names::GATE, "$patch": "delete" }] } })
}
