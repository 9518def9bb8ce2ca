//! One condition on a node's label or name.

use crate::{
    fleet::{Place, PlaceKind, clouds},
    names,
};
use k8s_openapi::api::core::v1::NodeSelectorRequirement;
use std::{cmp::Ordering, fmt};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Requirement {
    /// `None` is the node's name.
    pub(super) key: Option<String>,
    pub(super) operator: String,
    pub(super) values: Vec<String>,
}

impl Requirement {
    pub(super) fn equals(key: &str, value: &str) -> Self {
        Self {
            key: Some(key.to_owned()),
            operator: "In".to_owned(),
            values: vec![value.to_owned()],
        }
    }

    pub(super) fn on_label(requirement: &NodeSelectorRequirement) -> Self {
        Self {
            key: Some(requirement.key.clone()),
            ..Self::on_name(requirement)
        }
    }

    pub(super) fn on_name(requirement: &NodeSelectorRequirement) -> Self {
        Self {
            key: None,
            operator: requirement.operator.clone(),
            values: requirement.values.clone().unwrap_or_default(),
        }
    }

    pub(super) fn excludes_labels(&self) -> bool {
        self.excluded_key().is_some()
    }

    /// The label that it excludes values of.
    pub(super) fn excluded_key(&self) -> Option<&str> {
        match self.operator.as_str() {
            "NotIn" => self.key.as_deref(),
            _ => None,
        }
    }

    /// It asks about something that the `Fleet` withholds.
    pub(super) fn is_undecided_on(&self, place: &Place) -> bool {
        match &self.key {
            Some(key) => place.withholds(key),
            None => place.is_unnamed(),
        }
    }

    pub(super) fn holds_on(&self, place: &Place) -> bool {
        if self.is_undecided_on(place) {
            return true;
        }
        let Some(key) = &self.key else {
            return self.accepts(if place.is_pool() {
                None
            } else {
                Some(&place.name)
            });
        };
        // It may well get the right value.
        is_yet_to_get(place, key) || self.accepts(place.labels.get(key))
    }

    pub(super) fn surely_holds_on(&self, place: &Place) -> bool {
        match self.key.as_deref() {
            Some(key) if is_yet_to_get(place, key) => match key {
                names::ARCHITECTURE => self.accepts(Some(place.architecture())),
                "kubernetes.io/os" => self.accepts(Some("linux")),
                _ => false,
            },
            _ => self.holds_on(place) && !self.is_undecided_on(place),
        }
    }

    pub(super) fn accepts(&self, value: Option<&str>) -> bool {
        let is_listed = self
            .values
            .iter()
            .any(|listed| Some(listed.as_str()) == value);
        match self.operator.as_str() {
            "In" => is_listed,
            "NotIn" => !is_listed,
            "Exists" => value.is_some(),
            "DoesNotExist" => value.is_none(),
            "Gt" => self.compare(value) == Some(Ordering::Greater),
            "Lt" => self.compare(value) == Some(Ordering::Less),
            // An operator newer than this code rules nothing out.
            _ => true,
        }
    }

    fn compare(&self, value: Option<&str>) -> Option<Ordering> {
        let value: i64 = value?.parse().ok()?;
        let bound: i64 = self.values.first()?.parse().ok()?;
        Some(value.cmp(&bound))
    }
}

/// Whether it is a pool whose nodes will get this label, though it does not declare the value.
///
/// A learned pool has only what was seen, or it would seem to serve every pod.
fn is_yet_to_get(place: &Place, key: &str) -> bool {
    place.kind == PlaceKind::DeclaredPool
        && place.labels.get(key).is_none()
        && key != "kubernetes.io/hostname"
        && clouds::is_automatic(key)
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let key = self.key.as_deref().unwrap_or("metadata.name");
        match (self.operator.as_str(), &self.values[..]) {
            ("In", [only]) => write!(f, "{key}={only}"),
            (operator, []) => write!(f, "{key} {operator}"),
            (operator, values) => {
                let mut values = values.to_vec();
                // Steering lists them as text, where 10.0 comes before 9.0.
                if matches!(key, names::COMPUTE_CAPABILITY | names::CUDA) {
                    values.sort_by_key(String::len);
                }
                write!(f, "{key} {operator} ({})", values.join(", "))
            }
        }
    }
}
