//! The command reference, from the same definitions as `--help`.

use crate::{cli::Cli, output::Answer};
use clap::CommandFactory;

pub(crate) fn markdown() -> Answer {
    let mut root = Cli::command()
        .disable_help_subcommand(true)
        .mut_subcommands(|it| it.mut_args(|flag| flag.hide_env_values(true)));
    root.build();
    let mut page = format!(
        "# Commands\n\nGenerated from `kubectl cudafit --help` by `make generate`.\n\n{}",
        block(&root)
    );
    for command in root
        .get_subcommands()
        .filter(|command| !command.is_hide_set())
    {
        page += &format!("\n## {}\n\n{}", command.get_name(), block(command));
    }
    Answer::of(page)
}

fn block(command: &clap::Command) -> String {
    let help = command.clone().render_help().to_string();
    let trimmed: String = help
        .lines()
        .map(|line| format!("{}\n", line.trim_end()))
        .collect();
    format!("```text\n{trimmed}```\n")
}
