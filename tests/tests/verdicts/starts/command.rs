//! Generates a container that starts an application through wrappers, shells and scripts.

use super::{
    Dice,
    engines::OLD_CUBLAS_DIR,
    world::{BASE, HOME, VENDORED, VENVS},
};
use crate::prelude::*;
use cudafit_compat::Container;

// In these tables `{NAME}` stands for a directory, and `{RUN}` for the command that is wrapped.

const PYTHONS: &[&str] = &[
    "python",
    "python",
    "python3",
    "{VENV}/bin/python",
    "{BASE}/bin/python3",
];

const RUNS: &[&str] = &[
    "{PYTHON} train.py",
    "{PYTHON} -u {APP}/train.py --note alpha",
    "{PYTHON} -s train.py",
    "{PYTHON} -EB train.py",
    "{PYTHON} -I train.py",
    "{PYTHON} -W ignore -m project",
    "{PYTHON} -m train",
    "./train.py",
];

const WRAPPERS: &[&str] = &[
    "{RUN}",
    "{RUN}",
    "{RUN}",
    "timeout -k 5 600 {RUN}",
    "nice -n 1 stdbuf -oL {RUN}",
    "env MODE=fast {RUN}",
    "env -u PYTHONPATH nohup {RUN}",
    "env PYTHONPATH={VENDORED} {RUN}",
    "env PYTHONNOUSERSITE=1 {RUN}",
];

/// What a script does first.
const PREAMBLES: &[&str] = &[
    "echo 'make sure that pip installs beta'",
    "set -e",
    ". {VENV}/bin/activate",
    ". {VENV}/bin/activate && deactivate",
    "export PATH=\"{VENV}/bin:$PATH\"",
    "export PYTHONPATH=\"{VENDORED}${PYTHONPATH:+:$PYTHONPATH}\"",
    "PYTHONPATH={VENDORED}",
    "unset PYTHONPATH LD_LIBRARY_PATH",
    "export LD_LIBRARY_PATH={OLD}",
    "(export PATH={VENV}/bin:$PATH; cd /)",
    "ENVIRONMENT=${ENVIRONMENT:-{VENV}}\nPATH=$ENVIRONMENT/bin:$PATH",
    "if [ -d {VENV} ]; then . {VENV}/bin/activate; fi",
    "[ -f /no/such/file ] && . {VENV}/bin/activate",
    "if [ \"$MODE\" = fast ]; then PATH={VENV}/bin:$PATH; else export PYTHONNOUSERSITE=1; fi",
    "case \"${MODE:-slow}\" in f*) ;; *) . {VENV}/bin/activate ;; esac",
    "for dir in {VENV} /nowhere; do\n  [ -x \"$dir/bin/python\" ] || continue\n  PATH=$dir/bin:$PATH\ndone",
    "use() { export PATH=\"$1/bin:$PATH\"; }\nuse {VENV}",
];

/// How it then runs the application.
const BODIES: &[&str] = &[
    "{RUN}",
    "exec {RUN}",
    "cd / && cd {APP} && {RUN}",
    "{RUN} >/dev/null 2>&1",
    "{RUN} | tee /dev/null",
    "{RUN} || true",
    "{RUN} || {OTHER}",
    "{RUN} && {OTHER}",
    "for round in 1 2; do {RUN} || exit 1; done",
    "main() {\n  {RUN}\n}\nmain \"$@\"",
    "if ! {RUN}; then\n  echo failed >&2\n  exit 3\nfi",
    "{RUN} &\nwait $!",
];

const VARIABLES: &[(&str, &str)] = &[
    ("PATH", "{VENV}/bin:{BASE}/bin:/usr/bin:/bin"),
    ("PYTHONPATH", "{VENDORED}"),
    ("LD_LIBRARY_PATH", "{OLD}"),
    ("MODE", "fast"),
    ("ENVIRONMENT", "{VENV}"),
];

pub(super) struct Generator<'a> {
    pub(super) root: &'a Rootfs,
    /// Below the root.
    pub(super) app: &'a str,
    pub(super) dice: &'a mut Dice,
}

