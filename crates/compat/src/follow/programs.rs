//! Follows the program that a command names, according to what it is.

use super::{
    Opacity, Target,
    disk::Entry,
    follower::Follower,
    lookup::Found,
    state::{State, States},
};
use crate::{
    doubt::Doubt,
    tables::{
        commands::{self, Kind},
        python::{self, Launcher},
    },
    trail::Link,
};
use cudafit_facts::{
    path,
    software::{Body, Script, is_known, places},
};

/// Whoever sleeps for ten minutes keeps a container alive, and waits for nothing.
const IDLE_SECONDS: f64 = 600.0;

impl<'a> Follower<'a> {
    /// Follows a new process to its ends. `state` is what it starts with.
    pub(super) fn execute(&mut self, argv: &[String], mut state: State<'a>) -> States<'a> {
        let Some(word) = argv.first() else {
            return vec![state];
        };
        state.process.variables.keep_exported();
        self.pay_for_words(argv);
        self.within(|this| {
            let mut ends = Vec::new();
            for found in this.find_all(word, &state) {
                ends.extend(this.within(|this| this.run(&found, &argv[1..], state.clone())));
            }
            ends
        })
    }

    fn run(&mut self, found: &Found<'a>, arguments: &[String], state: State<'a>) -> States<'a> {
        let name = found.name();
        if self.is_known_by_name(found) {
            if let Some(wrapper) = commands::wrapper(name) {
                return self.run_wrapper(name, wrapper, arguments, state);
            }
            if let Some(ends) = self.run_tool(name, arguments, &state) {
                return ends;
            }
            if places::is_shell(name) {
                return self.run_shell(name, arguments, state);
            }
        }
        if let Some(doubt) = &found.shadow {
            self.changes.doubt(doubt.clone());
        }
        if is_known(name) {
            self.note(self.link_to_program(), &found.path);
        }
        if self.is_known_by_name(found) && places::python_version(name).is_some() {
            return self.run_python(found, arguments, state);
        }
        match found.entry {
            Entry::Script(script) => self.run_script(found, script, arguments, state),
            Entry::Binary(id) => self.launch(Target::Program(id), state),
            Entry::Program if self.disk.software.driver_users.contains(&found.real) => {
                self.launch(Target::OtherEngine(found.real.clone()), state)
            }
            Entry::Program => {
                self.follow_arguments(arguments, &state);
                self.launch(Target::Plain(found.real.clone()), state)
            }
            Entry::OnVolume | Entry::Unlisted | Entry::Absent => self
                .run_python_command(found, arguments, &state)
                .unwrap_or_else(|| self.run_unseen(found, arguments, state)),
        }
    }

    fn link_to_program(&self) -> Link {
        if self.context.is_incidental {
            Link::MayStart
        } else {
            Link::Starts
        }
    }

    /// Whether the tables speak of it. An application's own script or CUDA program may have any name.
    fn is_known_by_name(&self, found: &Found) -> bool {
        let dir = path::parent(&found.path);
        let is_python = places::python_version(found.name()).is_some();
        match found.entry {
            // pyenv's shims pick a Python in ways that cannot be followed.
            Entry::Script(_) if is_python => path::name(dir) == "shims",
            Entry::Script(_) => places::is_program_dir(dir),
            Entry::Binary(id) => {
                let is_tool = self.files.is_support(id) || places::is_system_program_dir(dir);
                is_python || is_tool || commands::is_graphics(found.name())
            }
            _ => true,
        }
    }

