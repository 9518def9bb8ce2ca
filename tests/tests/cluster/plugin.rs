//! Each of the plugin's commands, through the real kubectl.

use crate::prelude::*;
use cudafit_tests::{
    control_plane::ControlPlane,
    process::{run, run_with},
    registry::{Auth, Registry},
};

fn row<'a>(rows: &'a Value, name: &str) -> &'a Value {
    rows.as_array()
        .unwrap()
        .iter()
        .find(|row| row["name"] == name)
        .unwrap_or_else(|| panic!("no {name} in {rows:#}"))
}

/// A cluster in which nothing of ours is installed.
struct Untouched {
    plane: ControlPlane,
    registry: Registry,
    _dir: Rootfs,
}

impl Untouched {
    /// `old` runs on the P100. `new` runs on the H100, `slow` does so by its PTX, and `misplaced` sits on the P100.
    fn start() -> Self {
        let dir = Rootfs::default();
        let (plane, registry) = (ControlPlane::start(dir.root()), Registry::start(Auth::Open));
        for node in [p100(), node("h100", H100, "575.57.08")] {
            plane.api.create(&node).ok();
        }
        let image = |name, kernels| registry.push(name, &Rootfs::trainer(kernels).image());
        let (old, new) = (image("old", UP_TO_TURING), image("new", VOLTA_TO_HOPPER));
        for object in [
            workload("Job", &on("p100", pod("old", &old))),
            with(
                workload("Deployment", &on("h100", pod("new", &new))),
                json!({ "spec": { "replicas": 2 } }),
            ),
            on("h100", pod("slow", &image("slow", HOPPER_BY_PTX))),
            with(
                pod("misplaced", &new),
                json!({ "spec": { "nodeName": "p100" } }),
            ),
            workload(
                "CronJob",
                &pod("nightly", &image("nightly", BLACKWELL_ONLY)),
            ),
            plain_pod("web", "web"),
        ] {
            plane.api.create(&object).ok();
        }
        until("the pods to be bound", || {
            plane
                .api
                .list(&format!("{PODS}?fieldSelector=spec.nodeName!%3D"))
                .len()
                == 6
        });
        Self {
            plane,
            registry,
            _dir: dir,
        }
    }
}

#[test]
fn a_cluster_can_be_audited_before_anything_is_installed() {
    let Untouched { plane, .. } = &Untouched::start();
    let audit = plane.kubectl("cudafit audit -A -o json").exits(1).json();
    let verdicts = ["old", "new", "slow", "misplaced", "nightly"]
        .map(|name| row(&audit["workloads"], name)["verdict"].clone());
    assert_eq!(
        verdicts,
        [
            "compatible",
            "compatible",
            "degraded",
            "incompatible",
            "incompatible"
        ]
    );
    let new = row(&audit["workloads"], "new");
    assert_eq!(
        (
            &new["kind"],
            &new["pods"],
            audit["workloads"].as_array().unwrap().len()
        ),
        (&json!("Deployment"), &json!(2), 5)
    );
    let misplaced = row(&audit["workloads"], "misplaced");
    assert_eq!(
        (&misplaced["running"], &misplaced["fittingNodes"]),
        (&json!({ "incompatible": ["misplaced"] }), &json!(1))
    );
    let narrowed = plane.kubectl("cudafit audit -l app=new -o wide").success();
    assert!(
        narrowed.contains("deployment/new")
            && narrowed.contains("IMAGES")
            && !narrowed.contains("misplaced"),
        "{narrowed}"
    );
    assert_says(
        plane
            .kubectl("cudafit -n kube-system audit --context local")
            .success(),
        &["No GPU workloads"],
    );
    assert_says(
        plane
            .kubectl("cudafit audit --context other")
            .exits(2)
            .stderr,
        &["other"],
    );
    assert_says(
        plane
            .kubectl("cudafit nodes -l kubernetes.io/hostname=p100")
            .success(),
        &["535.104.05", "FeatureDiscovery"],
    );

    plane.kubectl("create serviceaccount viewer").success();
    plane
        .kubectl("create clusterrole some --verb=list --resource=pods,nodes")
        .success();
    plane
        .kubectl(
            "create clusterrolebinding some --clusterrole=some --serviceaccount=default:viewer",
        )
        .success();
    let viewer = plane.write_kubeconfig("viewer", &plane.token("default", "viewer", None));
    let limited = |more: &str| {
        run(plane
            .kubectl_command(&format!("cudafit audit {more} --kubeconfig"))
            .arg(&viewer))
    };
    let output = limited("-A").exits(1);
    assert_says(
        output.stderr,
        &["you lack the right to list deployments.apps in the whole cluster"],
    );
    assert_says(output.stdout, &["pod/misplaced", "job/old"]);
    limited("-l app=new").exits(3);
}

