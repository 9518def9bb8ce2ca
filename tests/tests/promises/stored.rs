//! The reports that a release stored: in files, in the cluster, and beside their images.

use crate::{record::assert_whole, release::Release};
use base64::prelude::*;
use cudafit_cluster::crd::ImageReport;
use cudafit_compat::Report;
use cudafit_scan::Digest;
use cudafit_tests::{
    api::path_of,
    assert_says,
    cluster::{Cluster, REPORTS, VOLTA_TO_HOPPER},
    eventually, fixture, http_client,
    objects::{P100, name_of, node, pod},
    plugin::Plugin,
    process::run,
    registry::{INDEX, MANIFEST, Registry, descriptor},
    rootfs::Rootfs,
};
use serde_json::{Value, json};
use std::fs;

/// An ImageReport's name depends on its registry's, which must therefore hold no port. A mirror stands in for it.
const REGISTRY: &str = "registry.invalid";

/// Enough for a report that is stored compressed.
const MANY_LIBRARIES: usize = 700;

#[test]
fn saved_reports_open_whole() {
    for release in Release::all() {
        for file in release.files("stored/reports") {
            let name = file.display().to_string();
            let bytes = fs::read(&file).unwrap();
            let mut saved: Value = serde_json::from_slice(&bytes).unwrap();
            // The judge adds these afresh to each report that is printed.
            saved.as_object_mut().unwrap().remove("needs");
            assert_whole(&name, &saved, &json!(Report::from_json(&bytes).unwrap()));
            let printed = Plugin::default().inspect(&format!("report:{name}"));
            assert_whole(&name, &saved, &printed);
        }
    }
}

/// The registry has the images' manifests and none of their layers, so a verdict cannot come from a scan.
#[test]
fn reports_in_the_cluster_and_in_a_registry_open_whole_and_decide_with_no_scan() {
    for release in Release::all() {
        if release.is_recording("stored/images") {
            record(&release, &start_cluster());
        }
        let cluster = start_cluster();
        for name in ["plain", "compressed"] {
            restore_image(&release, name, &cluster.registry);
            restore_image_report(&release, name, &cluster);
            assert_the_plugin_decides(name, &cluster);
            assert_the_operator_decides(name, &cluster);
        }
        restore_image(&release, "attached", &cluster.registry);
        restore_referrer(&release, &cluster.registry);
        assert_the_operator_decides("attached", &cluster);
        assert_eq!(cluster.operator.metric("scans_total"), 0.0);
    }
}

fn start_cluster() -> Cluster {
    let mut cluster = Cluster::start(json!({}), &[node("p100", P100, "535.104.05")]);
    cluster.reconfigure(json!({ "registries": {
        "mirrors": { REGISTRY: [cluster.registry.host] },
        "trustReportsFrom": [format!("{REGISTRY}/attached")],
    } }));
    cluster
}

fn file_of(image: &str, part: &str) -> String {
    format!("stored/images/{image}/{part}.json")
}

fn push_text(registry: &Registry, repository: &str, text: String) {
    registry.push_blob(repository, &Digest::sha256(text.as_bytes()), text);
}

fn restore_image(release: &Release, name: &str, registry: &Registry) {
    push_text(registry, name, release.text(&file_of(name, "config")));
    registry.push_manifest(name, &release.json(&file_of(name, "manifest")));
}

/// A report of an older scanner is meant to be made again. With today's number, only its format is on trial.
///
/// Returns whether the number had to be raised.
fn bring_up_to_date(report: &mut Value) -> bool {
    let scanned = Plugin::default().inspect(fixture(VOLTA_TO_HOPPER).to_str().unwrap());
    let is_outdated = report["scanner"].as_u64() < scanned["scanner"].as_u64();
    if is_outdated {
        report["scanner"] = scanned["scanner"].clone();
    }
    is_outdated
}

fn restore_image_report(release: &Release, name: &str, cluster: &Cluster) {
    let mut stored = release.json(&file_of(name, "image-report"));
    let mut report = stored["spec"]["report"].clone();
    if let Some(text) = stored["spec"]["compressedReport"].as_str() {
        let packed = BASE64_STANDARD.decode(text).unwrap();
        report = serde_json::from_slice(&zstd::decode_all(&packed[..]).unwrap()).unwrap();
        if bring_up_to_date(&mut report) {
            let packed = zstd::encode_all(report.to_string().as_bytes(), 0).unwrap();
            stored["spec"]["compressedReport"] = BASE64_STANDARD.encode(packed).into();
        }
    } else if bring_up_to_date(&mut report) {
        stored["spec"]["report"] = report.clone();
    }
    let opened: ImageReport = serde_json::from_value(cluster.api.create(&stored).ok()).unwrap();
    assert_whole(name, &stored["spec"], &json!(opened.spec));
    assert_whole(name, &report, &json!(opened.report()));
}

