//! Every verdict and message on the saved reports, compared with the files in `tests/corpus/snapshots`.
//!
//! `UPDATE_SNAPSHOTS=1` writes the files anew. Read their diff before committing it.

mod grid;
mod legend;
mod starts;

use cudafit_tests::corpus::{environments, saved_report};

#[test]
fn each_saved_report_is_judged_as_its_snapshot_says() {
    let mut mismatches = Vec::new();
    for name in environments() {
        mismatches.extend(mismatch(&name, &grid::render(&saved_report(&name))));
    }
    assert!(mismatches.is_empty(), "{}", mismatches.join("\n"));
}

#[test]
fn each_start_is_judged_as_its_snapshot_says() {
    if let Some(mismatch) = mismatch("starts", &starts::render()) {
        panic!("{mismatch}");
    }
}

fn mismatch(name: &str, actual: &str) -> Option<String> {
    cudafit_tests::golden::mismatch(&format!("tests/corpus/snapshots/{name}.txt"), actual)
}
