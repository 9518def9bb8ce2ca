//! Which nodes a pod allows itself, and which it can reach, by the scheduler's rules.

use super::{
    budget,
    needs::{Needs, Reach},
    requirement::Requirement,
};
use crate::{fleet::Place, names, placement::Obstacle};
use k8s_openapi::api::core::v1::{NodeSelectorTerm, Pod, PodSpec};
use std::collections::{BTreeMap, BTreeSet, HashSet};

/// What keeps a pod off a place.
#[derive(Debug, Clone, PartialEq)]
pub enum Exclusion {
    NodeSelector(Requirement),
    NodeAffinity(Requirement),
    Obstacle(Obstacle),
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Selector {
    /// From `nodeSelector`.
    all_of: Vec<Requirement>,
    /// The terms of the required node affinity, if there is one.
    any_of: Option<Vec<Vec<Requirement>>>,
    pub(crate) needs: Needs,
}

impl Selector {
    pub fn of(spec: &PodSpec) -> Self {
        let labels = spec.node_selector.iter().flatten();
        Self {
            all_of: labels
                .map(|(key, value)| Requirement::equals(key, value))
                .collect(),
            any_of: terms_of(spec),
            needs: Needs::of(spec),
        }
    }

    pub(crate) fn of_pod(pod: &Pod) -> Self {
        pod.spec.as_ref().map(Self::of).unwrap_or_default()
    }

    /// By labels and name alone.
    pub fn selects(&self, place: &Place) -> bool {
        self.is_met(|requirement| requirement.holds_on(place))
    }

    /// Whatever labels a pool's nodes get besides those that it declares.
    pub fn surely_selects(&self, place: &Place) -> bool {
        self.is_met(|requirement| requirement.surely_holds_on(place))
    }

    /// Whether it selects a place only because the `Fleet` does not tell enough of it to rule it out.
    pub fn is_unsure_of(&self, place: &Place) -> bool {
        let Some(withheld) = &place.withheld else {
            return false;
        };
        let is_sure = self.is_met(|it| !it.is_undecided_on(place) && it.holds_on(place));
        self.selects(place) && (withheld.is_everything() || !is_sure)
    }

    /// A label that it needs, and that a pool is only taken to get.
    pub fn assumed_label(&self, pool: &Place) -> Option<&str> {
        if !self.selects(pool) || self.surely_selects(pool) {
            return None;
        }
        let mut assumed = self
            .requirements()
            .filter(|it| it.holds_on(pool) && !it.surely_holds_on(pool));
        assumed.next()?.key.as_deref()
    }

    /// Whether it has all the other's requirements, as a pod has its template's. Admission may append more.
    pub(super) fn extends(&self, other: &Self) -> bool {
        let labels: HashSet<&Requirement> = self.all_of.iter().collect();
        let own_terms = self.any_of.as_deref().unwrap_or_default();
        let mut terms = other.any_of.iter().flatten().enumerate();
        let has_terms =
            terms.all(|(at, term)| own_terms.get(at).is_some_and(|own| own.starts_with(term)));
        // A DaemonSet puts its node's name in place of the terms.
        let names_node = matches!(own_terms, [only] if only.iter().all(|it| it.key.is_none()));
        (has_terms || names_node) && other.all_of.iter().all(|it| labels.contains(it))
    }

    fn requirements(&self) -> impl Iterator<Item = &Requirement> {
        let in_terms = self.any_of.iter().flatten().flatten();
        self.all_of.iter().chain(in_terms)
    }

    /// By what it says of that label alone.
    pub(crate) fn allows_architecture(&self, architecture: &str) -> bool {
        self.is_met(|requirement| {
            requirement.key.as_deref() != Some(names::ARCHITECTURE)
                || requirement.accepts(Some(architecture))
        })
    }

    /// By what it says of `keys` alone, as Kueue matches a flavor.
    pub(crate) fn allows_labels(
        &self,
        labels: &BTreeMap<String, String>,
        keys: &BTreeSet<&String>,
    ) -> bool {
        self.is_met(|requirement| match &requirement.key {
            Some(key) if keys.contains(key) => {
                requirement.accepts(labels.get(key).map(String::as_str))
            }
            _ => true,
        })
    }

    /// As a `nodeSelector` with these labels.
    pub(crate) fn of_labels(labels: &BTreeMap<String, String>) -> Self {
        Self {
            all_of: labels
                .iter()
                .map(|(key, value)| Requirement::equals(key, value))
                .collect(),
            ..Self::default()
        }
    }

    /// Roughly its size in memory.
    pub(super) fn weight(&self) -> usize {
        let texts = self
            .requirements()
            .flat_map(|it| it.key.iter().chain(&it.values));
        texts.map(budget::weight).sum()
    }

    /// By all that is known of the pod and the place, except how much of it is free.
    pub(crate) fn reach(&self, place: &Place) -> Reach {
        let by_labels = if self.surely_selects(place) {
            Reach::Sure
        } else if self.selects(place) {
            Reach::Perhaps
        } else {
            return Reach::No;
        };
        by_labels.min(self.needs.reach(place))
    }

    fn is_met(&self, holds: impl Fn(&Requirement) -> bool) -> bool {
        let has_term = self
            .any_of
            .as_ref()
            .is_none_or(|terms| terms.iter().any(|term| term.iter().all(&holds)));
        has_term && self.all_of.iter().all(&holds)
    }

    /// Without what steering added: the exclusions by our own labels, and those by a cloud's that follow them.
    pub fn unsteered(&self) -> Self {
        let mut selector = self.clone();
        for term in selector.any_of.iter_mut().flatten() {
            let mut added = term.split_off(start_of_steering(
                term.iter().map(Requirement::excluded_key),
            ));
            added.retain(|requirement| !requirement.excludes_labels());
            term.append(&mut added);
        }
        selector
    }

