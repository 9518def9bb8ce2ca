//! Which labels and taints tell one machine from another. Every signed-in user may read the `Fleet`, so it has none of them.

use super::{Place, clouds};
use k8s_openapi::api::core::v1::Taint;
use std::{collections::HashSet, net::Ipv4Addr};

/// Administrators name the keys under these.
const OPEN_DOMAINS: [&str; 2] = [
    "node-role.kubernetes.io/",
    "node-restriction.kubernetes.io/",
];

/// A key that ends in one of these has a value that identifies a machine, even where it is not the node's name.
const IDENTIFYING_WORDS: [&str; 10] = [
    "hostname",
    "host",
    "ip",
    "uid",
    "uuid",
    "serial",
    "serial-number",
    "mac",
    "timestamp",
    "nodename",
];

/// Of a fleet's nodes, in full and without their domains.
pub(super) struct NodeNames(HashSet<String>);

impl NodeNames {
    pub(super) fn of<'a>(nodes: impl Iterator<Item = &'a Place>) -> Self {
        let mut names = HashSet::new();
        for node in nodes {
            let name = node.name.to_ascii_lowercase();
            if let Some((host, _)) = name.split_once('.')
                && !is_address(&name)
            {
                names.insert(host.to_owned());
            }
            names.insert(name);
        }
        Self(names)
    }

    /// A key that a cloud or an add-on sets has no node's name in it, even if a node is called `gpu`.
    pub(super) fn are_in_key(&self, key: &str) -> bool {
        let is_freely_chosen = OPEN_DOMAINS.iter().any(|it| key.contains(it));
        (is_freely_chosen || !clouds::is_automatic(key)) && self.are_in(key)
    }

    pub(super) fn are_in_value(&self, key: &str, value: &str) -> bool {
        !value.is_empty() && (is_identifying(key) || self.are_in(value))
    }

    pub(super) fn are_in_label(&self, key: &str, value: &str) -> bool {
        self.are_in_key(key) || self.are_in_value(key, value)
    }

    pub(super) fn are_in_taint(&self, taint: &Taint) -> bool {
        self.are_in_label(&taint.key, taint.value.as_deref().unwrap_or_default())
    }

    /// As a whole, and not as part of a longer word. An address counts as a name.
    fn are_in(&self, text: &str) -> bool {
        let text = text.to_ascii_lowercase();
        let mut starts = vec![0];
        let mut ends = vec![text.len()];
        for (at, separator) in text.match_indices(|c: char| !c.is_ascii_alphanumeric()) {
            ends.push(at);
            starts.push(at + separator.len());
        }
        starts.iter().any(|&start| {
            let mut parts = ends.iter().filter_map(|&end| text.get(start..end));
            parts.any(|part| self.0.contains(part) || is_address(part))
        })
    }
}

fn is_address(text: &str) -> bool {
    text.parse::<Ipv4Addr>().is_ok()
}

fn is_identifying(key: &str) -> bool {
    IDENTIFYING_WORDS.iter().any(|word| ends_in_word(key, word))
}

pub(super) fn ends_in_word(key: &str, word: &str) -> bool {
    let key = key.to_ascii_lowercase();
    let rest = key.strip_suffix(word);
    rest.is_some_and(|rest| !rest.ends_with(|c: char| c.is_ascii_alphanumeric()))
}
