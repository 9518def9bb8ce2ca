//! One of the states that a process can be in, and how many of them are kept few.

use super::{
    LaunchSet,
    variables::{ANY, MAX_VALUE_BYTES, Variables},
};
use cudafit_facts::{relevance, software::shell::Statement};
use std::{collections::BTreeMap, rc::Rc};

/// Each test that goes both ways can double them. Beyond this many, states are joined and know less.
const MAX_STATES: usize = 16;
const MAX_WAYS: usize = 16;

/// Merging early may forget more than merging once, so it waits for more states than real scripts gather.
const MAX_UNMERGED: usize = 4 * MAX_STATES;

/// Copying or comparing this many texts of a state costs a step, and so do this many of their bytes.
const TEXTS_PER_STEP: usize = 64;
const TEXT_BYTES_PER_STEP: usize = 8192;

pub(super) type States<'a> = Vec<State<'a>>;

#[derive(Debug, Clone)]
pub(super) struct State<'a> {
    pub(super) process: Process<'a>,
    pub(super) outcome: Outcome,
    pub(super) flow: Flow,
    /// For each way that leads here, the launches that succeeded on it.
    pub(super) ways: Vec<LaunchSet>,
}

/// What a child process cannot change for its parent.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Process<'a> {
    pub(super) variables: Variables<'a>,
    pub(super) dir: Rc<str>,
    /// From `$0` on.
    pub(super) arguments: Rc<[String]>,
    pub(super) functions: Rc<BTreeMap<&'a str, Function<'a>>>,
    pub(super) options: Options,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) struct Options {
    pub(super) exits_on_error: bool,
    pub(super) pipefail: bool,
    pub(super) exports_all: bool,
    /// After `export -f`, of whichever function.
    pub(super) exports_functions: bool,
    pub(super) is_interactive: bool,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Function<'a>(pub(super) &'a [Statement]);

impl PartialEq for Function<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Function<'_> {}

/// What a child process leaves to its parent.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Outcome {
    pub(super) status: Status,
    /// The last launch failed, and nothing has dealt with that. Ending now is no success, whatever the status.
    pub(super) has_lost_work: bool,
    /// What was printed, within `$(...)`.
    pub(super) output: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) enum Status {
    #[default]
    Succeeded,
    Failed,
    Unknown,
}

impl From<Option<bool>> for Status {
    fn from(succeeded: Option<bool>) -> Self {
        match succeeded {
            Some(true) => Self::Succeeded,
            Some(false) => Self::Failed,
            None => Self::Unknown,
        }
    }
}

/// Where the shell goes next. Statements are passed over until that place is reached.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Flow {
    Next,
    Break,
    Continue,
    Return,
    Exit,
}

impl<'a> State<'a> {
    pub(super) fn new(variables: Variables<'a>, dir: &str) -> Self {
        Self {
            process: Process {
                variables,
                dir: dir.into(),
                arguments: Rc::default(),
                functions: Rc::default(),
                options: Options::default(),
            },
            outcome: Outcome::default(),
            flow: Flow::Next,
            ways: vec![LaunchSet::default()],
        }
    }

    pub(super) fn get(&self, variable: &str) -> Option<&str> {
        self.process.variables.get(variable)
    }

    /// What it costs to take it one statement further, whatever that does.
    pub(super) fn steps(&self) -> usize {
        let process = &self.process;
        let arguments = process.arguments.iter().map(String::as_str);
        let functions = process.functions.keys().copied();
        let mut texts = 0;
        let mut bytes = 0;
        for text in process.variables.texts().chain(arguments).chain(functions) {
            texts += 1;
            bytes += text.len();
        }
        1 + texts / TEXTS_PER_STEP + bytes / TEXT_BYTES_PER_STEP
    }

    /// From `$1` on.
    pub(super) fn positional(&self) -> &[String] {
        self.process.arguments.get(1..).unwrap_or_default()
    }

    pub(super) fn set_positional(&mut self, words: &[String]) {
        let name = self.process.arguments.first().cloned().unwrap_or_default();
        self.process.arguments = [name].into_iter().chain(words.iter().cloned()).collect();
    }

    pub(super) fn with_status(mut self, status: Status) -> Self {
        self.outcome.status = status;
        self
    }

