//! Writes a placement into a pod's node affinity.

use crate::names;
use k8s_openapi::api::core::v1::{
    Affinity, NodeSelector, NodeSelectorRequirement, NodeSelectorTerm, PreferredSchedulingTerm,
};
use std::collections::{BTreeMap, BTreeSet};

const PREFERENCE_WEIGHT: i32 = 50;

/// Always `NotIn`: it also matches nodes that lack the label, while `In` would stop a scale-up from zero.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Steering {
    /// For each label, the values that the pod cannot run on.
    pub excluded: BTreeMap<String, BTreeSet<String>>,
    /// The profiles on which it is degraded.
    pub avoided: BTreeSet<String>,
}

fn not_in(key: &str, values: &BTreeSet<String>) -> NodeSelectorRequirement {
    NodeSelectorRequirement {
        key: key.to_owned(),
        operator: "NotIn".to_owned(),
        values: Some(values.iter().cloned().collect()),
    }
}

impl Steering {
    pub(crate) fn exclude(&mut self, key: &str, values: impl IntoIterator<Item = impl ToString>) {
        for value in values {
            self.excluded
                .entry(key.to_owned())
                .or_default()
                .insert(value.to_string());
        }
    }

    /// The pod's affinity with this added, or `None` if it holds all of it already.
    ///
    /// It only appends expressions to terms, which is all that the API server allows on a gated pod.
    pub fn applied_to(&self, original: Option<&Affinity>) -> Option<Affinity> {
        if self.excluded.is_empty() && self.avoided.is_empty() {
            return None;
        }
        let mut affinity = original.cloned().unwrap_or_default();
        let nodes = affinity.node_affinity.get_or_insert_default();
        if !self.excluded.is_empty() {
            let is_new = nodes
                .required_during_scheduling_ignored_during_execution
                .is_none();
            let fresh = || NodeSelector {
                node_selector_terms: vec![NodeSelectorTerm::default()],
            };
            // Terms are ORed, so each needs the exclusions. An empty one matches nothing, and must stay so.
            let terms = nodes
                .required_during_scheduling_ignored_during_execution
                .get_or_insert_with(fresh)
                .node_selector_terms
                .iter_mut();
            for term in terms.filter(|term| {
                is_new
                    || term
                        .match_expressions
                        .iter()
                        .chain(&term.match_fields)
                        .any(|list| !list.is_empty())
            }) {
                let expressions = term.match_expressions.get_or_insert_default();
                let mut missing: Vec<_> = self
                    .excluded
                    .iter()
                    .map(|(key, values)| not_in(key, values))
                    .filter(|new| !expressions.contains(new))
                    .collect();
                // Our own labels come first, so that they mark where our additions start.
                missing.sort_by_key(|new| !new.key.starts_with(names::PREFIX));
                expressions.extend(missing);
            }
        }
        if !self.avoided.is_empty() {
            let preference = NodeSelectorTerm {
                match_expressions: Some(vec![not_in(names::PROFILE, &self.avoided)]),
                match_fields: None,
            };
            let term = PreferredSchedulingTerm {
                weight: PREFERENCE_WEIGHT,
                preference,
            };
            let preferred = nodes
                .preferred_during_scheduling_ignored_during_execution
                .get_or_insert_default();
            if !preferred.contains(&term) {
                preferred.push(term);
            }
        }
        (Some(&affinity) != original).then_some(affinity)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn every_term_but_an_empty_one_is_narrowed_once() {
        let mut steering = Steering::default();
        steering.exclude(names::CUDA, ["11.4"]);
        let affinity = |terms| -> Affinity {
            serde_json::from_value(json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}})).unwrap()
        };
        let own = json!({"key": "zone", "operator": "Exists"});
        let field = json!([{"key": "metadata.name", "operator": "In", "values": ["a"]}]);
        let ours = json!({"key": names::CUDA, "operator": "NotIn", "values": ["11.4"]});

        let steered = steering
            .applied_to(Some(&affinity(
                json!([{"matchExpressions": [own]}, {}, {"matchFields": field}]),
            )))
            .unwrap();
        assert_eq!(
            steered,
            affinity(
                json!([{"matchExpressions": [own, ours]}, {}, {"matchFields": field, "matchExpressions": [ours]}])
            )
        );
        assert_eq!(steering.applied_to(Some(&steered)), None);
        assert_eq!(
            steering.applied_to(None),
            Some(affinity(json!([{"matchExpressions": [ours]}])))
        );
    }
}
