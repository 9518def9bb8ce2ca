//! Generated starts are really run, with bash and Python, and what they load is compared with what we predict.
//!
//! `STARTS_SEED`, from 0 to 255, gives other starts, and `--nocapture` shows the figures.

mod application;
mod command;
mod editables;
mod engines;
mod names;
mod path_editors;
mod python;
mod rescues;
mod stage;
mod stars;
mod world;

use crate::prelude::*;
use cudafit_compat::{Certainty, Container, Judge, Judgement, Node, Report};
use cudafit_tests::dice::Dice;
use cudafit_tests::process::run;
use std::{collections::BTreeMap, fs, process::Command};

const ENGINES: [&str; 2] = ["alpha", "beta"];
const WORLDS: usize = 24;
const STARTS_IN_EACH: usize = 25;
const LEAST_SHARE_FORETOLD: f64 = 0.9;
/// Without these three, counting every engine and calling every failure likely would pass.
const LEAST_SHARE_PROVEN: f64 = 0.5;
const MOST_FALSE_ALARMS: f64 = 0.2;
const LEAST_SHARE_EXACT: f64 = 0.6;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fate {
    Ran,
    /// An engine failed, and either the start did too, or no other engine did the work.
    Failed,
    /// For a reason that is none of ours, such as a module that is not installed.
    Broke,
}

/// What a start really did.
#[derive(Debug)]
struct Reality {
    succeeded: bool,
    /// Whether a Python died for want of a module. A pipe or a later command hides that from the exit status.
    lacked_module: bool,
    /// Each is an event and an engine with its version.
    events: Vec<(String, String)>,
}

impl Reality {
    fn of(container: &Container, root: &Rootfs) -> Self {
        root.file("events", "");
        let mut command = Command::new(&container.command[0]);
        command
            .args(&container.command[1..])
            .current_dir(container.working_dir.as_ref().unwrap())
            .env_clear()
            .env("EVENTS", root.path("events"));
        for (name, value) in &container.env {
            command.env(name, value.as_ref().unwrap());
        }
        let output = run(&mut command);
        let events = fs::read_to_string(root.path("events")).unwrap();
        let pairs = events.lines().map(|line| line.split_once(' ').unwrap());
        Self {
            succeeded: output.status == Some(0),
            lacked_module: output.stderr.contains("ModuleNotFoundError"),
            events: pairs.map(|(a, b)| (a.to_owned(), b.to_owned())).collect(),
        }
    }

    fn engines(&self, event: &str) -> Vec<&str> {
        let matching = self.events.iter().filter(|(it, _)| it == event);
        matching.map(|(_, engine)| engine.as_str()).collect()
    }

    fn fate(&self) -> Fate {
        let did_not_load = self.engines("loaded").len() < self.engines("imported").len();
        let some_failed = did_not_load || !self.engines("failed").is_empty();
        let some_computed = !self.engines("computed").is_empty();
        match (self.succeeded, some_failed) {
            (true, false) if self.lacked_module && !some_computed => Fate::Broke,
            (true, false) => Fate::Ran,
            (true, true) if some_computed => Fate::Ran,
            (_, true) => Fate::Failed,
            (false, false) => Fate::Broke,
        }
    }
}

/// What is wrong with a prediction, if anything is.
fn fault(judge: &Judge, judgement: &Judgement, reality: &Reality) -> Option<String> {
    let counted = judge.grounds().counted;
    let imported = reality.engines("imported");
    for engine in &imported {
        if counted.iter().all(|(name, _)| name != engine) {
            return Some(format!("{engine} was imported, and does not count"));
        }
    }
    let is_proven = judgement.certainty() == Certainty::Proven;
    (is_proven && reality.fate() == Fate::Ran).then(|| "it ran, and was proven to fail".to_owned())
}

#[derive(Default)]
struct Tally {
    counts: BTreeMap<(Fate, Certainty), usize>,
    /// The starts that imported every engine that counts.
    exact: usize,
    faults: Vec<String>,
}

impl Tally {
    fn add(&mut self, container: &Container, report: &Report, root: &Rootfs) {
        let node = Node::new("H100".parse().unwrap(), "550".parse().unwrap());
        let judge = Judge::new(report, container);
        let judgement = judge.on(&node);
        let reality = Reality::of(container, root);
        let key = (reality.fate(), judgement.certainty());
        *self.counts.entry(key).or_default() += 1;
        let imported = reality.engines("imported");
        let mut counted = judge.grounds().counted.into_iter();
        self.exact += usize::from(counted.all(|(name, _)| imported.contains(&name.as_str())));
        if let Some(fault) = fault(&judge, &judgement, &reality) {
            let dir = container.working_dir.as_ref().unwrap();
            let files = run(Command::new("grep").args(["-rI", "", "."]).current_dir(dir)).stdout;
            let grounds = judge.grounds();
            self.faults.push(format!(
                "{fault}\n{container:?}\n{files}{reality:?}\n{grounds:?}\n{judgement:?}"
            ));
        }
    }

    /// Among the starts with this fate, of those that were at least so sure to fail.
    fn share(&self, fate: Fate, least: Certainty) -> f64 {
        self.count(fate, least) as f64 / self.count(fate, Certainty::Possible) as f64
    }

    fn count(&self, fate: Fate, least: Certainty) -> usize {
        let counts = self.counts.range((fate, least)..=(fate, Certainty::Proven));
        counts.map(|(_, count)| count).sum()
    }
}

#[test]
fn nothing_that_runs_is_proven_to_fail_and_most_failures_are_foretold() {
    let seed = std::env::var("STARTS_SEED").map_or(0, |seed| seed.parse().unwrap());
    let dice = &mut Dice::new(seed);
    let python = python::Python::find();
    let engines = engines::Engines::compile();
    let mut tally = Tally::default();
    for _ in 0..WORLDS {
        let root = &world::generate(&python, &engines, dice);
        let mut containers = Vec::new();
        for number in 0..STARTS_IN_EACH {
            let app = &format!("srv/app{number}");
            application::generate(root, app, dice);
            containers.push(command::Generator { root, app, dice }.container());
        }
        let report = world::scan(root);
        for container in &containers {
            tally.add(container, &report, root);
        }
    }

    let total = WORLDS * STARTS_IN_EACH;
    println!("{:?}\n{} of {total} are exact", tally.counts, tally.exact);
    assert!(tally.faults.is_empty(), "{}", tally.faults.join("\n\n"));
    assert!(tally.share(Fate::Failed, Certainty::Likely) > LEAST_SHARE_FORETOLD);
    assert!(tally.share(Fate::Failed, Certainty::Proven) > LEAST_SHARE_PROVEN);
    assert!(tally.share(Fate::Ran, Certainty::Likely) < MOST_FALSE_ALARMS);
    assert!(tally.exact as f64 / total as f64 > LEAST_SHARE_EXACT);
    for fate in [Fate::Ran, Fate::Failed] {
        let count = tally.count(fate, Certainty::Possible);
        assert!(count > total / 4, "only {count} starts {fate:?}");
    }
}