#[test]
fn what_if_tells_what_a_driver_or_gpu_would_break_and_which_drivers_would_do() {
    let Untouched { plane, .. } = &Untouched::start();
    let what_if = |change: &str, status| {
        plane
            .kubectl(&format!("cudafit what-if {change} -o json"))
            .exits(status)
            .json()
    };
    let older = what_if("--driver 550.54.15 -l kubernetes.io/hostname=h100", 1);
    assert_eq!(
        (
            older["workloads"].as_array().unwrap().len(),
            &row(&older["workloads"], "slow")["effect"]
        ),
        (1, &json!("nowhereToRun"))
    );
    assert_eq!(
        older["drivers"],
        json!([{ "from": "575.51.03", "toBranch": null }])
    );

    let newer = what_if("--driver 590", 1);
    assert_says(
        row(&newer["workloads"], "old")["reason"].as_str().unwrap(),
        &["the last branch that does is 580"],
    );
    assert_eq!(row(&newer["workloads"], "old")["podsAffected"], 1);
    assert_eq!(
        (
            &newer["drivers"][0]["toBranch"],
            &newer["helpedByNoDriver"][0]["name"]
        ),
        (&json!(580), &json!("misplaced"))
    );
    assert_says(
        plane
            .kubectl("cudafit what-if --driver 580.65.06")
            .success(),
        &["If 2 nodes had driver 580.65.06", "575.51.03 to branch 580"],
    );

    let retired = what_if("--remove kubernetes.io/hostname=h100 --add T4@550", 1);
    let pinned = row(&retired["workloads"], "new");
    assert_eq!(
        [&pinned["effect"], &pinned["podsAffected"]],
        [&json!("nowhereToRun"), &json!(2)]
    );

    let blackwell = what_if("--gpu 12.0 -l kubernetes.io/hostname=h100", 1);
    let effects = ["nightly", "new", "misplaced"]
        .map(|name| row(&blackwell["workloads"], name)["effect"].clone());
    assert_eq!(effects, ["fixed", "nowhereToRun", "nowhereToRun"]);
    assert_eq!(row(&blackwell["workloads"], "new")["podsOnChangedNodes"], 2);
    assert_says(
        plane
            .kubectl("cudafit what-if --driver 580 -l none=such")
            .exits(2)
            .stderr,
        &["no node"],
    );
}

#[test]
fn what_if_counts_the_pods_where_an_effect_holds_and_those_that_have_to_move() {
    let Untouched {
        plane, registry, ..
    } = &Untouched::start();
    let t4 = with(
        t4(),
        json!({ "spec": { "taints": [{ "key": "own", "effect": "NoSchedule" }] } }),
    );
    plane.api.create(&t4).ok();
    let tolerant = json!({ "spec": { "tolerations": [{ "key": "own", "operator": "Exists" }] } });
    let free = with(pod("free", &format!("{}/old", registry.host)), tolerant);
    plane.kubectl("cordon p100 h100").success();
    plane.api.create(&workload("Deployment", &free)).ok();
    until("the pod to be bound", || {
        !plane
            .api
            .list(&format!("{PODS}?fieldSelector=spec.nodeName%3Dt4"))
            .is_empty()
    });
    plane.kubectl("uncordon p100 h100").success();

    for (change, effect, pods) in [
        ("--driver 590", "breaks", 0),
        ("--remove kubernetes.io/hostname=t4", "moves", 1),
    ] {
        let answer = plane
            .kubectl(&format!("cudafit what-if {change} -o json"))
            .json();
        let free = row(&answer["workloads"], "free");
        assert_eq!(
            [
                &free["effect"],
                &free["podsAffected"],
                &free["podsOnChangedNodes"]
            ],
            [&json!(effect), &json!(pods), &json!(1)]
        );
    }
}

