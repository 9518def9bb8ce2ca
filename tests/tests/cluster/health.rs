//! From a probe's findings to where pods go. The probe is the real one, on a stand-in driver.

use crate::prelude::*;
use cudafit_tests::{driver::Driver, process::Process};

const HEALTHY: &str = "cudafit.dev/Healthy";

/// What a probe's pod on this node would be given.
fn token(cluster: &Cluster, node: &str) -> String {
    let spec = json!({ "spec": { "nodeName": node, "serviceAccountName": "cudafit-probe" } });
    cluster
        .api
        .apply(&with(
            in_namespace(plain_pod(node, "probe"), "cudafit"),
            spec,
        ))
        .ok();
    cluster.plane.token("cudafit", "cudafit-probe", Some(node))
}

fn start_probe(cluster: &Cluster, driver: &Driver, node: &str, flags: &str) -> Process {
    let mut command = driver.probe(&format!("--node-name={node} {flags}"));
    command.env(
        "KUBECONFIG",
        cluster.plane.write_kubeconfig(node, &token(cluster, node)),
    );
    Process::start(
        command,
        &cluster.plane.dir.join(format!("probe-{node}.log")),
    )
}

fn path_of_report(node: &str) -> String {
    format!("/apis/cudafit.dev/v1alpha1/gpunodes/{node}")
}

fn report(cluster: &Cluster, node: &str) -> Value {
    cluster.api.get(&path_of_report(node)).body
}

fn taints(cluster: &Cluster, node: &str) -> String {
    cluster.node(node)["spec"]["taints"].to_string()
}

fn wait_for_rounds(driver: &Driver, rounds: usize) {
    let start = driver.log("inventories").len();
    until("more rounds", || {
        driver.log("inventories").len() >= start + rounds
    });
}

#[test]
fn pods_avoid_a_node_whose_kernel_fails_and_return_when_it_recovers() {
    let startup = json!({ "spec": { "taints": [
        { "key": "unprobed", "effect": "NoSchedule" },
        { "key": "other", "effect": "PreferNoSchedule" },
    ] } });
    let config = json!({ "health": { "taint": true, "startupTaint": "unprobed" } });
    let cluster = Cluster::start(config, &[with(bare_node("worker"), startup)]);
    let image = cluster.known_image("trainer", VOLTA_TO_HOPPER);
    assert_says(taints(&cluster, "worker"), &["unprobed"]);
    let driver = Driver::build("wrong=1");
    let _probe = start_probe(&cluster, &driver, "worker", "--interval=200ms");
    assert_says(
        cluster.event("worker", "NodeUnhealthy"),
        &["On GPU-0 the test kernel got 1 of 1000 numbers wrong"],
    );
    assert_says(
        condition(&cluster.node("worker"), HEALTHY),
        &["False WrongResult"],
    );
    assert_says(
        taints(&cluster, "worker"),
        &["cudafit.dev/unhealthy", "other"],
    );
    assert!(!taints(&cluster, "worker").contains("unprobed"));
    assert_eq!(
        report(&cluster, "worker")["metadata"]["ownerReferences"][0]["uid"],
        cluster.node("worker")["metadata"]["uid"]
    );

    cluster
        .api
        .create(&with(
            pod("trainer", &image),
            json!({ "spec": { "tolerations": [{ "operator": "Exists" }] } }),
        ))
        .ok();
    assert!(cluster.marked("trainer", "False NodeUnhealthy")["spec"]["nodeName"].is_null());
    driver.set("");
    assert_eq!(cluster.node_of("trainer"), "worker");
    cluster.event("worker", "NodeHealthy");
    assert!(!taints(&cluster, "worker").contains("cudafit.dev"));
    let labels = ["compute-capability", "driver", "cuda", "health"]
        .map(|name| cluster.label("worker", name).unwrap());
    assert_eq!(labels, ["7.5", "535.104.05", "12.2", "healthy"]);

    let (version, launches) = (
        report(&cluster, "worker")["metadata"]["resourceVersion"].clone(),
        driver.log("launches").len(),
    );
    wait_for_rounds(&driver, 4);
    assert_eq!(
        report(&cluster, "worker")["metadata"]["resourceVersion"],
        version,
        "it wrote with no change"
    );
    assert_eq!(
        driver.log("launches").len(),
        launches,
        "it disturbed a healthy GPU"
    );
    driver.set("mig=2");
    until("the kernel to run on the new devices", || {
        driver
            .log("launches")
            .ends_with(&["MIG-0-0".into(), "MIG-0-1".into()])
    });
}

