//! Reads start scripts for what they would change before the workload runs.

use cudafit_facts::{Effect, path};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

const MAX_CALLS: usize = 32;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Script {
    pub(crate) effects: BTreeSet<Effect>,
    /// The file names of the scripts that it mentions.
    pub(crate) calls: BTreeSet<String>,
}

/// Distributions and packages hold thousands of scripts that no container starts with.
pub(crate) fn is_candidate(path: &str, start: &[u8]) -> bool {
    let first_line = start
        .split(|byte| *byte == b'\n')
        .next()
        .unwrap_or_default();
    let is_shell = first_line.starts_with(b"#!")
        && first_line
            .split(|byte| b"/ \r".contains(byte))
            .any(|word| word.ends_with(b"sh"));
    let is_packaged = [
        "/usr/share/",
        "/var/lib/",
        "/lib/python",
        "/pkgs/",
        "/node_modules/",
    ]
    .iter()
    .any(|dir| path.contains(dir));
    (is_shell || path.ends_with(".sh") || path.ends_with(".py")) && !is_packaged
}

pub(crate) fn parse(path: &str, bytes: &[u8]) -> Option<Script> {
    let source = String::from_utf8_lossy(bytes);
    let script = if path.ends_with(".py") {
        // Most mentions of pip in Python are advice in an error message.
        let runs_pip = |line: &&str| {
            line.contains("pip")
                && ["subprocess", "system(", "executable", "run", "call"]
                    .iter()
                    .any(|word| line.contains(word))
        };
        let mut effects = Effect::of_shell(
            &source
                .lines()
                .filter(runs_pip)
                .collect::<Vec<_>>()
                .join("\n"),
        );
        effects.retain(|effect| *effect == Effect::InstallsPackages);
        Script {
            effects,
            calls: BTreeSet::new(),
        }
    } else {
        let words = source
            .lines()
            .filter(|line| !line.trim_start().starts_with('#'))
            .flat_map(cudafit_facts::words)
            .map(path::name);
        let calls = words
            .filter(|name| name.len() < 256 && (name.ends_with(".sh") || name.ends_with(".py")));
        Script {
            effects: Effect::of_shell(&source),
            calls: calls.take(MAX_CALLS).map(str::to_owned).collect(),
        }
    };
    (!script.effects.is_empty() || !script.calls.is_empty()).then_some(script)
}
