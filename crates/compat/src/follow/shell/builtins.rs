//! Follows the commands that change the shell itself.

use crate::{
    doubt::Doubt,
    follow::{
        environments,
        follower::Follower,
        state::{Flow, Options, State, States, Status},
        variables::ANY,
        wrappers::assignment,
    },
    tables::python::is_conda,
};
use cudafit_facts::software::is_known;
use std::rc::Rc;

/// They change nothing that bears on a start, unless an argument has one of [`UNFOLLOWED_WORDS`].
const IDLE_BUILTINS: &[&str] = &[
    "alias", "bind", "complete", "disown", "jobs", "shopt", "trap", "ulimit", "umask", "unalias",
];

/// As in `alias python=...`, `trap 'exec ...' ERR` and `shopt -s nocasematch`.
const UNFOLLOWED_WORDS: &[&str] = &["exec", "nocasematch", "python"];

/// bash's own name for what `pushd` remembers.
const DIR_STACK: &str = "DIRSTACK";

impl<'a> Follower<'a> {
    /// `None` if there is none of this name.
    pub(super) fn run_builtin(
        &mut self,
        name: &str,
        arguments: &[String],
        state: &State<'a>,
    ) -> Option<States<'a>> {
        if is_conda(name) {
            return self.switch_conda(arguments, state);
        }
        let mut state = state.clone();
        match name {
            "exit" => return Some(leave(Flow::Exit, arguments, state)),
            "return" => return Some(leave(Flow::Return, arguments, state)),
            "exec" => return Some(self.exec(arguments, state)),
            "eval" => return Some(self.run_text(&arguments.join(" "), state)),
            "." | "source" => return Some(self.source(arguments, state)),
            "command" | "builtin" => return Some(self.command(arguments, state)),
            "type" | "hash" => return Some(self.locate(arguments, state)),
            "wait" => return Some(state.ending(Status::Unknown)),
            "let" => return Some(calculate(arguments, state)),
            "break" | "continue" if !arguments.is_empty() => {
                self.changes
                    .doubt(Doubt::Unfollowed(format!("{name} with a number").into()));
                state.flow = Flow::Break;
            }
            "read" | "mapfile" | "readarray" | "getopts" => return Some(read(arguments, state)),
            "break" => state.flow = Flow::Break,
            "continue" => state.flow = Flow::Continue,
            "cd" => return Some(self.cd(arguments, state)),
            "pushd" => return Some(self.pushd(arguments, state)),
            "popd" => return Some(self.popd(state)),
            "export" | "declare" | "typeset" | "readonly" | "local" => {
                self.declare(name, arguments, &mut state)
            }
            "printf" if arguments.len() > 1 && arguments[0] == "-v" => {
                state.process.variables.set(&arguments[1], ANY);
            }
            "unset" => unset(arguments, &mut state),
            "set" => set(arguments, &mut state),
            "shift" => return Some(shift(arguments, state)),
            "deactivate" => environments::deactivate("VIRTUAL_ENV", &mut state),
            _ if IDLE_BUILTINS.contains(&name) => {
                let text = arguments.concat();
                if UNFOLLOWED_WORDS.iter().any(|word| text.contains(word)) {
                    self.changes.doubt(Doubt::Unfollowed(name.into()));
                }
            }
            _ => return None,
        }
        Some(state.ending(Status::Succeeded))
    }

    fn exec(&mut self, arguments: &[String], state: State<'a>) -> States<'a> {
        let argv = match arguments {
            [option, _, rest @ ..] if option == "-a" => rest,
            [option, rest @ ..] if matches!(option.as_str(), "--" | "-l" | "-c") => rest,
            _ => arguments,
        };
        if argv.is_empty() {
            return state.ending(Status::Succeeded);
        }
        let mut ends = state.after_child(self.execute(argv, state.clone()));
        for end in &mut ends {
            end.flow = Flow::Exit;
        }
        ends
    }

    fn command(&mut self, arguments: &[String], state: State<'a>) -> States<'a> {
        match arguments.first().map(String::as_str) {
            Some("-v" | "-V") => self.locate(arguments, state),
            Some("-p" | "--") => self.within(|this| this.command(&arguments[1..], state)),
            Some(_) => self.within(|this| this.call_command(arguments, state)),
            None => state.ending(Status::Succeeded),
        }
    }

    fn cd(&mut self, arguments: &[String], mut state: State<'a>) -> States<'a> {
        let operand = arguments
            .iter()
            .find(|it| *it == "-" || !it.starts_with('-'));
        let dir = match operand.map(String::as_str) {
            Some("-") => state.get("OLDPWD").unwrap_or(ANY),
            Some(dir) => dir,
            None => state.get("HOME").unwrap_or(ANY),
        };
        let dir = dir.to_owned();
        let failed = state.clone().with_status(Status::Failed);
        let before = format!("{}/", state.process.dir);
        state.process.variables.set("OLDPWD", &before);
        self.change_dir(&dir, &mut state);
        // A report does not list every directory. Only a script that tests for a failure expects one.
        let real = self.disk.resolve("", &state.process.dir);
        let may_fail = self.context.is_tested && !real.is_some_and(|it| self.disk.holds(&it));
        let mut ends = state.ending(Status::Succeeded);
        ends.extend(may_fail.then_some(failed));
        ends
    }

    fn pushd(&mut self, arguments: &[String], mut state: State<'a>) -> States<'a> {
        let variables = &mut state.process.variables;
        let mut stack = variables.variable(DIR_STACK).values.to_vec();
        stack.push(format!("{}/", state.process.dir));
        variables.set_all(DIR_STACK, stack);
        self.cd(arguments, state)
    }

    fn popd(&mut self, mut state: State<'a>) -> States<'a> {
        let variables = &mut state.process.variables;
        let mut stack = variables.variable(DIR_STACK).values.to_vec();
        let dir = stack.pop().unwrap_or(ANY.to_owned());
        variables.set_all(DIR_STACK, stack);
        self.cd(&[dir], state)
    }

    fn declare(&mut self, builtin: &str, arguments: &[String], state: &mut State<'a>) {
        let options: String = arguments
            .iter()
            .filter(|it| it.starts_with('-'))
            .cloned()
            .collect();
        let is_export = builtin == "export";
        if options.contains('f') {
            state.process.options.exports_functions |= is_export || options.contains('x');
            return;
        }
        // References, numbers, and conversions of case.
        if !is_export && options.contains(['n', 'i', 'l', 'u']) {
            self.changes
                .doubt(Doubt::Unfollowed(format!("{builtin} {options}").into()));
        }
        let exports = (is_export && !options.contains('n')) || options.contains('x');
        let is_local = self.context.is_in_function
            && matches!(builtin, "local" | "declare" | "typeset")
            && !options.contains('g');
        for word in arguments.iter().filter(|it| !it.starts_with('-')) {
            let name = match assignment(word) {
                Some((name, value)) => {
                    state.process.variables.set(name, value);
                    name
                }
                None => word,
            };
            // As in `export $(cat .env)`.
            if !is_known(name) {
                self.pass_unseen_script(name, state);
            } else if exports {
                state.process.variables.export(name);
            } else if is_local {
                self.locals.push(name.to_owned());
            }
        }
    }
}

/// `let`. Each expression starts with the variable that it changes.
fn calculate<'a>(expressions: &[String], mut state: State<'a>) -> States<'a> {
    for expression in expressions {
        let mut words = expression.split(|c: char| !c.is_alphanumeric() && c != '_');
        if let Some(name) = words.find(|word| !word.is_empty()) {
            state.process.variables.set(name, ANY);
        }
    }
    state.ending(Status::Unknown)
}

/// With no argument the status stays that of the last command.
fn leave<'a>(flow: Flow, arguments: &[String], mut state: State<'a>) -> States<'a> {
    state.flow = flow;
    let status = match arguments.first() {
        Some(code) => code.parse::<i32>().ok().map(|code| code == 0).into(),
        None => state.outcome.status,
    };
    state.ending(status)
}

