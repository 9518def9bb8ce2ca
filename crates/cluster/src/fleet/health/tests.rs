//! When a node is healthy, and when its probe is believed.

use super::*;
use crate::{
    fleet::NodeMemory,
    testing::{Cluster, NOW, TestNode, ago, unprobed},
};
use serde_json::json;

#[test]
fn health_follows_the_probe_unless_it_is_silent_or_the_driver_is_being_replaced() {
    let upgrading = unprobed("n").labelled(names::UPGRADE_STATE, "pod-restart-required");
    for (node, health) in [
        (unprobed("n").probed(State::Busy, NOW), Health::Healthy),
        (unprobed("n").probed(State::Hung, NOW), Health::Unhealthy),
        (
            unprobed("n").probed(State::Hung, ago(1800)),
            Health::Unhealthy,
        ),
        (unprobed("n").probed(State::Hung, ago(1801)), Health::Stale),
        (upgrading.probed(State::Hung, NOW), Health::Unknown),
        (unprobed("n"), Health::Unknown),
    ] {
        assert_eq!(
            Cluster::of([node.clone()]).states()["n"].health,
            Some(health),
            "{node:?}"
        );
    }
}

#[test]
fn many_faults_at_once_are_not_believed() {
    for (failing, healthy, expected) in [
        (2, 0, Health::Unhealthy),
        (3, 6, Health::Suspect),
        (3, 7, Health::Unhealthy),
    ] {
        let nodes = (0..failing + healthy).map(|at| {
            let state = if at < failing {
                State::Failed
            } else {
                State::Healthy
            };
            unprobed(&format!("n{at}")).probed(state, NOW)
        });
        assert_eq!(
            Cluster::of(nodes).states()["n0"].health,
            Some(expected),
            "{failing} and {healthy}"
        );
    }
}

fn health_of(node: &TestNode) -> Option<Health> {
    Cluster::of([node.clone()]).states()["n"].health
}

#[test]
fn a_busy_node_is_healthy_only_if_some_device_has_passed() {
    for (passed, expected) in [(0, Health::Unknown), (1, Health::Healthy)] {
        let busy = unprobed("n").probed(State::Busy, NOW);
        assert_eq!(
            health_of(&busy.reporting(json!({ "passed": passed }))),
            Some(expected)
        );
    }
}

#[test]
fn untested_busy_nodes_do_not_make_a_few_faults_look_like_many() {
    let hung = ["n", "b", "c"].map(|name| unprobed(name).probed(State::Hung, NOW));
    let busy = (0..7).map(|at| {
        let node = unprobed(&format!("busy-{at}")).probed(State::Busy, NOW);
        node.reporting(json!({ "passed": 0 }))
    });
    let states = Cluster::of(busy.chain(hung)).states();
    assert_eq!(states["n"].health, Some(Health::Unhealthy));
}

#[test]
fn a_node_that_has_given_up_its_gpus_is_not_blamed_for_long() {
    for (seconds, expected) in [(600, Some(Health::Unhealthy)), (86_400, None)] {
        let node = unprobed("n").with(json!({ "status": null }));
        assert_eq!(health_of(&node.restarting(ago(seconds))), expected);
    }
}

#[test]
fn a_probe_that_does_not_come_back_from_a_restart_is_a_fault() {
    let left = |seconds| unprobed("n").restarting(ago(seconds));
    for (node, expected) in [
        (left(599), Health::Unknown),
        (left(600), Health::Unhealthy),
        (left(86_400), Health::Unhealthy),
        (
            left(86_400).reporting(json!({ "state": "Failed", "driver": null })),
            Health::Unhealthy,
        ),
        (
            left(600).labelled(names::UPGRADE_STATE, "pod-restart-required"),
            Health::Unknown,
        ),
        (
            left(600).labelled(names::DEPLOY_TOOLKIT, "paused-for-driver-upgrade"),
            Health::Unknown,
        ),
        // It never had the driver's libraries, so its containers are not those of GPU pods.
        (
            left(600).reporting(json!({ "driver": null })),
            Health::Unknown,
        ),
        (
            left(600).reporting(json!({ "restarting": null })),
            Health::Unknown,
        ),
    ] {
        assert_eq!(health_of(&node), Some(expected), "{node:?}");
    }
}

#[test]
fn the_time_to_come_back_starts_when_an_upgrade_ends() {
    let node = unprobed("n").restarting(ago(900));
    let mut memory = NodeMemory::default();
    for (seconds, upgrade, expected) in [
        (0, "validation-required", Health::Unknown),
        (1, "upgrade-done", Health::Unknown),
        (599, "upgrade-done", Health::Unknown),
        (600, "upgrade-done", Health::Unhealthy),
    ] {
        let cluster = Cluster::of([node.clone().labelled(names::UPGRADE_STATE, upgrade)]);
        let states = cluster.states_at(&mut memory, NOW + Duration::from_secs(seconds));
        assert_eq!(states["n"].health, Some(expected), "after {seconds} s");
    }
}
