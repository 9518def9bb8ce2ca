//! Pods that crash where nothing in their image stood against it.

use crate::prelude::*;

/// With an H100, and a T4 that takes no pod until [`open_t4`].
fn start(config: Value) -> (Cluster, String) {
    let cordoned = json!({ "spec": { "unschedulable": true } });
    let cluster = Cluster::start(config, &[h100(), with(t4(), cordoned)]);
    let image = cluster.known_image("trainer", VOLTA_TO_HOPPER);
    (cluster, image)
}

fn open_t4(cluster: &Cluster) {
    let patch = json!({ "spec": { "unschedulable": false } });
    cluster.api.merge("/api/v1/nodes/t4", &patch).ok();
}

/// Returns its pod, once that is on the H100.
#[track_caller]
fn run_on_h100(cluster: &Cluster, object: &Value) -> Value {
    cluster.api.create(object).ok();
    assert_eq!(cluster.node_of(name_of(object)), "h100");
    cluster.marked(name_of(object), "True ")
}

fn is_kept_off_h100(cluster: &Cluster, pod: &Value) -> bool {
    let profile = cluster.label("h100", "profile").unwrap();
    let steered = eventually("the pod to be steered", || {
        Some(cluster.allowed(pod).ok()).filter(|it| !is_gated(it))
    });
    excluded(&steered, PROFILE).contains(&profile)
}

fn one_try(pod: &Value) -> Value {
    with(
        workload("Job", pod),
        json!({ "spec": { "backoffLimit": 0 } }),
    )
}

