//! Follows a shell from its arguments through its start-up files to its script, and the files that it sources.

use super::builtins::read_flags;
use crate::{
    doubt::Doubt,
    follow::{
        Opacity,
        disk::Entry,
        follower::{Follower, Input},
        lookup::Found,
        state::{Flow, Options, State, States, Status, merged},
    },
    tables::commands,
    trail::Link,
};
use cudafit_facts::{
    path,
    software::{Body, is_known, shell::Statement},
};
use std::rc::Rc;

const PROFILE: &str = "/etc/profile";
const PROFILE_DIR: &str = "/etc/profile.d";

impl<'a> Follower<'a> {
    pub(in crate::follow) fn run_shell(
        &mut self,
        name: &str,
        arguments: &[String],
        mut state: State<'a>,
    ) -> States<'a> {
        self.context.is_tested = false;
        self.context.is_in_function = false;
        let process = &mut state.process;
        let exports_functions = process.options.exports_functions;
        if !exports_functions {
            process.functions = Rc::default();
        }
        process.options = Options {
            exports_functions,
            ..Options::default()
        };
        let flags = read_flags(arguments, &mut process.options);
        process.options.is_interactive = flags.letters.contains('i');
        process.variables.unset("IFS");
        process.variables.unset("PS1");
        if process.options.is_interactive {
            process.variables.set("PS1", "$ ");
        }
        if name == "bash" {
            process.variables.set("BASH", "/bin/bash");
            process.variables.set("BASH_VERSION", "5");
        }
        let operands = &arguments[flags.count..];
        let has_text = flags.letters.contains('c');
        let own_name = [name.to_owned()];
        process.arguments = match operands {
            [_, named @ ..] if has_text && !named.is_empty() => named.into(),
            _ if has_text || operands.is_empty() => own_name.into(),
            _ if flags.letters.contains('s') => [&own_name[..], operands].concat().into(),
            _ => operands.into(),
        };

