//! Which source gives a node its facts.

use super::*;
use crate::{
    crd::State,
    names,
    testing::{Cluster, NOW, TestNode, ago, annotated, node, pool, unprobed},
};
use FactSource::{FeatureDiscovery, Probe, ResourceSlice};
use cudafit_compat::tables::driver_functions::FunctionSet;
use serde_json::json;

/// What the operator once wrote from a probe that found an A100.
fn recorded(node: TestNode) -> TestNode {
    let states = Cluster::of([unprobed("n").probed(State::Healthy, NOW)]).states();
    node.with(annotated(
        names::FACTS,
        &states["n"].facts.as_ref().unwrap().annotation(),
    ))
}

fn source_of(state: &NodeState) -> Option<FactSource> {
    state.facts.as_ref().map(|facts| facts.source)
}

#[test]
fn the_best_source_that_still_speaks_gives_the_facts() {
    let long_ago = ago(3600);
    let upgrading = node("n", "T4").labelled(names::UPGRADE_STATE, "drain-required");
    for (node, source, is_certain) in [
        (
            node("n", "T4").sliced().probed(State::Healthy, NOW),
            Some(Probe),
            true,
        ),
        (node("n", "T4").sliced(), Some(FeatureDiscovery), true),
        (unprobed("n").sliced(), Some(ResourceSlice), true),
        (
            node("n", "T4").probed(State::Healthy, long_ago),
            Some(FeatureDiscovery),
            false,
        ),
        (
            unprobed("n").probed(State::Healthy, long_ago),
            Some(Probe),
            false,
        ),
        (
            unprobed("n").probed(State::DriverMismatch, NOW),
            Some(Probe),
            false,
        ),
        (upgrading, Some(FeatureDiscovery), false),
        (recorded(node("n", "T4")), Some(FeatureDiscovery), true),
        (recorded(unprobed("n")), Some(Probe), false),
        (unprobed("n"), None, false),
    ] {
        let state = &Cluster::of([node.clone()]).states()["n"];
        assert_eq!(
            (source_of(state), state.is_certain),
            (source, is_certain),
            "{node:?}"
        );
    }
}

#[test]
fn whoever_cannot_read_the_probes_takes_what_was_recorded_from_them() {
    let mut cluster = Cluster::of([recorded(node("n", "T4"))]);
    cluster.hides_probes = true;
    assert_eq!(source_of(&cluster.states()["n"]), Some(Probe));
}

#[test]
fn facts_outlast_their_source_by_two_minutes() {
    let cluster = Cluster::of([recorded(unprobed("n"))]);
    let mut memory = NodeMemory::default();
    for (seconds, has_facts) in [(0, true), (119, true), (120, false), (500, false)] {
        let states = cluster.states_at(&mut memory, NOW + Duration::from_secs(seconds));
        assert_eq!(states["n"].facts.is_some(), has_facts, "after {seconds} s");
    }
}

/// A healthy A100 whose probe found the exports of the branch `like`, or has not looked.
fn exporting(name: &str, driver: &str, like: Option<u16>) -> TestNode {
    let mut node = unprobed(name).probed(State::Healthy, NOW);
    let probe = node.probe.as_mut().unwrap();
    probe["driver"] = json!(driver);
    probe["missingFunctions"] = json!(like.map(FunctionSet::absent_from));
    node
}

#[test]
fn measured_exports_change_a_label_only_where_they_contradict_the_drivers_version() {
    let profile = |driver, like| {
        let states = Cluster::of([exporting("n", driver, like)]).states();
        states["n"].profile().unwrap().clone()
    };
    for (driver, like, is_kept, is_set_apart) in [
        ("535.104.05", 535, false, false),
        ("550.54.15", 535, true, false),
        ("535.104.05", 575, true, true),
        ("575.57.08", 535, true, true),
    ] {
        let measured = profile(driver, Some(like));
        assert_eq!(measured.node.missing_functions.is_some(), is_kept);
        assert_eq!(
            measured.label() != profile(driver, None).label(),
            is_set_apart
        );
    }
}

#[test]
fn nodes_that_share_a_label_share_a_profile_while_only_some_have_measured() {
    let nodes = [
        exporting("measured", "550.54.15", Some(535)),
        exporting("older-probe", "550.54.15", None),
        exporting("odd", "550.54.15", Some(470)),
    ];
    let states = Cluster::of(nodes).states();
    assert_eq!(
        states["measured"].profile(),
        states["older-probe"].profile()
    );
    let missing = |name: &str| states[name].profile().unwrap().node.missing_functions;
    assert_eq!(missing("older-probe"), Some(FunctionSet::absent_from(535)));
    assert_eq!(missing("odd"), Some(FunctionSet::absent_from(470)));
}

#[test]
fn a_clouds_labels_give_the_gpu_and_the_driver_comes_from_whatever_tells_it() {
    let on_gke = || unprobed("n").labelled("cloud.google.com/gke-accelerator", "nvidia-l4");
    let annotation = annotated("cloud.google.com/cuda.driver-version.full", "580.126.20");
    let of_pool = |name| on_gke().labelled("karpenter.sh/nodepool", name);
    for (node, expected, is_certain) in [
        (
            on_gke().with(annotation.clone()),
            "CloudLabels: NVIDIA L4 (8.9) and driver 580.126.20",
            true,
        ),
        (
            on_gke(),
            "CloudLabels: NVIDIA L4 (8.9) and an unknown driver",
            true,
        ),
        (
            on_gke().with(annotation.clone()).sliced(),
            "ResourceSlice: L4 (8.9) and driver 570.86.15",
            true,
        ),
        (
            of_pool("ada"),
            "Declared: L40S (8.9) and driver 570.86.15",
            false,
        ),
        (
            of_pool("hopper"),
            "CloudLabels: NVIDIA L4 (8.9) and an unknown driver",
            true,
        ),
        (
            unprobed("n").labelled("k8s.amazonaws.com/accelerator", "nvidia-l4"),
            "CloudLabels: NVIDIA L4 (8.9) and an unknown driver",
            false,
        ),
        (
            recorded(on_gke().with(annotation.clone())),
            "Probe: A100 (8.0) and driver 570.86.15",
            false,
        ),
    ] {
        let cluster = Cluster::of([node]).with_pools([pool("ada", "L40S"), pool("hopper", "H100")]);
        let state = &cluster.states()["n"];
        let Facts { profile, source } = state.facts.as_ref().unwrap();
        assert_eq!(
            (format!("{source}: {profile}").as_str(), state.is_certain),
            (expected, is_certain)
        );
    }
}

#[test]
fn a_profile_with_no_driver_is_written_without_one_and_reads_back() {
    let node = unprobed("n").labelled("karpenter.k8s.aws/instance-gpu-name", "h100");
    let facts = Cluster::of([node.clone()]).states()["n"]
        .facts
        .clone()
        .unwrap();
    assert!(
        !facts.annotation().contains("driver"),
        "{}",
        facts.annotation()
    );
    let labels = facts.profile.labels();
    assert_eq!(
        Vec::from_iter(labels.keys()),
        [&names::COMPUTE_CAPABILITY, &names::PROFILE]
    );
    assert_eq!(labels[names::PROFILE], "h100-b88b340dc6");

    let written = node.with(annotated(names::FACTS, &facts.annotation()));
    assert_eq!(
        Cluster::of([written]).states()["n"].marks.facts,
        Some(facts)
    );
}
