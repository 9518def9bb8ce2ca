//! Where the real controller and scheduler put the probe with each example, on nodes labelled as those clusters do it.

use crate::{example_names, object, objects, render};
use cudafit_cluster::names::{UNHEALTHY_STATUS_TAINT, UNHEALTHY_TAINT};
use cudafit_tests::{
    checkout,
    control_plane::ControlPlane,
    eventually,
    objects::{bare_node, name_of, with},
    process::free_port,
    rootfs::Rootfs,
    until,
};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};

const PODS: &str = "/api/v1/namespaces/cudafit/pods";
const DAEMON_SETS: &str = "/apis/apps/v1/namespaces/cudafit/daemonsets";
const DRIVER_PAUSE: &str = "paused-for-driver-upgrade";
const MIG_PAUSE: &str = "paused-for-mig-change";

/// A cluster that an example is meant for.
struct Setup {
    example: &'static str,
    /// Whether it has the RuntimeClass `nvidia`. The API server refuses a pod whose class is missing.
    has_class: bool,
    probed: Vec<Value>,
    avoided: Vec<Value>,
}

/// Takes labels as `KEY=VALUE`, with spaces between them.
fn node(name: &str, labels: &str) -> Value {
    let mut node = bare_node(name);
    for label in labels.split_whitespace() {
        let (key, value) = label.split_once('=').unwrap();
        node["metadata"]["labels"][key] = json!(value);
    }
    node
}

/// A node with GPUs under GPU Operator. Takes what follows `nvidia.com/gpu.deploy.` in its labels, and the last one wins.
fn managed(name: &str, operands: &str) -> Value {
    let mut labels = String::from(
        "feature.node.kubernetes.io/pci-10de.present=true nvidia.com/gpu.present=true",
    );
    for operand in operands.split_whitespace() {
        labels.push_str(&format!(" nvidia.com/gpu.deploy.{operand}"));
    }
    node(name, &labels)
}

/// The labels are those of GPU Operator's `gpuStateLabels`, and of its driver and MIG managers.
fn gpu_operator(example: &'static str, has_class: bool) -> Setup {
    let before_26_7 =
        "driver=true container-toolkit=true device-plugin=true operator-validator=true";
    let earlier = |name, changes: &str| managed(name, &format!("{before_26_7} {changes}"));
    let current = |name, changes: &str| earlier(name, &format!("client=true {changes}"));
    let upgrading = format!("container-toolkit={DRIVER_PAUSE} device-plugin={DRIVER_PAUSE}");
    let passthrough = "vfio-manager=true sandbox-device-plugin=true client=true";
    Setup {
        example,
        has_class,
        probed: vec![
            current("current", ""),
            current("own-driver", "driver=pre-installed"),
            current("own-toolkit", "container-toolkit=false"),
            current("no-device-plugin", "device-plugin=false"),
            earlier("earlier", ""),
        ],
        avoided: vec![
            managed("no-operands", ""),
            managed("passthrough", passthrough),
            managed(
                "passthrough-after-a-pause",
                &format!("{passthrough} container-toolkit= device-plugin="),
            ),
            managed("vgpu-host", "vgpu-manager=true client=true"),
            managed("dra-only", "driver=true dra-driver=true"),
            current("no-clients", "client=false"),
            current("upgrading", &format!("{upgrading} client={DRIVER_PAUSE}")),
            current(
                "new-layout",
                &format!("device-plugin=false client={MIG_PAUSE}"),
            ),
            earlier("earlier-upgrading", &upgrading),
            earlier(
                "earlier-own-toolkit-upgrading",
                &format!("{upgrading} container-toolkit=false"),
            ),
            earlier("earlier-new-layout", &format!("device-plugin={MIG_PAUSE}")),
        ],
    }
}

fn device_plugin() -> Setup {
    let with_pci = |name, device| {
        let label = format!("feature.node.kubernetes.io/pci-{device}.present=true");
        node(name, &label)
    };
    Setup {
        example: "device-plugin",
        has_class: true,
        probed: vec![
            with_pci("stock-vga", "0300_10de"),
            with_pci("stock-3d", "0302_10de"),
            with_pci("vendor-only", "10de"),
            node("by-hand", "nvidia.com/gpu.present=true"),
        ],
        avoided: vec![with_pci("other-vga", "0300_1a03")],
    }
}

