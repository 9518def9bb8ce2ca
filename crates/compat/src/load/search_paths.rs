//! Turns the loader's lists of directories into the image's own, once for all the searches along each.

use super::{ld_so::Loader, process::Via};
use crate::index::Files;
use cudafit_facts::path;
use std::{cell::RefCell, collections::HashMap, rc::Rc};

/// What one list takes in the table, besides its text and its directories.
const LIST_BYTES: usize = 128;

/// Replacing the tokens of one entry makes several copies of it.
const STEPS_PER_ENTRY: usize = 32;

/// With links followed, and only those in which the report has a file.
type Dirs = Rc<[String]>;

/// An RPATH, a RUNPATH or `LD_LIBRARY_PATH`.
#[derive(PartialEq, Eq, Hash)]
struct List {
    text: String,
    separators: &'static [char],
    /// Empty if the text has no token.
    origin: String,
}

pub(super) struct SearchPaths<'a> {
    pub(super) conf: Vec<(&'a str, Via)>,
    pub(super) system: Vec<&'a str>,
    lists: RefCell<HashMap<List, Dirs>>,
}

impl<'a> SearchPaths<'a> {
    pub(super) fn new(files: &Files<'a>) -> Self {
        let mut conf = Vec::new();
        for entry in &files.report.loader.conf {
            if let Some(dir) = files.dir_at(&entry.dir) {
                conf.push((dir, Via::Conf(entry.file.as_str().into())));
            }
        }
        let system = system_dirs(files).into_iter();
        Self {
            conf,
            system: system.filter_map(|dir| files.dir_at(&dir)).collect(),
            lists: RefCell::default(),
        }
    }
}

impl Loader<'_> {
    pub(super) fn dirs_in(&self, text: &str, separators: &'static [char], origin: &str) -> Dirs {
        let budget = self.files.budget;
        let origin = if text.contains('$') { origin } else { "" };
        budget.look_up(text.len());
        budget.look_up(origin.len());
        let list = List {
            text: text.to_owned(),
            separators,
            origin: origin.to_owned(),
        };
        let mut lists = self.search_paths.lists.borrow_mut();
        let known = lists.entry(list);
        Rc::clone(known.or_insert_with_key(|list| self.find_dirs(list)))
    }

    fn find_dirs(&self, list: &List) -> Dirs {
        let budget = self.files.budget;
        let mut dirs = Vec::new();
        // An empty entry is the working directory, but an empty list is nothing.
        if !list.text.is_empty() {
            for entry in budget.limit(list.text.split(list.separators)) {
                let expanded = self.expand(entry, &list.origin);
                for dir in expanded.iter().filter_map(|dir| self.files.dir_at(dir)) {
                    budget.keep(size_of::<String>() + dir.len());
                    dirs.push(dir.to_owned());
                }
            }
        }
        budget.keep(LIST_BYTES + list.text.len() + list.origin.len());
        dirs.into()
    }

    pub(crate) fn system_dirs(&self) -> Vec<String> {
        system_dirs(self.files)
    }

    /// Replaces the loader's tokens. `$LIB` differs between distributions, so it gives several paths.
    pub(super) fn expand(&self, dir: &str, origin: &str) -> Vec<String> {
        let budget = self.files.budget;
        budget.spend(STEPS_PER_ENTRY + dir.len() + dir.matches('$').count() * origin.len());
        if budget.is_spent() {
            return Vec::new();
        }
        let working_dir = self.start.working_dir;
        let dir = substitute(dir, "ORIGIN", &format!("{origin}/"));
        if !dir.contains('$') {
            return vec![path::join(working_dir, &dir)];
        }
        let dir = substitute(&dir, "PLATFORM", platform(self.files));
        [&multiarch_dir(self.files), "lib64"]
            .iter()
            .map(|lib| path::join(working_dir, &substitute(&dir, "LIB", lib)))
            .collect()
    }
}

/// Debian's and Red Hat's. An image has only one family's.
fn system_dirs(files: &Files) -> Vec<String> {
    [&multiarch_dir(files), "lib64", "lib"]
        .iter()
        .flat_map(|dir| [format!("/{dir}"), format!("/usr/{dir}")])
        .collect()
}

fn platform(files: &Files) -> &'static str {
    if files.report.architecture == "arm64" {
        "aarch64"
    } else {
        "x86_64"
    }
}

fn multiarch_dir(files: &Files) -> String {
    format!("lib/{}-linux-gnu", platform(files))
}

fn substitute(text: &str, token: &str, value: &str) -> String {
    text.replace(&format!("${{{token}}}"), value)
        .replace(&format!("${token}"), value)
}
