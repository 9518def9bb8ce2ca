//! Gathers what an image can start: its programs, its scripts and its Python environments.

mod fallbacks;
mod library;
mod programs;
mod requirements;
mod scripts;
mod sites;
mod start_up;

use super::installed;
use crate::{
    Tree,
    file::FileFacts,
    limits,
    script::{
        Setting,
        seal::{self, Vocabulary},
        texts,
    },
};
use cudafit_facts::{Package, Report, path, relevance, software::Software};
use std::collections::{BTreeMap, HashSet};

/// `variables` are those of the image that the report's configuration does not keep.
pub(super) fn find(tree: &Tree, report: &Report, variables: BTreeMap<String, String>) -> Software {
    let mut software = Software::default();
    if tree.lacks_software {
        software.cut_short.insert("/".to_owned());
        return software;
    }
    let packages: Vec<Package> = installed::find(tree).map(|it| it.package).collect();
    let mut vocabulary = vocabulary(tree, &packages);
    sites::add(&mut software, tree, report, &packages);
    scripts::add(&mut software, tree, &mut vocabulary);
    programs::add(&mut software, tree);
    add_settings(&mut software, tree);
    software.has_more_variables = variables.len() > limits::REPORT_VARIABLES;
    for (name, value) in variables.into_iter().take(limits::REPORT_VARIABLES) {
        let sealed = seal::seal(&value, texts::value_of(&name));
        software.variables.insert(name, vocabulary.reveal(&sealed));
    }
    software
}

/// The names of the image's files, directories and packages.
fn vocabulary(tree: &Tree, packages: &[Package]) -> Vocabulary {
    let mut vocabulary = Vocabulary::default();
    let mut last_dir = "";
    for file in tree.paths_below("") {
        vocabulary.add(path::name(file));
        let dir = path::parent(file);
        if dir != last_dir {
            dir.split('/').for_each(|name| vocabulary.add(name));
            last_dir = dir;
        }
    }
    for package in packages {
        vocabulary.add(&package.name);
        vocabulary.add(&package.name.replace('-', "_"));
    }
    vocabulary
}

fn add_settings(software: &mut Software, tree: &Tree) {
    if let Some(FileFacts::Setting(Setting::Users(users))) = tree.facts_at(Setting::USERS) {
        software.users.clone_from(users);
    }
    for (file, facts) in tree.files() {
        if let FileFacts::Setting(Setting::Venv(venv)) = facts
            && !relevance::is_in_conda_cache(file)
            && software.venvs.len() < limits::REPORT_SITES
        {
            let dir = path::parent(file).to_owned();
            software.venvs.insert(dir, venv.clone());
        }
    }
}

fn json_bytes(value: &impl serde::Serialize) -> usize {
    serde_json::to_vec(value).map_or(0, |json| json.len())
}

/// The names that Python might import from a directory.
fn modules_in<'a>(tree: &'a Tree, dir: &str) -> HashSet<&'a str> {
    let files = tree.paths_below(dir);
    files.map(|file| path::module_in(dir, file)).collect()
}
