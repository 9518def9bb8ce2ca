//! `make e2e`: installs, upgrades and removes the chart on a node with a real kubelet. It takes the image's layout.

mod kubelet;

use cudafit_tests::{
    assert_says, checkout,
    cluster::{FLEET, PODS, REPORTS, UP_TO_TURING, VOLTA_TO_HOPPER},
    control_plane::ControlPlane,
    driver::Driver,
    eventually,
    objects::*,
    operator::{MUTATING, VALIDATING},
    process::run,
    registry::{Auth, Registry},
    rootfs::{Rootfs, kernels},
    tool, until,
};
use kubelet::NODE;
use serde_json::{Value, json};
use std::{fs, os::unix::fs::PermissionsExt, process::Command};

const ADDRESS: &str = "10.96.0.1";

fn sleeper(registry: &Registry, name: &str, fatbin: &str) -> String {
    let root = Rootfs::default();
    root.program(
        "app/trainer",
        &format!("{} int main(void) {{ for (;;) pause(); }}", kernels(fatbin)),
        "-static",
    );
    registry.push(name, &root.image())
}

/// Shows the cluster's state if a step fails.
struct Witness<'a>(&'a ControlPlane);

impl Drop for Witness<'_> {
    fn drop(&mut self) {
        for command in [
            "get pods -A -o wide",
            "get events -A",
            "logs -n cudafit -l app.kubernetes.io/name=cudafit --prefix",
        ] {
            if std::thread::panicking() {
                eprintln!("{}", self.0.kubectl(command).stdout);
            }
        }
    }
}

