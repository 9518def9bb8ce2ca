//! The queue of scans: who waits for whom, for how long, and at what cost.

use crate::prelude::*;
use cudafit_cluster::crd::ImageReport;
use cudafit_compat::Report;
use cudafit_tests::{checkout, proxy::Line, registry::Image, rootfs::noise, within};
use std::time::Duration;

/// An image whose program is in the second of two layers, which no other image has.
fn unique(program: &[u8], seed: u64, bytes_per_layer: usize) -> Image {
    let layer = |seed| {
        Rootfs::default()
            .file("noise", noise(seed, bytes_per_layer))
            .tar()
    };
    let end_marks = 1024;
    let mut second = layer(2 * seed + 1);
    second.truncate(second.len() - end_marks);
    second.extend_from_slice(program);
    Image {
        config: json!({ "Entrypoint": ["/app/trainer"] }),
        ..Image::of(vec![layer(2 * seed), second])
    }
}

fn queued(cluster: &Cluster, state: &str) -> f64 {
    cluster
        .operator
        .metric(&format!("scan_queue{{state=\"{state}\""))
}

#[test]
fn slow_images_give_way_and_their_scans_end_with_their_pods() {
    let cluster = Cluster::start(json!({}), &[p100(), h100()]);
    let program = Rootfs::trainer(VOLTA_TO_HOPPER).tar();
    let proxy = Proxy::start(&cluster.registry.host);
    let mut slow = Vec::new();
    for seed in 0..4 {
        let name = format!("slow-{seed}");
        let image = cluster
            .registry
            .push(&name, &unique(&program, seed, 500_000));
        slow.push(pod(&name, &proxy.before(&image)));
    }
    proxy.on(|seen| {
        if seen.path.contains("/slow-") && seen.path.contains("/blobs/") {
            Action::Throttle(Duration::ZERO, Line::new(1000.0))
        } else {
            Action::Pass
        }
    });
    for pod in &slow {
        cluster.api.create(pod).ok();
    }
    until("all to be queued", || {
        cluster.operator.metric("scan_queue") == 4.0
    });

    let elsewhere = cluster.image("elsewhere", VOLTA_TO_HOPPER);
    let beside = proxy.before(&cluster.image("beside", VOLTA_TO_HOPPER));
    for (name, image) in [("elsewhere", elsewhere), ("beside", beside)] {
        cluster.api.create(&pod(name, &image)).ok();
        cluster.marked(name, "True Steered");
    }
    assert_eq!(
        cluster.operator.metric("scans_total{outcome=\"failed\""),
        0.0
    );

    for pod in &slow {
        cluster.api.delete(&format!("{PODS}/{}", name_of(pod))).ok();
    }
    until("the queue to be empty", || {
        cluster.operator.metric("scan_queue") == 0.0
    });
    assert_eq!(
        cluster.operator.metric("scans_total{outcome=\"failed\""),
        0.0
    );
}

