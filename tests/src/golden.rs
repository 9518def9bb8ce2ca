//! Compares text with a stored copy. `UPDATE_SNAPSHOTS=1` rewrites the copy.

use crate::{
    checkout,
    process::{Output, run_with},
};
use std::{fs, process::Command};

/// What stands for a test's registry, whose port differs from run to run.
pub const REGISTRY: &str = "registry.example.com";

/// A command as a terminal shows it, with its exit status.
pub fn transcript(command: &str, output: &Output) -> String {
    let status = output.status.unwrap();
    format!(
        "$ {command}\n{}{}[exit status {status}]\n",
        output.stderr, output.stdout
    )
}

/// A unified diff from the file at this path in the checkout to `actual`, if they differ.
pub fn mismatch(path: &str, actual: &str) -> Option<String> {
    let file = checkout(path);
    if std::env::var("UPDATE_SNAPSHOTS").as_deref() == Ok("1") {
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, actual).unwrap();
    }
    if fs::read_to_string(&file).is_ok_and(|stored| stored == actual) {
        return None;
    }
    let mut diff = Command::new("diff");
    diff.arg("-uN").arg(&file).arg("-");
    let changes = run_with(&mut diff, actual.as_bytes()).stdout;
    Some(format!(
        "{path} is not what came out; UPDATE_SNAPSHOTS=1 accepts this:\n{changes}"
    ))
}

/// For what people read. `name` is a file's below `tests/golden`.
#[track_caller]
pub fn assert_matches(name: &str, actual: &str) {
    if let Some(difference) = mismatch(&format!("tests/golden/{name}"), actual) {
        panic!("{difference}");
    }
}