fn aws(example: &'static str) -> Setup {
    let karpenter = "karpenter.k8s.aws/instance-gpu-manufacturer";
    Setup {
        example,
        has_class: false,
        probed: vec![
            node("present", "nvidia.com/gpu.present=true"),
            node("karpenter", &format!("{karpenter}=nvidia")),
            node("auto", "eks.amazonaws.com/instance-gpu-manufacturer=nvidia"),
            node("group", "k8s.amazonaws.com/accelerator=nvidia-tesla-t4"),
        ],
        avoided: vec![node("amd", &format!("{karpenter}=amd"))],
    }
}

fn gke() -> Setup {
    Setup {
        example: "gke",
        has_class: false,
        probed: vec![node("l4", "cloud.google.com/gke-accelerator=nvidia-l4")],
        avoided: vec![node(
            "tpu",
            "cloud.google.com/gke-tpu-accelerator=tpu-v5-lite-podslice",
        )],
    }
}

fn aks() -> Setup {
    let provisioned = "karpenter.azure.com/sku-gpu-manufacturer";
    Setup {
        example: "aks",
        has_class: false,
        probed: vec![
            node("pool", "kubernetes.azure.com/accelerator=nvidia"),
            node("provisioned", &format!("{provisioned}=nvidia")),
        ],
        avoided: vec![node("amd", &format!("{provisioned}=amd"))],
    }
}

#[test]
fn each_example_asks_for_the_gpus_in_the_way_that_its_cluster_honours() {
    let class = "/spec/runtimeClassName";
    let annotation = "/metadata/annotations/nvidia.cdi.k8s.io~1container.probe";
    let privileged = "/spec/containers/0/securityContext/privileged";
    for (example, field, expected) in [
        ("gpu-operator", class, json!("nvidia")),
        (
            "gpu-operator-nri",
            annotation,
            json!("management.nvidia.com/gpu=all"),
        ),
        ("device-plugin", class, json!("nvidia")),
        ("bottlerocket", privileged, json!(true)),
        ("gke", privileged, json!(true)),
    ] {
        let rendered = render(&format!("-f examples/{example}.yaml")).success();
        let pod = object(&rendered, "DaemonSet")["spec"]["template"].take();
        assert_eq!(pod.pointer(field), Some(&expected), "{example}");
    }
}

#[test]
fn each_example_probes_its_gpu_nodes_and_no_others_and_gpu_operator_keeps_control() {
    let dir = Rootfs::default();
    let flags = "--endpoint-reconciler-type=none --disable-admission-plugins=TaintNodesByCondition --allow-privileged";
    let plane = ControlPlane::start_at(dir.root(), "127.0.0.1", free_port(), flags);
    plane.kubectl("create namespace cudafit").success();
    plane
        .kubectl("create serviceaccount cudafit-probe -n cudafit")
        .success();
    plane.wait_for_namespace("cudafit");

    // Those with no class come first, since it is never deleted.
    let setups = [
        gpu_operator("gpu-operator-nri", false),
        aws("eks"),
        aws("bottlerocket"),
        gke(),
        aks(),
        device_plugin(),
        gpu_operator("gpu-operator", true),
    ];
    let tried = BTreeSet::from_iter(setups.iter().map(|setup| setup.example.to_owned()));
    assert_eq!(tried, example_names());
    for setup in &setups {
        clear(&plane);
        assert_placement(&plane, setup);
    }
    assert_a_pause_replaces_the_pod(&plane, "current");
    clear(&plane);
    assert_the_documented_tolerations_pass_our_taints(&plane);
}

