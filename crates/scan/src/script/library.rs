//! What is kept of one module of an installed library. An image may have a hundred thousand, so it is little.

use cudafit_facts::{
    libraries,
    software::python::{Module, When},
};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// Each list is one string, with spaces between its names.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct LibraryModule {
    /// What it always imports: its own package's modules in full, and others by their top level.
    always: Box<str>,
    /// The top-level names that it imports only sometimes.
    sometimes: Box<str>,
    /// The file names of the shared libraries that it always opens.
    opened: Box<str>,
    /// The stems of those, and of any others that it names.
    named: Box<str>,
    pub(crate) is_dynamic: bool,
    pub(crate) edits_path: bool,
}

impl LibraryModule {
    pub(crate) fn of(module: &Module, file: &str) -> Self {
        let mut always = BTreeSet::new();
        let mut sometimes = BTreeSet::new();
        for import in &module.imports {
            let top = import.name.split('.').next().unwrap_or_default();
            let is_own = top.is_empty() || file.split('/').any(|dir| dir == top);
            match import.when {
                When::Always if is_own => always.insert(import.name.as_str()),
                When::Always => always.insert(top),
                When::AsMain | When::Sometimes => sometimes.insert(top),
            };
        }
        let mut opened = BTreeSet::new();
        let mut named = BTreeSet::new();
        for library in &module.libraries {
            named.insert(libraries::stem(&library.name));
            if library.when == When::Always {
                opened.insert(library.name.as_str());
            }
        }
        Self {
            always: joined(always),
            sometimes: joined(sometimes),
            opened: joined(opened),
            named: joined(named),
            is_dynamic: module.is_dynamic || !module.commands.is_empty(),
            edits_path: !module.path_edits.is_empty(),
        }
    }

    pub(crate) fn always(&self) -> impl Iterator<Item = &str> {
        self.always.split_ascii_whitespace()
    }

    pub(crate) fn sometimes(&self) -> impl Iterator<Item = &str> {
        self.sometimes.split_ascii_whitespace()
    }

    pub(crate) fn opened(&self) -> impl Iterator<Item = &str> {
        self.opened.split_ascii_whitespace()
    }

    pub(crate) fn named(&self) -> impl Iterator<Item = &str> {
        self.named.split_ascii_whitespace()
    }

    pub(crate) fn weight(&self) -> usize {
        self.always.len() + self.sometimes.len() + self.opened.len() + self.named.len()
    }
}

fn joined(names: BTreeSet<&str>) -> Box<str> {
    Vec::from_iter(names).join(" ").into()
}
