//! The labels of nodes that the `Fleet` leaves out, because they would name a node or make it too large.

use super::Place;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeSet, HashMap, HashSet};

const EVERY_LABEL: &str = "*";

/// They follow from a node's profile and health, and steering needs them.
const OWN_PREFIX: &str = "cudafit.dev/";

/// Node Feature Discovery puts some eighty on each node, and few pods select by them.
const HARDWARE_FEATURES: &str = "feature.node.kubernetes.io/*";

/// A key with one of these has a value that tells one machine from another, even where it is not the node's name.
const IDENTIFYING_WORDS: [&str; 10] = [
    "hostname",
    "host",
    "ip",
    "id",
    "uid",
    "uuid",
    "serial",
    "mac",
    "timestamp",
    "nodename",
];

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

fn has_prefix(key: &str, pattern: &str) -> bool {
    key.starts_with(pattern.trim_end_matches('*'))
}

/// Whether a name stands in a text as a whole, and not as part of a longer word.
pub(super) fn mentions(text: &str, name: &str) -> bool {
    if text.len() < name.len() {
        return false;
    }
    let is_in_word = |c: char| c.is_ascii_alphanumeric();
    text.match_indices(name).any(|(at, _)| {
        !text[..at].ends_with(is_in_word) && !text[at + name.len()..].starts_with(is_in_word)
    })
}

/// The values that each label has on a fleet's nodes.
pub(super) struct LabelCensus<'a> {
    values: HashMap<&'a str, HashSet<&'a str>>,
    /// The keys with a value that names a node.
    naming: HashSet<&'a str>,
}

impl<'a> LabelCensus<'a> {
    pub(super) fn of(nodes: impl Iterator<Item = &'a Place> + Clone) -> Self {
        let names: HashSet<&str> = nodes.clone().map(|node| node.name.as_str()).collect();
        let mut census = Self {
            values: HashMap::new(),
            naming: HashSet::new(),
        };
        for node in nodes {
            // A node's name may be a host's in full.
            let short_name = node.name.split('.').next().unwrap_or_default();
            for (key, value) in node.labels.iter() {
                let is_settled = key.starts_with(OWN_PREFIX) || has_prefix(key, HARDWARE_FEATURES);
                if is_settled || mentions(key, &node.name) {
                    continue;
                }
                census.values.entry(key).or_default().insert(value);
                if names.contains(value) || mentions(value, short_name) {
                    census.naming.insert(key);
                }
            }
        }
        census
    }

    pub(super) fn withheld(&self, most_values: usize) -> Withheld {
        let mut keys = BTreeSet::from([HARDWARE_FEATURES.to_owned()]);
        for (&key, values) in &self.values {
            if values.len() > most_values || self.naming.contains(key) || is_identifying(key) {
                keys.insert(key.to_owned());
            }
        }
        Withheld(keys)
    }
}

fn is_identifying(key: &str) -> bool {
    let name = key.rsplit('/').next().unwrap_or(key).to_ascii_lowercase();
    let last_word = name.rsplit(['-', '_', '.']).next().unwrap_or_default();
    IDENTIFYING_WORDS.contains(&last_word)
}
