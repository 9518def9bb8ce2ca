//! Shell text that makes much work of few words.

use super::{Input, joined, numbered};
use crate::reports::*;
use cudafit_facts::software::{Body, Script};

fn of(script: &str) -> Input {
    let mut report = image(&[("engine", NATIVE)]);
    report.software.get_or_insert_default();
    (report, running(script))
}

/// The scanner has parsed it, so all the steps are left for following it.
fn in_image(text: &str) -> Input {
    let (mut report, container) = of(". /start.sh");
    let script = Script {
        interpreter: Vec::new(),
        body: Body::Shell(cudafit_source::shell::parse(text).unwrap()),
    };
    let scripts = &mut report.software.get_or_insert_default().scripts;
    scripts.insert("/start.sh".to_owned(), script);
    (report, container)
}

/// It goes round until the steps are spent.
fn repeated(command: &str) -> String {
    let items = joined("#", 300, " ");
    format!("for i in {items}; do for j in {items}; do {command}; done; done")
}

fn with_arguments(script: &str, count: usize) -> Input {
    let (report, mut container) = of(script);
    container.args = numbered("#", count).collect();
    (report, container)
}

pub(crate) fn one_long_line(words: usize) -> Input {
    of(&"LD_PRELOAD ".repeat(words))
}

pub(crate) fn short_words(count: usize) -> Input {
    of(&"a ".repeat(count))
}

pub(crate) fn many_commands(count: usize) -> Input {
    of(&"a;".repeat(count))
}

pub(crate) fn long_pipeline(stages: usize) -> Input {
    of(&joined(":", stages, "|"))
}

pub(crate) fn shifted_arguments(count: usize) -> Input {
    with_arguments(&repeated("shift"), count)
}

pub(crate) fn sliced_arguments(count: usize) -> Input {
    with_arguments(&repeated(&"a=${@:1:1} ".repeat(100)), count)
}

/// Each arm leaves a state of its own, with a copy of every variable.
pub(crate) fn arms_of_a_case(count: usize) -> Input {
    let variables = joined("v#=", count / 10, " ");
    let arms = joined("*#) a=#;;", count, "\n");
    in_image(&format!("{variables}\ncase $(date) in\n{arms}\nesac"))
}

pub(crate) fn branches_of_an_if(count: usize) -> Input {
    let branches = joined("elif ((x)); then a=#", count, "\n");
    in_image(&format!("if ((x)); then :\n{branches}\nfi"))
}

pub(crate) fn many_functions(count: usize) -> Input {
    let functions = joined("f#(){ :;}", count, "\n");
    in_image(&format!("{functions}\n{}", repeated("(g(){ :;})")))
}

pub(crate) fn exported_arguments(count: usize) -> Input {
    with_arguments("export $@; for a; do cd /; done", count)
}

pub(crate) fn long_separators(bytes: usize) -> Input {
    let words = "a ".repeat(bytes);
    let script = format!(
        "IFS={}; {}",
        "é".repeat(bytes),
        repeated(&format!(": $A {words}"))
    );
    let (report, mut container) = of(&script);
    container
        .env
        .insert("A".to_owned(), Some("è".repeat(bytes)));
    (report, container)
}

pub(crate) fn long_written_names(bytes: usize) -> Input {
    let writes = joined(": >$A#", 128, "\n");
    let (report, mut container) = of(&format!("{writes}\n{}", repeated("/usr/bin/node")));
    container
        .env
        .insert("A".to_owned(), Some("/a".repeat(bytes / 2)));
    (report, container)
}

pub(crate) fn hidden_prefixes(count: usize) -> Input {
    let (report, mut container) = of(&repeated(&format!(": {}", joined("$U#", 100, " "))));
    container.hidden_env_prefixes = numbered("P#", count).collect();
    (report, container)
}

pub(crate) fn long_working_dir(bytes: usize) -> Input {
    let (report, mut container) = of(&repeated("true"));
    container.working_dir = Some("/a".repeat(bytes / 2));
    let path = joined("#", 255, ":");
    container.env.insert("PATH".to_owned(), Some(path));
    (report, container)
}

pub(crate) fn deep_search_path(entries: usize) -> Input {
    let (report, mut container) = long_working_dir(4000);
    let path = joined("#", entries, ":");
    container.env.insert("PATH".to_owned(), Some(path));
    container.mounts.push("/a".repeat(2000) + "/data");
    (report, container)
}