fn main() {
    let (layout, dir) = (
        std::env::args().nth(1).expect("the image's layout"),
        Rootfs::default(),
    );
    let registry = Registry::start_at(ADDRESS, Auth::Open);
    let flags = "--enable-aggregator-routing --endpoint-reconciler-type=none --kubelet-preferred-address-types=InternalIP \
        --disable-admission-plugins=TaintNodesByCondition";
    let plane = ControlPlane::start_at(dir.root(), ADDRESS, 443, flags);
    let (api, _witness) = (&plane.api, Witness(&plane));
    let (fit, unfit) = (
        sleeper(&registry, "fit", VOLTA_TO_HOPPER),
        sleeper(&registry, "unfit", UP_TO_TURING),
    );
    let _node = kubelet::start(&plane, &registry.host, &fit);
    api.merge(
        &format!("{NODE}/status"),
        &json!({ "status": { "capacity": { "nvidia.com/gpu": "8" } } }),
    )
    .ok();
    let repository = format!("{}/cudafit", registry.host);
    run(Command::new(tool("cluster/bin/crane")).env_clear().args([
        "push",
        "--insecure",
        &layout,
        &format!("{repository}:e2e"),
    ]))
    .success();

    let helm = |arguments: &str, more: Value| {
        let image = json!({ "image": { "repository": repository, "tag": "e2e" }, "config": { "registries": { "plainHttp": [registry.host] } } });
        dir.file("values.json", with(image, more).to_string());
        let mut helm = Command::new(tool("helm/bin/helm"));
        helm.env_clear()
            .env("HOME", dir.root())
            .env("KUBECONFIG", &plane.kubeconfig)
            .current_dir(dir.root());
        helm.args(arguments.split(' '))
            .args(["-n", "cudafit", "--wait", "--timeout=3m"]);
        if !arguments.starts_with("uninstall") {
            helm.arg(checkout("charts/cudafit"))
                .arg("--values=values.json");
        }
        run(&mut helm).success();
        println!("helm {arguments}: done");
    };
    let label = |name: &str| {
        api.get(NODE).ok()["metadata"]["labels"][format!("cudafit.dev/{name}")].clone()
    };
    let state =
        || api.get("/apis/cudafit.dev/v1alpha1/gpunodes/worker").body["spec"]["state"].clone();
    let pods = |app: &str| api.list(&format!("{PODS}?labelSelector=app%3D{app}"));

    plane.kubectl("create namespace cudafit").success();
    plane
        .kubectl("label namespace cudafit pod-security.kubernetes.io/enforce=restricted")
        .success();
    helm("install cudafit", json!({}));
    assert!(
        eventually("a report from the probe", || Some(state())
            .filter(Value::is_string))
            != "Healthy"
    );
    println!(
        "Both run at the restricted level, and the probe reports {} with no driver",
        state()
    );

    // A host path is not allowed at that level.
    plane
        .kubectl("label namespace cudafit pod-security.kubernetes.io/enforce-")
        .success();
    let driver = Driver::build("name=H100 sm=90 driver=550.54.15 cuda=12040 ptx=84");
    fs::set_permissions(driver.dir(), fs::Permissions::from_mode(0o777)).unwrap();
    let mut values = json!({ "probe": {
        "env": [{ "name": "STAND_IN", "value": "/usr/local/nvidia/lib64" }],
        "volumes": [{ "name": "driver", "hostPath": { "path": driver.dir() } }],
        "volumeMounts": [{ "name": "driver", "mountPath": "/usr/local/nvidia/lib64" }],
    } });
    helm("upgrade cudafit", values.clone());
    until("the node's labels", || label("health") == "healthy");
    assert_eq!(
        ["compute-capability", "driver", "cuda"].map(label),
        ["9.0", "550.54.15", "12.4"]
    );

    assert!(is_gated(&api.create(&pod("fit", &fit)).ok()));
    until("the fitting pod to run", || {
        pods("fit")[0]["status"]["phase"] == "Running"
    });
    api.create(&workload("Deployment", &pod("held", &unfit)))
        .ok();
    until("the unfit pod to be held", || {
        pods("held")
            .iter()
            .any(|pod| compatible(pod).contains("NothingFits"))
    });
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
        plane.kubectl_apply(pod("unfit", &unfit)).exits(1).stderr,
        &["cannot run on 1 node with H100", "NoKernelImage"],
    );
    println!("The node has its labels, a fitting pod runs, and an unfit one is rejected");

    let uids = |path: &str| {
        Vec::from_iter(
            api.list(path)
                .iter()
                .map(|object| object["metadata"]["uid"].clone()),
        )
    };
    let operators =
        "/api/v1/namespaces/cudafit/pods?labelSelector=app.kubernetes.io/component%3Doperator";
    let (reports, replicas, mut admissions) = (uids(REPORTS), uids(operators), 0);
    values["config"] = json!({ "eviction": { "perMinute": 5 } });
    std::thread::scope(|scope| {
        let upgrade = scope.spawn(|| {
            helm("upgrade cudafit", values);
            until("the old replicas to go", || {
                uids(operators).iter().all(|uid| !replicas.contains(uid))
            });
        });
        while !upgrade.is_finished() {
            assert_says(
                api.dry_run(&pod("unfit", &unfit)).refused(),
                &["NoKernelImage"],
            );
            admissions += 1;
            std::thread::sleep(std::time::Duration::from_millis(100));
        }
    });
    assert_eq!((uids(REPORTS), reports.len()), (reports.clone(), 2));
    assert!(is_gated(&pods("held")[0]) && compatible(&pods("fit")[0]).starts_with("True"));
    println!(
        "Both replicas were replaced, the reports were kept, and all {admissions} admissions meanwhile were judged"
    );

    plane.api.get(FLEET).ok();
    helm("uninstall cudafit", json!({}));
    assert_clean(&plane);
    let left = || {
        plane
            .kubectl("get pods,secrets,leases,roles,configmaps -n cudafit -o name")
            .success()
    };
    until("the namespace to empty", || {
        left() == "configmap/kube-root-ca.crt\n"
    });

    // The same with no Helm and no hooks, as docs/install.md has it.
    run(Command::new("cp")
        .arg("-r")
        .arg(checkout("manifests"))
        .arg(dir.root()))
    .success();
    for file in [
        "manifests/kustomization.yaml",
        "manifests/uninstall/kustomization.yaml",
    ] {
        let text = fs::read_to_string(dir.path(file)).unwrap();
        dir.file(
            file,
            text.replace(
                "newName: cudafit",
                &format!("newName: '{repository}', newTag: e2e"),
            ),
        );
    }
    let kubectl =
        |arguments| run(plane.kubectl_command(arguments).current_dir(dir.root())).success();
    kubectl("apply -k manifests");
    until("the node's labels", || label("health").is_string());
    kubectl("apply -k manifests/uninstall");
    kubectl("wait -n cudafit --for=condition=complete --timeout=5m job/cudafit-uninstall");
    kubectl("delete -k manifests/uninstall");
    kubectl("delete -k manifests --ignore-not-found");
    println!("kubectl apply -k, and the removal by hand: done");
    assert_clean(&plane);
}

fn assert_clean(plane: &ControlPlane) {
    assert_eq!(plane.api.get(FLEET).status, 404);
    assert_eq!(
        [MUTATING, VALIDATING].map(|path| plane.api.get(path).status),
        [404, 404]
    );
    assert!(
        plane
            .api
            .list(PODS)
            .iter()
            .all(|pod| !is_gated(pod) && compatible(pod).is_empty())
    );
    let node = with(
        plane.api.get(NODE).ok(),
        json!({ "metadata": { "managedFields": null } }),
    );
    assert!(!node.to_string().contains("cudafit.dev"), "{node}");
    let rights = plane
        .kubectl("get clusterroles,clusterrolebindings,validatingadmissionpolicies -o name")
        .success();
    assert!(!rights.contains("cudafit"), "{rights}");
    println!("No webhook, gate, label, condition or right is left");
}