fn assert_placement(plane: &ControlPlane, setup: &Setup) {
    if setup.has_class {
        let class = json!({
            "apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass",
            "metadata": { "name": "nvidia" }, "handler": "nvidia",
        });
        plane.api.apply(&class).ok();
    }
    // In this order, a controller that has seen the last nodes has also decided on those to avoid.
    plane.api.create(&bare_node("cpu-only")).ok();
    for node in setup.avoided.iter().chain(&setup.probed) {
        plane.api.create(node).ok();
    }
    let rendered = render(&format!("-f examples/{}.yaml", setup.example)).success();
    start(plane, object(&rendered, "DaemonSet"));

    let expected = BTreeSet::from_iter(setup.probed.iter().map(|node| name_of(node).to_owned()));
    let what = format!("a probe on each of {expected:?} with {}", setup.example);
    let probed = eventually(&what, || {
        let nodes = BTreeSet::from_iter(pods_by_node(plane).into_keys());
        let is_settled = nodes.is_superset(&expected) && wanted_pods(plane) == nodes.len();
        is_settled.then_some(nodes)
    });
    assert_eq!(probed, expected, "{}", setup.example);
}

fn assert_a_pause_replaces_the_pod(plane: &ControlPlane, node: &str) {
    let label_client = |value: &str| {
        let label = format!("label --overwrite node {node} nvidia.com/gpu.deploy.client={value}");
        plane.kubectl(&label).success();
    };
    let old = pods_by_node(plane).remove(node).unwrap();
    let path = format!("{PODS}/{}", name_of(&old));
    label_client(DRIVER_PAUSE);
    until("the probe to be stopped", || {
        plane.api.get(&path).ok()["metadata"]["deletionTimestamp"].is_string()
    });
    // As the kubelet would.
    plane.api.delete(&path).ok();
    label_client("true");
    let new = eventually("a new probe", || pods_by_node(plane).remove(node));
    assert_ne!(new["metadata"]["uid"], old["metadata"]["uid"]);
}

/// Each list is given to a DaemonSet, as GPU Operator and its chart do.
fn assert_the_documented_tolerations_pass_our_taints(plane: &ControlPlane) {
    let page = std::fs::read_to_string(checkout("docs/gpu-operator.md")).unwrap();
    let section = page.split_once("## Tolerations").unwrap().1;
    let block = section.split("```").nth(1).unwrap();
    let values = objects(block.strip_prefix("yaml").unwrap()).remove(0);

    let startup = "startup-taint.cluster-autoscaler.kubernetes.io/cudafit";
    let keys = [
        startup,
        UNHEALTHY_TAINT,
        UNHEALTHY_STATUS_TAINT,
        "nvidia.com/gpu",
    ];
    let taints = keys.map(|key| json!({ "key": key, "effect": "NoSchedule" }));
    let tainted = with(bare_node("new"), json!({ "spec": { "taints": taints } }));
    for component in [
        &values["daemonsets"],
        &values["node-feature-discovery"]["worker"],
    ] {
        plane.api.create(&tainted).ok();
        let mut daemons = object(&render("").success(), "DaemonSet");
        daemons["spec"]["template"]["spec"]["tolerations"] = component["tolerations"].clone();
        start(plane, daemons);
        until("a pod on the tainted node", || {
            pods_by_node(plane).contains_key("new")
        });
        clear(plane);
    }
}

/// It gets a new name, because the controller remembers by name what it awaited for the last one.
fn start(plane: &ControlPlane, daemons: Value) {
    let unnamed = json!({ "metadata": { "name": null, "generateName": "probe-" } });
    plane.api.create(&with(daemons, unnamed)).ok();
}

/// The pods of the present DaemonSet that the scheduler has bound.
fn pods_by_node(plane: &ControlPlane) -> BTreeMap<String, Value> {
    let owner = daemon_set(plane)["metadata"]["uid"].take();
    let mut pods = BTreeMap::new();
    for pod in plane.api.list(PODS) {
        if let Some(node) = pod["spec"]["nodeName"].as_str()
            && pod["metadata"]["ownerReferences"][0]["uid"] == owner
        {
            pods.insert(node.to_owned(), pod);
        }
    }
    pods
}

fn wanted_pods(plane: &ControlPlane) -> usize {
    let wanted = daemon_set(plane)["status"]["desiredNumberScheduled"].take();
    serde_json::from_value(wanted).unwrap()
}

fn daemon_set(plane: &ControlPlane) -> Value {
    plane.api.list(DAEMON_SETS).remove(0)
}

fn clear(plane: &ControlPlane) {
    for collection in [DAEMON_SETS, PODS, "/api/v1/nodes"] {
        plane.api.delete(collection).ok();
    }
}
