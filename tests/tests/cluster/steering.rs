//! A GPU pod's way: gated, steered, rejected or held.

use crate::prelude::*;

#[test]
fn a_new_image_is_gated_then_bound_where_it_fits_and_a_known_one_is_steered_at_once() {
    let cluster = Cluster::start(json!({}), &[p100(), h100()]);
    for (name, kernels, fitting, unfit) in [
        ("new", VOLTA_TO_HOPPER, "h100", "p100"),
        ("old", UP_TO_TURING, "p100", "h100"),
    ] {
        let image = cluster.image(name, kernels);
        assert!(is_gated(&cluster.api.create(&pod(name, &image)).ok()));
        assert_eq!(cluster.node_of(name), fitting);
        let bound = cluster.marked(name, "True Steered");
        assert_eq!(
            excluded(&bound, PROFILE),
            [cluster.label(unfit, "profile").unwrap()]
        );
        assert!(
            excluded(&bound, CAPABILITY)
                .contains(&cluster.label(unfit, "compute-capability").unwrap())
        );

        let second = cluster
            .api
            .create(&pod(&format!("{name}-again"), &image))
            .ok();
        assert!(!is_gated(&second));
        assert_eq!(second["spec"]["affinity"], bound["spec"]["affinity"]);
    }
    let reports = cluster.api.list(REPORTS);
    assert_eq!(reports.len(), 2);
    assert_eq!(
        reports[0]["spec"]["report"]["binaries"][0]["path"],
        "/app/trainer"
    );

    let calls = cluster.operator.metric("admissions_total");
    let web = plain_pod("web", &cluster.image("web", BLACKWELL_ONLY));
    assert!(is_untouched(&cluster.api.create(&web).ok()));
    cluster.api.create(&workload("Deployment", &web)).ok();
    cluster.node_of("web");
    assert_eq!(
        cluster.operator.metric("admissions_total"),
        calls,
        "a pod with no GPU reached a webhook"
    );
}

#[test]
fn with_nothing_that_fits_a_bare_pod_is_rejected_and_a_deployments_is_held_until_a_node_joins() {
    let cluster = Cluster::start(json!({}), &[p100(), h100()]);
    let image = cluster.known_image("blackwell", BLACKWELL_ONLY);
    let refusal = cluster
        .plane
        .kubectl_apply(pod("bare", &image))
        .exits(1)
        .stderr;
    let reason = "NoKernelImage on 2 nodes with Tesla P100 PCIE 16GB (6.0) or NVIDIA H100";
    assert_says(
        refusal,
        &[
            reason,
            "NoKernelImage",
            "/app/trainer",
            "no kernel image is available",
        ],
    );

    let applied = cluster
        .plane
        .kubectl_apply(workload("Deployment", &pod("owned", &image)))
        .exits(0);
    assert_says(applied.stderr, &["Warning: cudafit: Its pods will be held"]);
    let held = cluster.marked("owned", "False NothingFits");
    assert!(is_gated(&held));
    assert_says(cluster.event(name_of(&held), "NothingFits"), &[reason]);
    until("the metric", || {
        cluster.operator.metric("pods{state=\"held\"") == 1.0
    });

    cluster.add_node(&node("rtx", RTX5090, "575.57.08"));
    assert_eq!(cluster.node_of("owned"), "rtx");
    assert_eq!(
        name_of(&cluster.marked("owned", "True")),
        name_of(&held),
        "the same pod goes on"
    );
    assert_eq!(cluster.pods("owned").len(), 1);

    // The verdict is remembered, but no rejection rests on a remembered tag.
    let fixed = on("h100", pod("fixed", &image));
    assert_says(
        cluster.api.dry_run(&fixed).refused(),
        &["which the nodeSelector kubernetes.io/hostname=h100 excludes"],
    );
    cluster.image("blackwell", VOLTA_TO_HOPPER);
    cluster.api.create(&fixed).ok();
    assert_eq!(cluster.node_of("fixed"), "h100");
}

