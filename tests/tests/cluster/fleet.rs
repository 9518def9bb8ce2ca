//! The `Fleet` object, and the facts that the plugin shares with the operator.

use crate::prelude::*;
use cudafit_tests::{
    control_plane::ControlPlane,
    operator,
    process::{run, run_with},
    registry::{Auth, Registry},
};

#[test]
fn every_user_can_read_the_fleet_and_learns_no_nodes_name_from_it() {
    let config = json!({
        "refuseDegraded": true,
        "severities": { "cpuonlybuild": "error" },
        "registries": { "secrets": [{ "name": "private-pull" }] },
        "fleet": { "pools": [{ "name": "spare", "gpu": "L4", "driver": 550 }] },
    });
    let nodes = [
        node("private-1", T4, "550.54.15"),
        node("private-2", T4, "550.54.15"),
        bare_node("private-3"),
    ];
    let cluster = Cluster::start(config, &nodes);
    let spec = cluster.fleet_with(3);
    assert_eq!(spec["schemaVersion"], 1);
    assert_eq!(spec["complete"], true);
    assert_eq!(spec["unprobedNodes"], 1);
    assert_eq!(
        spec["profiles"][1]["profile"],
        cluster.label("private-1", "profile").unwrap()
    );
    assert_eq!(spec["profiles"][1]["nodes"], 2);
    assert_eq!(spec["pools"][0]["gpu"]["capability"], "8.9");
    assert_eq!(
        spec["policy"]["severities"],
        json!({ "CpuOnlyBuild": "error" })
    );
    assert_eq!(spec["policy"]["scans"]["deadline"], "10m");

    let tenant = cluster
        .api
        .with_token(&cluster.plane.token("default", "default", None));
    let readable = tenant.get(FLEET).ok().to_string();
    assert!(!readable.contains("private"), "{readable}");
    tenant.delete(FLEET).refused();

    let listed = cluster
        .plane
        .kubectl("cudafit nodes -o json")
        .exits(0)
        .json();
    let pool = &listed["profiles"][0];
    assert_eq!(
        [&pool["pools"], &pool["nodes"], &pool["sources"]],
        [&json!(["spare"]), &json!([]), &json!(["Declared"])]
    );
    assert_says(
        cluster.plane.kubectl("cudafit nodes").success(),
        &["POOLS", "spare"],
    );

    cluster
        .api
        .merge(FLEET, &json!({ "spec": { "schemaVersion": 2 } }))
        .ok();
    until("the repair", || cluster.api.get(FLEET).ok()["spec"] == spec);
    cluster.add_node(&h100());
    assert_eq!(cluster.fleet_with(4)["policy"], spec["policy"]);
}

#[test]
fn a_plugin_that_cannot_read_the_fleet_says_that_it_goes_by_the_defaults() {
    let mut cluster = Cluster::start(
        json!({ "refuseDegraded": true }),
        &[node("h100", H100, "575.57.08")],
    );
    let image = cluster.known_image("slow", HOPPER_BY_PTX);
    cluster
        .api
        .create(&workload("Deployment", &pod("slow", &image)))
        .ok();
    cluster.marked("slow", "False NothingFits");
    cluster.fleet_with(1);
    let explained = cluster
        .plane
        .kubectl("cudafit explain deploy/slow")
        .exits(1);
    assert_says(
        explained.stdout,
        &[
            "held by the operator",
            "holds a new pod",
            "This cluster refuses",
        ],
    );
    assert_eq!(explained.stderr, "");
    cluster
        .plane
        .kubectl(&format!("cudafit check {image}"))
        .exits(1);

    cluster.kill_operator();
    cluster
        .api
        .merge(FLEET, &json!({ "spec": { "schemaVersion": 2 } }))
        .ok();
    assert_says(
        cluster.plane.kubectl("cudafit audit").exits(0).stderr,
        &["needs a newer plugin"],
    );
    cluster.api.delete(FLEET).ok();
    let explained = cluster
        .plane
        .kubectl("cudafit explain deploy/slow")
        .exits(0);
    assert_says(explained.stderr, &["the default settings apply"]);
    assert_says(
        explained.stdout,
        &[
            "the operator says: It is held",
            "PtxJit, which this cluster refuses",
        ],
    );
}

#[test]
fn the_plugin_tells_what_becomes_of_pods_that_are_new_running_or_name_their_node() {
    let mut cluster = Cluster::start(json!({}), &[node("h100", H100, "575.57.08"), p100()]);
    let slow = cluster.known_image("slow", HOPPER_BY_PTX);
    cluster.api.create(&pod("running", &slow)).ok();
    assert_eq!(cluster.node_of("running"), "h100");
    cluster.reconfigure(json!({ "refuseDegraded": true }));
    until("the policy", || {
        cluster.api.get(FLEET).body["spec"]["policy"]["refuseDegraded"] == true
    });
    assert_says(
        cluster.plane.kubectl("cudafit audit").success(),
        &["1 degraded"],
    );
    cluster.plane.kubectl("cudafit explain running").exits(0);

    let fast = cluster.known_image("fast", VOLTA_TO_HOPPER);
    for (node, verdict, action, status) in [
        ("h100", "compatible", "admit", 201),
        ("p100", "incompatible", "reject", 403),
        ("absent", "compatible", "admit", 201),
    ] {
        let named = with(pod("named", &fast), json!({ "spec": { "nodeName": node } }));
        assert_eq!(foretold(&cluster, &named), [verdict, action]);
        assert_eq!(cluster.api.dry_run(&named).status, status);
    }

    let new = pod("new", &cluster.image("new", BLACKWELL_ONLY));
    assert_eq!(foretold(&cluster, &new), ["incompatible", "hold"]);
    cluster.api.create(&new).ok();
    assert!(is_gated(&cluster.marked("new", "False NothingFits")));
    let again = with(new, json!({ "metadata": { "name": "again" } }));
    assert_eq!(foretold(&cluster, &again), ["incompatible", "reject"]);
    cluster.api.dry_run(&again).refused();
}

