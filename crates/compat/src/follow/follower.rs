//! What is shared while one start is followed: the launches so far, and the budget.

use super::{
    Changes, Course, Disk, Launch, LaunchSet, Opacity, PythonRun, Setting, Target,
    disk::MAX_PATH_BYTES,
    python::{EntryPoint, SysPath},
    state::{self, State, States, Status},
    variables::{ANY, Inherited, Variables},
};
use crate::{
    doubt::Doubt,
    index::Files,
    trail::{Link, Trail},
};
use cudafit_facts::{
    path,
    software::{python::Module, shell::Block},
};
use std::rc::Rc;
use typed_arena::Arena;

/// About one for each command in each state, each look at a path, and each [`BYTES_PER_STEP`] of text. A login shell
/// with conda takes some two thousand.
const STEP_BUDGET: usize = 60_000;
pub(super) const BYTES_PER_STEP: usize = 64;

/// Parsing costs this many steps for each of those.
const PARSE_FACTOR: usize = 16;

/// And this many for each character that may end a command or start an expansion, since those make large trees.
const STEPS_PER_MARK: usize = 4;
const MARKS: [char; 6] = ['\n', ';', '|', '&', '$', '`'];

/// What one step is in those of the judge's whole budget, besides the look-ups that it makes.
const BUDGET_STEPS_PER_STEP: usize = 64;

/// A word costs as much as this many bytes, besides its own.
const WORD_BYTES: usize = 4;

/// Comparing text is this many times faster than copying it.
const COMPARISONS_PER_COPY: usize = 16;

/// Of statements, functions, scripts and wrappers within each other. It keeps the stack small.
const MAX_DEPTH: usize = 64;

/// What a command reads.
#[derive(Debug, Clone, Default)]
pub(super) enum Input {
    /// The container's own input.
    #[default]
    Terminal,
    Unknown,
    File(String),
    Text(Rc<str>),
}

/// What holds for the statements that are being followed, whatever their state.
#[derive(Debug, Clone, Default)]
pub(super) struct Context<'a> {
    pub(super) trail: Trail,
    pub(super) input: Input,
    /// What the command hands to Python, where the scanner has read that already.
    pub(super) python: Option<&'a Module>,
    /// The path of the script, as `BASH_SOURCE` has it.
    pub(super) script: Rc<str>,
    /// Their status is tested, so `set -e` does not apply.
    pub(super) is_tested: bool,
    pub(super) is_in_function: bool,
    /// Python code starts them, in a function that may never be called.
    pub(super) is_incidental: bool,
    depth: usize,
}

pub(super) struct Follower<'a> {
    pub(super) files: &'a Files<'a>,
    pub(super) disk: &'a Disk<'a>,
    pub(super) inherited: &'a Inherited<'a>,
    pub(super) context: Context<'a>,
    /// Of every way at once: what one branch installs is a doubt for the others too.
    pub(super) changes: Changes,
    /// The same script is often started in several states.
    pub(super) python_runs: Vec<(SysPath, Vec<EntryPoint<'a>>, Rc<PythonRun>)>,
    /// The variables that the functions in progress have declared local.
    pub(super) locals: Vec<String>,
    /// A chore that may be all that the container is for, such as `sleep 60` or `make`.
    pub(super) lasting_chore: Option<String>,
    /// About a Python file that was run unread. It may have done anything for what comes after them.
    pub(super) unread_script: Option<Doubt>,
    parsed: &'a Arena<Block>,
    launches: Vec<Launch>,
    steps_left: usize,
    is_cut_short: bool,
}

impl<'a> Follower<'a> {
    pub(super) fn new(
        files: &'a Files<'a>,
        disk: &'a Disk<'a>,
        inherited: &'a Inherited<'a>,
        parsed: &'a Arena<Block>,
    ) -> Self {
        Self {
            files,
            disk,
            inherited,
            context: Context::default(),
            changes: Changes::default(),
            python_runs: Vec::new(),
            locals: Vec::new(),
            lasting_chore: None,
            unread_script: None,
            parsed,
            launches: Vec::new(),
            steps_left: STEP_BUDGET,
            is_cut_short: false,
        }
    }

    pub(super) fn follow(mut self, argv: &[String], dir: &str) -> Course {
        let mut dir = path::clean(dir);
        if dir.len() > MAX_PATH_BYTES {
            ANY.clone_into(&mut dir);
        }
        let first = State::new(Variables::new(self.inherited), &dir);
        let mut ends = if argv.is_empty() {
            self.launch_contents(true, first.clone())
        } else {
            self.execute(argv, first.clone())
        };
        ends.retain(State::has_gone_well);
        let name = argv.first().map_or("", String::as_str);
        if self.is_cut_short || ends.is_empty() {
            self.launches.truncate(LaunchSet::CAPACITY - 1);
            self.launch_opaque(name, Opacity::Unseen, first);
        } else if self.launches.is_empty()
            && let Some(name) = self.lasting_chore.take()
        {
            self.launch_opaque(&name, Opacity::Idle, first);
        }
        let ways = ends.into_iter().flat_map(|end| end.ways);
        Course {
            launches: self.launches,
            ways: state::fewest(ways.collect()),
            is_cut_short: self.is_cut_short,
        }
    }

