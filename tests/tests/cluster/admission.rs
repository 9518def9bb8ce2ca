//! Modes, annotations and settings, and the workloads' webhook.

use crate::prelude::*;
use cudafit_tests::{api::path_of, injector};

fn annotated(pod: Value, name: &str, value: &str) -> Value {
    with(
        pod,
        json!({ "metadata": { "annotations": { format!("cudafit.dev/{name}"): value } } }),
    )
}

#[test]
fn each_mode_goes_as_far_as_it_says_and_system_namespaces_are_left_alone() {
    let mut cluster = Cluster::start(
        json!({ "exemptNamespaces": ["repairs"] }),
        &[p100(), h100()],
    );
    let modes = [
        ("off", Some("off")),
        ("audit", Some("audit")),
        ("steer", Some("steer")),
        ("typo", Some("of")),
    ];
    for (name, mode) in modes.into_iter().chain([
        ("gpu-operator", None),
        ("repairs", None),
        ("strict", Some("enforce")),
    ]) {
        cluster.add_namespace(name, mode);
    }
    let (some, none) = (
        cluster.known_image("some", VOLTA_TO_HOPPER),
        cluster.known_image("none", BLACKWELL_ONLY),
    );
    let trainer = |namespace, image| in_namespace(pod("trainer", image), namespace);
    cluster.api.dry_run(&trainer("default", &none)).refused();
    for namespace in ["off", "kube-system", "gpu-operator", "cudafit"] {
        let reply = cluster.api.dry_run(&trainer(namespace, &none));
        assert!(
            is_untouched(&reply.body) && reply.warnings.is_empty(),
            "{namespace}: {reply:?}"
        );
    }
    // The manifests' selector does not name this one, so the operator itself must exempt it.
    let exempt = cluster.allowed(&trainer("repairs", &none));
    assert!(
        is_untouched(&exempt.body) && exempt.warnings.is_empty(),
        "{exempt:?}"
    );
    for namespace in ["audit", "steer", "typo"] {
        let reply = cluster.allowed(&trainer(namespace, &none));
        assert!(is_untouched(&reply.body), "{namespace}: {reply:?}");
        assert_says(reply.warnings, &["cannot run on"]);
        let fitting = cluster.allowed(&trainer(namespace, &some));
        assert_eq!(is_untouched(&fitting.body), namespace != "steer");
    }
    assert_says(
        cluster.allowed(&trainer("typo", &some)).warnings,
        &["cudafit.dev/mode=of is no mode"],
    );

    // Through the gate, too, steering leaves a pod that nothing fits as it came.
    let unseen = cluster.image("unseen", BLACKWELL_ONLY);
    assert!(is_gated(
        &cluster
            .api
            .create(&in_namespace(pod("late", &unseen), "steer"))
            .ok()
    ));
    cluster.node_of("late");
    assert!(is_untouched(&cluster.pods("late")[0]));

    cluster
        .api
        .create(&workload("Deployment", &pod("held", &none)))
        .ok();
    cluster.marked("held", "NothingFits");
    cluster.add_namespace("default", Some("audit"));
    cluster.node_of("held");

    cluster.reconfigure(json!({ "mode": "audit" }));
    cluster.allowed(&trainer("repairs", &none));
    cluster.api.dry_run(&trainer("strict", &none)).refused();
}

#[test]
fn annotations_change_a_verdict_unless_they_are_forbidden() {
    let mut cluster = Cluster::start(json!({}), &[h100()]);
    let root = Rootfs::default();
    root.framework(cudafit_tests::rootfs::SITE, "old", UP_TO_TURING, &[]);
    root.framework(cudafit_tests::rootfs::SITE, "new", VOLTA_TO_HOPPER, &[]);
    let both = cluster.registry.push("both", &root.image());
    cluster.learn(&both);
    let unfit = pod("trainer", &cluster.known_image("unfit", UP_TO_TURING));

    let skipped = cluster.allowed(&annotated(unfit.clone(), "skip", "true"));
    assert!(is_untouched(&skipped.body));
    cluster.allowed(&annotated(unfit.clone(), "ignore", "PtxJit, NoKernelImage"));
    assert_says(
        cluster
            .api
            .dry_run(&annotated(unfit.clone(), "ignore", "NoKernel"))
            .warnings,
        &["NoKernel", "finding code"],
    );
    cluster.allowed(&pod("either", &both));
    assert_says(
        cluster
            .api
            .dry_run(&annotated(pod("old", &both), "uses", "old"))
            .refused(),
        &["old 1.0"],
    );

    cluster.reconfigure(json!({ "allowAnnotations": false }));
    cluster
        .api
        .dry_run(&annotated(unfit.clone(), "skip", "true"))
        .refused();
    cluster
        .api
        .dry_run(&annotated(unfit, "ignore", "NoKernelImage"))
        .refused();
}