fn read<'a>(arguments: &[String], mut state: State<'a>) -> States<'a> {
    for name in arguments.iter().filter(|it| !it.starts_with('-')) {
        state.process.variables.set(name, ANY);
    }
    state.process.variables.has_unseen |= !arguments.iter().all(|it| is_known(it));
    state.ending(Status::Unknown)
}

fn unset(arguments: &[String], state: &mut State) {
    let is_of_functions = arguments.iter().any(|it| it == "-f");
    for name in arguments.iter().filter(|it| !it.starts_with('-')) {
        if is_of_functions {
            Rc::make_mut(&mut state.process.functions).remove(name.as_str());
        } else {
            state.process.variables.unset(name);
        }
    }
}

fn shift<'a>(arguments: &[String], mut state: State<'a>) -> States<'a> {
    // An unknown word may stand for any number of words.
    if state.positional().first().is_some_and(|it| it == ANY) && state.positional().len() == 1 {
        return state.ending(Status::Unknown);
    }
    let rest = match arguments.first().map_or(Ok(1), |count| count.parse()) {
        Ok(count) => state.positional().get(count..).map(<[String]>::to_vec),
        Err(_) => Some(vec![ANY.to_owned()]),
    };
    let Some(rest) = rest else {
        return state.ending(Status::Failed);
    };
    state.set_positional(&rest);
    state.ending(Status::Succeeded)
}

fn set(arguments: &[String], state: &mut State) {
    let flags = read_flags(arguments, &mut state.process.options);
    if flags.count < arguments.len() || arguments.last().is_some_and(|it| it == "--") {
        state.set_positional(&arguments[flags.count..]);
    }
}

/// The options at the start of the arguments of `set`, or of a shell.
pub(super) struct Flags {
    /// How many words they take.
    pub(super) count: usize,
    /// Each that is switched on by one letter.
    pub(super) letters: String,
}

pub(super) fn read_flags(arguments: &[String], options: &mut Options) -> Flags {
    let mut flags = Flags {
        count: 0,
        letters: String::new(),
    };
    while let Some(word) = arguments
        .get(flags.count)
        .filter(|it| it.starts_with(['-', '+']))
    {
        flags.count += 1;
        match word.as_str() {
            "--" | "-" => break,
            "--rcfile" | "--init-file" => flags.count += 1,
            "--login" => flags.letters.push('l'),
            long if long.starts_with("--") => {}
            short => {
                let is_on = short.starts_with('-');
                for letter in short.chars().skip(1) {
                    let mut name = String::from(letter);
                    if matches!(letter, 'o' | 'O') {
                        name = arguments.get(flags.count).cloned().unwrap_or_default();
                        flags.count += 1;
                    }
                    switch(options, &name, is_on);
                    flags.letters.extend(is_on.then_some(letter));
                }
            }
        }
    }
    flags.count = flags.count.min(arguments.len());
    flags
}

fn switch(options: &mut Options, name: &str, is_on: bool) {
    match name {
        "e" | "errexit" => options.exits_on_error = is_on,
        "a" | "allexport" => options.exports_all = is_on,
        "pipefail" => options.pipefail = is_on,
        _ => {}
    }
}
