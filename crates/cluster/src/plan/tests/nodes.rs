//! What is written on nodes.

use crate::{
    condition::EventReason,
    crd::State,
    fleet::{NodeMemory, NodeState},
    names,
    plan::node::{self, Change, NodePlan},
    testing::*,
};
use serde_json::{Value, json};

fn plan_for(node: &TestNode, health: Value) -> NodePlan {
    let cluster = Cluster::of([node.clone()]).with_policy(json!({ "health": health }));
    plan_in(&cluster, &cluster.states()["n"])
}

fn plan_in(cluster: &Cluster, state: &NodeState) -> NodePlan {
    node::plan(
        state,
        &state.place,
        &state.marks,
        &cluster.policy,
        &cluster.growth.autoscalers,
    )
}

#[test]
fn a_node_gets_its_labels_once_and_loses_them_with_its_gpus() {
    let new = node("n", "T4");
    let patch = plan_for(&new, json!({})).patch().unwrap();
    let labels = &patch["metadata"]["labels"];
    let values = [
        names::COMPUTE_CAPABILITY,
        names::DRIVER,
        names::CUDA,
        names::HEALTH,
    ]
    .map(|key| &labels[key]);
    assert_eq!(values, ["7.5", "570.86.15", "12.8", "unknown"]);
    assert!(plan_for(&new.with(patch.clone()), json!({})).is_empty());

    let cluster = Cluster::of([unprobed("n").with(patch).with(json!({ "status": null }))]);
    let mut memory = NodeMemory::default();
    memory.silent_since.insert("n".into(), ago(3600));
    let removed = plan_in(&cluster, &cluster.states_at(&mut memory, NOW)["n"]).labels;
    assert_eq!(removed, names::NODE_LABELS.map(|key| (key, None)).into());
}

#[test]
fn labels_from_a_pools_template_stay_until_the_node_tells_otherwise() {
    let templated = |node: TestNode| node.labelled(names::CUDA, "12.4");
    let by_model = unprobed("n").labelled("karpenter.k8s.aws/instance-gpu-name", "t4");
    for (node, expected) in [
        (unprobed("n"), None),
        (by_model, None),
        (node("n", "T4"), Some(Some("12.8".to_owned()))),
    ] {
        let mut plan = plan_for(&templated(node), json!({}));
        assert_eq!(plan.labels.remove(names::CUDA), expected);
    }
}

#[test]
fn under_cluster_autoscaler_health_is_a_taint_that_it_does_not_copy() {
    let status = Some(vec![names::UNHEALTHY_STATUS_TAINT.to_owned()]);
    let hung = unprobed("n").probed(State::Hung, NOW);
    let tainting = json!({ "mode": "audit", "health": { "taint": true } });
    for (node, policy, expected) in [
        (hung.clone(), json!({}), status.clone()),
        (
            hung.clone().with_taint(names::UNHEALTHY_TAINT),
            tainting,
            status,
        ),
        (hung.clone(), json!({ "mode": "audit" }), None),
        (
            hung,
            json!({ "severities": { "NodeUnhealthy": "note" } }),
            None,
        ),
        (unprobed("n").without_driver(), json!({}), None),
        (
            unprobed("n")
                .probed(State::Healthy, NOW)
                .with_taint(names::UNHEALTHY_STATUS_TAINT),
            json!({}),
            Some(Vec::new()),
        ),
    ] {
        let cluster = Cluster::of([node])
            .with_policy(policy)
            .with_cluster_autoscaler();
        let taints = plan_in(&cluster, &cluster.states()["n"]).taints;
        let keys = taints.map(|all| Vec::from_iter(all.into_iter().map(|taint| taint.key)));
        assert_eq!(keys, expected, "{cluster:?}");
    }
}

#[test]
fn the_condition_follows_the_probe_and_an_event_tells_of_trouble_and_of_its_end() {
    let fresh = unprobed("n");
    let was_hung = unprobed("n").with(conditions(&[[names::HEALTHY, "False", "Hung"]]));
    for (node, condition, event) in [
        (fresh.clone(), "keep", None),
        (
            fresh.clone().probed(State::Healthy, NOW),
            "True Healthy",
            None,
        ),
        (
            fresh.clone().probed(State::NotProbed, NOW),
            "Unknown NotProbed",
            None,
        ),
        (
            fresh.clone().probed(State::Hung, NOW),
            "False Hung",
            Some(EventReason::NodeUnhealthy),
        ),
        (
            fresh.probed(State::Healthy, ago(3600)),
            "Unknown Stale",
            Some(EventReason::ProbeStale),
        ),
        (
            unprobed("n").restarting(ago(600)),
            "False ProbeNotBack",
            Some(EventReason::NodeUnhealthy),
        ),
        (was_hung.clone().probed(State::Hung, NOW), "keep", None),
        (
            was_hung.clone().probed(State::Busy, NOW),
            "True Busy",
            Some(EventReason::NodeHealthy),
        ),
        (was_hung, "remove", None),
    ] {
        let plan = plan_for(&node, json!({}));
        let change = match &plan.condition {
            Change::Keep => "keep".to_owned(),
            Change::Set(condition) => format!("{} {}", condition.status, condition.reason),
            Change::Remove => "remove".to_owned(),
        };
        assert_eq!(
            (change.as_str(), plan.event),
            (condition, event),
            "{node:?}"
        );
    }
}

