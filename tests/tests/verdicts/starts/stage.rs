//! One venv in which chosen starts are both run and judged.

use super::{
    Fate, Reality,
    engines::{Build, Engines},
    fault,
    python::Python,
    world::{self, BASE},
};
use crate::prelude::*;
use cudafit_compat::{Certainty, Container, Judge, Node, Severity};

pub(super) const VENV: &str = "opt/venv";
pub(super) const APP: &str = "srv/app";

/// In its venv `alpha` fails and `beta` runs.
pub(super) struct Stage {
    pub(super) root: Rootfs,
    pub(super) site: String,
    pub(super) engines: Engines,
    pub(super) library_path: Option<String>,
}

fn node() -> Node {
    Node::new("H100".parse().unwrap(), "550".parse().unwrap())
}

impl Stage {
    pub(super) fn new() -> Self {
        let (root, python, engines) = (Rootfs::default(), Python::find(), Engines::compile());
        python.install(&root, BASE);
        let site = python.make_venv(&root, BASE, VENV, false);
        engines.install(&root, &site, "alpha", "1.0", Build::LacksKernels);
        engines.install(&root, &site, "beta", "1.0", Build::Fits);
        root.file(&format!("{APP}/README"), "");
        Self {
            root,
            site,
            engines,
            library_path: None,
        }
    }

    pub(super) fn absolute(&self, path: &str) -> String {
        self.root.path(path).display().to_string()
    }

    /// Each file is a path below `dir`, and its text.
    pub(super) fn write(&self, dir: &str, files: &[(&str, &str)]) {
        for (name, text) in files {
            self.root.file(&format!("{dir}/{name}"), text);
        }
    }

    /// Each row is what really happens, what we say, and the code for `python -c`.
    #[track_caller]
    pub(super) fn assert_outcomes(&self, rows: &[(Fate, &str, &str)]) {
        let report = world::scan(&self.root);
        for &(fate, expected, code) in rows {
            let container = self.container(code);
            let judge = Judge::new(&report, &container);
            let judgement = judge.on(&node());
            let reality = Reality::of(&container, &self.root);
            let mut severities = judgement.findings.iter().map(|it| it.severity);
            let said = if severities.all(|it| it == Severity::Note) {
                "clean".to_owned()
            } else {
                judgement.certainty().to_string()
            };
            assert_eq!((reality.fate(), said.as_str()), (fate, expected), "{code}");
            // A doubt says that another copy than the one that we count may load.
            if expected != "likely" {
                assert_eq!(fault(&judge, &judgement, &reality), None, "{code}");
            }
        }
    }

    /// The code is only judged.
    pub(super) fn certainty_with_volume(&self, code: &str, mount: &str) -> Certainty {
        let mut container = self.container(code);
        container.mounts.push(mount.to_owned());
        let report = world::scan(&self.root);
        Judge::new(&report, &container).on(&node()).certainty()
    }

    fn container(&self, code: &str) -> Container {
        let mut container = Container::default();
        let python = self.absolute(&format!("{VENV}/bin/python"));
        container.command = vec![python, "-c".to_owned(), code.to_owned()];
        container.working_dir = Some(self.absolute(APP));
        let path = Some("/usr/bin".to_owned());
        container.env.insert("PATH".to_owned(), path);
        if let Some(dirs) = &self.library_path {
            let name = "LD_LIBRARY_PATH".to_owned();
            container.env.insert(name, Some(dirs.clone()));
        }
        container
    }
}