#[test]
fn a_user_who_cannot_read_stored_reports_is_told_only_the_actions_that_do_not_depend_on_them() {
    let cluster = Cluster::start(json!({}), &[h100(), p100()]);
    cluster.fleet_with(2);
    let plane = &cluster.plane;
    for command in [
        "create clusterrole looker --verb=get,list --resource=nodes,namespaces",
        "create clusterrolebinding looker --clusterrole=looker --serviceaccount=default:default",
    ] {
        plane.kubectl(command).success();
    }
    let tenant = plane.write_kubeconfig("tenant", &plane.token("default", "default", None));
    for (name, kernels, action) in [
        ("fits", VOLTA_TO_HOPPER, json!("steer")),
        ("unfit", BLACKWELL_ONLY, Value::Null),
    ] {
        let manifest = pod(name, &cluster.known_image(name, kernels)).to_string();
        let mut command = plane.kubectl_command("cudafit check -f - -o json --kubeconfig");
        let checked = run_with(command.arg(&tenant), manifest.as_bytes()).json();
        assert_eq!(checked["templates"][0]["action"], action, "{name}");
    }
}

/// The verdict and the action that `check -f` gives.
fn foretold(cluster: &Cluster, object: &Value) -> [String; 2] {
    let mut command = cluster.plane.kubectl_command("cudafit check -f - -o json");
    let checked = run_with(&mut command, object.to_string().as_bytes()).json();
    ["verdict", "action"].map(|field| checked["templates"][0][field].as_str().unwrap().to_owned())
}

#[test]
fn slices_and_probes_give_the_plugin_its_facts_with_no_operator() {
    let dir = tempfile::tempdir().unwrap();
    let plane = ControlPlane::start(dir.path());
    let registry = Registry::start(Auth::Open);
    let image = registry.push("trainer", &Rootfs::trainer(VOLTA_TO_HOPPER).image());
    plane.api.create(&bare_node("dra")).ok();
    plane
        .api
        .create(&resource_slice("dra", P100, "535.104.05"))
        .ok();
    plane
        .api
        .create(&workload("CronJob", &pod("trainer", &image)))
        .ok();
    assert_says(
        plane.kubectl("cudafit audit").exits(1).stdout,
        &["NoKernelImage"],
    );

    operator::install(&plane);
    plane
        .api
        .create(&gpu_node("dra", &[H100], "550.54.15", "Healthy"))
        .ok();
    assert_says(plane.kubectl("cudafit audit").success(), &["1 of 1"]);
    assert_says(plane.kubectl("cudafit nodes").success(), &["H100", "Probe"]);

    // Whoever may list neither is not bothered about them.
    plane
        .kubectl("create clusterrole nodes --verb=list --resource=nodes")
        .success();
    plane
        .kubectl(
            "create clusterrolebinding nodes --clusterrole=nodes --serviceaccount=default:default",
        )
        .success();
    let tenant = plane.write_kubeconfig("tenant", &plane.token("default", "default", None));
    let listed = run(plane
        .kubectl_command("cudafit nodes --kubeconfig")
        .arg(tenant))
    .exits(0);
    assert_says(listed.stdout, &["(not probed)"]);
    assert_eq!(listed.stderr, "");
}

#[test]
fn every_command_says_that_a_driver_does_not_support_its_gpu() {
    let cluster = Cluster::start(json!({}), &[node("p100", P100, "590.48.01")]);
    let image = cluster.known_image("old", UP_TO_TURING);
    cluster
        .api
        .create(&workload("CronJob", &pod("old", &image)))
        .ok();
    let sentence = "driver 590.48.01 does not support Tesla P100 PCIE 16GB (6.0); the last branch that does is 580";
    assert_says(
        cluster.api.dry_run(&pod("old", &image)).refused(),
        &["UnsupportedGpu", sentence],
    );
    for (command, status) in [
        ("nodes".to_owned(), 0),
        (format!("check {image}"), 1),
        ("audit -o json".to_owned(), 1),
        ("explain cronjob/old".to_owned(), 1),
        ("matrix -o json".to_owned(), 0),
        ("what-if --driver 590.48.01".to_owned(), 1),
    ] {
        let output = cluster
            .plane
            .kubectl(&format!("cudafit {command}"))
            .exits(status);
        assert_says(output.stdout, &[sentence]);
    }
    assert_says(
        cluster
            .plane
            .kubectl("cudafit what-if --driver 580")
            .success(),
        &["fixed"],
    );
}
