//! Recognises a request for a GPU that stands in no container.

use super::reading::as_text;
use crate::policy::Policy;
use serde_json::Value;

/// The keys under which a container's claims stand.
const RESOURCE_KEYS: [&str; 3] = ["resources", "resourcesPerNode", "computeResources"];

pub(super) fn is_gpu_request(path: &[String], value: &Value, policy: &Policy) -> bool {
    let Some(key) = path.last().map(String::as_str) else {
        return false;
    };
    if let Value::String(text) = value {
        return is_in_argo_text(path, text, policy);
    }
    let has_claims = value["claims"].as_array().is_some_and(|it| !it.is_empty());
    let is_request = asks_for_gpu(value, policy)
        || (has_claims && RESOURCE_KEYS.contains(&key))
        || (key == "resources" && has_gpu_amount(value, policy))
        // As Spark's operator has it.
        || (key == "gpu" && policy.is_gpu_resource(&as_text(&value["name"])));
    is_request && !is_a_ceiling(path, key)
}

/// The limits of a pool, a queue or a quota ask for nothing.
fn is_a_ceiling(path: &[String], key: &str) -> bool {
    key == "spec"
        || path
            .iter()
            .any(|it| it == "limits" || it.to_lowercase().contains("quota"))
}

/// `resources` is as a container has them.
pub(super) fn asks_for_gpu(resources: &Value, policy: &Policy) -> bool {
    has_gpu_amount(&resources["limits"], policy) || has_gpu_amount(&resources["requests"], policy)
}

fn has_gpu_amount(amounts: &Value, policy: &Policy) -> bool {
    let mut amounts = amounts.as_object().into_iter().flatten();
    amounts.any(|(name, amount)| {
        policy.is_gpu_resource(name) && !amount.is_null() && as_text(amount) != "0"
    })
}

/// For a text from which Argo may make a pod, and that no draft has read.
fn is_in_argo_text(path: &[String], text: &str, policy: &Policy) -> bool {
    let keys = Vec::from_iter(path.iter().rev().take(4).map(String::as_str));
    match keys[..] {
        ["podSpecPatch", ..] => words_of(text).any(|word| policy.is_gpu_resource(word)),
        ["manifest", "resource", ..] => spells_gpu_amount(text, policy),
        // A patch may take the resource's name from it.
        ["value" | "default", _, "parameters", "inputs" | "arguments"] => {
            policy.is_gpu_resource(text) || spells_gpu_amount(text, policy)
        }
        _ => false,
    }
}

/// Whether a GPU resource is followed by a number or by an expression, as it is not in a toleration.
fn spells_gpu_amount(text: &str, policy: &Policy) -> bool {
    let mut pairs = words_of(text).zip(words_of(text).skip(1));
    pairs.any(|(name, amount)| {
        let is_amount =
            amount.parse::<u64>().is_ok_and(|it| it > 0) || amount.contains("parameters.");
        is_amount && policy.is_gpu_resource(name)
    })
}

fn words_of(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"./-_".contains(c));
    words.filter(|word| !word.is_empty())
}
