//! The labels of nodes that the `Fleet` leaves out, because they would name a node or make it too large.

use super::{Place, naming::NodeNames};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeSet, HashMap, HashSet};

const EVERY_LABEL: &str = "*";

/// They follow from a node's profile and health, and steering needs them.
const OWN_PREFIX: &str = "cudafit.dev/";

/// Node Feature Discovery puts some eighty on each node, and few pods select by them.
const HARDWARE_FEATURES: &str = "feature.node.kubernetes.io/*";

/// It stands for a taint's key or value, where that would name a node or differs from one to the next.
pub(crate) const MASK: &str = "(withheld)";

/// Keys, and the two patterns above.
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
        if key.starts_with(OWN_PREFIX) {
            return false;
        }
        let is_hardware_feature =
            has_prefix(key, HARDWARE_FEATURES) && self.0.contains(HARDWARE_FEATURES);
        is_hardware_feature || self.is_everything() || self.0.contains(key)
    }
}

/// It may be a machine's or a team's. To withhold it costs little.
fn is_an_id(key: &str) -> bool {
    let last_word = key.rsplit(['/', '-', '_', '.']).next();
    last_word.is_some_and(|word| word.eq_ignore_ascii_case("id"))
}

fn has_prefix(key: &str, pattern: &str) -> bool {
    key.starts_with(pattern.trim_end_matches('*'))
}

/// The values that each label has on a fleet's nodes.
pub(super) struct LabelCensus<'a> {
    values: HashMap<&'a str, HashSet<&'a str>>,
    /// The keys with a value that names a node.
    naming: HashSet<&'a str>,
}

impl<'a> LabelCensus<'a> {
    pub(super) fn of(nodes: impl Iterator<Item = &'a Place>, names: &NodeNames) -> Self {
        let mut values: HashMap<&str, HashSet<&str>> = HashMap::new();
        for (key, value) in nodes.flat_map(|node| node.labels.iter()) {
            if !key.starts_with(OWN_PREFIX) && !has_prefix(key, HARDWARE_FEATURES) {
                values.entry(key).or_default().insert(value);
            }
        }
        values.retain(|key, _| !names.are_in_key(key));
        let mut naming = HashSet::new();
        for (&key, values) in &values {
            if is_an_id(key) || values.iter().any(|value| names.are_in_value(key, value)) {
                naming.insert(key);
            }
        }
        Self { values, naming }
    }

    /// A key that names a node is not even listed as withheld.
    pub(super) fn may_show(&self, key: &str) -> bool {
        key.starts_with(OWN_PREFIX) || self.values.contains_key(key)
    }

    pub(super) fn withheld(&self, most_values: usize) -> Withheld {
        let mut keys = BTreeSet::from([HARDWARE_FEATURES.to_owned()]);
        for (&key, values) in &self.values {
            if values.len() > most_values || self.naming.contains(key) {
                keys.insert(key.to_owned());
            }
        }
        Withheld(keys)
    }
}
