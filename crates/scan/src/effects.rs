//! Sums up what a start script would change, for the releases that read no more of it.

use crate::memory::weight;
use cudafit_facts::{Effect, path, software::python::Module};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

const MAX_CALLS: usize = 32;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Summary {
    pub(crate) effects: BTreeSet<Effect>,
    /// The file names of the scripts that it mentions.
    pub(crate) calls: BTreeSet<String>,
}

impl Summary {
    pub(crate) fn weight(&self) -> usize {
        size_of::<Self>() + weight::of_block(self.effects.len()) + weight::of_set(&self.calls)
    }
}

pub(crate) fn of_shell(text: &str) -> Summary {
    let words = text
        .lines()
        .filter(|line| !line.trim_start().starts_with('#'))
        .flat_map(cudafit_facts::words)
        .map(path::name);
    let calls =
        words.filter(|name| name.len() < 256 && (name.ends_with(".sh") || name.ends_with(".py")));
    Summary {
        effects: Effect::of_shell(text),
        calls: calls.take(MAX_CALLS).map(str::to_owned).collect(),
    }
}

pub(crate) fn of_python(module: &Module) -> Summary {
    let mut summary = Summary::default();
    for command in &module.commands {
        if Effect::of_shell(&command.join(" ")).contains(&Effect::InstallsPackages) {
            summary.effects.insert(Effect::InstallsPackages);
        }
    }
    summary
}
