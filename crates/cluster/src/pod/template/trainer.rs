//! The pod of a Kubeflow TrainJob's trainer. Source: Kubeflow Trainer's `pkg/runtime`.

use super::{
    Runtimes,
    draft::{Draft, POD_FIELDS, container, items, overlay, path_of, picked},
};
use serde_json::{Value, json};

/// The name of the trainer's container, and of its job in the stock runtimes.
const NODE: &str = "node";

/// A runtime marks the trainer's job with the value `trainer`.
const STEP_LABEL: &str = "trainer.kubeflow.org/trainjob-ancestor-step";

pub(super) fn drafts(train_job: &Value, runtimes: &Runtimes) -> Vec<Draft> {
    let spec = &train_job["spec"];
    let job = job_in_runtime(&spec["runtimeRef"], runtimes).unwrap_or(&Value::Null);
    let mut pod = json!({ "metadata": {}, "spec": {} });
    overlay(&mut pod, pod_of(job));

    let trainer = &spec["trainer"];
    let mut node = container(NODE, &picked(trainer, &["image", "command", "args", "env"]));
    node["resources"] = trainer["resourcesPerNode"].clone();
    overlay(&mut pod, &json!({ "spec": { "containers": [node] } }));
    for patch in patches_in(spec, job["name"].as_str().unwrap_or(NODE)) {
        overlay(&mut pod, &patch);
    }
    let path = path_of(&["spec"], &["trainer"]);
    vec![Draft {
        sources: vec![path.clone(), path_of(&["spec"], &["runtimePatches"])],
        path,
        pod,
    }]
}

fn job_in_runtime<'a>(reference: &Value, runtimes: &'a Runtimes) -> Option<&'a Value> {
    let kind = reference["kind"]
        .as_str()
        .unwrap_or("ClusterTrainingRuntime");
    let runtime = runtimes.named(kind, reference["name"].as_str()?)?;
    let mut jobs = jobs_of(&runtime["spec"]).iter();
    jobs.find(|job| job["template"]["metadata"]["labels"][STEP_LABEL] == "trainer")
}

fn jobs_of(runtime_spec: &Value) -> &[Value] {
    items(&runtime_spec["template"]["spec"]["replicatedJobs"])
}

fn pod_of(job: &Value) -> &Value {
    &job["template"]["spec"]["template"]
}

/// For the job of this name. Trainer 2.0, 2.1 and 2.2 each have a field of their own for them.
fn patches_in(spec: &Value, job: &str) -> Vec<Value> {
    let mut patches = Vec::new();
    for change in items(&spec["podSpecOverrides"]) {
        if targets(change, job) {
            patches.push(json!({ "spec": picked(change, &POD_FIELDS) }));
        }
    }
    for change in items(&spec["podTemplateOverrides"]) {
        if targets(change, job) {
            patches.push(picked(change, &["metadata", "spec"]));
        }
    }
    for change in items(&spec["runtimePatches"]) {
        let jobs = jobs_of(&change["trainingRuntimeSpec"]).iter();
        patches.extend(
            jobs.filter(|it| it["name"] == job)
                .map(|it| pod_of(it).clone()),
        );
    }
    patches
}

fn targets(change: &Value, job: &str) -> bool {
    items(&change["targetJobs"])
        .iter()
        .any(|it| it["name"] == job)
}
