//! After each fault no pod is left gated without a reason, and other pods were never blocked.

use crate::prelude::*;
use cudafit_tests::{operator::Operator, registry::Image};
use std::time::{Duration, Instant};

fn assert_others_are_not_blocked(cluster: &Cluster, name: &str) {
    assert!(is_untouched(
        &cluster.api.create(&plain_pod(name, "web")).ok()
    ));
    cluster.node_of(name);
}

#[test]
fn a_registry_that_is_down_or_hangs_delays_only_its_own_pods_and_only_until_the_deadline() {
    let mut cluster = Cluster::start(json!({ "scans": { "deadline": "8s" } }), &[p100(), h100()]);
    let down = format!("127.0.0.1:{}/trainer", cudafit_tests::process::free_port());
    assert_says(
        cluster.api.create(&pod("down", &down)).warnings,
        &["could not be inspected", "cannot reach"],
    );
    cluster.node_of("down");
    assert_says(
        cluster.event("down", "ScanFailed"),
        &["cannot reach", "scheduled unjudged"],
    );
    assert!(is_untouched(&cluster.pods("down")[0]));

    // More hanging downloads than there are workers.
    let store = Proxy::start(&cluster.registry.host);
    let layers = Vec::from_iter((0..6).map(|at| Rootfs::default().file(&at.to_string(), "").tar()));
    let slow = layers.clone();
    store.on(move |seen| {
        if slow.iter().any(|layer| seen.downloads(layer)) {
            Action::Stall
        } else {
            Action::Pass
        }
    });
    for (at, pair) in layers.chunks(2).enumerate() {
        let name = format!("stuck-{at}");
        cluster
            .api
            .create(&pod(
                &name,
                &store.before(&cluster.registry.push(&name, &Image::of(pair.to_vec()))),
            ))
            .ok();
    }
    until("the downloads", || {
        layers.iter().all(|layer| store.downloads_of(layer) > 0)
    });
    let (proxy, hanging, _) = stalled(&cluster);
    proxy.on(|_| Action::Stall);
    let asked = Instant::now();
    assert!(is_gated(
        &cluster.api.create(&pod("hanging", &hanging)).ok()
    ));
    assert!(
        asked.elapsed() < Duration::from_secs(5),
        "the webhook timed out"
    );
    assert_others_are_not_blocked(&cluster, "web");
    cluster
        .api
        .create(&pod("other", &cluster.image("other", VOLTA_TO_HOPPER)))
        .ok();
    cluster.marked("other", "True Steered");
    assert_says(
        cluster.event("hanging", "ScanFailed"),
        &["not inspected within 8s"],
    );
    cluster.node_of("hanging");

    cluster.reconfigure(json!({ "scans": { "holdOnFailure": true } }));
    let missing = format!("{}/not-pushed-yet", cluster.registry.host);
    cluster.api.create(&pod("held", &missing)).ok();
    assert!(is_gated(&cluster.marked("held", "False ScanFailed")));
    cluster.image("not-pushed-yet", VOLTA_TO_HOPPER);
    assert_eq!(cluster.node_of("held"), "h100");
}

#[test]
fn another_replica_finishes_the_work_of_a_leader_that_is_killed_in_mid_scan() {
    let config = json!({ "leaseDuration": "4s" });
    let mut cluster = Cluster::start(config.clone(), &[p100(), h100()]);
    let second = Operator::start(&cluster.plane, &config, &[]);
    let (proxy, image, layer) = stalled(&cluster);
    cluster.api.create(&pod("trainer", &image)).ok();
    cluster.marked("trainer", "Unknown Inspecting");
    assert_eq!(
        (proxy.downloads_of(&layer), second.metric("leader")),
        (1, 0.0)
    );

    cluster.kill_operator();
    assert_others_are_not_blocked(&cluster, "web");
    assert!(
        is_untouched(
            &cluster
                .api
                .create(&on("p100", pod("meanwhile", &image)))
                .ok()
        ),
        "the webhooks fail open"
    );
    proxy.heal();
    assert_eq!(cluster.node_of("trainer"), "h100");
    assert_eq!(second.metric("leader"), 1.0);
    cluster.marked("meanwhile", "False Incompatible");
}

#[test]
fn the_operator_outlives_a_restart_of_the_api_server() {
    let mut cluster = Cluster::start(json!({ "leaseDuration": "3s" }), &[p100()]);
    let (proxy, image, _) = stalled(&cluster);
    cluster
        .api
        .create(&workload("Deployment", &pod("trainer", &image)))
        .ok();
    cluster.wait_for_pod("trainer", "to be gated", is_gated);
    cluster.plane.api_server.kill();
    proxy.heal();
    until("the leader to step down", || {
        cluster.operator.metric("leader") == 0.0
    });
    cluster.plane.restart_api_server();

    cluster.marked("trainer", "False NothingFits");
    cluster.add_node(&h100());
    assert_eq!(cluster.node_of("trainer"), "h100");
    assert_others_are_not_blocked(&cluster, "web");
}

