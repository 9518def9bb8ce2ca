//! The judge's work grows as its input does, and no faster.

use crate::reports::*;
use cudafit_compat::{Container, Judge, Report, Verdict};
use cudafit_facts::BinaryKind;
use std::time::{Duration, Instant};

/// One large input is timed against this many small ones that add up to it, so that both take
/// about as long and a busy machine slows both alike. Quadratic work would take this many times longer.
const PIECES: usize = 20;
const ALLOWED_RATIO: u32 = 4;

/// Noise only adds time, so the least of several rounds is nearest to the truth.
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

/// Each directory has a program and its own copy of one library.
fn private_copies(size: usize) -> Input {
    let mut report = Report::default();
    for at in 0..size {
        let mut run = program(&format!("/app/a{at}/run"), NATIVE);
        run.rpath = Some("$ORIGIN".to_owned());
        run.needed = vec!["libk.so".to_owned()];
        report
            .binaries
            .extend([library(&format!("/app/a{at}/libk.so"), NATIVE), run]);
    }
    (report, Container::default())
}

/// Every program links one library, which needs all the others.
fn hub(size: usize) -> Input {
    let mut report = Report::default();
    let mut hub = library("/lib/libhub.so", "");
    for at in 0..size {
        hub.needed.push(format!("libk{at}.so"));
        let mut test = program(&format!("/bin/t{at}"), "");
        test.needed = vec!["libhub.so".to_owned()];
        report
            .binaries
            .extend([library(&format!("/lib/libk{at}.so"), NATIVE), test]);
    }
    report.binaries.push(hub);
    (report, Container::default())
}

fn builds_of_one_library(size: usize) -> Input {
    let mut report = Report::default();
    for at in 0..size {
        report
            .binaries
            .push(library(&format!("/lib/libk_sm{at}.so"), NATIVE));
    }
    (report, Container::default())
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

/// Each program is a root, and together they load more files than the loader follows.
fn programs_beyond_the_bound(kernels: &str) -> Report {
    let (mut report, _) = build_tree(800);
    for binary in &mut report.binaries {
        binary.kernels.clear();
        if binary.kind == BinaryKind::Program {
            binary.kernels = program("", kernels).kernels;
        }
    }
    report
}

#[test]
fn roots_that_were_picked_beyond_the_bound_are_a_doubt() {
    let report = programs_beyond_the_bound(TOO_OLD);
    let programs: Vec<String> = (0..800).map(|at| format!("/ws/bin/t{at}")).collect();
    let judgement = Judge::new(&report, &running(&programs.join("; "))).on(&h100());
    assert_eq!(judgement.verdict, Verdict::Degraded);
    assert!(judgement.findings[0].message.contains("too many libraries"));
}

#[test]
fn a_driver_that_was_opened_beyond_the_bound_is_a_doubt() {
    let mut report = programs_beyond_the_bound(NATIVE);
    let mut stub = library("/ws/lib/libcuda.so.1", "");
    stub.size = 66_000;
    report.binaries.push(stub);
    let judgement = judge(&report).on(&h100());
    assert_eq!(summary(&judgement), "degraded: warning StubDriver");
    assert!(judgement.findings[0].message.contains("too many libraries"));
}