    /// The one state after a command that ends so.
    pub(super) fn ending(self, status: Status) -> States<'a> {
        vec![self.with_status(status)]
    }

    /// The one state after a command that may print anything, and may fail.
    pub(super) fn after_chore(mut self) -> States<'a> {
        self.print(ANY);
        self.ending(Status::Unknown)
    }

    pub(super) fn print(&mut self, text: &str) {
        if let Some(output) = &mut self.outcome.output {
            output.push_str(text);
            if output.len() > MAX_VALUE_BYTES {
                ANY.clone_into(output);
            }
        }
    }

    pub(super) fn has_gone_well(&self) -> bool {
        self.outcome.status != Status::Failed && !self.outcome.has_lost_work
    }

    /// The states of this process, after a child of it has ended in `ends`.
    pub(super) fn after_child(&self, mut ends: States<'a>) -> States<'a> {
        for end in &mut ends {
            end.process = self.process.clone();
            end.flow = Flow::Next;
        }
        merged(ends)
    }

    pub(super) fn is_like(&self, other: &Self) -> bool {
        self.flow == other.flow && self.outcome == other.outcome && self.process == other.process
    }

    fn goes_the_same_way(&self, other: &Self) -> bool {
        self.flow == other.flow
            && self.outcome.status == other.outcome.status
            && self.outcome.has_lost_work == other.outcome.has_lost_work
    }

    /// Whether they differ only in variables that do not bear on loading.
    fn would_load_the_same(&self, other: &Self) -> bool {
        let mut variables = relevance::VARIABLES.iter();
        self.goes_the_same_way(other)
            && self.process.dir == other.process.dir
            && self.process.arguments == other.process.arguments
            && variables.all(|name| self.get(name) == other.get(name))
    }

    /// Makes it stand for both.
    pub(super) fn join(&mut self, other: Self) {
        let process = &mut self.process;
        if process.variables != other.process.variables {
            process.variables.join(&other.process.variables);
        }
        if process.dir != other.process.dir {
            process.dir = ANY.into();
        }
        if process.arguments != other.process.arguments {
            process.arguments = [ANY.to_owned(), ANY.to_owned()].into();
        }
        if process.functions != other.process.functions {
            Rc::make_mut(&mut process.functions).extend(other.process.functions.iter());
        }
        process.options.exits_on_error &= other.process.options.exits_on_error;
        if self.outcome.output != other.outcome.output {
            self.outcome.output = Some(ANY.to_owned());
        }
        self.ways.extend(other.ways);
        self.ways = fewest(std::mem::take(&mut self.ways));
    }
}

/// Joins the states that are alike, and if there are too many also those that are less so.
pub(super) fn merged(states: States) -> States {
    let mut states = joined_where(states, State::is_like);
    if states.len() > MAX_STATES {
        states = joined_where(states, State::would_load_the_same);
    }
    if states.len() > MAX_STATES {
        states = joined_where(states, State::goes_the_same_way);
    }
    states
}

/// For the ends of a statement's branches, as they pile up. Merging compares each with all the others.
pub(super) fn merged_if_many(ends: States) -> States {
    if ends.len() > MAX_UNMERGED {
        merged(ends)
    } else {
        ends
    }
}

/// One state for each way that the shell can go on.
pub(super) fn widened(states: States) -> States {
    joined_where(states, State::goes_the_same_way)
}

fn joined_where<'a>(states: States<'a>, belong: fn(&State<'a>, &State<'a>) -> bool) -> States<'a> {
    let mut joined: States = Vec::new();
    for state in states {
        match joined.iter_mut().find(|it| belong(it, &state)) {
            Some(alike) => alike.join(state),
            None => joined.push(state),
        }
    }
    joined
}

/// Leaves out each way that needs all that another needs. If too many remain, it gives what all of them need.
pub(super) fn fewest(mut ways: Vec<LaunchSet>) -> Vec<LaunchSet> {
    ways.sort_unstable();
    let mut kept: Vec<LaunchSet> = Vec::new();
    for way in ways {
        if !kept.iter().any(|&other| way.shared_with(other) == other) {
            kept.push(way);
        }
    }
    if kept.len() > MAX_WAYS {
        return Vec::from_iter(kept.into_iter().reduce(LaunchSet::shared_with));
    }
    kept
}

/// Those that succeeded and those that failed. One of unknown status is in both.
pub(super) fn split(states: States) -> (States, States) {
    let mut succeeded = Vec::new();
    let mut failed = Vec::new();
    for state in states {
        match state.outcome.status {
            Status::Succeeded => succeeded.push(state),
            Status::Failed => failed.push(state),
            Status::Unknown => {
                succeeded.push(state.clone().with_status(Status::Succeeded));
                failed.push(state.with_status(Status::Failed));
            }
        }
    }
    (succeeded, failed)
}