#[test]
fn five_hundred_pods_of_one_new_image_cause_one_scan_across_replicas() {
    let cluster = Cluster::start(json!({}), &[p100(), h100()]);
    // The follower serves admission and the leader reconciles, so both want the report.
    let follower = Operator::start(&cluster.plane, &json!({}), &[]);
    follower.take_webhooks(&cluster.plane);
    follower.wait_for_calls(&cluster.plane);
    let (proxy, image, layer) = stalled(&cluster);
    let stalled_at = Instant::now();
    cluster
        .api
        .create(&with(
            workload("Deployment", &pod("crowd", &image)),
            json!({ "spec": { "replicas": 500 } }),
        ))
        .ok();
    let count = |selector: &str| {
        std::thread::sleep(Duration::from_millis(500));
        cluster
            .api
            .list(&format!(
                "{PODS}?labelSelector=app%3Dcrowd&fieldSelector={selector}"
            ))
            .len()
    };
    until("all pods to exist", || count("") == 500);
    assert_others_are_not_blocked(&cluster, "web");
    proxy.heal();
    // A download is asked for again after each 30 s of silence.
    let resumptions = (stalled_at.elapsed().as_secs() / 30) as usize;
    until("all pods to be bound", || count("spec.nodeName%3D") == 0);
    assert_eq!(count("spec.nodeName%3Dh100"), 500);
    assert!(proxy.downloads_of(&layer) <= 1 + resumptions);
    assert_eq!(
        cluster.operator.metric("scans_total") + follower.metric("scans_total"),
        1.0
    );

    cluster.api.dry_run(&pod("warming", &image)).ok();
    let requests = proxy.seen().len();
    assert!(!is_gated(&cluster.api.create(&pod("warm", &image)).ok()));
    assert_eq!(
        proxy.seen().len(),
        requests,
        "a warm admission called the registry"
    );
}

#[test]
fn a_pod_that_cannot_be_written_says_why_and_is_retried_ever_more_slowly_and_delays_no_other() {
    let cluster = Cluster::start(json!({}), &[p100(), h100()]);
    cluster.api.create(&plain_pod("stuck-canary", "web")).ok();
    let label = json!({ "metadata": { "labels": { "any": "change" } } });
    let binding = cluster.refuse(
        "frozen",
        &["UPDATE"],
        "object.metadata.name.startsWith('stuck')",
        || cluster.api.merge(&format!("{PODS}/stuck-canary"), &label),
    );

    let image = |name| cluster.image(name, VOLTA_TO_HOPPER);
    cluster.add_namespace("other", None);
    cluster.api.create(&pod("stuck", &image("stuck"))).ok();
    cluster
        .api
        .create(&in_namespace(pod("free", &image("free")), "other"))
        .ok();
    cluster.marked("free", "True Steered");
    assert!(is_gated(&cluster.marked("stuck", "Unknown CannotUngate")));
    assert_says(
        cluster.event("stuck", "CannotUngate"),
        &["frozen", "not here"],
    );
    until("the metric", || {
        cluster.operator.metric("pods{state=\"stuck\"") == 1.0
    });

    // More pods would only get stuck too.
    let next = pod("stuck-next", &image("next"));
    until("gating to stop there", || {
        is_untouched(&cluster.allowed(&next).body)
    });
    assert!(is_gated(
        &cluster.allowed(&in_namespace(next.clone(), "other")).body
    ));

    let retries = eventually("a long pause", || {
        let log = cluster.operator.process.log();
        let lines = log
            .lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let retries = Vec::from_iter(lines.filter(|line| line["retry_in_ms"].is_u64()));
        retries
            .iter()
            .any(|line| line["retry_in_ms"].as_u64() >= Some(3200))
            .then_some(retries)
    });
    assert!(retries.len() <= 12, "{retries:#?}");
    for retry in retries {
        assert_says(
            retry["span"]["object.ref"].as_str().unwrap(),
            &["stuck.default"],
        );
    }
    assert_eq!(cluster.events("stuck", "CannotUngate").len(), 1);
    cluster.api.delete(&binding).ok();
    assert_eq!(cluster.node_of("stuck"), "h100");
    until("gating to resume", || {
        is_gated(&cluster.allowed(&next).body)
    });
}
