//! Gathers what an image can start: its programs, its scripts and its Python environments.

mod fallbacks;
mod known;
mod library;
mod programs;
mod requirements;
mod scripts;
mod sites;
mod start_up;
mod words;

use super::installed;
use crate::{
    Error, Tree,
    file::FileFacts,
    limits,
    memory::weight::Json,
    script::{Setting, seal, texts},
};
use cudafit_facts::{Package, Report, path, relevance, software::Software};
use std::collections::{BTreeMap, HashSet};

/// `variables` are those of the image that the report's configuration does not keep.
pub(super) fn find(
    tree: &Tree,
    report: &Report,
    variables: BTreeMap<String, String>,
) -> Result<Software, Error> {
    let mut software = Software::default();
    if tree.lacks_software {
        software.cut_short.insert("/".to_owned());
        return Ok(software);
    }
    let packages: Vec<Package> = installed::find(tree)?.map(|it| it.package).collect();
    sites::add(&mut software, tree, report, &packages);
    scripts::add(&mut software, tree);
    programs::add(&mut software, tree);
    add_settings(&mut software, tree);
    add_variables(&mut software, variables);
    words::reveal(&mut software, tree, &packages);
    Ok(software)
}

fn add_variables(software: &mut Software, variables: BTreeMap<String, String>) {
    let mut bytes = 0;
    for (name, value) in variables {
        let sealed = seal::seal(&value, texts::value_of(&name));
        bytes += name.len() + sealed.len();
        if software.variables.len() == limits::REPORT_VARIABLES
            || bytes > limits::REPORT_VARIABLE_BYTES
        {
            software.has_more_variables = true;
            return;
        }
        software.variables.insert(name, sealed);
    }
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

/// Notes a directory below which there is more than the report keeps.
fn cut_short(software: &mut Software, dir: &str) {
    /// Beyond this many, the whole image counts as cut short.
    const MAX_DIRS: usize = 256;
    let has_room = software.cut_short.len() < MAX_DIRS;
    let dir = if has_room { dir } else { "/" };
    software.cut_short.insert(dir.to_owned());
}

fn json_bytes(value: &impl serde::Serialize) -> usize {
    Json::of(value).bytes
}

/// The names that Python might import from a directory.
fn modules_in<'a>(tree: &'a Tree, dir: &str) -> HashSet<&'a str> {
    let files = tree.paths_below(dir);
    files.map(|file| path::module_in(dir, file)).collect()
}
