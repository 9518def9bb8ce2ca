//! The chart's life: it is installed, works, is upgraded under load, and is removed. And the same with no Helm.

use crate::{
    crashes, host_network,
    site::{Site, push_sleeper},
};
use cudafit_tests::{
    assert_says, checkout,
    cluster::{FLEET, REPORTS, UP_TO_TURING, VOLTA_TO_HOPPER},
    eventually,
    objects::*,
    process::run,
    until,
};
use serde_json::{Value, json};
use std::{fs, process::Command};

pub(crate) fn with_helm(site: &Site) {
    install(site);
    let unfit = place_pods(site);
    upgrade_under_load(site, &unfit);
    crashes::run(site);
    host_network::run(site, &unfit);
    site.plane.api.get(FLEET).ok();
    site.uninstall();
    site.plane
        .kubectl("delete deployments,pods --all --grace-period=1")
        .success();
}

fn install(site: &Site) {
    let (plane, chart) = (site.plane, checkout("charts/cudafit"));
    plane.kubectl("create namespace cudafit").success();
    plane
        .kubectl("label namespace cudafit pod-security.kubernetes.io/enforce=restricted")
        .success();
    site.helm("install cudafit", &chart, &site.values("e2e"));
    let state = eventually("a report from the probe", || {
        let mut report = plane.api.get("/apis/cudafit.dev/v1alpha1/gpunodes/worker");
        Some(report.body["spec"]["state"].take()).filter(Value::is_string)
    });
    assert_ne!(state, "Healthy");
    println!("Both run at the restricted level, and the probe reports {state} with no driver");

    // A host path is not allowed at that level.
    plane
        .kubectl("label namespace cudafit pod-security.kubernetes.io/enforce-")
        .success();
    site.helm("upgrade cudafit", &chart, &site.values_with_driver("e2e"));
    until("the node's labels", || site.label("health") == "healthy");
    assert_eq!(
        ["compute-capability", "driver", "cuda"].map(|name| site.label(name)),
        ["9.0", "550.54.15", "12.4"]
    );
}

/// Returns the image that does not fit.
fn place_pods(site: &Site) -> String {
    let api = &site.plane.api;
    let fit = push_sleeper(site.registry, "fit", VOLTA_TO_HOPPER);
    let unfit = push_sleeper(site.registry, "unfit", UP_TO_TURING);
    assert!(is_gated(&api.create(&pod("fit", &fit)).ok()));
    until("the fitting pod to run", || {
        is_running(&site.pods("fit")[0])
    });
    api.create(&workload("Deployment", &pod("held", &unfit)))
        .ok();
    site.marked("held", "NothingFits");
    // The replica that did not scan gates pods until its next look for the report, and either may be asked.
    let mut refusals = 0;
    until("both replicas to have the report", || {
        refusals = if api.dry_run(&pod("unfit", &unfit)).status == 403 {
            refusals + 1
        } else {
            0
        };
        refusals == 20
    });
    assert_says(
        site.plane
            .kubectl_apply(pod("unfit", &unfit))
            .exits(1)
            .stderr,
        &["NoKernelImage on 1 node with H100"],
    );
    println!("The node has its labels, a fitting pod runs, and an unfit one is rejected");
    unfit
}

fn upgrade_under_load(site: &Site, unfit: &str) {
    let reports = site.uids(REPORTS);
    let setting = json!({ "config": { "eviction": { "perMinute": 5 } } });
    let values = with(site.values_with_driver("e2e"), setting);
    let admissions = site.check_during(
        || site.helm("upgrade cudafit", &checkout("charts/cudafit"), &values),
        || {
            let reply = site.plane.api.dry_run(&pod("unfit", unfit));
            assert_says(reply.refused(), &["NoKernelImage"]);
        },
    );
    assert_eq!((site.uids(REPORTS), reports.len()), (reports.clone(), 2));
    assert!(
        is_gated(&site.pods("held")[0]) && compatible(&site.pods("fit")[0]).starts_with("True")
    );
    println!(
        "Both replicas were replaced, the reports were kept, and all {admissions} admissions meanwhile were judged"
    );
}

/// With no hooks, as docs/install.md has it. This also removes the definitions.
pub(crate) fn with_kustomize(site: &Site) {
    let dir = site.dir;
    run(Command::new("cp")
        .arg("-r")
        .arg(checkout("manifests"))
        .arg(dir.root()))
    .success();
    let image = format!("newName: '{}', newTag: e2e", site.repository());
    for file in [
        "manifests/kustomization.yaml",
        "manifests/uninstall/kustomization.yaml",
    ] {
        let text = fs::read_to_string(dir.path(file)).unwrap();
        dir.file(file, text.replace("newName: cudafit", &image));
    }
    let kubectl = |arguments| {
        run(site
            .plane
            .kubectl_command(arguments)
            .current_dir(dir.root()))
        .success()
    };
    kubectl("apply -k manifests");
    until("the node's labels", || site.label("health").is_string());
    kubectl("apply -k manifests/uninstall");
    kubectl("wait -n cudafit --for=condition=complete --timeout=5m job/cudafit-uninstall");
    kubectl("delete -k manifests/uninstall");
    kubectl("delete -k manifests --ignore-not-found");
    println!("kubectl apply -k, and the removal by hand: done");
    site.assert_clean();
}
