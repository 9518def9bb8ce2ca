//! What the operator writes on nodes. Pending pods name profile labels in affinity that cannot be changed.

use crate::{
    record::{Record, assert_whole, values},
    release::Release,
};
use cudafit_cluster::{crd::GpuNode, yaml};
use cudafit_tests::{
    api::path_of,
    cluster::Cluster,
    driver::Driver,
    eventually,
    objects::{bare_node, name_of, with},
    plugin::Plugin,
    process::Process,
};
use serde_json::{Value, json};

const ARCHITECTURE: &str = "kubernetes.io/arch";
const FACTS: &str = "cudafit.dev/facts";
const PROFILE: &str = "cudafit.dev/profile";

/// Written by the release's probe.
const GPU_NODE: &str = "stored/gpu-node.json";

/// Nodes with nothing on them but what the release's operator wrote.
const MARKED_NODES: &str = "stored/nodes.yaml";

#[test]
fn nodes_get_the_labels_that_they_got_and_keep_those_that_they_have() {
    for release in Release::all() {
        let mut cluster = Cluster::start(json!({ "health": { "taint": true } }), &[]);
        for row in release.documents("given/nodes.yaml") {
            add_node(&cluster, &row);
        }
        add_stored_gpu_node(&release, &cluster);
        release.assert_kept_soon("nodes", || observe_marks(&cluster));

        if release.is_recording(MARKED_NODES) {
            release.write(MARKED_NODES, marked_nodes(&cluster));
        }
        assert_the_plugin_reads_the_annotations(&release);
        assert_the_operator_reads_the_annotations(&release, &cluster);

        for runtime in ["legacy", "cdi"] {
            cluster.reconfigure(json!({ "runtime": runtime }));
            release.assert_kept_soon(&format!("nodes-{runtime}"), || observe_profiles(&cluster));
        }
    }
}

/// From a row with a `name`, and any of `labels`, a `probe`'s findings, and the devices of `slices`.
pub(crate) fn add_node(cluster: &Cluster, row: &Value) {
    let name = row["name"].as_str().unwrap();
    if row["probe"].is_object() {
        let object = json!({
            "apiVersion": "cudafit.dev/v1alpha1", "kind": "GpuNode",
            "metadata": { "name": name }, "spec": row["probe"],
        });
        cluster.api.create(&probed_just_now(object)).ok();
    }
    let slices = row["slices"].as_array().cloned().unwrap_or_default();
    for (at, devices) in slices.iter().enumerate() {
        let slice = json!({
            "apiVersion": "resource.k8s.io/v1", "kind": "ResourceSlice",
            "metadata": { "name": format!("{name}-{at}") },
            "spec": {
                "driver": "gpu.nvidia.com", "nodeName": name, "devices": devices,
                "pool": { "name": name, "generation": 1, "resourceSliceCount": slices.len() },
            },
        });
        cluster.api.create(&slice).ok();
    }
    let labels = row["labels"].as_object().cloned().unwrap_or_default();
    let node = with(bare_node(name), json!({ "metadata": { "labels": labels } }));
    cluster.api.create(&node).ok();
}

/// Unless it has a time, which would make it stale.
fn probed_just_now(mut object: Value) -> Value {
    if object["spec"]["probedAt"].is_null() {
        let now = k8s_openapi::jiff::Timestamp::now();
        object["spec"]["probedAt"] = now.strftime("%FT%TZ").to_string().into();
    }
    object
}

/// It must open whole. The operator's use of it then shows in the node's labels.
fn add_stored_gpu_node(release: &Release, cluster: &Cluster) {
    cluster.add_node(&bare_node("stored"));
    if release.is_recording(GPU_NODE) {
        release.write(GPU_NODE, format!("{:#}\n", run_the_probe(cluster)));
    }
    let mut stored = release.json(GPU_NODE);
    let kept = cluster.api.apply(&stored).ok();
    let opened: GpuNode = serde_json::from_value(kept).unwrap();
    assert_whole(GPU_NODE, &stored["spec"], &json!(opened.spec));

    stored["spec"]["probedAt"].take();
    cluster.api.apply(&probed_just_now(stored)).ok();
}