    /// `None` if no table has the name.
    fn run_tool(
        &mut self,
        name: &str,
        arguments: &[String],
        state: &State<'a>,
    ) -> Option<States<'a>> {
        if python::is_conda(name) {
            return Some(self.run_conda(arguments, state.clone()));
        }
        if let Some(tool) = python::project_tool(name) {
            return Some(self.run_project_tool(tool, arguments, state.clone()));
        }
        if let Some(ends) = self.run_printer(name, arguments, state) {
            return Some(ends);
        }
        let state = state.clone();
        if matches!(name, "cat" | "sleep" | "tail") {
            return Some(self.wait(name, arguments, state));
        }
        Some(match commands::kind(name)? {
            Kind::Chore => state.after_chore(),
            Kind::Copier => self.run_copier(arguments, state),
            Kind::Unpacker => self.run_unpacker(name, arguments, state),
            Kind::Installer => self.run_installer(arguments, state),
            Kind::Editor => self.run_editor(name, arguments, state),
            Kind::Builder => {
                self.lasting_chore = Some(name.to_owned());
                self.run_builder(arguments, state)
            }
            Kind::LoaderTool => self.run_loader_tool(arguments, state),
            Kind::Host => self.launch_named(name, Opacity::Idle, state),
            Kind::Runtime => self.launch_named(name, Opacity::Foreign, state),
            Kind::Video if !arguments.iter().any(|it| may_ask_for_gpu(it)) => state.after_chore(),
            Kind::Video | Kind::Graphics => {
                self.note(self.link_to_program(), name);
                self.launch(Target::OtherEngine(name.to_owned()), state)
            }
        })
    }

    fn launch_named(&mut self, name: &str, opacity: Opacity, state: State<'a>) -> States<'a> {
        self.note(self.link_to_program(), name);
        self.launch_opaque(name, opacity, state)
    }

    fn wait(&mut self, name: &str, arguments: &[String], state: State<'a>) -> States<'a> {
        let is_idle = match name {
            "sleep" => arguments
                .iter()
                .any(|it| seconds(it).is_some_and(|it| it >= IDLE_SECONDS)),
            _ => arguments
                .iter()
                .any(|it| matches!(it.as_str(), "-f" | "-F" | "--follow")),
        };
        // Build servers keep a container alive with `cat` on a terminal.
        if name == "sleep" || (name == "cat" && arguments.is_empty()) {
            self.lasting_chore = Some(name.to_owned());
        }
        if is_idle {
            self.launch_named(name, Opacity::Idle, state)
        } else {
            state.after_chore()
        }
    }

    fn run_script(
        &mut self,
        found: &Found<'a>,
        script: &Script,
        arguments: &[String],
        state: State<'a>,
    ) -> States<'a> {
        let interpreter = match (&script.interpreter[..], &script.body) {
            (_, Body::Unread) => return self.run_unseen(found, arguments, state),
            ([], Body::Python(_)) => vec!["python3".to_owned()],
            ([], _) => vec!["sh".to_owned()],
            (words, _) => words.to_vec(),
        };
        let argv = [
            &interpreter[..],
            std::slice::from_ref(&found.path),
            arguments,
        ]
        .concat();
        self.execute(&argv, state)
    }

    /// A program or shell script whose contents are not known.
    pub(super) fn run_unseen(
        &mut self,
        found: &Found,
        arguments: &[String],
        mut state: State<'a>,
    ) -> States<'a> {
        let is_on_volume = matches!(found.entry, Entry::OnVolume);
        if !is_on_volume && !self.disk.lists_software() {
            // Such a report is judged by its contents, or by the command that an entry point is handed.
            self.apply_effects_of(&found.path, &mut state);
            return match self.command_among(arguments, &state) {
                Some(command) => self.execute(command, state),
                None => self.launch_contents(false, state),
            };
        }
        let name = found.path.as_str();
        if is_on_volume {
            self.changes.doubt(Doubt::ProgramOnVolume(name.into()));
        } else if !is_known(name) || (name.contains('/') && !self.context.is_incidental) {
            self.changes.doubt(Doubt::Unfollowed(name.into()));
        }
        self.follow_arguments(arguments, &state);
        let opacity = if is_on_volume {
            Opacity::OnVolume
        } else {
            Opacity::Unseen
        };
        self.launch_opaque(name, opacity, state)
    }

    /// A program that no table has may be a wrapper all the same. Nothing is known to depend on what it starts.
    fn follow_arguments(&mut self, arguments: &[String], state: &State<'a>) {
        if let Some(command) = self.command_among(arguments, state) {
            self.execute(command, state.clone());
        }
    }

    /// The arguments from the first one on that plainly starts a command.
    pub(super) fn command_among<'w>(
        &mut self,
        arguments: &'w [String],
        state: &State,
    ) -> Option<&'w [String]> {
        let mut previous = "--";
        for (at, word) in arguments.iter().enumerate() {
            let name = path::name(word);
            let is_interpreter = places::is_shell(name) || places::python_version(name).is_some();
            let may_be_program =
                previous == "--" || (word.contains('/') && !previous.starts_with('-'));
            if is_interpreter || (may_be_program && self.is_workload_like(word, state)) {
                return Some(&arguments[at..]);
            }
            previous = word;
        }
        None
    }

    fn is_workload_like(&mut self, word: &str, state: &State) -> bool {
        match self.find(word, state).entry {
            Entry::Binary(_) => true,
            Entry::Script(script) => !script.interpreter.is_empty(),
            _ => Launcher::named(word).is_some() || self.package_with_command(word).is_some(),
        }
    }
}

fn may_ask_for_gpu(argument: &str) -> bool {
    !is_known(argument)
        || commands::GPU_VIDEO_WORDS
            .iter()
            .any(|it| argument.contains(it))
}

/// Rust reads `inf` and `infinity` as `sleep` does.
fn seconds(duration: &str) -> Option<f64> {
    for (unit, factor) in [
        ("s", 1.0),
        ("m", 60.0),
        ("h", 3600.0),
        ("d", 86400.0),
        ("", 1.0),
    ] {
        if let Some(Ok(number)) = duration.strip_suffix(unit).map(str::parse::<f64>) {
            return Some(number * factor);
        }
    }
    None
}