    /// What steering added.
    pub fn steering(&self) -> Vec<&Requirement> {
        let Some(term) = self.any_of.iter().flatten().next() else {
            return Vec::new();
        };
        term[start_of_steering(term.iter().map(Requirement::excluded_key))..]
            .iter()
            .filter(|requirement| requirement.excludes_labels())
            .collect()
    }

    /// Each label and value that steering has excluded.
    pub(crate) fn steered_off(&self) -> impl Iterator<Item = (&str, &str)> {
        self.steering().into_iter().flat_map(|requirement| {
            let key = requirement.key.as_deref().unwrap_or_default();
            requirement.values.iter().map(move |it| (key, it.as_str()))
        })
    }

    pub fn exclusion_of(&self, place: &Place) -> Option<Exclusion> {
        if let Some(failing) = self
            .all_of
            .iter()
            .find(|requirement| !requirement.holds_on(place))
        {
            return Some(Exclusion::NodeSelector(failing.clone()));
        }
        let failing = self
            .any_of
            .iter()
            .flatten()
            .flatten()
            .find(|requirement| !requirement.holds_on(place))?;
        Some(Exclusion::NodeAffinity(failing.clone()))
    }
}

fn terms_of(spec: &PodSpec) -> Option<Vec<Vec<Requirement>>> {
    let affinity = spec.affinity.as_ref()?.node_affinity.as_ref()?;
    let required = affinity
        .required_during_scheduling_ignored_during_execution
        .as_ref()?;
    let terms = required.node_selector_terms.iter().map(requirements_of);
    // An empty term matches no node.
    Some(terms.filter(|term| !term.is_empty()).collect())
}

fn requirements_of(term: &NodeSelectorTerm) -> Vec<Requirement> {
    let on_labels = term
        .match_expressions
        .iter()
        .flatten()
        .map(Requirement::on_label);
    let on_name = term.match_fields.iter().flatten().map(Requirement::on_name);
    on_labels.chain(on_name).collect()
}

/// Where our additions start in a term, given the key of each expression that is a `NotIn`.
///
/// A pod may exclude by our labels itself. What we append is known by its shape: our labels in the order of their names,
/// with the health or the profile among them.
pub(crate) fn start_of_steering<'a>(excluded_keys: impl Iterator<Item = Option<&'a str>>) -> usize {
    const IN_ORDER: [&str; 4] = [
        names::COMPUTE_CAPABILITY,
        names::CUDA,
        names::HEALTH,
        names::PROFILE,
    ];
    let keys = Vec::from_iter(excluded_keys);
    let last = keys
        .iter()
        .rposition(|key| matches!(*key, Some(names::HEALTH | names::PROFILE)));
    let Some(mut start) = last else {
        return keys.len();
    };
    while start > 0
        && keys[start - 1].is_some_and(|key| IN_ORDER.contains(&key))
        && keys[start - 1] < keys[start]
    {
        start -= 1;
    }
    start
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Cluster, node, pool, selector};
    use serde_json::json;

    #[test]
    fn nodes_are_selected_as_the_scheduler_does_and_pools_by_what_their_nodes_may_get() {
        let cluster =
            Cluster::of([node("a", "T4").labelled("size", "8")]).with_pools([pool("p", "T4")]);
        let fleet = cluster.fleet();
        for (key, operator, values, expected) in [
            ("size", "In", json!(["8"]), vec!["a"]),
            ("size", "NotIn", json!(["8"]), vec!["p"]),
            ("size", "Exists", json!([]), vec!["a"]),
            ("size", "DoesNotExist", json!([]), vec!["p"]),
            ("size", "Gt", json!(["7"]), vec!["a"]),
            ("size", "Lt", json!(["8"]), vec![]),
            ("size", "Newer", json!([]), vec!["a", "p"]),
            ("topology.kubernetes.io/zone", "In", json!(["z"]), vec!["p"]),
            ("kubernetes.io/hostname", "In", json!(["a"]), vec!["a"]),
        ] {
            let selector =
                selector(json!([{ "key": key, "operator": operator, "values": values }]));
            let places = fleet.groups.iter().flat_map(|group| &group.places);
            let mut selected = Vec::from_iter(
                places
                    .filter(|it| selector.selects(it))
                    .map(|it| it.name.as_str()),
            );
            selected.sort_unstable();
            assert_eq!(selected, expected, "{key} {operator}");
        }
    }

    #[test]
    fn only_what_has_the_shape_of_our_steering_counts_as_that() {
        let not = |key: &str| json!({ "key": key, "operator": "NotIn", "values": ["a"] });
        let ours = [
            names::COMPUTE_CAPABILITY,
            names::HEALTH,
            "karpenter.sh/nodepool",
        ]
        .map(not);
        let queues = json!({ "key": "flavor", "operator": "In", "values": ["b"] });
        for own in [
            vec![not("zone")],
            vec![not(names::COMPUTE_CAPABILITY)],
            vec![not(names::CUDA), not("zone")],
            vec![not(names::DRIVER), not("zone")],
        ] {
            let unsteered = selector(json!([&own[..], std::slice::from_ref(&queues)].concat()));
            assert_eq!(unsteered.unsteered(), unsteered);
            let steered = selector(json!(
                [&own[..], &ours, std::slice::from_ref(&queues)].concat()
            ));
            assert_eq!(steered.unsteered(), unsteered);
            assert_eq!(steered.steering().len(), ours.len());
        }
    }
}