#[test]
fn five_hundred_new_images_take_little_memory_and_keep_no_gated_pod_waiting() {
    const IMAGES: u64 = 500;
    let cluster = Cluster::start(json!({}), &[p100(), h100()]);
    let program = Rootfs::trainer(VOLTA_TO_HOPPER).tar();
    let proxy = Proxy::start(&cluster.registry.host);
    let mut layers = std::collections::HashSet::new();
    let mut pods = Vec::new();
    for seed in 0..IMAGES {
        let image = unique(&program, seed, 1 << 20);
        let digests = image
            .layers
            .iter()
            .map(|it| cudafit_scan::Digest::sha256(it));
        layers.extend(digests.map(|digest| digest.to_string()));
        let name = format!("image-{seed}");
        let mut pod = pod(&name, &proxy.before(&cluster.registry.push(&name, &image)));
        // Half are running already, as on the day that cudafit is installed.
        if seed % 2 == 0 {
            pod["spec"]["nodeName"] = "h100".into();
        }
        pods.push(pod);
    }
    proxy.on(move |seen| {
        if layers.contains(seen.path.rsplit('/').next().unwrap()) {
            Action::Stall
        } else {
            Action::Pass
        }
    });
    std::thread::scope(|scope| {
        for share in pods.chunks(pods.len() / 10) {
            let api = &cluster.api;
            scope.spawn(move || share.iter().for_each(|pod| drop(api.create(pod).ok())));
        }
    });
    until("all to be queued", || {
        cluster.operator.metric("scan_queue") == IMAGES as f64
    });
    assert!(queued(&cluster, "running") <= 3.0);

    let before = proxy.seen().len();
    proxy.heal();
    within(Duration::from_secs(600), "all scans", || {
        std::thread::sleep(Duration::from_secs(1));
        (cluster.operator.metric("scans_total{outcome=\"done\"") >= IMAGES as f64).then_some(())
    });
    let peak = cluster.operator.process.memory_mib("VmHWM");
    println!("peak {peak:.0} MiB");
    assert!(peak < MEMORY_MIB, "{peak} MiB");

    let downloads = proxy
        .seen()
        .into_iter()
        .skip(before)
        .filter(|it| it.path.contains("/blobs/"));
    let seeds = downloads.map(|it| {
        it.path
            .split(['-', '/'])
            .nth(3)
            .unwrap()
            .parse::<u64>()
            .unwrap()
    });
    let first = Vec::from_iter(seeds.take(IMAGES as usize));
    let of_running = first.iter().filter(|seed| *seed % 2 == 0).count();
    assert!(of_running < first.len() / 10, "{of_running}");
}

#[test]
fn a_pod_waits_only_for_the_architectures_that_it_can_select() {
    let arm = json!({ "metadata": { "labels": { "kubernetes.io/arch": "arm64" } } });
    let grace = with(node("grace", H100, "550.54.15"), arm);
    let cluster = Cluster::start(json!({}), &[h100(), grace]);
    let for_amd = Rootfs::trainer(VOLTA_TO_HOPPER).image();
    let for_arm = Image {
        architecture: "arm64".to_owned(),
        ..Image::of(vec![Rootfs::default().file("arm", "").tar()])
    };
    let proxy = Proxy::start(&cluster.registry.host);
    proxy.stall(&for_arm.layers[0]);
    let image = proxy.before(
        &cluster
            .registry
            .push_index("both", &[for_amd, for_arm.clone()]),
    );

    cluster.api.create(&on("h100", pod("narrow", &image))).ok();
    cluster.marked("narrow", "True Steered");
    assert_eq!(proxy.downloads_of(&for_arm.layers[0]), 0);
    cluster.api.create(&pod("wide", &image)).ok();
    cluster.marked("wide", "Unknown Inspecting");
    proxy.heal();
    cluster.marked("wide", "True Steered");
}

#[test]
fn a_pod_or_its_namespace_sets_its_deadline_and_the_scan_goes_on_after_it() {
    let config = json!({ "scans": { "barePodDeadline": "3s" } });
    let cluster = Cluster::start(config, &[h100()]);
    let (proxy, image, _) = stalled(&cluster);
    let deadline = |place: &str, time: &str| json!({ "metadata": { place: { "cudafit.dev/deadline": time } } });
    cluster.add_namespace("notebooks", None);
    let typo = in_namespace(pod("typo", &image), "notebooks");
    let label = |time| {
        cluster
            .api
            .merge("/api/v1/namespaces/notebooks", &deadline("labels", time))
            .ok()
    };
    label("soon");
    until("the warning", || {
        cluster.allowed(&typo).warnings.contains("is no time")
    });
    label("2s");
    until("the label", || cluster.allowed(&typo).warnings.is_empty());

    cluster
        .api
        .create(&workload("Job", &pod("patient", &image)))
        .ok();
    for (pod, time) in [
        (pod("bare", &image), "3s"),
        (in_namespace(pod("of-namespace", &image), "notebooks"), "2s"),
        (
            with(pod("own", &image), deadline("annotations", "1s")),
            "1s",
        ),
    ] {
        cluster.api.create(&pod).ok();
        cluster.marked(name_of(&pod), &format!("not inspected within {time}"));
    }
    assert!(is_gated(&cluster.marked("patient", "Unknown Inspecting")));
    proxy.heal();
    cluster.marked("patient", "True Steered");
}

