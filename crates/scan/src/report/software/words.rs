//! Reveals what a report may show of the sealed words in its scripts and variables.

use crate::{
    Tree,
    script::{seal::Vocabulary, texts},
};
use cudafit_facts::{Package, path, software::Software};

pub(super) fn reveal(software: &mut Software, tree: &Tree, packages: &[Package]) {
    let mut vocabulary = Vocabulary::default();
    each_script_text(software, |text| vocabulary.ask_for(text));
    for value in software.variables.values() {
        vocabulary.ask_for(value);
    }
    add_names(&mut vocabulary, tree, packages);
    each_script_text(software, |text| vocabulary.add_unsealed(text));
    for script in software.scripts.values_mut() {
        texts::rewrite(script, &mut |text, _| vocabulary.reveal(text));
    }
    for value in software.variables.values_mut() {
        *value = vocabulary.reveal(value);
    }
}

fn each_script_text(software: &mut Software, mut visit: impl FnMut(&str)) {
    for script in software.scripts.values_mut() {
        texts::rewrite(script, &mut |text, _| {
            visit(text);
            text.to_owned()
        });
    }
}

/// Those of the image's files, directories and packages.
fn add_names(vocabulary: &mut Vocabulary, tree: &Tree, packages: &[Package]) {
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
}
