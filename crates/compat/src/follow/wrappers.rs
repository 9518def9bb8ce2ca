//! Follows a program that starts the command in its arguments.

use super::{
    follower::Follower,
    state::{State, States},
    variables::ANY,
};
use crate::{
    doubt::Doubt,
    tables::commands::{self, UserChange, Wrapper},
};
use cudafit_facts::{path, software::is_known};

impl<'a> Follower<'a> {
    pub(super) fn run_wrapper(
        &mut self,
        name: &str,
        wrapper: &Wrapper,
        arguments: &[String],
        mut state: State<'a>,
    ) -> States<'a> {
        let (own, mut command) = arguments.split_at(count_own(wrapper, arguments));
        // It may have an option with a value that the table does not list.
        if let Some(word) = command.first()
            && self.may_be_value(word, own, &state)
            && let Some(later) = self.command_among(command, &state)
        {
            // As in `env $(cat .env) python`.
            if name == "env" && !is_known(word) {
                self.pass_unseen_script(word, &mut state);
            }
            command = later;
        }
        if own.iter().any(|it| it == "--reset-env") {
            self.changes.doubt(Doubt::UnknownEnvironment);
        }
        if let Some(dir) = value_of_option(own, wrapper.directory) {
            self.change_dir(dir, &mut state);
        }
        if name == "env" {
            apply_env_options(own, &mut state);
        }
        self.change_user(wrapper, own, &mut state);
        for (variable, value) in own.iter().filter_map(|word| assignment(word)) {
            state.process.variables.set_exported(variable, value);
        }
        if let Some(script) = value_of_option(own, wrapper.script) {
            let is_login = own
                .iter()
                .any(|it| matches!(it.as_str(), "-" | "-l" | "--login"));
            let options = if is_login { "-lc" } else { "-c" };
            return self.execute(&["sh", options, script].map(str::to_owned), state);
        }
        match command {
            [] => state.after_chore(),
            // `env -S` takes a whole command as one word.
            [line, rest @ ..] if name == "env" && own.iter().any(|it| it == "-S") => {
                let words = line.split_whitespace().map(str::to_owned);
                self.execute(
                    &words.chain(rest.iter().cloned()).collect::<Vec<_>>(),
                    state,
                )
            }
            _ => self.execute(command, state),
        }
    }

    /// `word` follows the wrapper's `own` arguments.
    fn may_be_value(&mut self, word: &str, own: &[String], state: &State) -> bool {
        if matches!(word, "true" | "false") {
            return true;
        }
        let follows_option = own
            .last()
            .is_some_and(|it| it.starts_with('-') && it != "--");
        let is_path = word.starts_with(['/', '.']);
        let found = self.find(word, state);
        let is_dir = follows_option && self.disk.holds(&found.real);
        !found.entry.is_listed() && commands::wrapper(word).is_none() && (!is_path || is_dir)
    }

    pub(super) fn change_dir(&self, dir: &str, state: &mut State) {
        let joined = path::join(&state.process.dir, dir);
        state.process.dir = if is_known(&joined) && self.disk.resolve("", &joined).is_some() {
            path::clean(&joined).into()
        } else {
            ANY.into()
        };
    }

    fn change_user(&mut self, wrapper: &Wrapper, own: &[String], state: &mut State) {
        let user = match wrapper.user {
            UserChange::None => return,
            UserChange::Operand => operands(wrapper, own).next().map(String::as_str),
            UserChange::LikeSudo => value_of_option(own, &["-u", "--user"]),
        };
        let home = self.inherited.home_of(user.unwrap_or("root"));
        state.process.variables.set_exported("HOME", home);
        let keeps_variables = own
            .iter()
            .any(|it| it == "-E" || it.starts_with("--preserve-env"));
        if wrapper.user == UserChange::LikeSudo && !keeps_variables {
            self.changes.doubt(Doubt::UnknownEnvironment);
        }
    }
}

/// How many arguments are the wrapper's own.
fn count_own(wrapper: &Wrapper, arguments: &[String]) -> usize {
    let mut operands_left = wrapper.operands;
    let mut at = 0;
    while let Some(word) = arguments.get(at) {
        if word == "--" && operands_left == 0 {
            return at + 1;
        } else if takes_value(wrapper, word) {
            at += 1;
        } else if !word.starts_with('-') && assignment(word).is_none() {
            if operands_left == 0 {
                return at;
            }
            operands_left -= 1;
        }
        at += 1;
    }
    arguments.len()
}

fn takes_value(wrapper: &Wrapper, option: &str) -> bool {
    let lists = [wrapper.valued, wrapper.directory, wrapper.script];
    lists.iter().any(|list| list.contains(&option))
}

fn operands<'w>(wrapper: &'w Wrapper, own: &'w [String]) -> impl Iterator<Item = &'w String> {
    let is_value = move |at: usize| at > 0 && takes_value(wrapper, &own[at - 1]);
    let words = own.iter().enumerate();
    words
        .filter(move |(at, word)| !word.starts_with('-') && !is_value(*at))
        .map(|(_, word)| word)
}

fn apply_env_options(own: &[String], state: &mut State) {
    for (at, word) in own.iter().enumerate() {
        match word.as_str() {
            "-" | "-i" | "--ignore-environment" => state.process.variables.clear(),
            _ => {
                if let Some(name) =
                    value_of_option(&own[at..own.len().min(at + 2)], &["-u", "--unset"])
                {
                    state.process.variables.unset(name);
                }
            }
        }
    }
}

/// The name and value in `NAME=value`.
pub(super) fn assignment(word: &str) -> Option<(&str, &str)> {
    let (name, value) = word.split_once('=')?;
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_name.then_some((name, value))
}

/// The first value of any of these options, whether it follows as a word or after `=`.
pub(super) fn value_of_option<'w>(words: &'w [String], options: &[&str]) -> Option<&'w str> {
    for (at, word) in words.iter().enumerate() {
        match word.split_once('=') {
            Some((option, value)) if options.contains(&option) => return Some(value),
            _ if options.contains(&word.as_str()) => return words.get(at + 1).map(String::as_str),
            _ => {}
        }
    }
    None
}
