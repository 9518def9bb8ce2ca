//! Finds the application in the arguments of a launcher such as torchrun or gunicorn.

use super::{EntryPoint, invocation::Python};
use crate::{
    follow::{
        Opacity, Target, disk,
        follower::Follower,
        state::{State, States},
        variables::ANY,
        wrappers::value_of_option,
    },
    tables::python::{
        APPLICATION_DIR_OPTIONS, APPLICATION_OPTIONS, CONFIGURATION_OPTIONS, Launcher, Runs,
    },
};

impl<'a> Follower<'a> {
    pub(super) fn run_launcher(
        &mut self,
        mut python: Python,
        launcher: &Launcher,
        arguments: &[String],
        state: State<'a>,
    ) -> States<'a> {
        if !launcher.may_launch(arguments) {
            return state.after_chore();
        }
        let application = match launcher.runs {
            Runs::Nothing => return state.after_chore(),
            Runs::Anything => {
                let target = Target::Opaque {
                    name: self.context.trail.last().to_owned(),
                    opacity: Opacity::Idle,
                    sys_path: python.sys_path,
                };
                return self.launch(target, state);
            }
            Runs::Script
                if arguments
                    .iter()
                    .any(|it| it.replace('_', "-") == "--no-python") =>
            {
                match self.command_among(&without_options(arguments), &state) {
                    Some(command) => return self.execute(command, state),
                    None => None,
                }
            }
            Runs::Script => self.script_among(&mut python, arguments, &state),
            Runs::Application => self.application_among(&mut python, arguments, &state),
            Runs::UnseenCode => None,
        };
        let mut entries = Vec::from_iter(
            launcher
                .library()
                .map(|top| EntryPoint::Import(top.to_owned())),
        );
        entries.push(application.unwrap_or(EntryPoint::Unseen(ANY.to_owned())));
        self.launch_python(python, entries, state)
    }

    /// A launcher has dozens of options, but the value of none is a script.
    fn script_among(
        &mut self,
        python: &mut Python,
        arguments: &[String],
        state: &State,
    ) -> Option<EntryPoint<'a>> {
        let mut previous = "";
        for (at, word) in arguments.iter().enumerate() {
            if matches!(word.as_str(), "-m" | "--module") {
                let name = arguments[at + 1..].iter().find(|it| is_dotted_name(it))?;
                self.add_own_dir(python, ".", state);
                return Some(EntryPoint::Module(name.clone()));
            }
            let is_script = word.ends_with(".py")
                || matches!(self.find_at(word, state).entry, disk::Entry::Script(_));
            if is_script && !word.starts_with('-') && !CONFIGURATION_OPTIONS.contains(&previous) {
                return Some(self.file_entry(python, word, state));
            }
            previous = word;
        }
        None
    }

    fn application_among(
        &mut self,
        python: &mut Python,
        arguments: &[String],
        state: &State,
    ) -> Option<EntryPoint<'a>> {
        self.add_own_dir(python, ".", state);
        for option in APPLICATION_DIR_OPTIONS {
            if let Some(dir) = value_of_option(arguments, &[option]) {
                self.add_own_dir(python, dir, state);
            }
        }
        let named = value_of_option(arguments, APPLICATION_OPTIONS)
            .or_else(|| {
                arguments
                    .iter()
                    .map(String::as_str)
                    .find(|it| is_application(it))
            })
            .or(state.get("FLASK_APP"))?;
        let module = named.split(':').next()?;
        if module.ends_with(".py") {
            return Some(self.file_entry(python, module, state));
        }
        Some(EntryPoint::Application(module.to_owned()))
    }
}

fn without_options(arguments: &[String]) -> Vec<String> {
    let is_option_or_number = |word: &&String| word.starts_with('-') || word.parse::<u32>().is_ok();
    arguments
        .iter()
        .skip_while(is_option_or_number)
        .cloned()
        .collect()
}

fn is_dotted_name(word: &str) -> bool {
    word.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && word
            .chars()
            .all(|c| c.is_alphanumeric() || "._".contains(c))
}

/// `module:attribute`, and not `host:port` or `unix:path`.
fn is_application(word: &str) -> bool {
    let Some((module, attribute)) = word.split_once(':') else {
        return false;
    };
    let is_port_or_path = attribute.starts_with(|c: char| c.is_ascii_digit() || c == '/');
    is_dotted_name(module) && !is_port_or_path && !matches!(module, "localhost" | "unix" | "python")
}
