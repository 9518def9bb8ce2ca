//! Shell completion, for the program by itself and after `kubectl`.

use crate::{cli::Cli, output::Answer};
use clap::CommandFactory;

/// kubectl completes a plugin's arguments by running the program of this name.
pub(crate) const KUBECTL_HELPER: &str = "kubectl_complete-cudafit";

/// Print a completion script for the command kubectl-cudafit
#[derive(clap::Args)]
#[command(after_help = "Examples:
  source <(kubectl-cudafit completion bash)

For `kubectl cudafit`, kubectl's own completion needs only this link on the PATH:
  ln -s \"$(command -v kubectl-cudafit)\" ~/.local/bin/kubectl_complete-cudafit")]
pub(crate) struct Arguments {
    shell: clap_complete::Shell,
}

pub(crate) fn script(arguments: &Arguments) -> Answer {
    let mut script = Vec::new();
    clap_complete::generate(
        arguments.shell,
        &mut Cli::command(),
        "kubectl-cudafit",
        &mut script,
    );
    Answer::of(String::from_utf8_lossy(&script).into_owned())
}

/// In kubectl's protocol: one candidate to a line, then `:4`, or `:0` to let the shell offer files.
pub(crate) fn candidates(words: &[String]) -> Answer {
    let mut root = Cli::command();
    root.build();
    let (partial, earlier) = words
        .split_last()
        .map_or(("", words), |(last, earlier)| (last, earlier));
    let command = earlier
        .iter()
        .find_map(|word| root.find_subcommand(word))
        .unwrap_or(&root);
    let previous = earlier.last().cloned().unwrap_or_default();
    let awaiting = command
        .get_arguments()
        .find(|flag| flag.get_action().takes_values() && spellings(flag).contains(&previous));
    let mut all: Vec<String> = match awaiting {
        Some(flag) => flag
            .get_possible_values()
            .iter()
            .map(|value| value.get_name().to_owned())
            .collect(),
        None if partial.starts_with('-') => command.get_arguments().flat_map(spellings).collect(),
        None => command
            .get_subcommands()
            .filter(|it| !it.is_hide_set())
            .map(|it| it.get_name().to_owned())
            .collect(),
    };
    all.retain(|candidate| candidate.starts_with(partial));
    all.push(if all.is_empty() { ":0" } else { ":4" }.to_owned());
    Answer::of(all.join("\n") + "\n")
}

fn spellings(flag: &clap::Arg) -> Vec<String> {
    let long = flag.get_long().map(|long| format!("--{long}"));
    let short = flag.get_short().map(|short| format!("-{short}"));
    long.into_iter().chain(short).collect()
}
