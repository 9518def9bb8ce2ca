//! The judge's work grows as its input does, and no faster.

use crate::{
    clock::processor_time,
    reports::*,
    shapes::{Input, binaries::*, containers, scripts},
};
use cudafit_compat::{Judge, Verdict};
use std::time::Duration;

/// One large input is timed against this many small ones that add up to it, so that both take
/// about as long and a busy machine slows both alike. Quadratic work would take this many times longer.
const PIECES: usize = 20;
const ALLOWED_RATIO: u32 = 4;

/// Noise only adds time, so the least of several rounds is nearest to the truth.
const ROUNDS: usize = 5;

fn time(input: &Input, repeats: usize, expected: Verdict) -> Duration {
    processor_time(|| {
        for _ in 0..repeats {
            assert_eq!(Judge::new(&input.0, &input.1).on(&h100()).verdict, expected);
        }
    })
}

#[track_caller]
fn assert_linear(make: fn(usize) -> Input, size: usize, expected: Verdict) {
    let small = make(size / PIECES);
    let large = make(size);
    let mut in_pieces = Duration::MAX;
    let mut at_once = Duration::MAX;
    for _ in 0..ROUNDS {
        in_pieces = in_pieces.min(time(&small, PIECES, expected));
        at_once = at_once.min(time(&large, 1, expected));
    }
    assert!(
        at_once < in_pieces * ALLOWED_RATIO,
        "it took {in_pieces:?} in pieces and {at_once:?} at once"
    );
}

#[test]
fn a_build_tree_takes_linear_time() {
    assert_linear(build_tree, 1000, Verdict::Compatible);
}

#[test]
fn independent_programs_take_linear_time() {
    assert_linear(failing_programs, 4000, Verdict::Incompatible);
}

#[test]
fn independent_packages_take_linear_time() {
    assert_linear(failing_packages, 4000, Verdict::Incompatible);
}

#[test]
fn a_program_of_many_libraries_takes_linear_time() {
    assert_linear(program_of_many_libraries, 2000, Verdict::Compatible);
}

#[test]
fn private_copies_of_one_library_take_linear_time() {
    assert_linear(private_copies, 1000, Verdict::Compatible);
}

#[test]
fn programs_that_share_a_hub_take_linear_time() {
    assert_linear(hub, 2000, Verdict::Compatible);
}

#[test]
fn builds_of_one_library_take_linear_time() {
    assert_linear(builds_of_one_library, 2000, Verdict::Compatible);
}

#[test]
fn builds_that_programs_link_by_name_take_linear_time() {
    assert_linear(linked_builds, 4000, Verdict::Compatible);
}

#[test]
fn environments_with_the_same_packages_take_linear_time() {
    assert_linear(environments, 1000, Verdict::Compatible);
}

#[test]
fn extensions_of_one_package_take_linear_time() {
    assert_linear(extensions_of_one_package, 2000, Verdict::Degraded);
}

#[test]
fn bare_cubins_take_linear_time() {
    assert_linear(bare_cubins, 4000, Verdict::Incompatible);
}

#[test]
fn a_long_library_path_takes_linear_time() {
    assert_linear(containers::long_library_path, 2000, Verdict::Compatible);
}

#[test]
fn a_long_entry_point_takes_linear_time() {
    assert_linear(
        containers::entry_point_of_many_words,
        300_000,
        Verdict::Compatible,
    );
}

#[test]
fn a_long_command_takes_linear_time() {
    assert_linear(scripts::one_long_line, 10_000, Verdict::Compatible);
}
