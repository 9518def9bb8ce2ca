//! The ways out of a wrong verdict.

use crate::prelude::*;
use cudafit_tests::{
    plugin::Plugin,
    registry::{Auth, Registry},
};

/// A report for the image with this digest, but of other kernels than it has.
fn wrong_report(digest: &str) -> Value {
    let mut report = Plugin::default().inspect(&Rootfs::trainer(UP_TO_TURING).source());
    report["digest"] = digest.into();
    report["config"] = json!({});
    report
}

#[test]
fn a_held_pod_goes_on_once_its_wrong_report_is_deleted() {
    let cluster = Cluster::start(json!({ "scans": { "rememberTags": "2s" } }), &[h100()]);
    let image = cluster.image("trainer", VOLTA_TO_HOPPER);
    let digest = cluster.registry.digest_of(&image);
    let report = serde_json::from_value(wrong_report(&digest)).unwrap();
    let stored = json!(cudafit_cluster::crd::ImageReport::of(
        &image, &digest, "scan", &report
    ));
    cluster.api.create(&stored).ok();
    cluster
        .api
        .create(&workload("Deployment", &pod("trainer", &image)))
        .ok();
    cluster.marked("trainer", "False NothingFits");

    cluster
        .api
        .delete(&format!("{REPORTS}/{}", name_of(&stored)))
        .ok();
    assert_eq!(cluster.node_of("trainer"), "h100");
    assert_eq!(cluster.operator.metric("scans_total"), 1.0);
}

#[test]
fn an_attached_report_that_is_corrected_is_picked_up_by_the_plugin_and_the_operator() {
    let registry = Registry::start(Auth::Open);
    let proxy = Proxy::start(&registry.host);
    let image = Rootfs::trainer(VOLTA_TO_HOPPER).image();
    let pushed = registry.push("trainer", &image);
    let name = proxy.before(&pushed);
    let digest = registry.digest_of(&pushed);
    attach(&pushed, &wrong_report(&digest));

    let config = json!({ "scans": { "rememberTags": "2s" }, "registries": { "trustReportsFrom": [proxy.host] } });
    let cluster = Cluster::start(config, &[h100()]);
    until("the Fleet", || cluster.api.get(FLEET).status == 200);
    let check = format!("cudafit check {name}");
    cluster.plane.kubectl(&check).exits(1);
    cluster
        .api
        .create(&workload("Deployment", &pod("trainer", &name)))
        .ok();
    cluster.marked("trainer", "False NothingFits");
    let copy = eventually("the copy", || cluster.api.list(REPORTS).pop());

    Plugin::default().run(&["attach", &pushed]).success();
    cluster.plane.kubectl(&check).exits(0);
    assert_eq!(cluster.node_of("trainer"), "h100");
    until("the new copy", || {
        cluster.api.list(REPORTS)[0]["spec"] != copy["spec"]
    });
    assert_eq!(proxy.downloads_of(&image.layers[0]), 0);
}

#[test]
fn no_pod_is_rejected_on_a_copy_of_a_report_that_has_been_corrected() {
    let registry = Registry::start(Auth::Open);
    let pushed = registry.push("trainer", &Rootfs::trainer(VOLTA_TO_HOPPER).image());
    attach(&pushed, &wrong_report(&registry.digest_of(&pushed)));
    let config = json!({ "registries": { "trustReportsFrom": [registry.host] } });
    let cluster = Cluster::start(config, &[h100()]);
    let trainer = pod("trainer", &pushed);
    assert_says(cluster.api.create(&trainer).refused(), &["NoKernelImage"]);
    eventually("the copy", || cluster.api.list(REPORTS).pop());

    Plugin::default().run(&["attach", &pushed]).success();
    cluster.api.create(&trainer).ok();
    assert_eq!(cluster.node_of("trainer"), "h100");
}

#[test]
fn a_pod_is_held_and_not_rejected_while_a_correction_cannot_be_read() {
    let registry = Registry::start(Auth::Open);
    let proxy = Proxy::start(&registry.host);
    let pushed = registry.push("trainer", &Rootfs::trainer(VOLTA_TO_HOPPER).image());
    attach(&pushed, &wrong_report(&registry.digest_of(&pushed)));
    let config = json!({ "scans": { "rememberTags": "2s" }, "registries": { "trustReportsFrom": [proxy.host] } });
    let cluster = Cluster::start(config, &[h100()]);
    let trainer = pod("trainer", &proxy.before(&pushed));
    assert_says(cluster.api.create(&trainer).refused(), &["NoKernelImage"]);
    eventually("the copy", || cluster.api.list(REPORTS).pop());

    Plugin::default().run(&["attach", &pushed]).success();
    proxy.on(|seen| {
        if seen.path.contains("/referrers/") {
            Action::Answer(403, Vec::new(), Vec::new())
        } else {
            Action::Pass
        }
    });
    assert!(is_gated(&cluster.api.create(&trainer).ok()));
    cluster.marked("trainer", "False NothingFits");
    proxy.heal();
    assert_eq!(cluster.node_of("trainer"), "h100");
}

/// As `kubectl cudafit attach` does, but with any report.
fn attach(name: &str, report: &Value) {
    let report: cudafit_compat::Report = serde_json::from_value(report.clone()).unwrap();
    let registries = cudafit_image::Registries::new(Default::default()).unwrap();
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let image = registries
            .resolve_for_push(&name.parse().unwrap(), &Default::default())
            .await
            .unwrap();
        image.attach(&image.digest, &report).await.unwrap();
    });
}

#[test]
fn a_uses_that_matches_nothing_is_reported_wherever_its_author_looks() {
    let cluster = Cluster::start(json!({}), &[h100()]);
    let image = cluster.image("trainer", VOLTA_TO_HOPPER);
    let typo = with(
        pod("typo", &image),
        json!({ "metadata": { "annotations": { "cudafit.dev/uses": "trch" } } }),
    );
    let words = ["UnmatchedUses", "trch"];
    assert!(is_gated(&cluster.api.create(&typo).ok()));
    assert_says(compatible(&cluster.marked("typo", "True Steered")), &words);

    let again = with(typo, json!({ "metadata": { "name": "again" } }));
    assert_says(cluster.allowed(&again).warnings, &words);
    assert_says(
        cluster.api.dry_run(&workload("Job", &again)).warnings,
        &words,
    );
    for command in ["explain typo", "audit -o json"] {
        assert_says(
            cluster
                .plane
                .kubectl(&format!("cudafit {command}"))
                .success(),
            &words,
        );
    }
}
