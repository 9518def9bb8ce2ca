//! The names in a library's modules that lead to something in the image. No other is worth any memory.

use cudafit_facts::{Report, libraries};
use std::{borrow::Cow, collections::HashSet};

pub(super) struct Known<'a> {
    /// Top-level names.
    importable: HashSet<Cow<'a, str>>,
    /// The names and stems by which libraries may ask for the report's files.
    files: HashSet<&'a str>,
    stems: HashSet<&'a str>,
}

impl<'a> Known<'a> {
    pub(super) fn of(importable: HashSet<Cow<'a, str>>, report: &'a Report) -> Self {
        let files: HashSet<&str> = report.binaries.iter().map(|it| it.file_name()).collect();
        let stems = files.iter().map(|name| libraries::stem(name)).collect();
        Self {
            importable,
            files,
            stems,
        }
    }

    /// Our own copy of the name.
    pub(super) fn importable(&self, top: &str) -> Option<&str> {
        self.importable.get(top).map(|name| &**name)
    }

    pub(super) fn has_file(&self, name: &str) -> bool {
        self.files.contains(name)
    }

    pub(super) fn has_stem(&self, stem: &str) -> bool {
        self.stems.contains(stem)
    }
}
