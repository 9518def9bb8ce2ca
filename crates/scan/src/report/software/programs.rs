//! Lists the programs that a command could name.

use super::cut_short;
use crate::{Tree, file::FileFacts, limits};
use cudafit_facts::{
    BinaryKind, path, relevance,
    software::{Software, places},
};

/// It needs the scripts to be there already.
pub(super) fn add(software: &mut Software, tree: &Tree) {
    let mut found: Vec<&str> = tree
        .paths_below("")
        .filter(|file| is_program(tree, file) && !software.scripts.contains_key(*file))
        .collect();
    // Those that are started lie near the root.
    found.sort_by_key(|file| file.matches('/').count());
    let mut bytes = 0;
    for (count, file) in found.into_iter().enumerate() {
        bytes += file.len();
        if count >= limits::REPORT_PROGRAMS || bytes > limits::REPORT_PROGRAM_BYTES {
            let top = path::ancestors(file).last().unwrap_or("/");
            cut_short(software, top);
            continue;
        }
        let names = software.programs.entry(path::parent(file).to_owned());
        names.or_default().insert(path::name(file).to_owned());
        if matches!(tree.facts_at(file), Some(FileFacts::Binary(it)) if it.names_driver) {
            software.driver_users.insert(file.to_owned());
        }
    }
}

fn is_program(tree: &Tree, file: &str) -> bool {
    if places::is_program_dir(path::parent(file)) {
        return places::may_hold_own_scripts(file) && !relevance::is_in_cache(file);
    }
    match tree.facts_at(file) {
        Some(FileFacts::Binary(facts)) => {
            facts.binary.kind == BinaryKind::Program && places::may_hold_own_scripts(file)
        }
        _ => false,
    }
}