#[test]
fn workloads_start_the_scan_and_are_warned_and_only_a_setting_rejects_them() {
    let mut cluster = Cluster::start(json!({}), &[p100()]);
    let image = cluster.image("unfit", VOLTA_TO_HOPPER);
    let kinds = ["Deployment", "StatefulSet", "DaemonSet", "Job", "CronJob"];
    assert!(is_gated(&cluster.api.dry_run(&pod("trainer", &image)).ok()));
    // A scan that the dry run had started would be done before this later one.
    let other = cluster.known_image("other", BLACKWELL_ONLY);
    let reports = cluster.api.list(REPORTS);
    assert_eq!(reports.len(), 1, "a dry run started a scan");
    assert_eq!(reports[0]["spec"]["repository"], other);
    cluster.learn(&image);
    let named = |kind: &str| workload(kind, &pod(&kind.to_lowercase(), &image));
    for kind in kinds {
        let reply = cluster.api.create(&named(kind));
        assert_says(&reply.warnings, &["NoKernelImage on 1 node"]);
        reply.ok();
    }
    assert_eq!(cluster.node_of("daemonset"), "p100");
    cluster.pull_images();
    assert_says(
        compatible(&cluster.marked("daemonset", "belongs to its node")),
        &["False Incompatible", "not evicted"],
    );

    cluster.reconfigure(json!({ "rejectWorkloads": true }));
    for kind in kinds {
        let status = cluster
            .api
            .dry_run(&workload(kind, &pod("another", &image)))
            .status;
        assert_eq!(
            status,
            if kind == "DaemonSet" { 201 } else { 403 },
            "{kind}"
        );
    }
    let deployment = path_of(&named("Deployment"));
    let template = |change: Value| json!({ "spec": { "template": change } });
    for unrelated in [
        json!({ "spec": { "replicas": 2 } }),
        template(json!({ "metadata": { "annotations": { "a": "b" } } })),
    ] {
        let reviews = cluster.operator.reviews("workload");
        let reply = cluster.api.patch(&deployment, &unrelated);
        assert!(cluster.operator.reviews("workload") > reviews);
        assert_eq!((reply.status, reply.warnings.as_str()), (200, ""));
    }
    cluster
        .plane
        .kubectl("scale deployment/deployment --replicas=0")
        .success();
    cluster
        .api
        .patch(
            &deployment,
            &template(json!({ "spec": { "containers": [{ "name": "main", "image": other }] } })),
        )
        .refused();
    cluster.api.delete(&deployment).ok();
}

#[test]
fn pinned_pods_name_the_digest_that_was_judged() {
    let cluster = Cluster::start(json!({ "pinDigests": true }), &[h100()]);
    let image = cluster.image("trainer:v1", VOLTA_TO_HOPPER);
    for name in ["through-the-gate", "at-admission"] {
        cluster.api.create(&pod(name, &image)).ok();
        cluster.node_of(name);
        let pinned = format!("{image}@{}", cluster.registry.digest_of(&image));
        assert_eq!(
            cluster.pods(name)[0]["spec"]["containers"][0]["image"],
            pinned
        );
    }
}

#[test]
fn a_pod_with_a_node_is_judged_on_that_node_also_when_its_image_changes() {
    let cluster = Cluster::start(json!({}), &[p100(), h100()]);
    let (new, old) = (
        cluster.known_image("new", VOLTA_TO_HOPPER),
        cluster.known_image("old", UP_TO_TURING),
    );
    let at =
        |node: &str, name, image| with(pod(name, image), json!({ "spec": { "nodeName": node } }));
    assert_says(
        cluster.api.create(&at("p100", "unfit", &new)).refused(),
        &["cannot run on node p100"],
    );
    let fit = at("h100", "fit", &new);
    assert!(is_untouched(&cluster.allowed(&fit).body));
    cluster.api.create(&fit).ok();

    let set_image = |image| {
        cluster.api.patch(
            &format!("{PODS}/fit"),
            &json!({ "spec": { "containers": [{ "name": "main", "image": image }] } }),
        )
    };
    assert_says(set_image(old).refused(), &["cannot run on node h100"]);
    set_image(cluster.image("unseen", BLACKWELL_ONLY)).ok();
    cluster.pull_images();
    assert_says(
        compatible(&cluster.marked("fit", "no controller")),
        &["False Incompatible", "not evicted"],
    );
    cluster
        .api
        .merge(
            &format!("{PODS}/fit"),
            &json!({ "metadata": { "labels": { "still": "editable" } } }),
        )
        .ok();
    set_image(new).ok();
    cluster.marked("fit", "True Fits");
}

#[test]
fn a_container_that_a_later_mutation_adds_is_judged_too() {
    let cluster = Cluster::start(json!({}), &[p100(), h100(), node("t4", T4, "535.104.05")]);
    let (new, old) = (
        cluster.known_image("new", VOLTA_TO_HOPPER),
        cluster.known_image("old", UP_TO_TURING),
    );
    let patch = json!([{ "op": "add", "path": "/spec/initContainers", "value": [container("injected", &old)] }]);
    let injector = injector::start(&cluster.api, injector::AFTER_OURS, patch);
    let admitted = eventually("the injector", || {
        Some(cluster.api.dry_run(&pod("trainer", &new)).ok())
            .filter(|pod| pod["spec"]["initContainers"].is_array())
    });
    let unfit = excluded(&admitted, PROFILE);
    assert!(
        ["p100", "h100"]
            .iter()
            .all(|node| unfit.contains(&cluster.label(node, "profile").unwrap())),
        "{unfit:?}"
    );
    assert!(!unfit.contains(&cluster.label("t4", "profile").unwrap()));
    drop(injector);
}
