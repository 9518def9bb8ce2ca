//! The labels of nodes that the `Fleet` leaves out, because they would name a node or make it too large.

use super::{
    Place,
    naming::{NodeNames, ends_in_word},
};
use crate::names;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeSet, HashMap, HashSet};

const EVERY_LABEL: &str = "*";

/// Node Feature Discovery puts some eighty on each node, and few pods select by them.
const HARDWARE_FEATURES: &str = "feature.node.kubernetes.io/*";

/// It stands for a taint's key or value, where that would name a node or differs from one to the next.
pub(crate) const MASK: &str = "(withheld)";

/// It sorts before every key.
const DIGEST_MARK: char = '#';

/// Keys, their digests, and the two patterns above.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Withheld(BTreeSet<String>);

impl Withheld {
    pub(super) fn everything() -> Self {
        Self([EVERY_LABEL.to_owned()].into())
    }

    pub(crate) fn is_everything(&self) -> bool {
        self.0.contains(EVERY_LABEL)
    }

    pub(crate) fn covers(&self, key: &str) -> bool {
        if is_our_own(key) {
            return false;
        }
        let is_hardware_feature =
            has_prefix(key, HARDWARE_FEATURES) && self.0.contains(HARDWARE_FEATURES);
        let has_digests = self.0.first().is_some_and(|it| it.starts_with(DIGEST_MARK));
        is_hardware_feature
            || self.is_everything()
            || self.0.contains(key)
            || (has_digests && self.0.contains(&digest_of(key)))
    }
}

/// It stands for a key that has a node's name in it.
fn digest_of(key: &str) -> String {
    format!("{DIGEST_MARK}{}", names::hash_of(key))
}

/// Such labels follow from a node's profile and health, and steering needs them.
fn is_our_own(key: &str) -> bool {
    key.starts_with(names::PREFIX)
}

fn has_prefix(key: &str, pattern: &str) -> bool {
    key.starts_with(pattern.trim_end_matches('*'))
}

/// What a fleet's labels give away.
pub(super) struct LabelCensus<'a> {
    /// The values of each label that may be shown.
    values: HashMap<&'a str, HashSet<&'a str>>,
    /// The others, as they are listed.
    naming: BTreeSet<String>,
}

impl<'a> LabelCensus<'a> {
    pub(super) fn of(nodes: impl Iterator<Item = &'a Place>, names: &NodeNames) -> Self {
        let mut all: HashMap<&str, HashSet<&str>> = HashMap::new();
        for (key, value) in nodes.flat_map(|node| node.labels.iter()) {
            if !is_our_own(key) && !has_prefix(key, HARDWARE_FEATURES) {
                all.entry(key).or_default().insert(value);
            }
        }
        let mut census = Self {
            values: HashMap::new(),
            naming: BTreeSet::new(),
        };
        for (key, values) in all {
            // It may be a machine's or a team's, and to withhold it costs little.
            let is_an_id = ends_in_word(key, "id");
            if names.are_in_key(key) {
                census.naming.insert(digest_of(key));
            } else if is_an_id || values.iter().any(|value| names.are_in_value(key, value)) {
                census.naming.insert(key.to_owned());
            } else {
                census.values.insert(key, values);
            }
        }
        census
    }

    pub(super) fn shows(&self, key: &str, most_values: usize) -> bool {
        is_our_own(key)
            || self
                .values
                .get(key)
                .is_some_and(|it| it.len() <= most_values)
    }

    pub(super) fn withheld(&self, most_values: usize) -> Withheld {
        let mut keys = self.naming.clone();
        keys.insert(HARDWARE_FEATURES.to_owned());
        let too_varied = self
            .values
            .keys()
            .filter(|key| !self.shows(key, most_values));
        keys.extend(too_varied.map(ToString::to_string));
        Withheld(keys)
    }
}
