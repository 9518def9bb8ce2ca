//! Nodes that fit and that the scheduler would not give the pod, and nodes that are not known.

use crate::prelude::*;

const H100_NODE: &str = "/api/v1/nodes/h100";

#[test]
fn a_pod_is_told_of_the_taint_cordon_or_resource_that_keeps_it_from_the_nodes_that_fit() {
    let mut whole_only = h100();
    for side in ["capacity", "allocatable"] {
        whole_only["status"][side]["nvidia.com/mig-1g.10gb"] = "0".into();
    }
    let cluster = Cluster::start(json!({}), &[p100(), whole_only]);
    let image = cluster.known_image("trainer", VOLTA_TO_HOPPER);
    let bare = pod("bare", &image);
    let mut sliced = bare.clone();
    sliced["spec"]["containers"][0]["resources"]["limits"] = json!({ "nvidia.com/mig-1g.10gb": 1 });
    assert_says(
        cluster.api.dry_run(&sliced).refused(),
        &[
            "It would run on 1 node with NVIDIA H100",
            "its request for nvidia.com/mig-1g.10gb excludes",
        ],
    );

    let taint = json!([{ "key": "team", "value": "other", "effect": "NoSchedule" }]);
    cluster
        .api
        .merge(H100_NODE, &json!({ "spec": { "taints": taint } }))
        .ok();
    until("the taint to count", || {
        cluster.api.dry_run(&bare).status == 403
    });
    cluster
        .api
        .create(&workload("Deployment", &pod("trainer", &image)))
        .ok();
    let held = cluster.marked("trainer", "False NothingFits:");
    assert_says(
        compatible(&held),
        &["which the taint team=other:NoSchedule excludes"],
    );
    let audit = cluster
        .plane
        .kubectl("cudafit audit -o json")
        .exits(1)
        .json();
    assert_eq!(audit["workloads"][0]["fittingNodes"], 0);
    assert_says(
        audit["workloads"][0]["obstacles"].to_string(),
        &["team=other"],
    );

    let cordoned = json!({ "spec": { "taints": null, "unschedulable": true } });
    cluster.api.merge(H100_NODE, &cordoned).ok();
    let waiting = cluster.marked("trainer", "False NothingFitsYet");
    assert_says(compatible(&waiting), &["which a cordon excludes for now"]);
    assert_says(
        cluster.allowed(&bare).warnings,
        &["a cordon", "It will wait"],
    );
    let explained = cluster
        .plane
        .kubectl("cudafit explain deployment/trainer")
        .exits(3);
    assert_says(&explained.stdout, &["which a cordon excludes for now"]);
    assert!(
        !explained.stdout.contains("autoscaler"),
        "{}",
        explained.stdout
    );

    cluster
        .api
        .merge(H100_NODE, &json!({ "spec": { "unschedulable": null } }))
        .ok();
    assert_eq!(cluster.node_of("trainer"), "h100");
    cluster.marked("trainer", "True");
}

#[test]
fn a_node_with_no_facts_releases_no_held_pod_and_a_dead_one_stops_no_rejection() {
    let cluster = Cluster::start(json!({}), &[p100()]);
    let image = cluster.known_image("trainer", VOLTA_TO_HOPPER);
    cluster
        .api
        .create(&workload("Deployment", &pod("held", &image)))
        .ok();
    cluster.marked("held", "False NothingFits:");

    let down = json!({ "status": { "conditions": [{ "type": "Ready", "status": "Unknown" }] } });
    // The test cluster has no controller that would add it.
    let taints = json!([{ "key": "node.kubernetes.io/unreachable", "effect": "NoSchedule" }]);
    let tainted = with(bare_node("dead"), json!({ "spec": { "taints": taints } }));
    cluster.add_node(&with(tainted, down));
    cluster.api.dry_run(&pod("bare", &image)).refused();

    cluster.add_node(&bare_node("h100"));
    let held = cluster.marked(
        "held",
        "It might run on 1 node, whose GPU or driver is not known",
    );
    assert!(is_gated(&held), "{held}");
    assert_says(
        cluster.allowed(&pod("bare", &image)).warnings,
        &["It may go to a node of which nothing is proven"],
    );

    let labels = json!({ "metadata": h100()["metadata"] });
    cluster.api.merge(H100_NODE, &labels).ok();
    assert_eq!(cluster.node_of("held"), "h100");
}

fn selecting(expression: &str) -> Value {
    json!([{ "cel": { "expression": expression } }])
}

/// It claims a device of the class `team-gpus` whose name holds this model.
fn claiming(cluster: &Cluster, name: &str, image: &str, model: &str) -> Value {
    let by_name = format!("device.attributes['gpu.nvidia.com'].productName.contains('{model}')");
    let request = json!({ "deviceClassName": "team-gpus", "selectors": selecting(&by_name) });
    let template = json!({
        "apiVersion": "resource.k8s.io/v1", "kind": "ResourceClaimTemplate",
        "metadata": { "name": name, "namespace": "default" },
        "spec": { "spec": { "devices": { "requests": [{ "name": "gpu", "exactly": request }] } } },
    });
    cluster.api.create(&template).ok();
    let container =
        json!({ "name": "main", "image": image, "resources": { "claims": [{ "name": "it" }] } });
    let claims = json!([{ "name": "it", "resourceClaimTemplateName": name }]);
    with(
        pod(name, image),
        json!({ "spec": { "containers": [container], "resourceClaims": claims } }),
    )
}

#[test]
fn a_claim_on_an_administrators_own_class_is_judged_on_the_devices_that_it_selects() {
    let cluster = Cluster::start(json!({}), &[bare_node("p100"), bare_node("h100")]);
    let class = json!({
        "apiVersion": "resource.k8s.io/v1", "kind": "DeviceClass", "metadata": { "name": "team-gpus" },
        "spec": { "selectors": selecting("device.driver == \"gpu.nvidia.com\"") },
    });
    cluster.api.create(&class).ok();
    for (name, model) in [("p100", P100), ("h100", H100)] {
        cluster
            .api
            .create(&resource_slice(name, model, "550.54.15"))
            .ok();
        cluster.wait_for_label(name, "compute-capability", model.1);
    }
    let image = cluster.known_image("trainer", VOLTA_TO_HOPPER);

    let picky = claiming(&cluster, "picky", &image, "P100");
    assert_says(
        cluster.api.dry_run(&picky).refused(),
        &[
            "NoKernelImage on 1 node with Tesla P100",
            "which its resource claim picky excludes",
        ],
    );
    cluster.api.create(&workload("Deployment", &picky)).ok();
    let explained = cluster
        .plane
        .kubectl("cudafit explain deployment/picky")
        .exits(1);
    assert_says(
        explained.stdout,
        &["which its resource claim picky excludes"],
    );

    // The real scheduler allocates by the same expressions.
    cluster
        .api
        .create(&claiming(&cluster, "any", &image, "100"))
        .ok();
    assert_eq!(cluster.node_of("any"), "h100");
    let skipped = json!({ "metadata": { "annotations": { "cudafit.dev/skip": "true" } } });
    cluster
        .api
        .create(&with(
            claiming(&cluster, "skipped", &image, "P100"),
            skipped,
        ))
        .ok();
    assert_eq!(cluster.node_of("skipped"), "p100");
}