#[test]
fn a_newer_driver_breaks_an_image_that_forces_its_own_libcuda() {
    let Untouched {
        plane, registry, ..
    } = &Untouched::start();
    let root = Rootfs::trainer(VOLTA_TO_HOPPER);
    root.copy(
        &cudafit_tests::tool("drivers/575/cuda-compat/libcuda.so.1"),
        "compat/libcuda.so.575.57.08",
    );
    let mut image = root
        .link("compat/libcuda.so.1", "libcuda.so.575.57.08")
        .image();
    image.config["Env"] = json!(["LD_LIBRARY_PATH=/compat"]);
    plane
        .api
        .create(&workload(
            "CronJob",
            &pod("forcing", &registry.push("forcing", &image)),
        ))
        .ok();
    let output = plane
        .kubectl("cudafit what-if --driver 580 -o json")
        .exits(1)
        .json();
    assert_says(
        row(&output["workloads"], "forcing")["findings"][0]["symptom"]
            .as_str()
            .unwrap(),
        &["803"],
    );
    assert_eq!(output["drivers"][0]["toBranch"], 575);
}

#[test]
fn check_and_matrix_judge_against_the_clusters_nodes() {
    let Untouched {
        plane, registry, ..
    } = &Untouched::start();
    let new = format!("{}/new", registry.host);
    let check = |manifest: Value| {
        run_with(
            &mut plane.kubectl_command("cudafit check -f -"),
            manifest.to_string().as_bytes(),
        )
    };
    assert_says(
        check(workload("Job", &pod("fine", &new))).success(),
        &["standard input:1: job/fine", "runs on 1 node"],
    );
    check(workload("Job", &on("p100", pod("pinned", &new)))).exits(1);
    assert_says(
        plane.kubectl(&format!("cudafit check {new}")).success(),
        &["cannot run on 1 node with Tesla P100"],
    );

    let matrix = |variables: &[(&str, &str)]| {
        run(plane
            .kubectl_command("cudafit matrix -A")
            .envs(variables.iter().copied()))
        .success()
    };
    let plain = matrix(&[]);
    assert_eq!(
        Vec::from_iter(
            plain
                .lines()
                .find(|line| line.contains("/new"))
                .unwrap()
                .split_whitespace()
        ),
        [&new, "incompatible", "compatible"]
    );
    assert_says(
        matrix(&[("CLICOLOR_FORCE", "1")]),
        &["\x1b[31mincompatible"],
    );
    assert_eq!(matrix(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]), plain);

    let hostile = Rootfs::default();
    hostile.copy(
        &cudafit_tests::fixture("cuda12-linked.so"),
        "<script>alert('x')<script>.so",
    );
    let page = plane
        .kubectl(&format!(
            "cudafit matrix {} -o html",
            registry.push("hostile", &hostile.image())
        ))
        .success();
    assert!(
        page.contains("&#60;script&#62;")
            && page.contains("popovertarget")
            && page.matches("<script").count() == 1
            && !page.contains("src="),
        "{page}"
    );
}

