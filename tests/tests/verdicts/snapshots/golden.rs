//! Compares text with its stored snapshot.

use cudafit_tests::{checkout, process::run_with};
use std::{fs, process::Command};

/// A unified diff from the stored snapshot to `actual`, if they differ.
pub(super) fn mismatch(name: &str, actual: &str) -> Option<String> {
    let file = checkout(&format!("tests/corpus/snapshots/{name}.txt"));
    if std::env::var("UPDATE_SNAPSHOTS").as_deref() == Ok("1") {
        fs::write(&file, actual).unwrap();
    }
    if fs::read_to_string(&file).is_ok_and(|stored| stored == actual) {
        return None;
    }
    let mut diff = Command::new("diff");
    diff.arg("-uN").arg(&file).arg("-");
    let changes = run_with(&mut diff, actual.as_bytes()).stdout;
    Some(format!(
        "{name} differs from its snapshot; UPDATE_SNAPSHOTS=1 accepts this:\n{changes}"
    ))
}
