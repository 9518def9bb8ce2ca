//! Which nodes a pod allows itself, by the scheduler's rules.

use crate::{Place, clouds, names};
use k8s_openapi::api::core::v1::{NodeSelectorRequirement, PodSpec, Taint, Toleration};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
struct Requirement {
    /// `None` is the node's name.
    key: Option<String>,
    operator: String,
    values: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Selector {
    /// From `nodeSelector`.
    all_of: Vec<Requirement>,
    /// The terms of the required node affinity, if there is one.
    any_of: Option<Vec<Vec<Requirement>>>,
}

impl Requirement {
    fn of(requirement: &NodeSelectorRequirement, is_field: bool) -> Self {
        let NodeSelectorRequirement {
            key,
            operator,
            values,
        } = requirement.clone();
        Self {
            key: (!is_field).then_some(key),
            operator,
            values: values.unwrap_or_default(),
        }
    }

    fn is_ours(&self) -> bool {
        self.operator == "NotIn"
            && self
                .key
                .as_ref()
                .is_some_and(|key| key.starts_with(names::PREFIX))
    }

    fn holds_on(&self, place: &Place) -> bool {
        let value = match &self.key {
            Some(key) => place.labels.get(key),
            None => (!place.is_pool).then_some(place.name.as_str()),
        };
        let is_unknown = place.is_pool
            && value.is_none()
            && self
                .key
                .as_ref()
                .is_some_and(|key| key != "kubernetes.io/hostname" && clouds::is_automatic(key));
        let is_listed = value.is_some_and(|value| self.values.iter().any(|listed| listed == value));
        let order = || {
            Some(
                value?
                    .parse::<i64>()
                    .ok()?
                    .cmp(&self.values.first()?.parse().ok()?),
            )
        };
        is_unknown
            || match self.operator.as_str() {
                "In" => is_listed,
                "NotIn" => !is_listed,
                "Exists" => value.is_some(),
                "DoesNotExist" => value.is_none(),
                "Gt" => order().is_some_and(|order| order.is_gt()),
                "Lt" => order().is_some_and(|order| order.is_lt()),
                // An operator newer than this code rules nothing out.
                _ => true,
            }
    }
}

impl std::fmt::Display for Requirement {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let key = self.key.as_deref().unwrap_or("metadata.name");
        match (self.operator.as_str(), &self.values[..]) {
            ("In", [only]) => write!(f, "{key}={only}"),
            (operator, []) => write!(f, "{key} {operator}"),
            (operator, values) => write!(f, "{key} {operator} ({})", values.join(", ")),
        }
    }
}

impl Selector {
    pub fn of(spec: &PodSpec) -> Self {
        let equals = |(key, value): (&String, &String)| Requirement {
            key: Some(key.clone()),
            operator: "In".to_owned(),
            values: vec![value.clone()],
        };
        let affinity = spec
            .affinity
            .as_ref()
            .and_then(|affinity| affinity.node_affinity.as_ref());
        let terms = affinity.and_then(|affinity| {
            affinity
                .required_during_scheduling_ignored_during_execution
                .as_ref()
        });
        let any_of = terms.map(|terms| {
            let requirements = terms.node_selector_terms.iter().map(|term| {
                let labels = term
                    .match_expressions
                    .iter()
                    .flatten()
                    .map(|requirement| Requirement::of(requirement, false));
                labels
                    .chain(
                        term.match_fields
                            .iter()
                            .flatten()
                            .map(|requirement| Requirement::of(requirement, true)),
                    )
                    .collect::<Vec<_>>()
            });
            // An empty term matches no node.
            requirements.filter(|term| !term.is_empty()).collect()
        });
        Self {
            all_of: spec.node_selector.iter().flatten().map(equals).collect(),
            any_of,
        }
    }

    pub fn selects(&self, place: &Place) -> bool {
        let all_hold = |requirements: &Vec<Requirement>| {
            requirements
                .iter()
                .all(|requirement| requirement.holds_on(place))
        };
        all_hold(&self.all_of)
            && self
                .any_of
                .as_ref()
                .is_none_or(|terms| terms.iter().any(all_hold))
    }

    /// Without what steering added: the exclusions by our own labels, and those by a cloud's that follow them.
    pub fn unsteered(&self) -> Self {
        let mut selector = self.clone();
        for term in selector.any_of.iter_mut().flatten() {
            let mut is_added = false;
            term.retain(|requirement| {
                is_added |= requirement.is_ours();
                !(is_added && requirement.operator == "NotIn" && requirement.key.is_some())
            });
        }
        selector
    }

    /// What steering added, in words.
    pub fn steering(&self) -> Vec<String> {
        let first_term = self.any_of.iter().flatten().take(1).flatten();
        let added = first_term
            .skip_while(|requirement| !requirement.is_ours())
            .filter(|it| it.operator == "NotIn");
        added.map(Requirement::to_string).collect()
    }

    /// Names what keeps the pod off a place: "the nodeSelector pool=old".
    pub(crate) fn objection_to(&self, place: &Place) -> Option<String> {
        let failing = |requirement: &&Requirement| !requirement.holds_on(place);
        let by_selector = self
            .all_of
            .iter()
            .find(failing)
            .map(|requirement| format!("the nodeSelector {requirement}"));
        by_selector.or_else(|| {
            Some(format!(
                "the node affinity {}",
                self.any_of.iter().flatten().flatten().find(failing)?
            ))
        })
    }
}

/// Whether the scheduler would put a pod with these tolerations on a node with these taints.
pub fn tolerates(tolerations: &[Toleration], taints: &[Taint]) -> bool {
    let covers = |toleration: &Toleration, taint: &Taint| {
        let fits = |wanted: &Option<String>, actual: &str| {
            wanted
                .as_deref()
                .is_none_or(|wanted| wanted.is_empty() || wanted == actual)
        };
        let same_value = toleration.value.as_deref().unwrap_or_default()
            == taint.value.as_deref().unwrap_or_default();
        fits(&toleration.effect, &taint.effect)
            && fits(&toleration.key, &taint.key)
            && (toleration.operator.as_deref() == Some("Exists") || same_value)
    };
    taints.iter().all(|taint| {
        taint.effect == "PreferNoSchedule"
            || tolerations
                .iter()
                .any(|toleration| covers(toleration, taint))
    })
}
