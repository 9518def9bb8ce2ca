//! A release's workloads in a cluster: what becomes of their pods, what the plugin says of them, and the metrics.

use crate::{
    calls, images, nodes,
    record::Record,
    release::{Release, documents},
};
use cudafit_tests::{
    cluster::Cluster,
    eventually,
    objects::{name_of, pod, required_terms, workload},
};
use serde_json::{Value, json};

#[test]
fn pods_the_plugins_answers_and_the_metrics_keep_their_names_and_fields() {
    for release in Release::all() {
        let cluster = Cluster::start(json!({}), &[]);
        for row in release.documents("given/cluster-nodes.yaml") {
            nodes::add_node(&cluster, &row);
            let name = row["name"].as_str().unwrap();
            eventually("a profile", || cluster.label(name, "profile"));
        }
        let workloads = release.text("given/workloads.yaml");
        for object in documents(&images::push_named_in(&workloads, &cluster.registry)) {
            let created = cluster.api.create(&object).ok();
            if created["kind"] == "Namespace" {
                cluster.plane.wait_for_namespace(name_of(&created));
            }
        }
        release.assert_kept_soon("pods", || observe_pods(&cluster));

        let calls = release.text("given/calls-cluster.txt");
        let places = [
            ("$REGISTRY", cluster.registry.host.as_str()),
            ("$ADMIN", cluster.plane.kubeconfig.to_str().unwrap()),
            ("$VIEWER", &kubeconfig_with_few_rights(&cluster)),
        ];
        release.assert_kept_soon("calls-cluster", || {
            calls::observe(&release, &calls, &places)
        });

        provoke_every_outcome(&cluster);
        release.assert_kept_soon("metrics", || observe_metrics(&cluster));
    }
}

fn observe_pods(cluster: &Cluster) -> Record {
    let mut record = Record::default();
    for pod in cluster.api.list("/api/v1/pods") {
        let app = pod["metadata"]["labels"]["app"].as_str().unwrap();
        if let Some(node) = pod["spec"]["nodeName"].as_str() {
            record.add(app, format!("is bound to {node}"));
        }
        for gate in items(&pod["spec"]["schedulingGates"]) {
            record.add(app, format!("has the gate {}", gate["name"]));
        }
        for term in required_terms(&pod) {
            for rule in items(&term["matchExpressions"]) {
                record.add(
                    app,
                    format!("requires {} {}", rule["key"], rule["operator"]),
                );
            }
        }
        for condition in items(&pod["status"]["conditions"]) {
            if condition["type"] == "cudafit.dev/Compatible" {
                let [status, reason] = [&condition["status"], &condition["reason"]];
                record.add(
                    app,
                    format!("cudafit.dev/Compatible = {status} because {reason}"),
                );
            }
        }
    }
    record
}

fn items(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}

fn kubeconfig_with_few_rights(cluster: &Cluster) -> String {
    let plane = &cluster.plane;
    for command in [
        "create serviceaccount viewer",
        "create clusterrole few --verb=get,list --resource=pods,nodes",
        "create clusterrolebinding few --clusterrole=few --serviceaccount=default:viewer",
    ] {
        plane.kubectl(command).success();
    }
    let token = plane.token("default", "viewer", None);
    plane
        .write_kubeconfig("viewer", &token)
        .display()
        .to_string()
}

/// A series appears only once it has been counted.
fn provoke_every_outcome(cluster: &Cluster) {
    for content in ["volta-to-hopper", "blackwell-only"] {
        let image = cluster.registry.push(content, &images::image_with(content));
        cluster.learn(&image);
        let mut pod = pod("counted", &image);
        // This mistake earns a warning.
        pod["metadata"]["annotations"] = json!({ "cudafit.dev/ignore": "NoSuchCode" });
        cluster.api.dry_run(&pod);
        cluster.api.dry_run(&workload("Deployment", &pod)).ok();
    }
}

/// Names, types and labels. A histogram's buckets may change.
fn observe_metrics(cluster: &Cluster) -> Record {
    let (_, text) = cluster.operator.status("/metrics").unwrap();
    let mut record = Record::default();
    for line in text.lines() {
        if let Some(declaration) = line.strip_prefix("# TYPE ") {
            record.add("types", declaration);
        } else if !line.starts_with('#') {
            let (series, _) = line.rsplit_once(' ').unwrap();
            record.add("series", series.split("{le=").next().unwrap());
        }
    }
    for path in ["/healthz", "/readyz"] {
        let (status, _) = cluster.operator.status(path).unwrap();
        record.add("paths", format!("{path} answers {status}"));
    }
    record
}
