//! Where a node's labels come from.

use crate::prelude::*;

#[test]
fn a_probe_outranks_feature_discovery_which_outranks_resource_slices() {
    let cluster = Cluster::start(
        json!({}),
        &[bare_node("worker"), node("twin", T4, "535.104.05")],
    );
    let mut plain = bare_node("no-gpu");
    plain["status"] = json!({});
    cluster.api.create(&plain).ok();
    let (version, text) = (|it| json!({ "version": it }), |it| json!({ "string": it }));
    let attributes = json!({
        "cudaComputeCapability": version("9.0.0"), "driverVersion": version("550.54.15"),
        "cudaDriverVersion": version("12.4.0"), "productName": text("NVIDIA H100"), "brand": text("Nvidia"),
    });
    let slice = json!({
        "apiVersion": "resource.k8s.io/v1", "kind": "ResourceSlice", "metadata": { "name": "worker" },
        "spec": {
            "driver": "gpu.nvidia.com", "nodeName": "worker", "devices": [{ "name": "gpu-0", "attributes": attributes }],
            "pool": { "name": "worker", "generation": 1, "resourceSliceCount": 1 },
        },
    });
    cluster.api.create(&slice).ok();
    cluster.wait_for_label("worker", "compute-capability", "9.0");
    assert_eq!(cluster.label("worker", "cuda").unwrap(), "12.4");

    let relabel = |name, labels: &Value| {
        cluster
            .api
            .merge(
                &format!("/api/v1/nodes/{name}"),
                &json!({ "metadata": { "labels": labels } }),
            )
            .ok()
    };
    relabel(
        "worker",
        &node("worker", T4, "535.104.05")["metadata"]["labels"],
    );
    cluster.wait_for_label(
        "worker",
        "profile",
        &cluster.label("twin", "profile").unwrap(),
    );
    assert_eq!(cluster.label("worker", "driver").unwrap(), "535.104.05");

    cluster
        .api
        .create(&gpu_node("worker", &[A100], "570.86.15", "Healthy"))
        .ok();
    cluster.wait_for_label("worker", "compute-capability", "8.0");
    assert_eq!(cluster.label("worker", "health").unwrap(), "healthy");

    relabel(
        "twin",
        &json!({ "nvidia.com/cuda.driver-version.full": null, "cudafit.dev/driver": "tampered" }),
    );
    cluster.wait_for_label("twin", "driver", "535.104.05");
    let versions =
        || ["worker", "twin"].map(|name| cluster.node(name)["metadata"]["resourceVersion"].clone());
    let before = versions();
    // Each of these takes the controller another pass over the nodes.
    for witness in ["first", "second"] {
        cluster.add_node(&node(witness, T4, "535.104.05"));
    }
    assert_eq!(versions(), before, "a node was written with no change");
    assert_eq!(cluster.label("no-gpu", "health"), None);
}

#[test]
fn a_pod_may_go_to_a_mixed_node_whose_labels_show_only_the_gpu_that_it_fails_on() {
    let one_of_many = json!({ "metadata": { "labels": { "nvidia.com/gpu.count": "1" } } });
    let mixed = with(node("mixed", P100, "535.104.05"), one_of_many);
    let cluster = Cluster::start(json!({}), &[mixed, node("pure", P100, "550.54.15")]);
    assert_eq!(
        cluster.label("mixed", "compute-capability").unwrap(),
        "mixed"
    );
    let image = cluster.known_image("trainer", VOLTA_TO_HOPPER);
    cluster.api.create(&pod("trainer", &image)).ok();
    assert_eq!(cluster.node_of("trainer"), "mixed");
}
