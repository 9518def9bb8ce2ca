//! Picks the few binaries that matter out of an image's thousands.

use crate::{
    Tree,
    file::{BinaryFacts, FileFacts},
};
use cudafit_facts::{path, relevance};
use std::collections::{BTreeSet, HashMap, HashSet};

/// `e_machine`, and OCI's name for it. The first is the default.
const ARCHITECTURES: [(u16, &str); 3] = [(62, "amd64"), (183, "arm64"), (21, "ppc64le")];

/// Enough to name, where a broken build has left thousands.
const MAX_DAMAGED: usize = 100;
const MAX_INTERPRETERS: usize = 1000;

fn code_files(tree: &Tree) -> impl Iterator<Item = (&str, &BinaryFacts)> {
    tree.files().filter_map(|(file, facts)| {
        if let FileFacts::Binary(code) = facts {
            Some((file, &**code))
        } else {
            None
        }
    })
}

pub(super) fn commonest_architecture(tree: &Tree) -> &'static str {
    let count = |machine| {
        code_files(tree)
            .filter(|(_, code)| code.machine == Some(machine))
            .count()
    };
    ARCHITECTURES
        .iter()
        .rev()
        .max_by_key(|(machine, _)| count(*machine))
        .map_or("", |(_, name)| name)
}

pub(super) struct Relevant<'a> {
    /// CUDA code, frameworks, and whatever links them, sorted by path.
    pub(super) files: Vec<(&'a str, &'a BinaryFacts)>,
    /// Files that are left out, but export symbols named like CUDA's.
    pub(super) bystanders: Vec<&'a BinaryFacts>,
    pub(super) interpreters: BTreeSet<&'a str>,
    /// Every name that a file goes by: its own, its soname and those of links to it.
    aliases: HashMap<&'a str, Vec<&'a str>>,
    wanted: HashSet<&'a str>,
}

fn is_interpreter(file: &str) -> bool {
    let version = path::name(file)
        .strip_prefix("python")
        .filter(|_| path::name(path::parent(file)) == "bin");
    version.is_some_and(|version| version.chars().all(|c| c.is_ascii_digit() || c == '.'))
        && !relevance::is_in_conda_cache(file)
}

impl<'a> Relevant<'a> {
    pub(super) fn of(tree: &'a Tree, architecture: &str) -> Self {
        // The loader passes over files built for another processor.
        let machine = ARCHITECTURES
            .iter()
            .find(|(_, name)| *name == architecture)
            .map(|(machine, _)| *machine);
        let all: Vec<(&str, &BinaryFacts)> = code_files(tree)
            .filter(|(_, code)| code.machine.is_none() || code.machine == machine)
            .collect();
        let mut aliases: HashMap<&str, Vec<&str>> = all
            .iter()
            .map(|&(file, code)| {
                (
                    file,
                    [path::name(file)]
                        .into_iter()
                        .chain(code.binary.soname.as_deref())
                        .collect(),
                )
            })
            .collect();
        let mut linked_from_outside = HashSet::new();
        for (link, target) in tree
            .links()
            .filter_map(|link| Some((link, tree.resolve(link)?)))
        {
            if let Some(names) = aliases.get_mut(target.as_str()) {
                names.push(path::name(link));
                linked_from_outside.extend((!relevance::is_in_conda_cache(link)).then_some(target));
            }
        }
        let all: Vec<_> = all
            .into_iter()
            .filter(|(file, _)| {
                !relevance::is_in_conda_cache(file) || linked_from_outside.contains(*file)
            })
            .collect();

        let [mut users, mut providers]: [HashMap<&str, Vec<usize>>; 2] = Default::default();
        for (at, (file, code)) in all.iter().enumerate() {
            code.binary
                .needed
                .iter()
                .for_each(|name| users.entry(path::name(name)).or_default().push(at));
            aliases[file]
                .iter()
                .for_each(|name| providers.entry(name).or_default().push(at));
        }
        let is_seed = |&at: &usize| {
            let (file, BinaryFacts { binary, .. }) = all[at];
            let has_cuda =
                !binary.kernels.is_empty() || binary.runtime.is_some() || binary.compiler.is_some();
            has_cuda
                || aliases[file]
                    .iter()
                    .copied()
                    .chain(binary.needed.iter().map(String::as_str))
                    .any(relevance::is_kept_library)
        };
        let mut pending: Vec<usize> = (0..all.len()).filter(is_seed).collect();
        pending.extend(
            (0..all.len())
                .filter(|&at| all[at].1.binary.damage.is_some())
                .take(MAX_DAMAGED),
        );
        let (mut chosen, mut wanted) = (BTreeSet::new(), HashSet::new());
        while let Some(at) = pending.pop() {
            for name in chosen
                .insert(at)
                .then(|| &aliases[all[at].0])
                .into_iter()
                .flatten()
            {
                // Another file of the same name could be loaded in its place.
                if let Some(users) = users.get(name).filter(|_| wanted.insert(*name)) {
                    pending.extend(users.iter().chain(&providers[name]));
                }
            }
        }

        let interpreters: BTreeSet<&str> = tree
            .below("")
            .map(|(file, _)| file)
            .filter(|file| is_interpreter(file))
            .take(MAX_INTERPRETERS)
            .collect();
        chosen
            .extend((0..all.len()).filter(|&at| {
                interpreters.contains(all[at].0) && all[at].1.binary.rpath.is_some()
            }));
        Self {
            files: chosen.iter().map(|&at| all[at]).collect(),
            bystanders: (0..all.len())
                .filter(|at| !chosen.contains(at))
                .map(|at| all[at].1)
                .filter(|code| code.symbols.has_exports())
                .collect(),
            interpreters,
            aliases,
            wanted,
        }
    }

    /// Whether a library name leads to CUDA code, or would if it were there.
    pub(super) fn is_wanted(&self, name: &str) -> bool {
        self.wanted.contains(name) || relevance::is_kept_library(name)
    }

    pub(super) fn names_of(&self, file: &str) -> &[&'a str] {
        self.aliases.get(file).map_or(&[], Vec::as_slice)
    }
}
