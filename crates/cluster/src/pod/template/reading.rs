//! Turns a manifest's values into Kubernetes types, forgiving the mistakes that do not matter to a verdict.

use k8s_openapi::api::core::v1::{
    Affinity, Container, EnvFromSource, EnvVarSource, PodSpec, VolumeMount,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::ObjectMeta;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use serde_path_to_error::Segment;

/// A mistake in one of these is an error. Any other field is read if it is well formed, and otherwise left out, so
/// that nothing is refused for a field that does not matter.
const STRICT_IN_SPEC: &[&str] = &[
    "containers",
    "initContainers",
    "nodeSelector",
    "affinity",
    "imagePullSecrets",
    "serviceAccountName",
    "runtimeClassName",
    "resourceClaims",
];
const STRICT_IN_CONTAINER: &[&str] = &[
    "name",
    "image",
    "command",
    "args",
    "workingDir",
    "env",
    "envFrom",
    "resources",
    "volumeMounts",
];

/// The keys and indexes that lead to a value.
pub type KeyPath = Vec<String>;

#[derive(Debug, thiserror::Error)]
#[error("{}{}{problem}", path.join("."), if path.is_empty() { "" } else { ": " })]
pub struct Malformed {
    pub path: KeyPath,
    pub problem: String,
}

/// Only what a template depends on.
pub(super) fn metadata_of(metadata: &Value) -> ObjectMeta {
    let annotations = metadata["annotations"].as_object().into_iter().flatten();
    let mut owners: Vec<OwnerReference> =
        typed(&metadata["ownerReferences"], &[]).unwrap_or_default();
    owners.retain(|owner| owner.controller == Some(true));
    ObjectMeta {
        annotations: Some(
            annotations
                .map(|(key, value)| (key.clone(), as_text(value)))
                .collect(),
        ),
        owner_references: Some(owners),
        ..ObjectMeta::default()
    }
}

/// `value` lies at `path`, which an error starts with.
pub fn typed<T: DeserializeOwned>(value: &Value, path: &[String]) -> Result<T, Malformed> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        let mut path = path.to_vec();
        for segment in error.path() {
            match segment {
                Segment::Seq { index } => path.push(index.to_string()),
                Segment::Map { key } => path.push(key.clone()),
                Segment::Enum { .. } | Segment::Unknown => {}
            }
        }
        Malformed {
            path,
            problem: error.inner().to_string(),
        }
    })
}

pub(super) fn tidied(mut spec: Value) -> Value {
    drop_malformed::<PodSpec>(&mut spec, STRICT_IN_SPEC);
    if let Some(affinity) = spec.get_mut("affinity") {
        drop_malformed::<Affinity>(affinity, &["nodeAffinity"]);
    }
    for list in ["containers", "initContainers"] {
        items(&mut spec, list).for_each(tidy_container);
    }
    spec
}

fn tidy_container(container: &mut Value) {
    drop_malformed::<Container>(container, STRICT_IN_CONTAINER);
    for source in items(container, "env").filter_map(|variable| variable.get_mut("valueFrom")) {
        drop_malformed::<EnvVarSource>(source, &[]);
    }
    for source in items(container, "envFrom") {
        drop_malformed::<EnvFromSource>(source, &["prefix"]);
    }
    for mount in items(container, "volumeMounts") {
        drop_malformed::<VolumeMount>(mount, &["mountPath"]);
    }
    // The API server takes a quantity as a number too.
    for side in ["/resources/limits", "/resources/requests"] {
        let amounts = container.pointer_mut(side).and_then(Value::as_object_mut);
        for (_, amount) in amounts.into_iter().flatten() {
            *amount = if amount.is_null() {
                "0".into()
            } else {
                as_text(amount).into()
            };
        }
    }
}

/// Removes the fields that a `T` cannot hold, except for the `strict` ones.
fn drop_malformed<T: DeserializeOwned>(value: &mut Value, strict: &[&str]) {
    if let Some(fields) = value.as_object_mut() {
        fields.retain(|key, field| {
            strict.contains(&key.as_str()) || T::deserialize(json!({ key: field })).is_ok()
        });
    }
}

fn items<'a>(value: &'a mut Value, key: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    value
        .get_mut(key)
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
}

pub(super) fn as_text(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}