#[test]
fn one_failure_flips_nothing_and_only_a_fresh_containers_mismatch_counts() {
    let cluster = Cluster::start(
        json!({ "health": { "staleAfter": "6s" } }),
        &[bare_node("worker")],
    );
    let driver = Driver::build("");
    let mut probe = start_probe(
        &cluster,
        &driver,
        "worker",
        "--interval=1s --kernel-interval=10ms --refresh=1s",
    );
    cluster.wait_for_label("worker", "health", "healthy");
    let profile = cluster.label("worker", "profile");
    driver.set("wrong=1");
    until("a first failure", || {
        probe.log().contains("a first failure")
    });
    driver.set("cuDevicePrimaryCtxRetain=2");
    until("a busy GPU", || {
        report(&cluster, "worker")["spec"]["state"] == "Busy"
    });
    assert_eq!(cluster.events("worker", "NodeUnhealthy"), [""; 0]);
    assert_eq!(
        report(&cluster, "worker")["spec"]["ptx"],
        "8.2",
        "a busy GPU keeps its measurement"
    );

    driver.set("nvmlInit=18");
    assert!(eventually("the probe to exit", || probe.exit_status()).success());
    assert_eq!(report(&cluster, "worker")["spec"]["state"], "NotProbed");
    cluster.wait_for_label("worker", "health", "unknown");
    assert_eq!(cluster.label("worker", "profile"), profile);
    probe.restart();
    cluster.wait_for_label("worker", "health", "unhealthy");
    assert_says(
        condition(&cluster.node("worker"), HEALTHY),
        &["False DriverMismatch"],
    );

    driver.set("driver=700.10 cuda=15010 ptx=111");
    cluster.wait_for_label("worker", "cuda", "15.1");
    assert_says(
        cluster.node("worker")["metadata"]["annotations"]["cudafit.dev/facts"]
            .as_str()
            .unwrap(),
        &[r#""ptx":"11.1""#],
    );
    stays("the slow refresh keeps the report fresh", 7, || {
        cluster.label("worker", "health").unwrap() == "healthy"
    });
    probe.kill();
    cluster.wait_for_label("worker", "health", "stale");
}

#[test]
fn when_many_nodes_fail_together_steering_by_health_stops() {
    let names = ["a", "b", "c", "d"];
    let cluster = Cluster::start(
        json!({ "health": { "taint": true } }),
        &names.map(bare_node),
    );
    let set = |name, state| {
        cluster
            .api
            .apply(&gpu_node(name, &[T4], "535.104.05", state))
            .ok()
    };
    for (name, state) in names
        .into_iter()
        .zip(["Hung", "Hung", "Healthy", "Healthy"])
    {
        set(name, state);
    }
    cluster.wait_for_label("b", "health", "unhealthy");
    set("c", "Hung");
    cluster.wait_for_label("a", "health", "suspect");
    assert_says(
        cluster.event("a", "HealthSteeringSuspended"),
        &["So many nodes fail together"],
    );
    assert_eq!(taints(&cluster, "a"), "null");
    assert_eq!(cluster.operator.metric("nodes{health=\"suspect\""), 3.0);
    set("c", "Healthy");
    cluster.wait_for_label("a", "health", "unhealthy");

    let own = cluster.api.with_token(&token(&cluster, "a"));
    own.apply(&gpu_node("a", &[T4], "535.104.05", "Healthy"))
        .ok();
    for (api, node) in [
        (&own, "b"),
        (&own, "new"),
        (
            &cluster
                .api
                .with_token(&cluster.plane.token("cudafit", "cudafit-probe", None)),
            "a",
        ),
    ] {
        assert_says(
            api.apply(&gpu_node(node, &[T4], "450.80.02", "Hung"))
                .refused(),
            &["only the GpuNode of its own node"],
        );
    }
    own.merge(
        "/api/v1/nodes/a",
        &json!({ "metadata": { "labels": { "a": "b" } } }),
    )
    .refused();
}

#[test]
fn an_error_that_points_at_the_node_makes_its_probe_look_again_and_spares_the_image() {
    let cluster = Cluster::start(json!({}), &[bare_node("worker"), t4()]);
    let driver = Driver::build("");
    let _probe = start_probe(&cluster, &driver, "worker", "--interval=200ms");
    cluster.wait_for_label("worker", "health", "healthy");
    let image = cluster.known_image("trainer", VOLTA_TO_HOPPER);
    let before = cluster.allowed(&pod("next", &image)).ok()["spec"]["affinity"].take();
    cluster
        .api
        .create(&on("worker", pod("trainer", &image)))
        .ok();
    let trainer = cluster.marked("trainer", "True Steered");

    // NVML shows nothing, and the next test kernel is hours away.
    driver.set("wrong=1");
    wait_for_rounds(&driver, 3);
    assert_eq!(report(&cluster, "worker")["spec"]["state"], "Healthy");
    let not_ready = "RuntimeError: Error 802: system not yet initialized";
    cluster.crash(&trainer, 0, not_ready);
    cluster.wait_for_label("worker", "health", "unhealthy");
    assert_says(
        compatible(&cluster.marked("trainer", "False Crashed")),
        &["SystemNotReady", "does not count against the image"],
    );
    cluster.crash(&trainer, 1, not_ready);
    cluster.wait_for_history("default", "Pod/trainer", &["crash 2 SystemNotReady"]);
    assert_eq!(
        cluster.api.list(HISTORY)[0]["spec"]["crashes"][0]["standing"],
        0
    );
    assert_eq!(
        cluster.allowed(&pod("next", &image)).ok()["spec"]["affinity"],
        before
    );

    driver.set("");
    cluster.wait_for_label("worker", "health", "healthy");
    let asked_at = || report(&cluster, "worker")["metadata"]["annotations"].take();
    let (first, launches) = (asked_at(), driver.log("launches").len());
    let mut run = 1;
    until("the probe to be asked again", || {
        run += 1;
        cluster.crash(&trainer, run, not_ready);
        asked_at() != first
    });
    wait_for_rounds(&driver, 3);
    assert_eq!(driver.log("launches").len(), launches, "it did not pause");
}

#[test]
fn libraries_that_are_upgraded_under_the_old_module_make_the_node_unhealthy() {
    let cluster = Cluster::start(json!({}), &[bare_node("worker")]);
    let driver = Driver::build("");
    let mut probe = start_probe(&cluster, &driver, "worker", "--interval=200ms");
    cluster.wait_for_label("worker", "health", "healthy");

    // Its own copies would go on working.
    driver.host.upgrade_libraries();
    assert!(eventually("the probe to exit", || probe.exit_status()).success());
    cluster.wait_for_label("worker", "health", "unknown");

    // NVIDIA's runtime makes no new container, and time passes.
    let long_ago = json!({ "spec": { "probedAt": "2020-01-01T00:00:00Z" } });
    cluster.api.merge(&path_of_report("worker"), &long_ago).ok();
    assert_says(
        cluster.event("worker", "NodeUnhealthy"),
        &["no new container"],
    );
    assert_says(
        condition(&cluster.node("worker"), HEALTHY),
        &["False ProbeNotBack"],
    );
    assert_eq!(cluster.label("worker", "health").unwrap(), "unhealthy");

    probe.restart();
    cluster.wait_for_label("worker", "health", "healthy");
    assert!(report(&cluster, "worker")["spec"]["restarting"].is_null());
}

#[test]
fn the_loss_of_the_only_gpu_is_published_and_outlasts_the_probe() {
    let cluster = Cluster::start(json!({}), &[bare_node("lost"), bare_node("gone")]);
    for (node, pretence, words) in [
        ("lost", "lost=0", "fell off the bus"),
        ("gone", "gpus=0", "are gone"),
    ] {
        let driver = Driver::build("");
        let mut probe = start_probe(&cluster, &driver, node, "--interval=100ms");
        cluster.wait_for_label(node, "health", "healthy");
        driver.set(pretence);
        assert_says(cluster.event(node, "NodeUnhealthy"), &[words]);
        assert!(eventually("the probe to exit", || probe.exit_status()).success());
        let last = report(&cluster, node)["spec"].take();
        assert_eq!(
            (&last["state"], &last["restarting"]),
            (&json!("Failed"), &json!(true))
        );
    }
}

#[test]
fn a_gpu_under_a_job_is_not_called_healthy_until_it_is_free_and_then_keeps_its_pass() {
    let cluster = Cluster::start(json!({}), &[bare_node("worker")]);
    let driver = Driver::build("used=8000");
    let mut probe = start_probe(
        &cluster,
        &driver,
        "worker",
        "--interval=100ms --kernel-interval=10ms",
    );
    cluster.wait_for_label("worker", "health", "unknown");
    wait_for_rounds(&driver, 3);
    assert_eq!(driver.log("contexts"), [""; 0]);

    driver.set("");
    cluster.wait_for_label("worker", "health", "healthy");
    until("more tests", || driver.log("launches").len() >= 3);
    assert_eq!(driver.log("tries").len(), 3, "it measured again");

    driver.set("used=8000");
    wait_for_rounds(&driver, 2);
    let contexts = driver.log("contexts").len();
    wait_for_rounds(&driver, 3);
    probe.restart();
    wait_for_rounds(&driver, 3);
    assert_eq!(driver.log("contexts").len(), contexts);
    assert_eq!(report(&cluster, "worker")["spec"]["state"], "Healthy");
}

#[test]
fn the_kernels_result_does_not_wait_for_a_measurement_that_hangs() {
    let cluster = Cluster::start(json!({}), &[bare_node("worker")]);
    let driver = Driver::build("newer=hang");
    let mut probe = start_probe(&cluster, &driver, "worker", "--deadline=1h");
    cluster.wait_for_label("worker", "health", "healthy");
    assert!(report(&cluster, "worker")["spec"]["ptx"].is_null());
    // So that it takes its child with it.
    probe.terminate();
    until("the probe to end", || probe.exit_status().is_some());
}
