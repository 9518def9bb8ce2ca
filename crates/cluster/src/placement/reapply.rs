//! Puts our steering back into a pod that is applied again from its manifest.
//!
//! Lists of affinity terms are replaced as a whole, and the API server refuses that on a pod. An image without our
//! digest would restart its container.

use super::affinity::is_our_preference;
use crate::pod::{self, patch, start_of_steering};
use k8s_openapi::api::core::v1::{Container, NodeAffinity, NodeSelectorTerm, Pod, PodSpec};
use serde_json::Value;

/// Empty unless the update differs from the stored pod by what we added.
pub fn restoring_patch(stored: &Pod, update: &Pod, pins_digests: bool) -> json_patch::Patch {
    let (Some(old), Some(new)) = (&stored.spec, &update.spec) else {
        return json_patch::Patch::default();
    };
    // It has no steering yet, and this may be the write that adds it.
    if pod::is_gated(stored) {
        return json_patch::Patch::default();
    }
    let mut operations = Vec::from_iter(restored_affinity(old, new));
    if pins_digests {
        operations.extend(restored_pins(
            "initContainers",
            old.init_containers.as_deref().unwrap_or_default(),
            new.init_containers.as_deref().unwrap_or_default(),
        ));
        operations.extend(restored_pins(
            "containers",
            &old.containers,
            &new.containers,
        ));
    }
    patch::of_operations(operations)
}

fn restored_affinity(old: &PodSpec, new: &PodSpec) -> Option<Value> {
    let steered = node_affinity(old)?;
    let wanted = node_affinity(new).cloned().unwrap_or_default();
    let own = unsteered(steered.clone());
    if wanted == *steered || own == *steered || unsteered(wanted) != own {
        return None;
    }
    Some(patch::set_node_affinity(new, steered))
}

fn node_affinity(spec: &PodSpec) -> Option<&NodeAffinity> {
    spec.affinity.as_ref()?.node_affinity.as_ref()
}

fn unsteered(mut affinity: NodeAffinity) -> NodeAffinity {
    let required = &mut affinity.required_during_scheduling_ignored_during_execution;
    for term in required
        .iter_mut()
        .flat_map(|it| &mut it.node_selector_terms)
    {
        remove_steering(term);
    }
    required.take_if(|it| it.node_selector_terms == [NodeSelectorTerm::default()]);

    let preferred = &mut affinity.preferred_during_scheduling_ignored_during_execution;
    if let Some(terms) = preferred {
        terms.retain(|term| !is_our_preference(term));
    }
    preferred.take_if(|terms| terms.is_empty());
    affinity
}

fn remove_steering(term: &mut NodeSelectorTerm) {
    let Some(expressions) = &mut term.match_expressions else {
        return;
    };
    let excluded_keys = expressions.iter().map(|it| match it.operator.as_str() {
        "NotIn" => Some(it.key.as_str()),
        _ => None,
    });
    let mut added = expressions.split_off(start_of_steering(excluded_keys));
    added.retain(|expression| expression.operator != "NotIn");
    expressions.append(&mut added);
    term.match_expressions.take_if(|all| all.is_empty());
}

fn restored_pins(list: &str, old: &[Container], new: &[Container]) -> Vec<Value> {
    let mut operations = Vec::new();
    for (at, (old, new)) in old.iter().zip(new).enumerate() {
        if let Some(pinned) = &old.image
            && let Some((name, _)) = pinned.split_once('@')
            && new.image.as_deref() == Some(name)
        {
            operations.push(patch::add(&format!("/spec/{list}/{at}/image"), pinned));
        }
    }
    operations
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;
    use serde_json::{from_value, json};

    fn after_update(stored: &Value, update: &Value, pins_digests: bool) -> Value {
        let [old, new] = [stored, update].map(|pod| from_value(pod.clone()).unwrap());
        let mut result = update.clone();
        json_patch::patch(&mut result, &restoring_patch(&old, &new, pins_digests)).unwrap();
        result["spec"].take()
    }

    fn in_zone(zone: &str) -> Value {
        let term = json!({ "matchExpressions": [{ "key": "zone", "operator": "NotIn", "values": [zone] }] });
        json!({ "spec": { "affinity": affinity(json!([term, {}])) } })
    }

    fn steered(changes: &[Value]) -> Value {
        let cluster = Cluster::of_models(&["K80", "T4", "H100"]);
        cluster.case(pod(BY_PTX, changes)).steered()
    }

    #[test]
    fn an_unchanged_manifest_gets_the_steering_back() {
        let preference = json!({ "weight": 1, "preference": { "matchExpressions": [{ "key": "a", "operator": "Exists" }] } });
        let preferring = json!({ "spec": { "affinity": { "nodeAffinity": { "preferredDuringSchedulingIgnoredDuringExecution": [preference] } } } });
        for own in [json!({}), in_zone("a"), preferring] {
            let stored = steered(std::slice::from_ref(&own));
            let replaced = pod(BY_PTX, std::slice::from_ref(&own));
            let applied = merged(stored.clone(), own);
            for update in [replaced, applied] {
                assert_eq!(after_update(&stored, &update, false), stored["spec"]);
            }
        }
    }

    #[test]
    fn so_does_one_whose_steering_names_neither_health_nor_an_unfit_profile() {
        let own = [
            in_zone("a"),
            annotated(crate::names::IGNORE, "NodeUnhealthy"),
        ];
        let stored = Cluster::of_models(&["H100"])
            .case(pod(TORCH, &own))
            .steered();
        assert_eq!(
            after_update(&stored, &pod(TORCH, &own), false),
            stored["spec"]
        );
    }

    #[test]
    fn a_real_change_and_our_own_steering_are_left_as_they_are() {
        let unsteered = pod(BY_PTX, &[in_zone("a")]);
        for (stored, update) in [
            (steered(&[in_zone("a")]), pod(BY_PTX, &[in_zone("b")])),
            (merged(unsteered.clone(), gated()), steered(&[in_zone("a")])),
            (unsteered, pod(BY_PTX, &[])),
        ] {
            assert_eq!(after_update(&stored, &update, false), update["spec"]);
        }
    }

    #[test]
    fn a_pinned_digest_is_kept_while_the_name_stays_the_same() {
        let stored = pod("app:v1@sha256:1", &[]);
        for (name, pins_digests, expected) in [
            ("app:v1", true, "app:v1@sha256:1"),
            ("app:v2", true, "app:v2"),
            ("app:v1", false, "app:v1"),
        ] {
            let spec = after_update(&stored, &pod(name, &[]), pins_digests);
            assert_eq!(spec["containers"][0]["image"], expected);
        }
    }
}