    /// False if the budget is spent. Then nothing more is followed.
    pub(super) fn spend(&mut self, steps: usize) -> bool {
        let budget = self.files.budget;
        budget.spend(BUDGET_STEPS_PER_STEP * steps.min(self.steps_left));
        self.is_cut_short |= steps > self.steps_left || budget.is_spent();
        self.steps_left = self.steps_left.saturating_sub(steps);
        !self.is_cut_short
    }

    pub(super) fn is_cut_short(&self) -> bool {
        self.is_cut_short || self.files.budget.is_spent()
    }

    /// For copying them.
    pub(super) fn pay_for_words(&mut self, words: &[String]) {
        let bytes: usize = words.iter().map(|word| WORD_BYTES + word.len()).sum();
        self.spend(bytes / BYTES_PER_STEP);
    }

    /// Follows something one level deeper. Whatever it changes in the context is put back.
    pub(super) fn within(&mut self, step: impl FnOnce(&mut Self) -> States<'a>) -> States<'a> {
        self.is_cut_short |= self.context.depth >= MAX_DEPTH;
        if !self.spend(1) {
            return Vec::new();
        }
        let outer = self.context.clone();
        self.context.depth += 1;
        let states = step(self);
        self.context = outer;
        states
    }

    pub(super) fn note(&mut self, link: Link, target: &str) {
        self.context.trail = self.context.trail.then(link, target);
    }

    /// `None` if it is malformed or too long.
    pub(super) fn parse_shell(&mut self, text: &str) -> Option<&'a Block> {
        let marks = text.matches(MARKS).count();
        if !self.spend(PARSE_FACTOR * (1 + text.len() / BYTES_PER_STEP) + STEPS_PER_MARK * marks) {
            return None;
        }
        Some(self.parsed.alloc(cudafit_source::shell::parse(text)?))
    }

    /// The state in which it succeeds, and the one in which it fails.
    pub(super) fn launch(&mut self, target: Target, mut state: State<'a>) -> States<'a> {
        let Some(at) = self.record(target, &state) else {
            return Vec::new();
        };
        state.print(ANY);
        let mut failed = state.clone().with_status(Status::Failed);
        failed.outcome.has_lost_work = true;
        let mut succeeded = state.with_status(Status::Succeeded);
        succeeded.outcome.has_lost_work = false;
        for way in &mut succeeded.ways {
            *way = way.with(at);
        }
        vec![succeeded, failed]
    }

    pub(super) fn launch_opaque(
        &mut self,
        name: &str,
        opacity: Opacity,
        state: State<'a>,
    ) -> States<'a> {
        let target = Target::Opaque {
            name: name.to_owned(),
            opacity,
            sys_path: self.usual_sys_path(&state),
        };
        self.launch(target, state)
    }

    pub(super) fn launch_contents(&mut self, is_settled: bool, state: State<'a>) -> States<'a> {
        let target = Target::Contents {
            sys_path: self.usual_sys_path(&state),
            is_settled,
        };
        self.launch(target, state)
    }

    /// Gives its place in the list.
    fn record(&mut self, target: Target, state: &State) -> Option<usize> {
        let setting = self.setting_of(state);
        self.pay_for_comparing(&target, &setting);
        let mut changes = self.changes.clone();
        let is_unread_itself = matches!(&target, Target::Python(run) if run.unread.is_some());
        if !is_unread_itself && let Some(doubt) = &self.unread_script {
            changes.doubt(doubt.clone());
        }
        let mut known = self.launches.iter();
        if let Some(at) = known.position(|it| it.target == target && it.setting == setting) {
            self.launches[at].changes = changes;
            return Some(at);
        }
        if self.launches.len() == LaunchSet::CAPACITY {
            self.is_cut_short = true;
            return None;
        }
        let bytes = changes.names().map(String::len).sum();
        self.files.budget.keep(bytes);
        self.launches.push(Launch {
            target,
            setting,
            changes,
            trail: self.context.trail.clone(),
        });
        Some(self.launches.len() - 1)
    }

    /// For copying the changes so far, and for comparing a launch with those before it.
    fn pay_for_comparing(&self, target: &Target, setting: &Setting) {
        let budget = self.files.budget;
        for name in self.changes.names() {
            budget.look_up(name.len());
        }
        let values = setting.changed.values().flatten();
        let mut bytes = setting.working_dir.len() + values.map(String::len).sum::<usize>();
        if let Target::Opaque { sys_path, .. } | Target::Contents { sys_path, .. } = target {
            bytes += sys_path.bytes();
        }
        budget.look_up(bytes * (1 + self.launches.len() / COMPARISONS_PER_COPY));
    }

    fn setting_of(&self, state: &State) -> Setting {
        let mut setting = Setting {
            working_dir: state.process.dir.to_string(),
            ..Setting::default()
        };
        for &name in Setting::VARIABLES {
            let value = state.get(name);
            if value != self.inherited.get(name) {
                setting.changed.insert(name, value.map(str::to_owned));
            }
        }
        setting
    }
}
