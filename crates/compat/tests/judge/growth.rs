//! The judge's work grows as its input does, and no faster.

use crate::reports::*;
use cudafit_compat::{Container, Judge, Report, Verdict};
use cudafit_facts::BinaryKind;
use std::time::{Duration, Instant};

/// One large input is timed against this many small ones that add up to it, so that both take
/// about as long and a busy machine slows both alike. Quadratic work would take this many times longer.
const PIECES: usize = 20;
const ALLOWED_RATIO: u32 = 4;

/// Noise can spoil one round, but cannot make quadratic work look linear.
const ROUNDS: usize = 5;

type Input = (Report, Container);

fn time(input: &Input, repeats: usize, expected: Verdict) -> Duration {
    let started = Instant::now();
    for _ in 0..repeats {
        assert_eq!(Judge::new(&input.0, &input.1).on(&h100()).verdict, expected);
    }
    started.elapsed()
}

#[track_caller]
fn assert_linear(make: fn(usize) -> Input, size: usize, expected: Verdict) {
    let small = make(size / PIECES);
    let large = make(size);
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        let in_pieces = time(&small, PIECES, expected);
        let at_once = time(&large, 1, expected);
        if at_once < in_pieces * ALLOWED_RATIO {
            return;
        }
        rounds.push((in_pieces, at_once));
    }
    panic!("in pieces and at once it took {rounds:?}");
}

/// Each library needs its five predecessors, and each has a program that loads it.
fn build_tree(size: usize) -> Input {
    let mut report = Report::default();
    for at in 0..size {
        let mut own = library(&format!("/ws/lib/libk{at}.so"), NATIVE);
        own.rpath = Some("$ORIGIN".to_owned());
        own.needed = (at.saturating_sub(5)..at)
            .map(|it| format!("libk{it}.so"))
            .collect();
        let mut test = program(&format!("/ws/bin/t{at}"), "");
        test.rpath = Some("$ORIGIN/../lib".to_owned());
        test.needed = vec![format!("libk{at}.so")];
        report.binaries.extend([own, test]);
    }
    (report, Container::default())
}

fn failing_programs(size: usize) -> Input {
    let mut report = Report::default();
    for at in 0..size {
        report
            .binaries
            .push(program(&format!("/app/t{at}"), TOO_OLD));
    }
    (report, Container::default())
}

/// Half are roots, and each of the others extends one of them.
fn failing_packages(size: usize) -> Input {
    let mut report = Report::default();
    for at in 0..size {
        install(&mut report, &format!("p{at}"), TOO_OLD);
        if at % 2 == 1 {
            report.packages[at].requires.insert(format!("p{}", at - 1));
        }
    }
    (report, Container::default())
}

fn program_of_many_libraries(size: usize) -> Input {
    let mut report = Report::default();
    let mut server = program("/app/server", "");
    for at in 0..size {
        server.needed.push(format!("libk{at}.so"));
        report
            .binaries
            .push(library(&format!("/usr/lib/libk{at}.so"), NATIVE));
    }
    report.binaries.push(server);
    (report, running("/app/server"))
}

fn long_command(words: usize) -> Input {
    (
        image(&[("engine", NATIVE)]),
        running(&"LD_PRELOAD ".repeat(words)),
    )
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
fn a_long_command_takes_linear_time() {
    assert_linear(long_command, 20_000, Verdict::Compatible);
}

#[test]
fn entry_points_that_are_too_many_to_try_are_a_doubt() {
    for (size, verdict) in [(30, Verdict::Incompatible), (1000, Verdict::Degraded)] {
        let (mut report, container) = build_tree(size);
        report.binaries[0].needed.push("libcublas.so.12".to_owned());
        let judgement = Judge::new(&report, &container).on(&h100());
        assert_eq!(judgement.verdict, verdict);
        let is_doubted = judgement.findings[0].message.contains("too many programs");
        assert_eq!(is_doubted, verdict == Verdict::Degraded);
    }
}

#[test]
fn libraries_that_are_too_many_to_load_are_a_doubt_and_kernels_are_still_judged() {
    // Each program is a root that loads the whole chain of libraries below it.
    let (mut report, container) = build_tree(1000);
    for binary in &mut report.binaries {
        binary.kernels.clear();
        if binary.kind == BinaryKind::Program {
            binary.kernels = program("", TOO_OLD).kernels;
            binary.needed.push("libcublas.so.12".to_owned());
        }
    }
    let judge = Judge::new(&report, &container);
    let judgement = judge.on(&node("A100", "570"));
    assert_eq!(judgement.verdict, Verdict::Degraded);
    let mut messages = judgement.findings.iter().map(|finding| &finding.message);
    assert!(messages.any(|message| message.contains("too many libraries")));

    assert_eq!(judge.on(&h100()).verdict, Verdict::Incompatible);
}
