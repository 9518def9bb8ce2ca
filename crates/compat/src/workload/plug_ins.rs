//! Says which libraries a program may open by path, from where they lie.

use crate::{Report, tables::packages::PLUG_IN_DIRS};
use cudafit_facts::{path, software::places};

/// Unrelated software shares these.
const SHARED_PREFIXES: &[&str] = &["", "/opt", "/usr", "/usr/local"];

/// The directories that belong to one program.
#[derive(Debug)]
pub(crate) struct Home {
    /// As `/usr/lib/ollama`, and the program itself if it is a bundle.
    named: [String; 3],
    /// `None` if it shares its prefix.
    prefix: Option<String>,
}

impl Home {
    pub(super) fn of(program: &str, report: &Report) -> Self {
        let dir = path::parent(program);
        let prefix = if places::is_program_dir(dir) {
            path::parent(dir)
        } else {
            dir
        };
        let is_environment = report.interpreters.iter().any(|it| path::parent(it) == dir);
        let is_shared = SHARED_PREFIXES.contains(&prefix) || is_environment;
        let lib_prefix = if prefix.is_empty() { "/usr" } else { prefix };
        let [lib, lib64] =
            ["lib", "lib64"].map(|lib| format!("{lib_prefix}/{lib}/{}", path::name(program)));
        Self {
            named: [lib, lib64, path::in_archive(program, "")],
            prefix: (!is_shared).then(|| prefix.to_owned()),
        }
    }

    /// Whether it lies in a directory that is named for the program, or for plug-ins.
    pub(super) fn has_plug_in(&self, file: &str) -> bool {
        let is_for_plug_ins = |dir| PLUG_IN_DIRS.contains(&path::name(dir));
        self.named.iter().any(|dir| path::is_within(file, dir))
            || (self.holds(file) && path::ancestors(file).any(is_for_plug_ins))
    }

    pub(super) fn holds(&self, file: &str) -> bool {
        let mut dirs = self.named.iter().chain(&self.prefix);
        dirs.any(|dir| path::is_within(file, dir))
    }
}
