//! An object that cannot be read, or would cost too much, is named and passed over. It harms no other.

use crate::prelude::*;

const LEADER: &str = "/apis/coordination.k8s.io/v1/namespaces/cudafit/leases/cudafit-leader";

#[test]
fn objects_that_cannot_be_read_stop_neither_the_operator_nor_the_plugin() {
    let odd_node = node("odd-node", RTX5090, "580.65.06");
    let mut cluster = Cluster::start(json!({}), &[p100(), h100(), odd_node]);
    cluster.add_namespace("quiet", Some("audit"));
    let (_proxy, slow, _) = stalled(&cluster);
    cluster.api.create(&plain_pod("odd-pod", "web")).ok();
    cluster.api.create(&pod("odd-gated", &slow)).ok();
    for (name, change) in [
        ("odd-time", json!({ "probedAt": "9999-12-31T23:59:59Z" })),
        ("odd-version", json!({ "schemaVersion": 1_u64 << 32 })),
    ] {
        let probe = gpu_node(name, &[H100], "550.54.15", "Healthy");
        cluster
            .api
            .create(&with(probe, json!({ "spec": change })))
            .ok();
    }
    until("the Fleet", || cluster.api.get(FLEET).status == 200);
    cluster.operator.process.kill();
    for path in [
        &format!("{PODS}/odd-pod"),
        &format!("{PODS}/odd-gated"),
        "/api/v1/nodes/odd-node",
        "/api/v1/namespaces/quiet",
        LEADER,
        FLEET,
    ] {
        cluster.poison(path).ok();
    }
    let ungate = cluster.plane.kubectl("cudafit ungate -A --dry-run");
    assert_eq!(ungate.success(), "default/odd-gated would be released\n");

    cluster.operator.restart();
    cluster.operator.wait_for_calls(&cluster.plane);
    let image = cluster.image("trainer", VOLTA_TO_HOPPER);
    cluster.api.create(&on("h100", pod("trainer", &image))).ok();
    cluster.marked("trainer", "True Steered");
    let released = cluster.marked(
        "odd-gated",
        "The pod cannot be read: metadata.managedFields",
    );
    assert!(!is_gated(&released));

    // The node that cannot be read is the one that fits.
    let newest = cluster.known_image("newest", BLACKWELL_ONLY);
    assert_says(
        cluster.allowed(&pod("newest", &newest)).warnings,
        &["will wait"],
    );
    let in_quiet = in_namespace(pod("quiet", &image), "quiet");
    assert!(is_untouched(&cluster.allowed(&in_quiet).body));
    until("the Fleet", || {
        cluster.api.get(FLEET).ok()["spec"]["complete"] == false
    });

    let names = ["default/odd-pod", "odd-node", "odd-time", "odd-version"];
    assert_says(cluster.operator.process.log(), &names);
    assert!(
        cluster
            .operator
            .metric("unreadable_objects_total{kind=\"GpuNode\"")
            >= 2.0
    );
    let audit = cluster.plane.kubectl("cudafit audit -A -o json").exits(0);
    assert_says(&audit.stderr, &names);
    assert_says(&audit.stdout, &["trainer"]);
    let explain = cluster.plane.kubectl("cudafit explain odd-pod").exits(2);
    assert_says(explain.stderr, &["default/odd-pod cannot be read"]);
}

#[test]
fn ungate_releases_a_pod_that_cannot_be_read() {
    let mut cluster = Cluster::start(json!({}), &[h100()]);
    let (_proxy, slow, _) = stalled(&cluster);
    assert!(is_gated(&cluster.api.create(&pod("odd", &slow)).ok()));
    cluster.kill_operator();
    cluster.poison(&format!("{PODS}/odd")).ok();
    assert_eq!(
        cluster.plane.kubectl("cudafit ungate").success(),
        "default/odd released\n"
    );
    cluster.node_of("odd");
}

#[test]
fn a_pod_of_any_size_is_created_and_scheduled_and_costs_little_memory() {
    let mut cluster = Cluster::start(json!({}), &[p100(), h100()]);
    let known = cluster.known_image("known", VOLTA_TO_HOPPER);
    let new = cluster.image("new", VOLTA_TO_HOPPER);
    let too_large = "Unknown ScanFailed: The pod is too large to be judged";
    let too_many = "Unknown NotSteered";
    let cases = [
        (expanding(pod("expanding", &known), 2000), "True Steered"),
        (expanding(pod("wordy", &known), 10_000), too_large),
        (with_terms(pod("terms", &known), 6000), too_large),
        (with_terms(pod("known-terms", &known), 2000), too_many),
        (with_terms(pod("new-terms", &new), 2000), too_many),
    ];
    for (pod, mark) in cases {
        let created = cluster.api.create(&pod).ok();
        if is_gated(&created) {
            cluster.marked(name_of(&pod), mark);
        } else {
            assert!(mark == "True Steered" && !is_untouched(&created), "{mark}");
        }
        cluster.node_of(name_of(&pod));
    }
    let mut vast = pod("vast", &known);
    let volumes = (0..30_000).map(|at| json!({ "name": format!("v{at}"), "emptyDir": {} }));
    vast["spec"]["volumes"] = Vec::from_iter(volumes).into();
    let reply = cluster.api.create(&vast);
    assert_says(
        &reply.warnings,
        &["neither judged nor steered", "more than"],
    );
    assert!(is_untouched(&reply.ok()));
    let first_peak = cluster.operator.process.memory_mib("VmHWM");

    cluster.operator.restart();
    cluster.operator.wait_for_calls(&cluster.plane);
    let later = cluster.image("later", VOLTA_TO_HOPPER);
    cluster.api.create(&pod("later", &later)).ok();
    cluster.marked("later", "True Steered");
    let peak = first_peak.max(cluster.operator.process.memory_mib("VmHWM"));
    assert!(peak < MEMORY_MIB / 2.0, "{peak} MiB");
    assert_says(
        cluster
            .plane
            .kubectl("cudafit explain wordy")
            .exits(3)
            .stdout,
        &["too large"],
    );
}

#[test]
fn a_page_of_pods_that_are_small_as_json_and_vast_as_structs_is_read_one_by_one() {
    let mut cluster = Cluster::start(json!({}), &[h100()]);
    let volumes = (0..9000).map(|at| json!({ "name": format!("v{at}"), "emptyDir": {} }));
    let vast = json!({
        "metadata": { "managedFields": [{}] },
        "spec": { "schedulerName": "none", "volumes": Vec::from_iter(volumes) },
    });
    for at in 0..20 {
        let pod = with(plain_pod(&format!("a-{at}"), "web"), vast.clone());
        cluster.api.create(&pod).ok();
        cluster
            .api
            .merge(
                &format!("{PODS}/a-{at}"),
                &json!({ "metadata": vast["metadata"] }),
            )
            .ok();
    }
    cluster.operator.restart();
    cluster.operator.wait_for_calls(&cluster.plane);
    cluster
        .api
        .create(&pod("later", &cluster.image("later", VOLTA_TO_HOPPER)))
        .ok();
    cluster.marked("later", "True Steered");
    assert_eq!(cluster.operator.metric("unreadable_objects_total"), 0.0);
    let peak = cluster.operator.process.memory_mib("VmHWM");
    assert!(peak < MEMORY_MIB / 2.0, "{peak} MiB");
}
