//! Reads a Python's command line, and launches what it names.

use super::{EntryPoint, SysPath, sys_path::Isolation, walk::Walk};
use crate::{
    doubt::Doubt,
    follow::{
        Target, disk,
        follower::{BYTES_PER_STEP, Follower, Input},
        lookup::Found,
        state::{State, States},
        variables::ANY,
    },
    tables::{commands, python::Launcher},
    trail::Link,
};
use cudafit_facts::{
    Package, path,
    software::{Body, is_known, python::OWN_INTERPRETER},
};
use std::{borrow::Cow, rc::Rc};

/// A Python that is about to run something.
pub(super) struct Python {
    pub(super) path: String,
    pub(super) sys_path: SysPath,
    pub(super) isolation: Isolation,
}

/// What follows Python's own options.
enum Program<'w> {
    Code(&'w str),
    Module(&'w str, &'w [String]),
    File(&'w str, &'w [String]),
    Input,
    /// It only prints its version or its help.
    None,
}

impl<'a> Follower<'a> {
    pub(in crate::follow) fn run_python(
        &mut self,
        found: &Found,
        arguments: &[String],
        state: State<'a>,
    ) -> States<'a> {
        let mut isolation = Isolation {
            skips_own_dir: state.process.variables.is_on("PYTHONSAFEPATH"),
            ..Isolation::default()
        };
        let program = read_options(arguments, &mut isolation);
        let python = Python {
            path: found.path.clone(),
            sys_path: self.sys_path(found, isolation, &state),
            isolation,
        };
        match program {
            Program::Code(code) => self.run_code(python, code, state),
            Program::Module(name, arguments) => self.run_module(python, name, arguments, state),
            Program::File(file, arguments) => self.run_python_file(python, file, arguments, state),
            Program::None => state.after_chore(),
            Program::Input => match std::mem::take(&mut self.context.input) {
                Input::Terminal => {
                    let sys_path = python.sys_path;
                    self.launch(
                        Target::Contents {
                            sys_path,
                            is_settled: true,
                        },
                        state,
                    )
                }
                Input::Text(code) => self.run_code(python, &code, state),
                Input::File(file) => self.run_python_file(python, &file, &[], state),
                Input::Unknown => self.run_code(python, ANY, state),
            },
        }
    }

    fn run_code(&mut self, mut python: Python, code: &str, state: State<'a>) -> States<'a> {
        self.spend(code.len() / BYTES_PER_STEP);
        self.add_own_dir(&mut python, ".", &state);
        let entry = match self.context.python {
            Some(module) if code == ANY => EntryPoint::Code(Cow::Borrowed(module)),
            _ if code == ANY => EntryPoint::Unseen(ANY.to_owned()),
            _ => {
                let mut module = cudafit_source::python::parse(code.as_bytes());
                module.is_dynamic |= module.imports.iter().any(|it| !is_known(&it.name));
                EntryPoint::Code(Cow::Owned(module))
            }
        };
        self.launch_python(python, vec![entry], state)
    }

    fn run_module(
        &mut self,
        mut python: Python,
        name: &str,
        arguments: &[String],
        state: State<'a>,
    ) -> States<'a> {
        if let Some(launcher) = Launcher::named(name) {
            self.note(Link::Runs, name);
            return self.run_launcher(python, launcher, arguments, state);
        }
        if commands::ALSO_MODULES.contains(&name) {
            return self.execute(&[&[name.to_owned()][..], arguments].concat(), state);
        }
        self.add_own_dir(&mut python, ".", &state);
        self.launch_python(python, vec![EntryPoint::Module(name.to_owned())], state)
    }

    fn run_python_file(
        &mut self,
        mut python: Python,
        file: &str,
        arguments: &[String],
        mut state: State<'a>,
    ) -> States<'a> {
        let found = self.find_at(file, &state);
        if let Some(launcher) = launcher_in(&found) {
            self.note(Link::Runs, found.name());
            return self.run_launcher(python, launcher, arguments, state);
        }
        if found.name() == "setup.py" && arguments.iter().any(|it| asks_to_build(it)) {
            return self.run_builder(arguments, state);
        }
        if !self.disk.lists_software() {
            self.apply_effects_of(&found.path, &mut state);
        }
        let entry = self.file_entry(&mut python, file, &state);
        let unread = match &entry {
            EntryPoint::Unseen(name) if self.disk.lists_software() => {
                Some(Doubt::Unfollowed(name.as_str().into()))
            }
            _ => None,
        };
        let ends = self.launch_python(python, vec![entry], state);
        self.unread_script = unread.or(self.unread_script.take());
        ends
    }

    /// It also puts the script's directory on the path.
    pub(super) fn file_entry(
        &mut self,
        python: &mut Python,
        file: &str,
        state: &State,
    ) -> EntryPoint<'a> {
        let mut found = self.find_at(file, state);
        if let Some(site) = path::site_packages(&found.real) {
            let below = found.real[site.len() + 1..].trim_end_matches(".py");
            return EntryPoint::Module(below.replace('/', "."));
        }
        if !found.entry.is_listed() {
            let main = self.find_at(&format!("{file}/__main__.py"), state);
            if main.entry.is_listed() {
                found = main;
            }
        }
        self.add_own_dir(python, &format!("{}/", path::parent(&found.real)), state);
        match found.entry {
            disk::Entry::Script(_) => EntryPoint::File(found.real),
            _ => EntryPoint::Unseen(found.path),
        }
    }

    pub(super) fn add_own_dir(&self, python: &mut Python, dir: &str, state: &State) {
        if let Some(real) = self.disk.resolve(&state.process.dir, dir)
            && !python.isolation.skips_own_dir
        {
            python.sys_path.prepend(real);
        }
    }

    /// For a command that the report does not list, but that a launcher or an installed package has.
    pub(in crate::follow) fn run_python_command(
        &mut self,
        found: &Found,
        arguments: &[String],
        state: &State<'a>,
    ) -> Option<States<'a>> {
        // With other arguments it may be another program of that name, such as `serve`.
        let launcher = Launcher::named(found.name()).filter(|it| it.may_launch(arguments));
        let package = self.package_with_command(found.name());
        if (launcher.is_none() && package.is_none()) || matches!(found.entry, disk::Entry::OnVolume)
        {
            return None;
        }
        let sys_path = if found.path.contains('/') {
            let beside = self.find_at(&format!("{}/python", path::parent(&found.path)), state);
            self.sys_path(&beside, Isolation::default(), state)
        } else {
            self.usual_sys_path(state)
        };
        let python = Python {
            path: "python3".to_owned(),
            sys_path,
            isolation: Isolation::default(),
        };
        if let Some(launcher) = launcher {
            return Some(self.run_launcher(python, launcher, arguments, state.clone()));
        }
        let entry = EntryPoint::Module(disk::main_module(package?)?.clone());
        Some(self.launch_python(python, vec![entry], state.clone()))
    }

    pub(in crate::follow) fn package_with_command(&mut self, name: &str) -> Option<&'a Package> {
        let packages = &self.files.report.packages;
        self.spend(packages.len() / BYTES_PER_STEP);
        packages
            .iter()
            .find(|it| it.commands.contains(name) && !it.modules.is_empty())
    }

    pub(super) fn launch_python(
        &mut self,
        python: Python,
        entries: Vec<EntryPoint<'a>>,
        state: State<'a>,
    ) -> States<'a> {
        for doubt in &python.sys_path.doubts {
            self.changes.doubt(doubt.clone());
        }
        let mut known = self.python_runs.iter();
        if let Some((.., run)) =
            known.find(|(path, own, _)| *path == python.sys_path && *own == entries)
        {
            return self.launch(Target::Python(Rc::clone(run)), state);
        }
        // It is kept here, and with the run.
        self.files.budget.keep(2 * python.sys_path.bytes());
        let walked = Walk::new(self, python.sys_path.clone(), &state).finish(&entries);
        let run = Rc::new(walked.run);
        self.python_runs
            .push((python.sys_path, entries, Rc::clone(&run)));
        // They may install something, and so come before the launch.
        for (mut argv, trail) in walked.commands {
            for word in argv.iter_mut().filter(|it| *it == OWN_INTERPRETER) {
                word.clone_from(&python.path);
            }
            self.within(|this| {
                this.context.trail = trail;
                this.context.is_incidental = true;
                this.context.input = Input::Unknown;
                this.execute(&argv, state.clone())
            });
        }
        self.launch(Target::Python(run), state)
    }
}