#[test]
fn a_report_that_is_too_large_to_store_is_not_made_again() {
    let config = json!({ "scans": { "rememberTags": "2s" } });
    let cluster = Cluster::start(config, &[p100(), h100()]);
    let root = Rootfs::trainer(VOLTA_TO_HOPPER);
    let kernels = std::fs::read(cudafit_tests::fixture(VOLTA_TO_HOPPER)).unwrap();
    for seed in 0..2500_u64 {
        let hex = |part: u64| {
            String::from_iter(
                noise(2 * seed + part, 120)
                    .iter()
                    .map(|it| format!("{it:02x}")),
            )
        };
        root.file(&format!("{}/{}.fatbin", hex(0), hex(1)), &kernels);
    }
    let image = cluster.registry.push("large", &root.image());
    cluster.api.create(&pod("first", &image)).ok();
    cluster.marked("first", "True Steered");
    assert!(cluster.api.list(REPORTS).is_empty());

    // Longer than anything else is remembered.
    std::thread::sleep(Duration::from_secs(6));
    cluster.api.create(&pod("second", &image)).ok();
    assert_eq!(cluster.node_of("second"), "h100");
    assert_eq!(cluster.operator.metric("scans_total"), 1.0);
}

#[test]
fn pods_of_more_real_reports_than_fit_in_memory_are_all_judged() {
    const IMAGES: usize = 150;
    let mut cluster = Cluster::start(json!({}), &[h100()]);
    let json = std::fs::read(checkout("tests/corpus/reports/image-pytorch.json")).unwrap();
    let mut report = Report::from_json(&json).unwrap();
    report.scanner = cudafit_scan::REPORT_VERSION;
    cluster.kill_operator();
    let gated = json!({ "spec": { "schedulingGates": [{ "name": "cudafit.dev/inspection" }] } });
    for at in 0..IMAGES {
        let name = format!("image-{at}");
        let image = cluster.registry.push(&name, &Image::of(Vec::new()));
        let digest = cluster.registry.digest_of(&image);
        let stored = ImageReport::of(&image, &digest, ImageReport::SCANNED, &report);
        cluster.api.post(REPORTS, &json!(stored)).ok();
        cluster
            .api
            .create(&with(pod(&name, &image), gated.clone()))
            .ok();
    }
    cluster.operator.restart();
    within(Duration::from_secs(600), "all to be judged", || {
        std::thread::sleep(Duration::from_secs(1));
        let mut pods = cluster.api.list(PODS).into_iter();
        pods.all(|pod| compatible(&pod).starts_with("True"))
            .then_some(())
    });
    assert_eq!(cluster.operator.metric("scans_total"), 0.0);
    let peak = cluster.operator.process.memory_mib("VmHWM");
    assert!(peak < MEMORY_MIB / 2.0, "{peak} MiB");
}

#[test]
fn the_worst_image_is_scanned_and_judged_in_half_of_the_charts_memory() {
    let cluster = Cluster::start(json!({}), &[p100(), h100()]);
    let image = cluster
        .registry
        .push("worst", &cudafit_tests::worst::image(0));
    cluster.api.create(&pod("worst", &image)).ok();
    let mark = within(Duration::from_secs(600), "its judgement", || {
        let mark = compatible(&cluster.pods("worst")[0]);
        (!mark.is_empty() && !mark.contains("Inspecting")).then_some(mark)
    });
    assert!(!mark.contains("ScanFailed"), "{mark}");
    let peak = cluster.operator.process.memory_mib("VmHWM");
    println!("peak {peak:.0} MiB");
    assert!(peak < MEMORY_MIB, "{peak} MiB");
}
