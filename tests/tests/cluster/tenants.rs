//! What a user with rights in one namespace is told, by the webhooks and by the plugin.

use crate::prelude::*;
use cudafit_tests::{
    formats::sarif_errors, golden, plugin::Plugin, process::Output, tenant::Tenant,
};

/// `vision` runs on every node, `legacy` on the T4, `asr` on all but the H100s, and `rtx` on none.
struct Shared {
    cluster: Cluster,
    tenant: Tenant,
}

impl Shared {
    fn start(config: Value) -> Self {
        let machines = [
            ("t4", T4, "535.216.01"),
            ("a100", A100, "550.144.03"),
            ("h100", H100, "550.144.03"),
            ("h100", H100, "550.144.03"),
        ];
        let mut nodes = Vec::new();
        for (at, (pool, model, driver)) in machines.into_iter().enumerate() {
            let labels = json!({ "metadata": { "labels": { "pool": pool } } });
            nodes.push(with(node(&format!("machine-{at}"), model, driver), labels));
        }
        let cluster = Cluster::start(config, &nodes);
        cluster.fleet_with(4);
        let tenant = Tenant::of(&cluster.plane, "default");
        Self { cluster, tenant }
    }

    fn image(&self, name: &str) -> String {
        let kernels = match name {
            "vision" => VOLTA_TO_HOPPER,
            "legacy" => UP_TO_TURING,
            "asr" => HOPPER_BY_PTX,
            _ => BLACKWELL_ONLY,
        };
        self.cluster.known_image(name, kernels)
    }

    fn kubectl(&self, arguments: &str) -> Output {
        self.tenant.kubectl(&self.cluster.plane, arguments)
    }

    fn apply(&self, object: &Value) -> Output {
        self.tenant
            .kubectl_with(&self.cluster.plane, "apply -f -", object)
    }

    fn transcript(&self, arguments: &str) -> String {
        golden::transcript(&format!("kubectl {arguments}"), &self.kubectl(arguments))
    }

    #[track_caller]
    fn assert_golden(&self, name: &str, transcripts: &[String]) {
        let text = transcripts
            .join("\n")
            .replace(&self.cluster.registry.host, golden::REGISTRY);
        golden::assert_matches(name, &text);
    }

    /// The tenant gets the administrator's exit status and these fields of the answer, with no warning.
    #[track_caller]
    fn assert_agrees(&self, arguments: &str, status: i32, pointers: &[&str]) {
        let command = format!("cudafit {arguments} -o json");
        let administrators = self.cluster.plane.kubectl(&command).exits(status).json();
        let own = self.kubectl(&command).exits(status);
        assert_eq!(own.stderr, "", "{arguments}");
        for pointer in pointers {
            let expected = administrators.pointer(pointer);
            assert!(expected.is_some(), "no {pointer} in {administrators:#}");
            assert_eq!(
                own.json().pointer(pointer),
                expected,
                "{arguments}: {pointer}"
            );
        }
    }
}

fn in_pool(pool: &str, pod: Value) -> Value {
    with(pod, json!({ "spec": { "nodeSelector": { "pool": pool } } }))
}