fn asks_to_build(word: &str) -> bool {
    word.starts_with("build") || commands::INSTALL_WORDS.contains(&word)
}

/// The launcher whose command a script is.
fn launcher_in(found: &Found) -> Option<&'static Launcher> {
    let launcher = Launcher::named(found.name())?;
    let disk::Entry::Script(script) = found.entry else {
        return None;
    };
    let Body::Python(module) = &script.body else {
        return None;
    };
    let Some(library) = launcher.library() else {
        return (!found.name().ends_with(".py")).then_some(launcher);
    };
    let mut tops = module
        .imports
        .iter()
        .filter_map(|it| it.name.split('.').next());
    tops.any(|top| top == library).then_some(launcher)
}

fn read_options<'w>(arguments: &'w [String], isolation: &mut Isolation) -> Program<'w> {
    let mut rest = arguments;
    while let Some((word, after)) = rest.split_first() {
        rest = after;
        let letters = match word.as_str() {
            "-" => return Program::Input,
            "--" => continue,
            "--version" | "--help" => return Program::None,
            // As in `python $OPTIONS train.py`.
            ANY if rest
                .first()
                .is_some_and(|it| it.ends_with(".py") || it == "-m") =>
            {
                continue;
            }
            _ => match word.strip_prefix('-') {
                Some(letters) => letters,
                None => return Program::File(word, rest),
            },
        };
        for (at, letter) in letters.char_indices() {
            if !matches!(letter, 'c' | 'm' | 'W' | 'X') {
                if matches!(letter, 'V' | 'h') {
                    return Program::None;
                }
                isolate(isolation, letter);
                continue;
            }
            let mut value = &letters[at + 1..];
            if value.is_empty() {
                let Some((next, after)) = rest.split_first() else {
                    return Program::None;
                };
                (value, rest) = (next, after);
            }
            match letter {
                'c' => return Program::Code(value),
                'm' => return Program::Module(value, rest),
                _ => break,
            }
        }
    }
    Program::Input
}

fn isolate(isolation: &mut Isolation, letter: char) {
    isolation.ignores_variables |= matches!(letter, 'E' | 'I');
    isolation.skips_user_site |= matches!(letter, 's' | 'I');
    isolation.skips_own_dir |= matches!(letter, 'P' | 'I');
    isolation.skips_sites |= letter == 'S';
}