impl Generator<'_> {
    pub(super) fn container(mut self) -> Container {
        let mut container = Container::default();
        container.working_dir = Some(self.fill("{APP}"));
        self.set(&mut container, "PATH", "{BASE}/bin:/usr/bin:/bin");
        self.set(&mut container, "HOME", "{HOME}");
        for (name, value) in VARIABLES {
            if self.dice.one_in(4) {
                self.set(&mut container, name, value);
            }
        }
        container.command = self.command(&mut container);
        container
    }

    fn command(&mut self, container: &mut Container) -> Vec<String> {
        let preamble = [self.choose(PREAMBLES), self.choose(PREAMBLES)].join("\n");
        let run = self.run();
        let body = self.choose(BODIES).replace("{RUN}", &run);
        let body = body.replace("{OTHER}", &self.run());
        let whole = format!("{preamble}\n{body}");
        let shell = self.dice.pick(&["bash", "sh"]);
        match self.dice.below(8) {
            0 => words(&run),
            1 => self.inline_python(),
            2 => with_text(&format!("{shell} -c"), &whole),
            3 => words(&format!("{shell} {}", self.script("start.sh", &whole))),
            4 => {
                let entrypoint = self.script("entrypoint", &format!("{preamble}\nexec \"$@\""));
                words(&format!("{entrypoint} {run}"))
            }
            5 => {
                self.script("setup.sh", &preamble);
                let sourcing = format!(". \"$(dirname \"$0\")/setup.sh\"\n{body}");
                vec![self.script("start.sh", &sourcing)]
            }
            6 => {
                let file = self.script("setup.sh", &preamble);
                self.set(container, "BASH_ENV", &file);
                with_text("bash -c", &body)
            }
            _ => {
                // This machine's /etc/profile may have set any PATH.
                let path = self.fill("PATH={BASE}/bin:/usr/bin:/bin");
                self.script(".bash_profile", &format!("{path}\n{preamble}"));
                self.set(container, "HOME", "{APP}");
                with_text("bash -lc", &body)
            }
        }
    }

    fn run(&mut self) -> String {
        let run = self.choose(RUNS).replace("{PYTHON}", &self.choose(PYTHONS));
        self.choose(WRAPPERS).replace("{RUN}", &run)
    }

    fn inline_python(&mut self) -> Vec<String> {
        let python = self.choose(PYTHONS);
        let code = self.dice.pick(&[
            "import worker; worker.work()",
            "import alpha\nalpha.compute()",
            "from lazy import compute; compute()",
        ]);
        match self.dice.below(3) {
            0 => with_text(&format!("{python} -c"), code),
            1 => vec![self.script("start.sh", &format!("{python} -c '{code}'"))],
            _ => vec![self.script("start.sh", &format!("{python} - <<'END'\n{code}\nEND"))],
        }
    }

    /// Gives its whole path.
    fn script(&self, name: &str, text: &str) -> String {
        let file = format!("{}/{name}", self.app);
        self.root.script(&file, text);
        self.root.path(&file).display().to_string()
    }

    fn set(&mut self, container: &mut Container, name: &str, value: &str) {
        container.env.insert(name.into(), Some(self.fill(value)));
    }

    fn choose(&mut self, table: &[&str]) -> String {
        let row = self.dice.pick(table);
        self.fill(row)
    }

    fn fill(&mut self, template: &str) -> String {
        let dirs = [
            ("{APP}", self.app),
            ("{BASE}", BASE),
            ("{HOME}", HOME),
            ("{OLD}", OLD_CUBLAS_DIR),
            ("{VENDORED}", VENDORED),
            ("{VENV}", self.dice.pick(&VENVS)),
        ];
        let mut text = template.to_owned();
        for (name, dir) in dirs {
            text = text.replace(name, self.root.path(dir).to_str().unwrap());
        }
        text
    }
}

fn words(command: &str) -> Vec<String> {
    command.split(' ').map(str::to_owned).collect()
}

fn with_text(command: &str, text: &str) -> Vec<String> {
    [words(command), vec![text.to_owned()]].concat()
}
