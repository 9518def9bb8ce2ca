//! A container's environment variables, as far as they can be seen.

use crate::{
    Container,
    follow::{Prefixes, Setting},
};
use cudafit_facts::{Config, software::is_known};
use std::collections::{BTreeMap, BTreeSet};

/// Every word is looked up along every path, so each has a bound. A longer value counts as hidden.
const MAX_PATH_ENTRIES: usize = 256;
const MAX_VALUE_BYTES: usize = 16 << 10;

pub(super) fn is_oversized(value: &str) -> bool {
    value.len() > MAX_VALUE_BYTES || value.matches([':', ';']).count() >= MAX_PATH_ENTRIES
}

pub(crate) struct Env<'a> {
    container: &'a Container,
    hidden_prefixes: Prefixes<'a>,
    values: BTreeMap<&'a str, &'a str>,
    /// The variables that are too long to follow.
    oversized: BTreeSet<&'a str>,
    /// Those that the start sets to something that is not known, or not always the same.
    unsettled: BTreeSet<&'a str>,
}

impl<'a> Env<'a> {
    pub(super) fn new(
        config: &'a Config,
        container: &'a Container,
        settings: &[&'a Setting],
    ) -> Self {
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
        let mut unsettled = BTreeSet::new();
        for &name in Setting::VARIABLES {
            let mut of_each = settings.iter().map(|setting| setting.changed.get(name));
            let last = of_each.next_back().flatten();
            if of_each.any(|other| other != last)
                || last.is_some_and(|it| !it.as_deref().is_none_or(is_known))
            {
                unsettled.insert(name);
            }
            match last {
                Some(Some(value)) => values.insert(name, value),
                Some(None) => values.remove(name),
                None => None,
            };
        }
        let oversized = values
            .extract_if(.., |_, value| is_oversized(value))
            .map(|(name, _)| name)
            .collect();
        Self {
            container,
            hidden_prefixes: Prefixes::new(&container.hidden_env_prefixes),
            values,
            oversized,
            unsettled,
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
        self.hidden_prefixes.cover(name)
    }

    pub(crate) fn is_unsettled(&self, name: &str) -> bool {
        self.unsettled.contains(name)
    }

    /// Whether the workload may see another value than [`Self::get`] gives.
    pub(crate) fn is_unknown(&self, name: &str) -> bool {
        self.is_hidden(name) || self.is_unsettled(name)
    }
}