#[test]
fn a_pods_own_affinity_is_narrowed_and_never_loosened() {
    let cluster = Cluster::start(
        json!({}),
        &[p100(), h100(), node("a100", A100, "550.54.15")],
    );
    let named =
        |node| json!({ "key": "kubernetes.io/hostname", "operator": "In", "values": [node] });
    let terms = json!([{ "matchExpressions": [named("p100")] }, {}, { "matchExpressions": [named("a100")] }]);
    let affinity = json!({
        "nodeAffinity": { "requiredDuringSchedulingIgnoredDuringExecution": { "nodeSelectorTerms": terms } },
        "podAntiAffinity": { "requiredDuringSchedulingIgnoredDuringExecution": [{ "topologyKey": "zone" }] },
    });
    let image = cluster.image("trainer", VOLTA_TO_HOPPER);
    for name in ["through-the-gate", "at-admission"] {
        let created = cluster
            .api
            .create(&with(
                pod(name, &image),
                json!({ "spec": { "affinity": affinity } }),
            ))
            .ok();
        assert_eq!(is_gated(&created), name == "through-the-gate");
        assert_eq!(cluster.node_of(name), "a100");
        let bound = &cluster.pods(name)[0];
        let [first, empty, last] = &required_terms(bound)[..] else {
            panic!("{bound}")
        };
        assert_eq!(
            (&first["matchExpressions"][0], &last["matchExpressions"][0]),
            (&named("p100"), &named("a100"))
        );
        assert_eq!(
            first["matchExpressions"].as_array().unwrap()[1..],
            last["matchExpressions"].as_array().unwrap()[1..]
        );
        assert_eq!(*empty, json!({}));
        assert_eq!(
            bound["spec"]["affinity"]["podAntiAffinity"],
            affinity["podAntiAffinity"]
        );
    }
}

#[test]
fn a_node_that_needs_no_ptx_is_preferred_and_one_that_cannot_compile_it_is_excluded() {
    let nodes = [
        h100(),
        node("h100-new", H100, "575.57.08"),
        node("a100", A100, "550.54.15"),
    ];
    let mut cluster = Cluster::start(json!({}), &nodes);
    let image = cluster.known_image("trainer", HOPPER_BY_PTX);
    let created = cluster.api.create(&pod("trainer", &image)).ok();
    assert_eq!(
        excluded(&created, PROFILE),
        [cluster.label("h100", "profile").unwrap()]
    );
    assert!(!excluded(&created, CAPABILITY).contains(&"9.0".to_owned()));
    assert_eq!(cluster.node_of("trainer"), "a100");

    let slow = on("h100-new", pod("slow", &image));
    assert_says(cluster.api.dry_run(&slow).warnings, &["PTX"]);
    assert_says(
        cluster
            .api
            .dry_run(&on("h100", pod("broken", &image)))
            .refused(),
        &["PtxTooNew"],
    );
    cluster.reconfigure(json!({ "refuseDegraded": true }));
    assert_says(
        cluster.api.dry_run(&slow).refused(),
        &["PtxJit, which this cluster refuses"],
    );
    cluster.reconfigure(json!({ "severities": { "PtxJit": "error", "PtxTooNew": "warning" } }));
    assert_says(cluster.api.dry_run(&slow).refused(), &["PtxJit"]);
    cluster.allowed(&on("h100", pod("broken", &image)));
}

#[test]
fn a_waiting_pod_is_told_when_a_queues_selector_or_a_moved_tag_leaves_it_nowhere() {
    let cluster = Cluster::start(
        json!({ "scans": { "rememberTags": "2s" } }),
        &[p100(), h100()],
    );
    let image = cluster.image("trainer", VOLTA_TO_HOPPER);
    let queue = json!([{ "name": "kueue.x-k8s.io/admission" }]);
    cluster
        .api
        .create(&with(
            pod("queued", &image),
            json!({ "spec": { "schedulingGates": queue } }),
        ))
        .ok();
    assert_eq!(
        cluster.marked("queued", "True Steered")["spec"]["schedulingGates"],
        queue
    );
    let admit = json!({ "spec": { "schedulingGates": null, "nodeSelector": { "nvidia.com/gpu.product": P100.0 } } });
    cluster.api.merge(&format!("{PODS}/queued"), &admit).ok();
    assert_says(
        cluster.event("queued", "NothingFits"),
        &["the nodeSelector nvidia.com/gpu.product=Tesla-P100"],
    );

    cluster
        .api
        .merge(
            "/api/v1/nodes/h100",
            &json!({ "spec": { "unschedulable": true } }),
        )
        .ok();
    cluster.api.create(&pod("frozen", &image)).ok();
    cluster.image("trainer", UP_TO_TURING);
    std::thread::sleep(std::time::Duration::from_secs(2));
    cluster
        .api
        .merge(
            "/api/v1/nodes/p100",
            &json!({ "metadata": { "labels": { "any": "change" } } }),
        )
        .ok();
    assert_says(
        compatible(&cluster.marked("frozen", "False StaleAffinity")),
        &["would now run on p100", "Recreate the pod"],
    );
}