fn run_the_probe(cluster: &Cluster) -> Value {
    let driver = Driver::build("gpus=2 mig=2 sm=80");
    let mut command = driver.probe("");
    command
        .env("NODE_NAME", "stored")
        .env("KUBECONFIG", &cluster.plane.kubeconfig);
    let _probe = Process::start(command, &cluster.plane.dir.join("probe.log"));
    let mut object = eventually("the probe's report", || {
        cluster
            .api
            .list("/apis/cudafit.dev/v1alpha1/gpunodes")
            .into_iter()
            .find(|it| name_of(it) == "stored")
    });
    cluster.api.delete(&path_of(&object)).ok();
    object["metadata"] = json!({ "name": "stored" });
    object
}

fn observe_marks(cluster: &Cluster) -> Record {
    let mut record = Record::default();
    for node in cluster.api.list("/api/v1/nodes") {
        let name = name_of(&node);
        for (key, value) in node["metadata"]["labels"].as_object().unwrap() {
            if key.starts_with("cudafit.dev/") {
                record.add(name, format!("{key} = {value}"));
            }
        }
        if let Some(facts) = node["metadata"]["annotations"][FACTS].as_str() {
            for fact in values(&serde_json::from_str(facts).unwrap()) {
                record.add(name, format!("{FACTS} {fact}"));
            }
        }
        for condition in node["status"]["conditions"].as_array().unwrap() {
            if condition["type"] == "cudafit.dev/Healthy" {
                let [status, reason] = [&condition["status"], &condition["reason"]];
                record.add(
                    name,
                    format!("cudafit.dev/Healthy = {status} because {reason}"),
                );
            }
        }
        for taint in node["spec"]["taints"].as_array().into_iter().flatten() {
            record.add(
                name,
                format!("taint {} with {}", taint["key"], taint["effect"]),
            );
        }
    }
    record
}

fn observe_profiles(cluster: &Cluster) -> Record {
    let mut record = Record::default();
    for node in cluster.api.list("/api/v1/nodes") {
        if let Some(profile) = node["metadata"]["labels"][PROFILE].as_str() {
            record.add(PROFILE, format!("{}: {profile}", name_of(&node)));
        }
    }
    record
}

fn marked_nodes(cluster: &Cluster) -> String {
    let mut documents = Vec::new();
    for node in cluster
        .api
        .list(&format!("/api/v1/nodes?labelSelector={PROFILE}"))
    {
        let labels = &node["metadata"]["labels"];
        let metadata = json!({
            "name": name_of(&node),
            "labels": { PROFILE: labels[PROFILE], ARCHITECTURE: labels[ARCHITECTURE] },
            "annotations": { FACTS: node["metadata"]["annotations"][FACTS] },
        });
        let marked = json!({ "apiVersion": "v1", "kind": "Node", "metadata": metadata });
        documents.push(yaml::to_string(&marked).unwrap());
    }
    documents.join("---\n")
}

/// Users save their nodes for `--fleet`.
fn assert_the_plugin_reads_the_annotations(release: &Release) {
    let plugin = Plugin::default();
    for mut node in release.documents(MARKED_NODES) {
        let profile = take_profile(&mut node);
        let fleet = plugin.write("fleet.json", node.to_string());
        let arguments = ["nodes", "--fleet", fleet.to_str().unwrap(), "-o", "json"];
        let listed = plugin.run(&arguments).exits(0).json();
        assert_eq!(listed["profiles"][0]["profile"], profile, "{node}");
    }
}

/// After an upgrade a node may for a while have no other source of facts.
fn assert_the_operator_reads_the_annotations(release: &Release, cluster: &Cluster) {
    let mut expected = Vec::new();
    for mut node in release.documents(MARKED_NODES) {
        node["metadata"]["name"] = format!("{}-upgraded", name_of(&node)).into();
        let profile = take_profile(&mut node);
        cluster.api.create(&node).ok();
        expected.push((node, profile));
    }
    for (node, profile) in expected {
        cluster.wait_for_label(name_of(&node), "profile", profile.as_str().unwrap());
        cluster.api.delete(&path_of(&node)).ok();
    }
}

/// So that it has to be computed from the annotation.
fn take_profile(node: &mut Value) -> Value {
    let labels = node["metadata"]["labels"].as_object_mut().unwrap();
    labels.remove(PROFILE).unwrap()
}