/// This registry has no referrers API, so they are listed under a tag.
fn referrers_tag(registry: &Registry) -> String {
    registry.digest_of("attached").replace(':', "-")
}

fn restore_referrer(release: &Release, registry: &Registry) {
    let mut content = release.text(&file_of("attached", "report"));
    let mut referrer = release.json(&file_of("attached", "referrer"));
    let mut index = release.json(&file_of("attached", "referrers"));
    let mut report = serde_json::from_str(&content).unwrap();
    if bring_up_to_date(&mut report) {
        content = report.to_string();
        point_at(&mut referrer["layers"][0], &content);
        point_at(&mut index["manifests"][0], &referrer.to_string());
    }
    push_text(registry, "attached", "{}".to_owned());
    push_text(registry, "attached", content);
    registry.push_manifest("attached:report", &referrer);
    registry.push_manifest(&format!("attached:{}", referrers_tag(registry)), &index);
}

fn point_at(entry: &mut Value, content: &str) {
    let media_type = entry["mediaType"].as_str().unwrap().to_owned();
    json_patch::merge(entry, &descriptor(&media_type, content.as_bytes()));
}

fn pod_of(name: &str) -> Value {
    pod(name, &format!("{REGISTRY}/{name}"))
}

fn assert_the_plugin_decides(name: &str, cluster: &Cluster) {
    let plugin = Plugin::default();
    let manifest = plugin.write("pod.json", pod_of(name).to_string());
    let mirror = format!("--mirror={REGISTRY}={}", cluster.registry.host);
    let mut check = plugin.command(&["check", "-f", manifest.to_str().unwrap(), &mirror]);
    let output = run(check.env("KUBECONFIG", &cluster.plane.kubeconfig)).exits(1);
    assert_says(output.stdout, &["NoKernelImage", "/app/trainer"]);
}

fn assert_the_operator_decides(name: &str, cluster: &Cluster) {
    let refusal = eventually(&format!("a verdict from the {name} report"), || {
        let reply = cluster.api.dry_run(&pod_of(name));
        (reply.status == 403).then(|| reply.refused())
    });
    assert_says(refusal, &["NoKernelImage", "/app/trainer"]);
}

/// Has the release scan and attach.
fn record(release: &Release, cluster: &Cluster) {
    for (name, libraries) in [("plain", 0), ("compressed", MANY_LIBRARIES)] {
        record_image(release, name, libraries, &cluster.registry);
        cluster.learn(&format!("{REGISTRY}/{name}"));
        let mut stored = cluster.api.list(REPORTS).pop().unwrap();
        assert_eq!(stored["spec"]["report"].is_null(), name == "compressed");
        cluster.api.delete(&path_of(&stored)).ok();
        stored["metadata"] = json!({ "name": name_of(&stored) });
        release.write(&file_of(name, "image-report"), format!("{stored:#}\n"));
    }

    let registry = &cluster.registry;
    let image = record_image(release, "attached", 0, registry);
    Plugin::default().run(&["attach", &image]).success();
    let index = record_document(
        release,
        "referrers",
        registry,
        &format!("manifests/{}", referrers_tag(registry)),
    );
    let digest = index["manifests"][0]["digest"].as_str().unwrap();
    let referrer = record_document(
        release,
        "referrer",
        registry,
        &format!("manifests/{digest}"),
    );
    let digest = referrer["layers"][0]["digest"].as_str().unwrap();
    record_document(release, "report", registry, &format!("blobs/{digest}"));
}

fn record_image(release: &Release, name: &str, libraries: usize, registry: &Registry) -> String {
    let root = Rootfs::trainer(VOLTA_TO_HOPPER);
    for at in 0..libraries {
        let path = format!("opt/{}/lib{at}.so", "plugins/".repeat(10));
        root.copy(&fixture("cuda12-linked.so"), &path);
    }
    let image = root.image();
    let manifest = registry.push_blobs(name, &image);
    let config = String::from_utf8(image.config_blob()).unwrap();
    release.write(&file_of(name, "config"), config);
    release.write(&file_of(name, "manifest"), &manifest);
    registry.push_manifest(name, &manifest)
}

/// Saves one part of what was attached, byte for byte.
fn record_document(release: &Release, part: &str, registry: &Registry, path: &str) -> Value {
    let url = format!("http://{}/v2/attached/{path}", registry.host);
    let request = http_client(None)
        .get(url)
        .header("accept", format!("{MANIFEST}, {INDEX}"));
    let response = request.send().unwrap().error_for_status().unwrap();
    let file = file_of("attached", part);
    release.write(&file, response.text().unwrap());
    release.json(&file)
}