        let is_login =
            flags.letters.contains('l') && !arguments.iter().any(|it| it == "--noprofile");
        let mut ends = Vec::new();
        for state in self.start_up(name, is_login, state) {
            ends.extend(self.within(|this| match operands.first() {
                _ if state.flow == Flow::Exit => vec![state],
                Some(text) if has_text => this.run_text(text, state),
                Some(file) if !flags.letters.contains('s') => this.run_file(file, state),
                _ => this.run_input(state),
            }));
        }
        merged(ends)
    }

    /// An error in a start-up file does not end the shell.
    fn start_up(&mut self, shell: &str, is_login: bool, state: State<'a>) -> States<'a> {
        let files = self.start_up_files(shell, is_login, &state);
        self.within(|this| {
            this.context.is_tested = true;
            let states = this.source_each(&files, vec![state]).into_iter();
            states.map(|it| it.with_status(Status::Succeeded)).collect()
        })
    }

    fn start_up_files(&mut self, shell: &str, is_login: bool, state: &State) -> Vec<String> {
        let home = state.get("HOME").unwrap_or_default();
        let is_interactive = state.process.options.is_interactive;
        let mut files = Vec::new();
        if is_login {
            files.extend(self.system_profiles(state));
            let names: &[&str] = if shell == "bash" {
                &["bash_profile", "bash_login", "profile"]
            } else {
                &["profile"]
            };
            let mut own = names.iter().map(|name| format!("{home}/.{name}"));
            files.extend(own.find(|file| self.is_start_up_file(file, state)));
        } else if is_interactive {
            let all = [
                format!("/etc/{shell}.{shell}rc"),
                format!("{home}/.{shell}rc"),
            ];
            files.extend(
                all.into_iter()
                    .filter(|file| self.is_start_up_file(file, state)),
            );
        }
        if shell == "bash" && !is_interactive {
            files.extend(
                state
                    .get("BASH_ENV")
                    .filter(|it| !it.is_empty())
                    .map(str::to_owned),
            );
        }
        files
    }

    fn system_profiles(&mut self, state: &State) -> Vec<String> {
        // Every distribution's profile sources this directory.
        let mut in_dir = self.scripts_in(PROFILE_DIR);
        if self.find_at(PROFILE, state).entry.is_listed() {
            return vec![PROFILE.to_owned()];
        }
        if !self.disk.lists_software() {
            let summed_up = self.files.report.scripts.keys();
            in_dir.extend(
                summed_up
                    .filter(|it| path::parent(it) == PROFILE_DIR)
                    .cloned(),
            );
        }
        in_dir
    }

    fn is_start_up_file(&mut self, file: &str, state: &State) -> bool {
        let Found { entry, real, .. } = self.find_at(file, state);
        entry.is_listed() || matches!(entry, Entry::OnVolume) || self.changes.is_written(&real)
    }

    pub(in crate::follow) fn source_each_in(
        &mut self,
        dir: &str,
        states: States<'a>,
    ) -> States<'a> {
        let files = self.scripts_in(dir);
        self.source_each(&files, states)
    }

    fn source_each(&mut self, files: &[String], mut states: States<'a>) -> States<'a> {
        for file in files {
            let mut after = Vec::new();
            for state in states {
                after.extend(match state.flow {
                    Flow::Exit => vec![state],
                    _ => self.source(std::slice::from_ref(file), state),
                });
            }
            states = merged(after);
        }
        states
    }

    /// The text of `sh -c` or `eval`.
    pub(super) fn run_text(&mut self, text: &str, state: State<'a>) -> States<'a> {
        if let Some(block) = self.parse_shell(text) {
            return self.run_block(block, vec![state]);
        }
        self.changes.doubt(Doubt::MalformedCommand);
        self.launch_opaque("the shell", Opacity::Unseen, state)
    }

    fn run_file(&mut self, file: &str, state: State<'a>) -> States<'a> {
        let found = self.find_script(file, &state);
        if self.context.trail.last() != found.path && is_known(file) {
            self.note(Link::Runs, &found.path);
        }
        self.context.script = file.into();
        match self.shell_body(&found) {
            Some(block) => self.run_block(block, vec![state]),
            None => {
                let arguments = state.positional().to_vec();
                self.run_unseen(&found, &arguments, state)
            }
        }
    }

    fn run_input(&mut self, state: State<'a>) -> States<'a> {
        match std::mem::take(&mut self.context.input) {
            Input::Terminal => self.launch_contents(false, state),
            Input::Text(text) => self.run_text(&text, state),
            Input::File(file) => self.run_file(&file, state),
            Input::Unknown => {
                self.changes
                    .doubt(Doubt::Unfollowed("what is piped to the shell".into()));
                self.launch_opaque("the shell", Opacity::Unseen, state)
            }
        }
    }

    /// In the working directory, or else along `PATH`.
    fn find_script(&mut self, file: &str, state: &State) -> Found<'a> {
        let here = self.find_at(file, state);
        if here.entry.is_listed() || matches!(here.entry, Entry::OnVolume) || file.contains('/') {
            return here;
        }
        let on_path = self.find(file, state);
        if on_path.entry.is_listed() {
            on_path
        } else {
            here
        }
    }

    fn shell_body(&mut self, found: &Found<'a>) -> Option<&'a [Statement]> {
        let Entry::Script(script) = found.entry else {
            return None;
        };
        self.doubt_if_written(&found.real);
        match &script.body {
            Body::Shell(block) => Some(block),
            Body::Python(_) | Body::Unread => None,
        }
    }

    pub(super) fn source(&mut self, argv: &[String], mut state: State<'a>) -> States<'a> {
        let Some((file, arguments)) = argv.split_first() else {
            return state.ending(Status::Failed);
        };
        let found = self.find_script(file, &state);
        if commands::HARMLESS_SCRIPTS.contains(&found.name()) {
            return state.ending(Status::Succeeded);
        }
        if let Some(block) = self.shell_body(&found) {
            return self.within(|this| {
                this.context.script = file.as_str().into();
                this.note(Link::Sources, &found.path);
                this.run_sourced(block, arguments, state)
            });
        }
        if found.name() == "activate" {
            return self.activate_unseen(file, arguments, state);
        }
        let is_absent = self.is_no_script(&found);
        if commands::SYSTEM_DESCRIPTIONS.contains(&found.name()) {
            state.process.variables.has_unseen = true;
        } else if !self.disk.lists_software() && !matches!(found.entry, Entry::OnVolume) {
            self.apply_effects_of(&found.path, &mut state);
        } else if !is_absent {
            self.pass_unseen_script(&found.path, &mut state);
        }
        state.ending(Status::Unknown)
    }

    /// Also where its name is not known, if its directory has no script at all, as one for hooks often has not.
    pub(super) fn is_no_script(&self, found: &Found) -> bool {
        let dir = path::parent(&found.real);
        let is_absent = match found.entry {
            Entry::Absent => true,
            Entry::Unlisted if is_known(dir) && !is_known(&found.real) => {
                self.disk.is_complete_at(&found.real) && !self.disk.holds(dir)
            }
            _ => false,
        };
        is_absent && !self.changes.is_written(&found.real)
    }

    fn run_sourced(
        &mut self,
        block: &'a [Statement],
        arguments: &[String],
        mut state: State<'a>,
    ) -> States<'a> {
        let callers = state.process.arguments.clone();
        if !arguments.is_empty() {
            state.set_positional(arguments);
        }
        let mut ends = self.run_block(block, state.ending(Status::Succeeded));
        for end in &mut ends {
            if !arguments.is_empty() {
                end.process.arguments.clone_from(&callers);
            }
            if end.flow == Flow::Return {
                end.flow = Flow::Next;
            }
        }
        ends
    }

    /// It runs in this shell, so it may set any variable.
    pub(in crate::follow) fn pass_unseen_script(&mut self, name: &str, state: &mut State) {
        self.changes.doubt(Doubt::Unfollowed(name.into()));
        state.process.variables.has_unseen = true;
    }
}
