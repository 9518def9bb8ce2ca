//! Nodes with several models of GPU, of which GPU Feature Discovery's labels show one at random.

use super::{
    discovery::model_of_product,
    resources::Resources,
    sources::{NodeState, NodeStates},
};
use crate::names;
use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use std::{collections::HashSet, sync::Arc};

/// How many it has of the model that is shown, and as how many each is offered.
const COUNT: &str = "nvidia.com/gpu.count";
const REPLICAS: &str = "nvidia.com/gpu.replicas";

/// HAMi offers each GPU ten times, which the labels do not know. It lists them here by their UUIDs.
const HAMI_GPUS: &str = "hami.io/node-nvidia-register";

pub(super) fn labels_leave_out_gpus(node: &Node) -> bool {
    has_more_than_counted(node) || has_mig_of_other_model(node)
}

fn has_more_than_counted(node: &Node) -> bool {
    let Some(count) = number(node, COUNT) else {
        return false;
    };
    if let Some(list) = node.annotations().get(HAMI_GPUS) {
        return list.matches("GPU-").count() as u64 > count;
    }
    // It is 0 on a GPU with MIG.
    let replicas = number(node, REPLICAS).unwrap_or(1).max(1);
    whole_gpus_offered(node) > count.saturating_mul(replicas)
}

fn number(node: &Node, label: &str) -> Option<u64> {
    node.labels().get(label)?.parse().ok()
}

fn whole_gpus_offered(node: &Node) -> u64 {
    let Some(status) = &node.status else {
        return 0;
    };
    let offered = status.capacity.as_ref().or(status.allocatable.as_ref());
    let offered = offered.and_then(Resources::of).unwrap_or_default();
    let whole = offered
        .devices()
        .filter(|(name, _)| [names::WHOLE_GPU, names::SHARED_GPU].contains(&name.as_str()));
    whole.map(|(_, count)| count).sum()
}

/// Each kind of MIG device has labels of its own, such as `nvidia.com/mig-1g.5gb.product`.
fn has_mig_of_other_model(node: &Node) -> bool {
    let Some(shown) = node.labels().get(names::GPU_PRODUCT) else {
        return false;
    };
    node.labels().iter().any(|(key, product)| {
        key.starts_with("nvidia.com/mig-")
            && key.ends_with(".product")
            && model_of_product(product) != model_of_product(shown)
    })
}

/// Such a node has the profile label of one with only the model that is shown, since pending pods may name it. Where the
/// cluster has both, a pod that is kept off the one would be kept off the other, so the mixed node needs another.
pub(super) fn set_apart_where_label_is_taken(nodes: &mut NodeStates) {
    let profiles = nodes.values().filter_map(NodeState::profile);
    if !profiles.clone().any(|it| it.node.has_unseen_gpus) {
        return;
    }
    let profiles = HashSet::<_>::from_iter(profiles);
    let whole = profiles.iter().filter(|it| !it.node.has_unseen_gpus);
    let taken = HashSet::<_>::from_iter(whole.map(|profile| profile.label()));
    for facts in nodes.values_mut().filter_map(|node| node.facts.as_mut()) {
        if facts.profile.node.has_unseen_gpus && taken.contains(&facts.profile.label()) {
            Arc::make_mut(&mut facts.profile).is_set_apart = true;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        fleet::FactSource,
        testing::{AWS_MODEL, Cluster, TestNode, annotated, node},
    };
    use serde_json::{Value, json};

    /// Its labels show one P100.
    fn offering(capacity: Value) -> TestNode {
        let status = json!({ "status": { "capacity": capacity } });
        node("n", "P100").labelled(COUNT, "1").with(status)
    }

    fn with_gpus(count: &str) -> TestNode {
        offering(json!({ "nvidia.com/gpu": count }))
    }

    #[test]
    fn labels_that_account_for_fewer_gpus_than_there_are_prove_nothing() {
        let shared =
            |count| offering(json!({ "nvidia.com/gpu": "0", "nvidia.com/gpu.shared": count }));
        let by_hami = |list| with_gpus("20").with(annotated(HAMI_GPUS, list));
        let mig = |product| with_gpus("1").labelled("nvidia.com/mig-1g.5gb.product", product);
        for (node, is_partial) in [
            (with_gpus("1"), false),
            (with_gpus("5"), true),
            (with_gpus("1").labelled(REPLICAS, "0"), false),
            (with_gpus("4").labelled(REPLICAS, "4"), false),
            (with_gpus("8").labelled(REPLICAS, "4"), true),
            (shared("4").labelled(REPLICAS, "4"), false),
            (shared("8").labelled(REPLICAS, "4"), true),
            (with_gpus("5").labelled(COUNT, ""), false),
            (with_gpus("5").labelled(AWS_MODEL, "p100"), false),
            (by_hami("GPU-a,20,16384,100,NVIDIA-P100,0,true:"), false),
            (
                by_hami(r#"[{"id":"GPU-a","count":10},{"id":"GPU-b","count":10}]"#),
                true,
            ),
            (mig("P100-MIG-1g.5gb"), false),
            (mig("A100-SXM4-40GB-MIG-1g.5gb"), true),
        ] {
            let cluster = Cluster::of([node.clone()]);
            let state = &cluster.states()["n"];
            assert_eq!(state.is_certain, !is_partial, "{node:?}");
            let labels = state.profile().unwrap().labels();
            let capability = if is_partial { "mixed" } else { "6.0" };
            assert_eq!(labels[names::COMPUTE_CAPABILITY], capability);
        }
    }

    #[test]
    fn the_profile_label_stays_and_is_never_shared_with_a_node_of_one_model() {
        let pure = node("pure", "P100");
        let taken = Cluster::of([pure.clone()]).fleet().groups[0].label.clone();
        for (other, keeps_label) in [(node("other", "T4"), true), (pure, false)] {
            let states = Cluster::of([with_gpus("5"), other]).states();
            assert_eq!(states["n"].profile().unwrap().label() == taken, keeps_label);
        }
    }

    #[test]
    fn slices_outrank_labels_where_they_show_more() {
        let with_two = node("n", "P100").sliced_with(&[("P100", "6.0.0"), ("L4", "8.9.0")]);
        for node in [with_gpus("5").sliced(), with_two] {
            let state = &Cluster::of([node]).states()["n"];
            let source = state.facts.as_ref().unwrap().source;
            assert_eq!(
                (source, state.is_certain),
                (FactSource::ResourceSlice, true)
            );
        }
    }
}
