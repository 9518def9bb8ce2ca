//! The objects that an InferenceService or a TrainJob takes the rest of its pods from.

use super::draft::{items, may_be_shared};
use serde_json::Value;
use std::collections::HashMap;

pub(super) const SERVING_KINDS: [&str; 2] = ["ServingRuntime", "ClusterServingRuntime"];
const TRAINING_KINDS: [&str; 2] = ["TrainingRuntime", "ClusterTrainingRuntime"];

/// Those that lie among the manifests. Their namespaces are not told apart.
#[derive(Debug, Default)]
pub struct Runtimes {
    /// By kind and name.
    all: HashMap<(String, String), Value>,
    /// For each format of model, the keys of those that KServe may choose for it.
    by_format: HashMap<String, Vec<(String, String)>>,
}

impl Runtimes {
    /// Unless it is of another kind.
    pub fn add(&mut self, kind: &str, name: &str, object: &Value) {
        let is_runtime = SERVING_KINDS.contains(&kind) || TRAINING_KINDS.contains(&kind);
        if !is_runtime || !may_be_shared(object) {
            return;
        }
        let key = (kind.to_owned(), name.to_owned());
        for format in items(&object["spec"]["supportedModelFormats"]) {
            if let Some(name) = format["name"].as_str()
                && format["autoSelect"] == true
            {
                let choices = self.by_format.entry(name.to_owned()).or_default();
                if choices.last() != Some(&key) {
                    choices.push(key.clone());
                }
            }
        }
        self.all.insert(key, object.clone());
    }

    pub(super) fn named(&self, kind: &str, name: &str) -> Option<&Value> {
        self.all.get(&(kind.to_owned(), name.to_owned()))
    }

    /// `None` unless there is just one.
    pub(super) fn for_format(&self, format: &str) -> Option<&Value> {
        match &self.by_format.get(format)?[..] {
            [only] => self.all.get(only),
            _ => None,
        }
    }
}