#[test]
fn only_our_own_taint_and_the_startup_taint_are_touched() {
    let ours = names::UNHEALTHY_TAINT;
    let starting = json!({ "startupTaint": "new" });
    for (policy, state, before, after) in [
        (json!({}), State::Hung, vec!["other"], None),
        (
            json!({ "taint": true }),
            State::Hung,
            vec!["other"],
            Some(vec!["other", ours]),
        ),
        (json!({ "taint": true }), State::Hung, vec![ours], None),
        (
            json!({ "taint": true }),
            State::Healthy,
            vec![ours, "other"],
            Some(vec!["other"]),
        ),
        (
            starting,
            State::Healthy,
            vec!["new", "other"],
            Some(vec!["other"]),
        ),
    ] {
        let taints = Vec::from_iter(
            before
                .iter()
                .map(|key| json!({ "key": key, "effect": "NoSchedule" })),
        );
        let node = unprobed("n")
            .with(json!({ "spec": { "taints": taints } }))
            .made(NOW)
            .probed(state, NOW);
        let taints = plan_for(&node, policy).taints;
        let keys = taints
            .as_ref()
            .map(|all| Vec::from_iter(all.iter().map(|taint| taint.key.as_str())));
        assert_eq!(keys, after, "{state:?} {before:?}");
    }
}

#[test]
fn the_startup_taint_waits_for_the_nodes_driver_to_be_known_but_not_for_ever() {
    let by_model = unprobed("n").labelled("karpenter.k8s.aws/instance-gpu-name", "t4");
    let not_probed = |node: TestNode| node.probed(State::NotProbed, NOW);
    let without_libraries = json!({ "driver": null, "gpus": null });
    let failed_once = json!({ "gpus": [{ "computeCapability": "8.0", "state": "Failed" }] });
    for (node, stays) in [
        (unprobed("n"), true),
        (node("n", "T4"), true),
        (unprobed("n").without_driver(), true),
        (by_model.without_driver(), true),
        (node("n", "T4").without_driver(), false),
        (
            not_probed(unprobed("n")).reporting(without_libraries.clone()),
            true,
        ),
        (
            not_probed(node("n", "T4")).reporting(without_libraries),
            false,
        ),
        (not_probed(unprobed("n")), false),
        (not_probed(unprobed("n")).reporting(failed_once), true),
    ] {
        let is_kept = |age| {
            let node = node.clone().with_taint("new").made(ago(age));
            plan_for(&node, json!({ "startupTaint": "new" }))
                .taints
                .is_none()
        };
        assert_eq!((is_kept(599), is_kept(600)), (stays, false), "{node:?}");
    }
}

#[test]
fn a_node_is_not_tainted_while_that_could_keep_its_driver_away() {
    let plain = unprobed("n");
    let managed = unprobed("n").labelled(names::DEPLOY_DRIVER, "true");
    for (node, is_tainted) in [
        (plain.clone().without_driver(), false),
        (node("n", "T4").without_driver(), false),
        (plain.clone().probed(State::DriverMismatch, NOW), true),
        (plain.clone().restarting(ago(600)), true),
        (
            plain
                .labelled(names::DEPLOY_DRIVER, "pre-installed")
                .restarting(ago(600)),
            true,
        ),
        (managed.clone().probed(State::DriverMismatch, NOW), false),
        (managed.clone().restarting(ago(600)), false),
        (managed.probed(State::Hung, NOW), true),
    ] {
        let plan = plan_for(&node, json!({ "taint": true }));
        assert_eq!(plan.labels[names::HEALTH].as_deref(), Some("unhealthy"));
        assert_eq!(plan.taints.is_some(), is_tainted, "{node:?}");
    }
}

#[test]
fn a_fault_from_before_gpu_operator_replaced_the_driver_taints_nothing() {
    let mut memory = NodeMemory::default();
    for (toolkit, probed_at, is_tainted) in [
        ("paused-for-driver-upgrade", ago(60), false),
        ("true", ago(60), false),
        ("true", NOW + DAY, true),
    ] {
        let node = unprobed("n")
            .labelled(names::DEPLOY_DRIVER, "true")
            .labelled(names::DEPLOY_TOOLKIT, toolkit)
            .probed(State::Hung, probed_at);
        let cluster = Cluster::of([node]).with_policy(json!({ "health": { "taint": true } }));
        let states = cluster.states_at(&mut memory, NOW.max(probed_at));
        assert_eq!(
            plan_in(&cluster, &states["n"]).taints.is_some(),
            is_tainted,
            "{toolkit}"
        );
    }
}
