//! A pod as some controller will put it together from an object's fields.

use super::KeyPath;
use serde_json::{Map, Value, json};
use std::collections::HashMap;

/// Of what several pods share. Each gets a copy, so what is larger is left out, and its GPUs count as not judged.
const MAX_SHARED_BYTES: usize = 64 << 10;

/// The fields of a pod spec that a verdict depends on, besides its containers.
pub(super) const POD_FIELDS: [&str; 7] = [
    "nodeSelector",
    "affinity",
    "tolerations",
    "serviceAccountName",
    "imagePullSecrets",
    "runtimeClassName",
    "resourceClaims",
];

/// Paths are from the object.
pub(super) struct Draft {
    /// What stands for its pod spec.
    pub(super) path: KeyPath,
    /// The values that went into it.
    pub(super) sources: Vec<KeyPath>,
    /// With `metadata` and `spec`.
    pub(super) pod: Value,
}

pub(super) fn path_of(start: &[impl AsRef<str>], more: &[&str]) -> KeyPath {
    let keys = start.iter().map(AsRef::as_ref).chain(more.iter().copied());
    keys.map(str::to_owned).collect()
}

pub(super) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn may_be_shared(value: &Value) -> bool {
    value.to_string().len() <= MAX_SHARED_BYTES
}

/// Those of these fields that it has.
pub(super) fn picked(holder: &Value, fields: &[&str]) -> Value {
    let mut picked = Map::new();
    for &field in fields {
        if !holder[field].is_null() {
            picked.insert(field.to_owned(), holder[field].clone());
        }
    }
    picked.into()
}

/// The same fields as a container of this name.
pub(super) fn container(name: &str, fields: &Value) -> Value {
    let mut container = fields.clone();
    overlay(&mut container, &json!({ "name": name }));
    container
}

/// As a strategic merge patch of a pod does: mappings are merged, and so are the lists whose items have a key.
pub(super) fn overlay(base: &mut Value, patch: &Value) {
    let (Some(fields), Some(changes)) = (base.as_object_mut(), patch.as_object()) else {
        if !patch.is_null() {
            *base = patch.clone();
        }
        return;
    };
    for (field, change) in changes {
        if change.is_null() {
            continue;
        }
        let own = fields.entry(field).or_insert(Value::Null);
        match (merge_key_of(field), own, change) {
            (Some(key), Value::Array(own), Value::Array(changes)) => {
                overlay_items(own, changes, key)
            }
            (_, own, change) => overlay(own, change),
        }
    }
}

fn merge_key_of(list: &str) -> Option<&'static str> {
    match list {
        "containers" | "initContainers" | "env" | "imagePullSecrets" => Some("name"),
        "volumeMounts" => Some("mountPath"),
        _ => None,
    }
}

fn overlay_items(items: &mut Vec<Value>, changes: &[Value], key: &str) {
    let keys = items.iter().map(|item| item[key].to_string());
    let positions: HashMap<String, usize> = keys.zip(0..).collect();
    for change in changes {
        match positions.get(&change[key].to_string()) {
            Some(&at) => overlay(&mut items[at], change),
            None => items.push(change.clone()),
        }
    }
}
