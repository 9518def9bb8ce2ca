//! The commands, flags, values and variables that the programs' help lists.

use crate::{record::Record, release::Release};
use cudafit_tests::{binary, process::run};
use std::process::Command;

const PROGRAMS: [&str; 3] = ["kubectl-cudafit", "cudafit-operator", "cudafit-node-probe"];

/// A flag's line is indented by less than this, and a description on a line of its own by this much.
const CONTINUATION: &str = "\n          ";

#[test]
fn every_command_and_flag_is_still_offered() {
    for release in Release::all() {
        let mut record = Record::default();
        for program in PROGRAMS {
            observe(&[program], &mut record);
        }
        release.assert_kept("flags", record);
    }
}

/// Takes a program and the words that name one of its commands, and goes on to the commands below that.
fn observe(words: &[&str], record: &mut Record) {
    let mut command = Command::new(binary(words[0]));
    let help = run(command.env_clear().args(&words[1..]).arg("-h")).success();
    for line in help.replace(CONTINUATION, "  ").lines() {
        if line.trim_start().starts_with('-') {
            record.add_all(&words.join(" "), facts_of_flag(line.trim_start()));
        }
    }
    for name in commands(&help) {
        observe(&[words, &[name]].concat(), record);
    }
}

/// All but `help`, which takes no flags.
fn commands(help: &str) -> Vec<&str> {
    let section = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names = section.map_while(|line| line.split_whitespace().next());
    names.filter(|name| *name != "help").collect()
}

/// From a line such as `-o, --output <FORMAT>  The format [default: text] [possible values: text, json]`.
fn facts_of_flag(line: &str) -> Vec<String> {
    let (usage, description) = line.split_once("  ").unwrap_or((line, ""));
    let mut facts = Vec::new();
    let long = usage
        .split(' ')
        .find(|word| word.starts_with("--"))
        .unwrap();
    if let Some((short, _)) = usage.split_once(", ") {
        facts.push(format!("{long} is also {short}"));
    }
    if usage.contains('<') {
        facts.push(format!("{long} takes a value"));
    } else {
        facts.push(format!("{long} takes no value"));
    }
    if let Some(default) = note(description, "default") {
        facts.push(format!("{long} defaults to {default}"));
    }
    if let Some(variable) = note(description, "env") {
        facts.push(format!("{long} reads {}", variable.trim_end_matches('=')));
    }
    if let Some(values) = note(description, "possible values") {
        facts.extend(
            values
                .split(", ")
                .map(|value| format!("{long} accepts {value}")),
        );
    }
    facts
}

/// The text of `[NAME: text]`.
fn note<'a>(description: &'a str, name: &str) -> Option<&'a str> {
    let (_, rest) = description.split_once(&format!("[{name}: "))?;
    rest.split(']').next()
}
