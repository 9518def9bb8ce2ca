//! Decides whether an installed library that edits `sys.path` could change which engines load.
//!
//! OpenCV, Ray and setuptools all edit it, for the sake of their own files. So an edit alone is no doubt.

use crate::follow::{Disk, may_bring_libraries};
use cudafit_facts::software::python::PathEdit;
use std::collections::BTreeSet;

/// What a walk through the libraries has met, by top-level names.
#[derive(Default)]
pub(super) struct PathEditors<'a> {
    /// The first that adds a volume or a directory of libraries.
    of_known_dir: Option<&'a str>,
    /// Those that put a directory first which cannot be told.
    of_unknown_dirs: BTreeSet<&'a str>,
    engines: BTreeSet<&'a str>,
}

impl<'a> PathEditors<'a> {
    pub(super) fn add_edit(&mut self, editor: &'a str, edit: &PathEdit, disk: &Disk) {
        match (disk.resolve("", edit.dir()), edit) {
            (Some(real), _) if may_bring_libraries(Some(&real), disk) => {
                self.of_known_dir.get_or_insert(editor);
            }
            (None, PathEdit::First(_)) => {
                self.of_unknown_dirs.insert(editor);
            }
            _ => {}
        }
    }

    pub(super) fn add_engine(&mut self, top: &'a str) {
        self.engines.insert(top);
    }

    /// A library that could bring in another engine, or another copy of one.
    pub(super) fn one_that_matters(&self, disk: &Disk) -> Option<&'a str> {
        if self.of_known_dir.is_some() {
            return self.of_known_dir;
        }
        // An engine is trusted not to replace another. torch's edit is for the models of `torch.hub`.
        let editor = self.of_unknown_dirs.difference(&self.engines).next()?;
        let has_choice = disk
            .budget()
            .limit(&self.engines)
            .any(|it| has_several_copies(it, disk));
        has_choice.then_some(editor)
    }
}

fn has_several_copies(top: &str, disk: &Disk) -> bool {
    let mut copies = disk.sites.iter().filter_map(|it| disk.library(it, top));
    copies.nth(1).is_some()
}
