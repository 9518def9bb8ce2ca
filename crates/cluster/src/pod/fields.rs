//! Small questions about a pod.

use crate::names;
use k8s_openapi::{
    api::core::v1::{Pod, PodCondition, PodSpec},
    apimachinery::pkg::apis::meta::v1::OwnerReference,
};
use kube::api::ObjectMeta;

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
        Self {
            is_gated: is_gated(pod),
            ..Self::of_metadata(&pod.metadata, node_of(pod))
        }
    }

    fn of_metadata(metadata: &ObjectMeta, node: Option<&str>) -> Self {
        let controller = controller_of(metadata);
        let is_owned_by_node =
            controller.is_some_and(|owner| matches!(owner.kind.as_str(), "DaemonSet" | "Node"));
        Self {
            node: node.map(str::to_owned),
            is_gated: false,
            has_controller: controller.is_some(),
            belongs_to_its_node: is_owned_by_node || is_static(metadata),
        }
    }

    /// Of the pods that an object of this kind makes from a template.
    pub(super) fn of_template(kind: &str, metadata: &ObjectMeta, spec: &PodSpec) -> Self {
        let mut traits = Self::of_metadata(metadata, named_node(spec));
        traits.has_controller |= kind != "Pod";
        traits.belongs_to_its_node |= kind == "DaemonSet";
        traits
    }
}

fn named_node(spec: &PodSpec) -> Option<&str> {
    spec.node_name.as_deref().filter(|name| !name.is_empty())
}

pub fn node_of(pod: &Pod) -> Option<&str> {
    named_node(pod.spec.as_ref()?)
}

pub fn controller_of(metadata: &ObjectMeta) -> Option<&OwnerReference> {
    metadata
        .owner_references
        .iter()
        .flatten()
        .find(|owner| owner.controller == Some(true))
}

pub fn is_static(metadata: &ObjectMeta) -> bool {
    metadata
        .annotations
        .as_ref()
        .is_some_and(|all| all.contains_key("kubernetes.io/config.mirror"))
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
