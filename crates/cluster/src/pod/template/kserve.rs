//! The pod of an InferenceService's model. Source: KServe's `pkg/controller/v1beta1/inferenceservice`.
//!
//! A component that lists its containers is a pod spec already.

use super::{
    Runtimes,
    draft::{Draft, POD_FIELDS, container, items, overlay, path_of, picked},
    runtimes::SERVING_KINDS,
};
use serde_json::{Value, json};

const CONTAINER: &str = "kserve-container";

/// Each stands for `model` with that format.
const FORMAT_KEYS: [&str; 10] = [
    "sklearn",
    "xgboost",
    "tensorflow",
    "pytorch",
    "triton",
    "onnx",
    "huggingface",
    "pmml",
    "lightgbm",
    "paddle",
];

/// KServe gives these runtimes another tag of their image if the model has a GPU.
const RUNTIMES_WITH_GPU_TAGS: [&str; 3] = [
    "kserve-tensorflow-serving",
    "kserve-torchserve",
    "kserve-huggingfaceserver",
];

pub(super) fn drafts(service: &Value, runtimes: &Runtimes) -> Vec<Draft> {
    let predictor = &service["spec"]["predictor"];
    let mut keys = ["model"].into_iter().chain(FORMAT_KEYS);
    let Some(key) = keys.find(|key| predictor[key].is_object()) else {
        return Vec::new();
    };
    let model = &predictor[key];
    let runtime = runtime_of(model, key, runtimes).unwrap_or(&Value::Null);

    let mut spec = picked(&runtime["spec"], &POD_FIELDS);
    overlay(&mut spec, &picked(predictor, &POD_FIELDS));
    spec["containers"] = json!([container_of(model, runtime)]);

    let mut annotations = json!({});
    for holder in [&runtime["spec"], &service["metadata"], predictor] {
        overlay(&mut annotations, &holder["annotations"]);
    }
    let path = path_of(&["spec", "predictor"], &[key]);
    vec![Draft {
        sources: vec![path.clone()],
        path,
        pod: json!({ "metadata": { "annotations": annotations }, "spec": spec }),
    }]
}

fn runtime_of<'a>(model: &Value, key: &str, runtimes: &'a Runtimes) -> Option<&'a Value> {
    match model["runtime"].as_str() {
        Some(name) => SERVING_KINDS
            .iter()
            .find_map(|kind| runtimes.named(kind, name)),
        None => runtimes.for_format(model["modelFormat"]["name"].as_str().unwrap_or(key)),
    }
}

fn container_of(model: &Value, runtime: &Value) -> Value {
    let mut containers = items(&runtime["spec"]["containers"]).iter();
    let base = containers
        .find(|it| it["name"] == CONTAINER)
        .unwrap_or(&Value::Null);
    let mut merged = base.clone();
    overlay(&mut merged, &container(CONTAINER, model));
    if base["args"].is_array() && model["args"].is_array() {
        merged["args"] = [items(&base["args"]), items(&model["args"])]
            .concat()
            .into();
    }
    if let Some(image) = merged["image"].as_str() {
        merged["image"] = retagged(image, model, runtime).into();
    }
    merged
}

/// For a model that has a GPU.
fn retagged(image: &str, model: &Value, runtime: &Value) -> String {
    if image.contains('@') {
        return image.to_owned();
    }
    let (repository, tag) = match image.rsplit_once(':') {
        Some((repository, tag)) if !tag.contains('/') => (repository, Some(tag)),
        _ => (image, None),
    };
    let name = runtime["metadata"]["name"].as_str().unwrap_or_default();
    match (model["runtimeVersion"].as_str(), tag) {
        (Some(version), _) => format!("{repository}:{version}"),
        (None, Some(tag)) if RUNTIMES_WITH_GPU_TAGS.contains(&name) && !tag.ends_with("-gpu") => {
            format!("{image}-gpu")
        }
        _ => image.to_owned(),
    }
}
