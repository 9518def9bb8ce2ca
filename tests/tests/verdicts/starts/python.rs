//! Makes installations and venvs of this machine's Python.

use cudafit_tests::{process::run, rootfs::Rootfs};
use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

pub(super) struct Python {
    program: PathBuf,
    standard_library: PathBuf,
    /// As `python3.11`.
    name: String,
}

fn ask(python: &Path, code: &str) -> String {
    run(Command::new(python).args(["-I", "-c", code])).success()
}

impl Python {
    pub(super) fn find() -> Self {
        let code = "import os, sys; print(os.path.realpath(sys.executable)); print(os.path.dirname(os.__file__))";
        let answer = ask(Path::new("python3"), code);
        let (program, standard_library) = answer.trim().split_once('\n').unwrap();
        Self {
            program: program.into(),
            standard_library: standard_library.into(),
            name: standard_library.rsplit('/').next().unwrap().to_owned(),
        }
    }

    /// A copy with libraries of its own, as conda's is. Gives the directory for them.
    pub(super) fn install(&self, root: &Rootfs, prefix: &str) -> String {
        let name = &self.name;
        root.copy(&self.program, &format!("{prefix}/bin/{name}"))
            .link(&format!("{prefix}/bin/python3"), name)
            .link(&format!("{prefix}/bin/python"), name);
        for entry in fs::read_dir(&self.standard_library).unwrap() {
            let path = entry.unwrap().path();
            let entry = path.file_name().unwrap().to_str().unwrap();
            if !entry.ends_with("-packages") {
                root.link(
                    &format!("{prefix}/lib/{name}/{entry}"),
                    path.to_str().unwrap(),
                );
            }
        }
        // Debian has its own name for that directory.
        let code = "import site; print(site.getsitepackages()[-1].rsplit('/', 1)[1])";
        let site = ask(&root.path(&format!("{prefix}/bin/python")), code);
        format!("{prefix}/lib/{name}/{}", site.trim())
    }

    /// Gives the directory for its libraries.
    pub(super) fn make_venv(
        &self,
        root: &Rootfs,
        base: &str,
        prefix: &str,
        sees_base: bool,
    ) -> String {
        let mut venv = Command::new(root.path(&format!("{base}/bin/python")));
        venv.args(["-I", "-m", "venv", "--without-pip"])
            .args(sees_base.then_some("--system-site-packages"))
            .arg(root.path(prefix));
        run(&mut venv).success();
        self.site_below(prefix)
    }

    /// Of a venv, or of a user's `.local`.
    pub(super) fn site_below(&self, prefix: &str) -> String {
        format!("{prefix}/lib/{}/site-packages", self.name)
    }
}
