//! A container's environment variables, as far as they can be seen.

use crate::Container;
use cudafit_facts::Config;
use std::collections::{BTreeMap, BTreeSet};

const DEFAULT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// Every word is looked up along every path, so each has a bound. A longer value counts as hidden.
const MAX_PATH_ENTRIES: usize = 256;
const MAX_VALUE_BYTES: usize = 16 << 10;

pub(super) fn is_oversized(value: &str) -> bool {
    value.len() > MAX_VALUE_BYTES || value.matches([':', ';']).count() >= MAX_PATH_ENTRIES
}

pub(crate) struct Env<'a> {
    container: &'a Container,
    values: BTreeMap<&'a str, &'a str>,
    /// The variables that are too long to follow.
    oversized: BTreeSet<&'a str>,
}

impl<'a> Env<'a> {
    pub(super) fn new(config: &'a Config, container: &'a Container) -> Self {
        let mut values = BTreeMap::new();
        for (name, value) in &config.env {
            values.insert(name.as_str(), value.as_str());
        }
        for (name, value) in &container.env {
            match value {
                Some(value) => values.insert(name, value),
                None => values.remove(name.as_str()),
            };
        }
        let oversized = values
            .extract_if(.., |_, value| is_oversized(value))
            .map(|(name, _)| name)
            .collect();
        Self {
            container,
            values,
            oversized,
        }
    }

    pub(crate) fn get(&self, name: &str) -> Option<&'a str> {
        self.values.get(name).copied()
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.values.iter().map(|(name, value)| (*name, *value))
    }

    /// The entries of a variable that holds a list. There are none if it is not set.
    pub(crate) fn list(&self, name: &str, separators: &[char]) -> Vec<&'a str> {
        match self.get(name) {
            Some(list) => list.split(separators).collect(),
            None => Vec::new(),
        }
    }

    /// Whether a variable may have a value that cannot be seen. A listed variable outranks `envFrom`.
    pub(crate) fn is_hidden(&self, name: &str) -> bool {
        if self.oversized.contains(name) {
            return true;
        }
        if let Some(value) = self.container.env.get(name) {
            return value.is_none();
        }
        let mut prefixes = self.container.hidden_env_prefixes.iter();
        prefixes.any(|prefix| name.starts_with(prefix.as_str()))
    }

    /// The directories in which a shell looks for programs.
    pub(super) fn search_path(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let list = self.get("PATH").unwrap_or(DEFAULT_PATH);
        list.split(':').map(|dir| dir.trim_end_matches('/'))
    }
}
