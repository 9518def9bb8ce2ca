//! Pods that are likely to fail on some nodes.

use crate::prelude::*;

/// It runs on the H100, and is likely to fail on the P100.
fn trainer(cluster: &Cluster) -> impl Fn(&str) -> Value + use<> {
    let image = cluster.known_image("trainer", VOLTA_TO_HOPPER);
    move |name| doubtful(pod(name, &image))
}

/// With room for one pod.
fn small_h100() -> Value {
    with(
        h100(),
        json!({ "status": { "allocatable": { "nvidia.com/gpu": "1" } } }),
    )
}

/// Returns the pod once the scheduler has found no node for it.
#[track_caller]
fn unschedulable(cluster: &Cluster, app: &str) -> Value {
    cluster.wait_for_pod(app, "to be unschedulable", |pod| {
        condition(pod, "PodScheduled").starts_with("False Unschedulable")
    })
}

fn cordon_h100(cluster: &Cluster, is_cordoned: bool) {
    let patch = json!({ "spec": { "unschedulable": is_cordoned } });
    cluster.api.merge("/api/v1/nodes/h100", &patch).ok();
}

/// Fills the H100, and returns a cluster in which these objects' pods wait for it.
fn waiting(config: Value, objects: impl Fn(&dyn Fn(&str) -> Value) -> Vec<Value>) -> Cluster {
    let cluster = Cluster::start(config, &[p100(), small_h100()]);
    let trainer = trainer(&cluster);
    cluster.api.create(&trainer("first")).ok();
    assert_eq!(cluster.node_of("first"), "h100");
    for object in objects(&trainer) {
        cluster.api.create(&object).ok();
        unschedulable(&cluster, name_of(&object));
    }
    cluster
}

#[test]
fn a_pod_is_kept_off_a_free_node_and_waits_for_its_better_one() {
    let cluster = waiting(json!({}), |trainer| vec![trainer("second")]);
    let profile = cluster.label("p100", "profile").unwrap();
    assert_eq!(excluded(&cluster.pods("second")[0], PROFILE), [profile]);
    assert_says(
        cluster
            .plane
            .kubectl("cudafit explain second --why")
            .success(),
        &[
            "waiting for the scheduler",
            "It is likely to fail with",
            "steering keeps it off",
        ],
    );

    cluster.api.delete(&format!("{PODS}/first")).ok();
    assert_eq!(cluster.node_of("second"), "h100");
}

#[test]
fn a_pod_with_no_better_place_is_admitted_with_a_warning() {
    let reserved = json!({ "spec": { "taints": [{ "key": "team", "effect": "NoSchedule" }] } });
    let cluster = Cluster::start(json!({}), &[p100(), with(small_h100(), reserved)]);
    let trainer = trainer(&cluster);
    let tolerant = |name| {
        with(
            trainer(name),
            json!({ "spec": { "tolerations": [{ "key": "team", "operator": "Exists" }] } }),
        )
    };
    let mut large = tolerant("large");
    large["spec"]["containers"][0]["resources"]["limits"]["nvidia.com/gpu"] = json!(2);

    for pod in [
        trainer("intolerant"),
        on("p100", tolerant("selecting")),
        large,
    ] {
        let reply = cluster.api.create(&pod);
        assert_says(
            &reply.warnings,
            &["NoKernelImage on 1 node with Tesla P100", "no better place"],
        );
        reply.ok();
        assert_eq!(cluster.node_of(name_of(&pod)), "p100");
    }
    let deployment = workload("Deployment", &trainer("serving"));
    cluster.api.create(&deployment).ok();
    assert_eq!(cluster.node_of("serving"), "p100");
    assert_says(
        cluster
            .plane
            .kubectl("cudafit explain deploy/serving")
            .success(),
        &["degraded", "no better place is sure to take it"],
    );

    let reply = cluster.allowed(&tolerant("tolerant"));
    assert_eq!(reply.warnings, "");
    assert_eq!(excluded(&reply.ok(), PROFILE).len(), 1);
}

#[test]
fn a_pod_whose_better_places_go_is_recreated_or_told_why_not() {
    let pinned =
        json!({ "metadata": { "annotations": { "karpenter.sh/do-not-disrupt": "true" } } });
    let cluster = waiting(
        json!({ "eviction": { "recreateAfter": "2s" } }),
        |trainer| {
            vec![
                workload("Deployment", &trainer("serving")),
                workload("Job", &trainer("retrying")),
                with(
                    workload("Job", &trainer("last-try")),
                    json!({ "spec": { "backoffLimit": 0 } }),
                ),
                workload("Deployment", &with(trainer("pinned"), pinned.clone())),
                trainer("bare"),
            ]
        },
    );
    let stranded = unschedulable(&cluster, "serving");

    cluster.api.delete("/api/v1/nodes/h100").ok();
    assert_eq!(cluster.node_of("serving"), "p100");
    assert_eq!(cluster.node_of("retrying"), "p100");
    assert_says(
        cluster.event(name_of(&stranded), "Stranded"),
        &["It will be recreated", "2s"],
    );
    assert_says(
        cluster.event(name_of(&stranded), "Recreated"),
        &["is likely to fail", "NoKernelImage"],
    );
    for (app, why) in [
        ("bare", "it has no controller"),
        ("last-try", "that could fail its Job"),
        ("pinned", "of its annotation"),
    ] {
        let pod = cluster.marked(app, &format!("It is not recreated, because {why}"));
        assert_says(compatible(&pod), &["False Stranded"]);
    }
    assert_says(cluster.event("bare", "Stranded"), &["delete it"]);
    assert_says(
        cluster.plane.kubectl("cudafit explain bare").success(),
        &["with no better place left", "it has no controller"],
    );
    until("the spared pods to be counted", || {
        cluster.operator.metric(r#"pods{state="unschedulable"}"#) == 3.0
    });
    assert_eq!(cluster.operator.metric("recreations_total"), 2.0);
    assert_eq!(cluster.operator.metric("evictions_total"), 0.0);
}

#[test]
fn a_pod_whose_better_place_returns_within_the_grace_stays() {
    let cluster = waiting(
        json!({ "eviction": { "recreateAfter": "1h" } }),
        |trainer| vec![workload("Deployment", &trainer("serving"))],
    );
    cordon_h100(&cluster, true);
    let stranded = cluster.marked("serving", "False Stranded");
    cordon_h100(&cluster, false);
    cluster.marked("serving", "True Fits");

    cluster.api.delete(&format!("{PODS}/first")).ok();
    assert_eq!(cluster.node_of("serving"), "h100");
    assert_eq!(name_of(&cluster.pods("serving")[0]), name_of(&stranded));
}

#[test]
fn prefer_lets_a_pod_overflow_and_refuse_rejects_or_holds_it() {
    let mut cluster = Cluster::start(json!({ "likely": "prefer" }), &[p100(), small_h100()]);
    let trainer = trainer(&cluster);
    for (name, node) in [("first", "h100"), ("second", "p100")] {
        cluster.api.create(&trainer(name)).ok();
        assert_eq!(cluster.node_of(name), node);
    }

    cluster.reconfigure(json!({ "likely": "refuse" }));
    let refusal = "NoKernelImage, which this cluster refuses";
    assert_says(
        cluster.api.dry_run(&on("p100", trainer("bare"))).refused(),
        &[refusal],
    );
    let held = workload("Deployment", &on("p100", trainer("held")));
    cluster.api.create(&held).ok();
    assert!(is_gated(&cluster.marked("held", refusal)));
}
