//! The JSON patches by which pods are gated and steered.

use crate::decide::Decision;
use cudafit_cluster::{names, pod};
use json_patch::Patch;
use k8s_openapi::api::core::v1::Pod;
use serde_json::{Value, json};

fn add(path: &str, value: impl serde::Serialize) -> Value {
    json!({ "op": "add", "path": path, "value": value })
}

pub(crate) fn gate(pod: &Pod) -> Patch {
    let gate = json!({ "name": names::GATE });
    let has_others = pod
        .spec
        .as_ref()
        .is_some_and(|spec| spec.scheduling_gates.is_some());
    pod::patch(vec![if has_others {
        add("/spec/schedulingGates/-", gate)
    } else {
        add("/spec/schedulingGates", [gate])
    }])
}

/// Adds the node affinity that the pod lacks, and with `pin` the digests that were judged.
pub(crate) fn apply(pod: &Pod, decision: &Decision, pin: bool) -> Patch {
    let Some(spec) = &pod.spec else {
        return Patch::default();
    };
    let mut operations = Vec::new();
    if let Some(affinity) = decision
        .placement
        .steering
        .applied_to(spec.affinity.as_ref())
    {
        operations.push(match spec.affinity {
            Some(_) => add("/spec/affinity/nodeAffinity", affinity.node_affinity),
            None => add("/spec/affinity", affinity),
        });
    }
    let lists = [
        (
            "initContainers",
            spec.init_containers.as_deref().unwrap_or_default(),
        ),
        ("containers", &spec.containers),
    ];
    for (list, containers) in lists.into_iter().filter(|_| pin) {
        for (at, container) in containers.iter().enumerate() {
            let judged = decision
                .containers
                .iter()
                .find(|judged| judged.container == container.name);
            if let Some((judged, image)) = judged.zip(
                container
                    .image
                    .as_ref()
                    .filter(|image| !image.contains('@')),
            ) {
                operations.push(add(
                    &format!("/spec/{list}/{at}/image"),
                    format!("{image}@{}", judged.digest),
                ));
            }
        }
    }
    pod::patch(operations)
}
