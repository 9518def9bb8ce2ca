//! What is kept of one module of an installed library. An image may have a hundred thousand, so it is little.

use super::{seal::seal, texts::Use};
use crate::memory::weight;
use cudafit_facts::{
    libraries,
    software::{
        UNKNOWN, is_known,
        python::{Module, PathEdit, When},
    },
};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct LibraryModule {
    /// A line for each [`List`], with spaces between its names.
    lists: Box<str>,
    /// With a directory that is unknown, unless it is absolute, written out, and can be no secret.
    pub(crate) path_edits: Box<[PathEdit]>,
    pub(crate) is_dynamic: bool,
}

enum List {
    /// What it always imports: its own package's modules in full, and others by their top level.
    Always,
    /// The top-level names that it imports only sometimes.
    Sometimes,
    /// The file names of the shared libraries that it always opens.
    Opened,
    /// The stems of those, and of any others that it names.
    Named,
    /// Of a package, the submodules that `from it import *` always imports.
    Exported,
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
        let exports = module.exports.iter().filter(|it| it.when == When::Always);
        let exported = exports.map(|it| it.name.as_str()).collect();
        let lists = [always, sometimes, opened, named, exported].map(joined);
        Self {
            lists: lists.join("\n").trim_end().into(),
            path_edits: module.path_edits.iter().map(as_kept).collect(),
            is_dynamic: module.is_dynamic || !module.commands.is_empty(),
        }
    }

    pub(crate) fn always(&self) -> impl Iterator<Item = &str> {
        self.list(List::Always)
    }

    pub(crate) fn sometimes(&self) -> impl Iterator<Item = &str> {
        self.list(List::Sometimes)
    }

    pub(crate) fn opened(&self) -> impl Iterator<Item = &str> {
        self.list(List::Opened)
    }

    pub(crate) fn named(&self) -> impl Iterator<Item = &str> {
        self.list(List::Named)
    }

    /// What `from it import *` does besides importing it, as a module of its own within it.
    pub(crate) fn star_module(&self) -> Option<Self> {
        let names = self.list(List::Exported);
        let relative: Vec<String> = names.map(|name| format!(".{name}")).collect();
        if relative.is_empty() {
            return None;
        }
        Some(Self {
            lists: relative.join(" ").into(),
            ..Self::default()
        })
    }

    /// Whether it puts a directory that we cannot tell ahead of the others.
    pub(crate) fn may_hide_modules(&self) -> bool {
        let mut edits = self.path_edits.iter();
        edits.any(|edit| matches!(edit, PathEdit::First(dir) if !is_known(dir)))
    }

    pub(crate) fn weight(&self) -> usize {
        let dirs = self
            .path_edits
            .iter()
            .map(|it| weight::of_block(it.dir().len()));
        let edits = weight::of_block(size_of_val(&*self.path_edits)) + dirs.sum::<usize>();
        weight::of_block(self.lists.len()) + edits
    }

    /// In all its lists.
    pub(crate) fn name_count(&self) -> usize {
        self.lists.split_ascii_whitespace().count() + self.path_edits.len()
    }

    fn list(&self, list: List) -> impl Iterator<Item = &str> {
        let line = self.lists.split('\n').nth(list as usize);
        line.unwrap_or_default().split_ascii_whitespace()
    }
}

fn as_kept(edit: &PathEdit) -> PathEdit {
    let dir = edit.dir();
    match edit {
        _ if dir.starts_with('/') && is_known(dir) && seal(dir, Use::Argument) == dir => {
            edit.clone()
        }
        PathEdit::First(_) => PathEdit::First(UNKNOWN.into()),
        PathEdit::Last(_) | PathEdit::Site(_) => PathEdit::Last(UNKNOWN.into()),
    }
}

fn joined(names: BTreeSet<&str>) -> String {
    Vec::from_iter(names).join(" ").replace('\n', " ")
}