#[test]
fn a_tenant_is_told_the_cause_first_and_then_what_to_do() {
    let shared = Shared::start(json!({}));
    let cluster = &shared.cluster;
    let [vision, legacy, asr, rtx] = ["vision", "legacy", "asr", "rtx"].map(|it| shared.image(it));
    let mut applied = Vec::new();
    for (file, object) in [
        ("pod.yaml", pod("once", &rtx)),
        (
            "asr.yaml",
            workload("StatefulSet", &in_pool("h100", pod("asr", &asr))),
        ),
        (
            "vision.yaml",
            workload("StatefulSet", &pod("vision", &vision)),
        ),
        (
            "legacy.yaml",
            workload("StatefulSet", &pod("legacy", &legacy)),
        ),
        (
            "agent.yaml",
            workload(
                "StatefulSet",
                &with(
                    pod("agent", &legacy),
                    json!({ "spec": { "schedulerName": "by-hand" } }),
                ),
            ),
        ),
    ] {
        let output = shared.apply(&object);
        if !output.stderr.is_empty() {
            applied.push(golden::transcript(
                &format!("kubectl apply -f {file}"),
                &output,
            ));
        }
    }
    shared.assert_golden("tenant/apply.txt", &applied);
    cluster.marked("agent", "Steered");
    let binding = json!({
        "apiVersion": "v1", "kind": "Binding",
        "metadata": { "name": "agent-0", "namespace": "default" }, "target": { "name": "machine-1" },
    });
    cluster.api.create(&binding).ok();
    for (app, mark) in [
        ("asr", "NothingFits"),
        ("vision", "Steered"),
        ("legacy", "Steered"),
        ("agent", "not evicted"),
    ] {
        cluster.marked(app, mark);
    }
    cluster.node_of("vision");
    cluster.node_of("legacy");
    cluster.wait_for_history("default", "Pod/once", &["reject 1 NoKernelImage"]);

    let commands = [
        "cudafit explain sts/asr",
        "cudafit explain legacy-0",
        "cudafit explain sts/agent",
        "cudafit audit",
        "cudafit nodes",
    ];
    shared.assert_golden(
        "tenant/plugin.txt",
        &commands.map(|it| shared.transcript(it)),
    );
    let audit = cluster.plane.kubectl("cudafit audit -o wide");
    shared.assert_golden(
        "audit/wide.txt",
        &[golden::transcript("kubectl cudafit audit -o wide", &audit)],
    );
    let markdown = cluster
        .plane
        .kubectl("cudafit audit -l app=asr -o markdown");
    shared.assert_golden("audit/markdown.txt", &[markdown.stdout]);
    for log in [
        shared.kubectl("cudafit audit -o sarif"),
        cluster.plane.kubectl("cudafit audit -o sarif"),
    ] {
        let log = log.exits(1).stdout;
        assert_eq!(sarif_errors(&log), "");
        assert_says(log, &["default/statefulset/asr", "PtxTooNew"]);
    }

    shared.assert_agrees(
        "audit -l app!=agent",
        1,
        &["/workloads/1", "/workloads/2", "/workloads/3"],
    );
    shared.assert_agrees(
        "explain sts/asr",
        1,
        &["/verdict", "/action", "/advice", "/pods"],
    );
    shared.assert_agrees("explain agent-0", 1, &["/verdict", "/state"]);
    shared.assert_agrees(
        &format!("check {asr} --require all"),
        1,
        &["/findings", "/profiles/0/nodeCount"],
    );
    shared.assert_agrees(&format!("check {asr} -l pool=a100"), 0, &["/verdict"]);
    shared.assert_agrees(
        "nodes -l pool=h100",
        0,
        &[
            "/profiles/0/profile",
            "/profiles/0/nodeCount",
            "/profiles/0/sources",
        ],
    );
    shared.assert_agrees("history", 0, &["/history/0/what"]);
    assert_says(
        shared.kubectl("cudafit explain pod/once").exits(2).stderr,
        &[
            "cannot find pod/once",
            "last recorded reject",
            "has kernels for 12.0",
        ],
    );
    assert_says(
        shared
            .kubectl("cudafit nodes -l kubernetes.io/hostname=machine-0")
            .exits(2)
            .stderr,
        &["does not tell which nodes have the label kubernetes.io/hostname"],
    );
}

#[test]
fn the_command_that_explain_gives_frees_a_workload_whose_old_pod_is_held() {
    let shared = Shared::start(json!({}));
    let cluster = &shared.cluster;
    let [vision, rtx] = ["vision", "rtx"].map(|it| shared.image(it));
    let run_advice = |target: &str, start: &str| {
        let explained = shared
            .kubectl(&format!("cudafit explain {target} -o json"))
            .exits(1)
            .json();
        assert_eq!(explained["state"], "stuck");
        let (_, command) = explained["advice"][0]
            .as_str()
            .unwrap()
            .split_once(": kubectl ")
            .unwrap();
        assert!(command.starts_with(start), "{command}");
        shared.kubectl(command).success();
    };

    shared
        .apply(&workload("StatefulSet", &pod("trainer", &rtx)))
        .exits(0);
    cluster.marked("trainer", "NothingFits");
    shared
        .kubectl(&format!("set image sts/trainer main={vision}"))
        .success();
    let commands = ["cudafit explain sts/trainer", "cudafit audit"];
    shared.assert_golden(
        "tenant/stuck.txt",
        &commands.map(|it| shared.transcript(it)),
    );
    run_advice("trainer-0", "delete pod trainer-0");
    cluster.node_of("trainer");
    shared.kubectl("cudafit explain sts/trainer").exits(0);

    cluster
        .plane
        .kubectl("create quota gpus --hard=requests.nvidia.com/gpu=2")
        .success();
    shared
        .apply(&workload("Deployment", &pod("server", &rtx)))
        .exits(0);
    cluster.marked("server", "NothingFits");
    shared
        .kubectl(&format!("set image deploy/server main={vision}"))
        .success();
    until("the quota to stop the new pod", || {
        shared
            .kubectl("get events")
            .stdout
            .contains("exceeded quota")
    });
    run_advice("deploy/server", "scale --replicas=0 replicaset server-");
    cluster.node_of("server");
}

