//! Has other people's programs read what the plugin writes.

use crate::{checkout, process::run_with, tool};
use std::process::Command;

fn read_as(format: &str, text: &str) -> crate::process::Output {
    let mut command = Command::new(tool("formats/bin/python"));
    command.arg(checkout("tests/src/formats.py")).arg(format);
    run_with(&mut command, text.as_bytes())
}

/// What OASIS's schema has against a log. It is empty for a valid one.
pub fn sarif_errors(log: &str) -> String {
    read_as("sarif", log).success()
}

/// As GitHub's own parser renders it.
pub fn html_of_markdown(markdown: &str) -> String {
    read_as("markdown", markdown).success()
}
