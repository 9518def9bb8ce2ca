//! Small questions about a pod.

use crate::names;
use k8s_openapi::{
    api::core::v1::{Pod, PodCondition, PodSpec},
    apimachinery::pkg::apis::meta::v1::OwnerReference,
};
use kube::ResourceExt;

/// What decides how far cudafit may go with a pod, whatever its images are.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct PodTraits {
    pub node: Option<String>,
    /// It has our gate.
    pub is_gated: bool,
    pub has_controller: bool,
    /// A static or DaemonSet pod. Such pods are what repairs a node.
    pub belongs_to_its_node: bool,
}

impl PodTraits {
    pub fn of(pod: &Pod) -> Self {
        let controller = controller_of(pod);
        let is_owned_by_node =
            controller.is_some_and(|owner| matches!(owner.kind.as_str(), "DaemonSet" | "Node"));
        Self {
            node: node_of(pod).map(str::to_owned),
            is_gated: is_gated(pod),
            has_controller: controller.is_some(),
            belongs_to_its_node: is_owned_by_node || is_static(pod),
        }
    }

    /// Of the pods that an object of this kind makes from `spec`.
    pub(super) fn of_template(kind: &str, spec: &PodSpec) -> Self {
        Self {
            node: named_node(spec).map(str::to_owned),
            is_gated: false,
            has_controller: kind != "Pod",
            belongs_to_its_node: kind == "DaemonSet",
        }
    }
}

fn named_node(spec: &PodSpec) -> Option<&str> {
    spec.node_name.as_deref().filter(|name| !name.is_empty())
}

pub fn node_of(pod: &Pod) -> Option<&str> {
    named_node(pod.spec.as_ref()?)
}

pub fn controller_of(pod: &Pod) -> Option<&OwnerReference> {
    pod.owner_references()
        .iter()
        .find(|owner| owner.controller == Some(true))
}

pub fn is_static(pod: &Pod) -> bool {
    pod.annotations()
        .contains_key("kubernetes.io/config.mirror")
}

pub fn condition<'a>(pod: &'a Pod, kind: &str) -> Option<&'a PodCondition> {
    let conditions = pod.status.as_ref()?.conditions.as_ref()?;
    conditions.iter().find(|condition| condition.type_ == kind)
}

pub(super) fn gate_position(pod: &Pod) -> Option<usize> {
    let gates = pod.spec.as_ref()?.scheduling_gates.as_ref()?;
    gates.iter().position(|gate| gate.name == names::GATE)
}

/// Whether it has our gate.
pub fn is_gated(pod: &Pod) -> bool {
    gate_position(pod).is_some()
}