#[test]
fn where_an_image_or_a_node_is_hidden_from_a_tenant_the_operators_word_counts() {
    let shared = Shared::start(json!({}));
    let cluster = &shared.cluster;
    let asr = shared.image("asr");
    let proxy = Proxy::start(&cluster.registry.host);
    let inside = proxy.before(&asr);
    cluster.learn(&inside);
    for (name, pod, mark) in [
        (
            "pinned",
            on("machine-2", pod("pinned", &asr)),
            "NothingFits",
        ),
        ("placed", on("machine-0", pod("placed", &asr)), "Steered"),
        (
            "inside",
            in_pool("h100", pod("inside", &inside)),
            "NothingFits",
        ),
        (
            "named",
            with(
                pod("named", &asr),
                json!({ "spec": { "nodeName": "machine-2" } }),
            ),
            "Incompatible",
        ),
        ("fine", pod("fine", &inside), "Steered"),
    ] {
        shared.apply(&workload("Deployment", &pod)).exits(0);
        cluster.marked(name, mark);
    }
    shared
        .apply(&workload("CronJob", &on("machine-2", pod("idle", &asr))))
        .exits(0);
    let moving = |pool: &str| workload("Deployment", &in_pool(pool, pod("moved", &inside)));
    shared.apply(&moving("t4")).exits(0);
    cluster.node_of("moved");
    shared.apply(&moving("h100")).exits(0);
    cluster.wait_for_history("default", "Deployment/moved", &["hold 1 PtxTooNew"]);
    cluster.wait_for_history("default", "Deployment/inside", &["hold 1 PtxTooNew"]);
    drop(proxy);

    for (target, status, words) in [
        ("deploy/pinned", 1, "nothing fits"),
        ("deploy/named", 1, "nothing fits"),
        ("deploy/placed", 0, "compatible"),
        ("deploy/inside", 1, "PtxTooNew on 2 nodes with NVIDIA H100"),
        ("deploy/moved", 1, "nothing fits"),
        ("deploy/fine", 0, "compatible"),
        ("cronjob/idle", 3, "that the Fleet does not tell"),
    ] {
        assert_says(
            shared
                .kubectl(&format!("cudafit explain {target}"))
                .exits(status)
                .stdout,
            &[words],
        );
    }
    assert_says(
        shared
            .kubectl("cudafit audit -l app=inside")
            .exits(1)
            .stdout,
        &["nothing fits (PtxTooNew)"],
    );
    shared.kubectl("cudafit audit -l app=fine").exits(0);
    let elsewhere = shared.kubectl("cudafit audit -A -o markdown");
    assert_says(
        elsewhere.exits(3).stdout,
        &[
            "not everything could be judged",
            "You lack the right to list pods",
        ],
    );
}

#[test]
fn the_fleet_gives_tenants_and_pipelines_the_clusters_policy_exceptions_and_classes() {
    let shared = Shared::start(json!({ "severities": { "PtxTooNew": "warning" } }));
    let cluster = &shared.cluster;
    let [asr, rtx] = ["asr", "rtx"].map(|it| shared.image(it));
    let selectors = json!([{ "cel": { "expression": "device.driver == 'gpu.nvidia.com'" } }]);
    let class = json!({
        "apiVersion": "resource.k8s.io/v1", "kind": "DeviceClass",
        "metadata": { "name": "team-gpus" }, "spec": { "selectors": selectors },
    });
    cluster.api.create(&class).ok();
    let exempting = json!({ "image": rtx, "namespaces": ["default"] });
    cluster
        .api
        .create(&exception("secret-name", exempting))
        .ok();
    let taint = json!({ "spec": { "taints": [{ "key": "team", "value": "other", "effect": "NoSchedule" }] } });
    cluster.api.merge("/api/v1/nodes/machine-0", &taint).ok();
    let saved = eventually("the Fleet", || {
        let saved = shared.kubectl("get fleet cudafit -o yaml").success();
        ["team-gpus", "exceptionRules", "NoSchedule"]
            .iter()
            .all(|it| saved.contains(it))
            .then_some(saved)
    });
    for word in ["machine-", "secret-name", "/rtx"] {
        assert!(!saved.contains(word), "{word} in {saved}");
    }

    let legacy = shared.image("legacy");
    let mut by_class = in_pool("h100", pod("by-class", &legacy));
    by_class["spec"]["containers"][0]["resources"] =
        json!({ "limits": { "deviceclass.resource.kubernetes.io/team-gpus": 1 } });
    let pipeline = Plugin::default();
    let fleet = pipeline.write("fleet.yaml", saved);
    for (pod, verdict) in [
        (in_pool("h100", pod("lowered", &asr)), "degraded"),
        (pod("excepted", &rtx), "unknown"),
        (pod("barred", &legacy), "incompatible"),
        (by_class, "incompatible"),
    ] {
        let is_rejected = cluster.api.dry_run(&pod).status == 403;
        assert_eq!(is_rejected, verdict == "incompatible", "{pod}");
        let file = pipeline.write("pod.json", pod.to_string());
        let check = format!("check -f {} -o json", file.display());
        let offline = format!("{check} --fleet {}", fleet.display());
        for output in [
            shared.kubectl(&format!("cudafit {check}")),
            pipeline.run(&Vec::from_iter(offline.split(' '))),
        ] {
            assert_eq!(output.stderr, "", "{pod}");
            assert_eq!(output.json()["verdict"], verdict, "{pod}");
        }
    }

    // Its node is the tainted one, where it would run, but the Fleet does not say so.
    let named = with(
        pod("named", &legacy),
        json!({ "spec": { "nodeName": "machine-0" } }),
    );
    let file = pipeline.write("pod.json", named.to_string());
    for command in ["check", "what-if --remove pool=t4"] {
        let offline = format!(
            "{command} -f {} --fleet {}",
            file.display(),
            fleet.display()
        );
        let output = pipeline.run(&Vec::from_iter(offline.split(' '))).exits(3);
        assert_says(output.stdout + &output.stderr, &["It names its node"]);
    }
}