#[test]
fn a_crash_is_explained_and_from_the_second_its_pods_go_elsewhere_until_one_works_there() {
    let (mut cluster, image) = start(json!({ "outcomes": { "readyFor": "2s" } }));
    let first = run_on_h100(&cluster, &workload("Deployment", &pod("serving", &image)));
    open_t4(&cluster);

    cluster.crash(&first, 0, &format!("password=hunter2\n{NO_KERNEL}"));
    let words = ["Container main crashed on node h100", "NoKernelImage"];
    assert_says(
        compatible(&cluster.marked("serving", "False Crashed")),
        &words,
    );
    assert_says(cluster.event(name_of(&first), "Crashed"), &words);
    cluster.wait_for_history("default", "Deployment/serving", &["crash 1 NoKernelImage"]);
    assert_says(
        cluster
            .plane
            .kubectl("cudafit explain deploy/serving")
            .success(),
        &[
            "in namespace default: degraded",
            "is crashing on a node",
            "NoKernelImage",
        ],
    );

    // A new leader sees the same crash, and must not take it for a second.
    cluster.operator.restart();
    until("a new leader to see the pod", || {
        cluster.operator.metric(r#"pods{state="crashed"}"#) == 1.0
    });
    let later = pod("later", &image);
    stays("one crash steers nothing", 2, || {
        !is_kept_off_h100(&cluster, &later) && cluster.operator.metric("crashes_total") == 0.0
    });

    cluster.crash(&first, 1, NO_KERNEL);
    assert_says(cluster.event(name_of(&first), "Evicted"), &words);
    cluster.wait_for_pod("serving", "to move", |it| it["spec"]["nodeName"] == "t4");
    cluster.wait_for_history(
        "default",
        "Deployment/serving",
        &[
            "crash 2 NoKernelImage",
            "evict 1 ObservedCrash",
            "steer 1 ObservedCrash",
        ],
    );
    cluster.api.create(&workload("Job", &later)).ok();
    assert_eq!(cluster.node_of("later"), "t4");
    assert_says(
        cluster.plane.kubectl("cudafit explain job/later").success(),
        &["ObservedCrash", "steering keeps it off"],
    );
    let mut other_start = later.clone();
    other_start["spec"]["containers"][0]["args"] = json!(["--eager"]);
    assert!(!is_kept_off_h100(&cluster, &other_start));
    let stored = [HISTORY, "/api/v1/events"].map(|it| cluster.api.get(it).ok().to_string());
    assert!(!(stored.concat() + &cluster.operator.process.log()).contains("hunter2"));

    // With no other place it is neither rejected nor held.
    let insisting = on("h100", pod("insisting", &image));
    assert_says(cluster.allowed(&insisting).warnings, &["ObservedCrash"]);
    cluster.become_ready(&run_on_h100(&cluster, &insisting));
    until("the crashes to lapse", || {
        !is_kept_off_h100(&cluster, &later)
    });
}

#[test]
fn the_crashes_of_jobs_count_together_if_they_depend_on_the_node_and_lapse_with_time() {
    let (mut cluster, image) = start(json!({}));
    let started_with = |name: &str, argument: &str| {
        let mut pod = pod(name, &image);
        pod["spec"]["containers"][0]["args"] = json!([argument]);
        pod
    };
    let cases = [
        (
            "memory",
            "torch.OutOfMemoryError: CUDA out of memory.".to_owned(),
        ),
        (
            "own",
            format!("{NO_KERNEL}\nUsing the CPU\nKeyError: 'label'"),
        ),
        (
            "library",
            "ImportError: libcudnn.so.9: cannot open shared object file".to_owned(),
        ),
        ("kernel", NO_KERNEL.to_owned()),
    ];
    for (case, message) in &cases {
        for name in [1, 2].map(|at| format!("{case}-{at}")) {
            let pod = run_on_h100(&cluster, &one_try(&started_with(&name, case)));
            cluster.fail(&pod, message);
        }
    }
    open_t4(&cluster);
    until("the crashes to count", || {
        is_kept_off_h100(&cluster, &started_with("next", "kernel"))
    });
    assert_says(
        compatible(&cluster.marked("library-2", "False Crashed")),
        &["MissingLibrary", "the same on every node"],
    );
    cluster.wait_for_history("default", "Job/library-2", &["crash 1 MissingLibrary"]);
    assert_says(
        cluster
            .plane
            .kubectl("cudafit explain job/library-2")
            .success(),
        &[
            "in namespace default: degraded",
            "is dead after a crash",
            "MissingLibrary",
        ],
    );
    for case in ["memory", "own", "library"] {
        assert!(
            !is_kept_off_h100(&cluster, &started_with("next", case)),
            "{case}"
        );
    }
    for app in ["memory-1", "memory-2", "own-1", "own-2"] {
        assert_says(compatible(&cluster.pods(app)[0]), &["True Steered"]);
    }
    assert_eq!(cluster.operator.metric("crashes_total"), 4.0);

    cluster.reconfigure(json!({ "outcomes": { "lapseAfter": "1s" } }));
    until("the crashes to lapse", || {
        !is_kept_off_h100(&cluster, &started_with("next", "kernel"))
    });
}

#[test]
fn a_crash_that_a_warning_foretold_counts_at_once() {
    let cluster = Cluster::start(json!({}), &[p100()]);
    let image = cluster.known_image("trainer", VOLTA_TO_HOPPER);
    cluster
        .api
        .create(&workload("Deployment", &doubtful(pod("serving", &image))))
        .ok();
    let first = cluster.marked("serving", "True Degraded");
    cluster.add_node(&h100());
    cluster.crash(&first, 0, NO_KERNEL);
    cluster.wait_for_pod("serving", "to move", |it| it["spec"]["nodeName"] == "h100");
}

#[test]
fn one_tenants_forged_errors_change_nothing_for_another() {
    let config = json!({ "eviction": { "perMinute": 1 }, "history": { "perNamespace": 3 } });
    let (cluster, image) = start(config);
    for namespace in ["forger", "victim"] {
        cluster.add_namespace(namespace, None);
    }
    cluster
        .api
        .create(&gpu_node("h100", &[H100], "550.54.15", "Healthy"))
        .ok();
    cluster.wait_for_label("h100", "health", "healthy");
    let deployment =
        |namespace, name: &str| workload("Deployment", &in_namespace(pod(name, &image), namespace));
    let victim = run_on_h100(&cluster, &deployment("victim", "victim"));
    let forgers = Vec::from_iter(
        (0..6).map(|at| run_on_h100(&cluster, &deployment("forger", &format!("forger-{at}")))),
    );
    open_t4(&cluster);
    let of_victim = || {
        let mut admitted = cluster.allowed(&in_namespace(pod("next", &image), "victim"));
        let explained = cluster
            .plane
            .kubectl("cudafit explain -n victim deploy/victim");
        let node = cluster.node("h100");
        json!({
            "warnings": admitted.warnings, "affinity": admitted.body["spec"]["affinity"].take(),
            "pods": cluster.pods("victim"), "explained": explained.success(),
            "history": cluster.history("victim", "Deployment/victim"),
            "node": [&node["metadata"]["labels"], &node["spec"]],
        })
    };
    let before = of_victim();

    let of_node = "Failed to initialize NVML: Driver/library version mismatch";
    for (forger, message) in forgers.iter().zip([of_node, NO_KERNEL].iter().cycle()) {
        cluster.crash(forger, 0, message);
    }
    until("the forger's own pods to be kept off", || {
        is_kept_off_h100(&cluster, &in_namespace(pod("next", &image), "forger"))
    });
    until("the forger to use up the limit of evictions", || {
        let pods = cluster.api.list("/api/v1/namespaces/forger/pods");
        pods.iter()
            .any(|it| compatible(it).contains("limit of evictions"))
    });
    assert_eq!(of_victim(), before);

    // The victim's own crashes are heard and acted on within that minute.
    cluster.crash(&victim, 0, NO_KERNEL);
    cluster.wait_for_history("victim", "Deployment/victim", &["crash 1 NoKernelImage"]);
    cluster.crash(&victim, 1, NO_KERNEL);
    cudafit_tests::within(
        std::time::Duration::from_secs(30),
        "the victim to move",
        || {
            cluster
                .pods("victim")
                .into_iter()
                .find(|it| it["spec"]["nodeName"] == "t4")
        },
    );

    for command in [
        "create serviceaccount tenant -n forger",
        "create rolebinding tenant -n forger --clusterrole=admin --serviceaccount=forger:tenant",
    ] {
        cluster.plane.kubectl(command).success();
    }
    let tenant = cluster
        .api
        .with_token(&cluster.plane.token("forger", "tenant", None));
    let reports_in =
        |namespace| format!("/apis/cudafit.dev/v1alpha1/namespaces/{namespace}/workloadreports");
    until("the role to be aggregated", || {
        tenant.get(&reports_in("forger")).status == 200
    });
    let own = tenant.list(&reports_in("forger"));
    assert_eq!(own.len(), 3);
    let refused = [
        tenant.get(&reports_in("victim")),
        tenant.post(&reports_in("forger"), &own[0]),
        tenant.create(&exception("mine", json!({ "image": image }))),
    ];
    assert_eq!(refused.map(|reply| reply.status), [403; 3]);
}