#[test]
fn with_the_operator_its_reports_are_used_and_its_decisions_explained_and_undone() {
    let mut cluster = Cluster::start(json!({}), &[p100(), h100(), bare_node("new")]);
    cluster
        .api
        .create(&gpu_node("h100", &[H100], "550.54.15", "Hung"))
        .ok();
    cluster.wait_for_label("h100", "health", "unhealthy");
    let nodes = cluster
        .plane
        .kubectl("cudafit nodes -o json")
        .exits(0)
        .json();
    let facts = |at: usize| {
        ["nodes", "sources", "health"].map(|field| nodes["profiles"][at][field].clone())
    };
    assert_eq!(
        facts(0),
        [json!(["h100"]), json!(["Probe"]), json!({ "unhealthy": 1 })]
    );
    assert_eq!(
        (
            facts(2)[0].clone(),
            nodes["profiles"][0]["profile"].as_str()
        ),
        (json!(["new"]), cluster.label("h100", "profile").as_deref())
    );

    let (proxy, image) = (
        Proxy::start(&cluster.registry.host),
        Rootfs::trainer(VOLTA_TO_HOPPER).image(),
    );
    let name = proxy.before(&cluster.registry.push("trainer", &image));
    cluster
        .api
        .create(&workload("Deployment", &on("p100", pod("held", &name))))
        .ok();
    let held = cluster.marked("held", "NothingFits");
    cluster.api.create(&on("h100", pod("waiting", &name))).ok();
    let explain = |target: &str, status| {
        cluster
            .plane
            .kubectl(&format!("cudafit explain {target}"))
            .exits(status)
    };
    let story = [
        "held by the operator",
        "It cannot run on 1 node with Tesla P100",
        "It runs on 1 node",
        "What to do",
        "nodeSelector",
        "sm_60",
    ];
    for target in [
        "deploy/held",
        "deployment held",
        &format!("pod/{}", name_of(&held)),
    ] {
        assert_says(explain(target, 1).stdout, &story);
    }
    assert_says(
        explain("waiting -o wide", 0).stdout,
        &[
            "steered by cudafit.dev/health NotIn (unhealthy)",
            "NodeUnhealthy",
            "every node that fits",
        ],
    );
    assert_says(explain("pod/absent", 2).stderr, &["cannot find pod/absent"]);
    assert_eq!(
        proxy.downloads_of(&image.layers[0]),
        1,
        "the plugin scanned what the operator had"
    );

    let anything = json!({ "type": "object", "x-kubernetes-preserve-unknown-fields": true });
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": { "name": "trainings.example.com" },
        "spec": {
            "group": "example.com", "scope": "Namespaced",
            "names": { "kind": "Training", "plural": "trainings" },
            "versions": [{
                "name": "v1", "served": true, "storage": true,
                "schema": { "openAPIV3Schema": anything },
            }],
        },
    });
    cluster.api.create(&definition).ok();
    let training = with(
        workload("Deployment", &on("p100", pod("custom", &name))),
        json!({ "apiVersion": "example.com/v1", "kind": "Training" }),
    );
    until("the definition", || {
        cluster.api.create(&training).status == 201
    });
    drop(proxy);
    let output = eventually("discovery", || {
        Some(cluster.plane.kubectl("cudafit explain training/custom"))
            .filter(|it| it.status != Some(2))
    })
    .exits(1);
    assert_says(output.stderr, &["using the operator's report"]);

    cluster.kill_operator();
    let gates = json!([{ "name": "example.com/queue" }, { "name": "cudafit.dev/inspection" }]);
    cluster
        .api
        .create(&with(
            in_namespace(pod("queued", &name), "kube-public"),
            json!({ "spec": { "schedulingGates": gates } }),
        ))
        .ok();
    assert_says(
        cluster.plane.kubectl("cudafit ungate --dry-run").success(),
        &["kube-public/queued would be released"],
    );
    assert!(is_gated(&cluster.pods("held")[0]));
    assert_eq!(
        cluster
            .plane
            .kubectl("cudafit ungate")
            .success()
            .lines()
            .count(),
        2
    );
    assert_eq!(cluster.node_of("held"), "p100");
    assert_eq!(
        cluster.pods("queued")[0]["spec"]["schedulingGates"],
        json!([gates[0]])
    );
}
