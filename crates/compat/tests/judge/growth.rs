//! The judge's work grows as its input does, and no faster.

use crate::reports::*;
use cudafit_compat::{Container, Judge, Report, Verdict};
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
pub(crate) fn build_tree(size: usize) -> Input {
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

/// Each build has a program that links it, and the first program links the last build.
fn linked_builds(size: usize) -> Input {
    let (mut report, container) = builds_of_one_library(size);
    for at in (0..size).rev() {
        let mut run = program(&format!("/bin/t{at}"), "");
        run.needed = vec![format!("libk_sm{at}.so")];
        report.binaries.push(run);
    }
    (report, container)
}

/// Each has an engine, and an extension that requires and links it.
fn environments(size: usize) -> Input {
    let mut report = Report::default();
    for at in 0..size {
        let site = format!("/envs/e{at}/lib/python3.11/site-packages");
        install_in(&mut report, &site, "engine", NATIVE);
        let extension = install_in(&mut report, &site, "extension", NATIVE);
        extension.needed = vec!["libengine.so".to_owned()];
        let package = report.packages.last_mut().unwrap();
        package.requires.insert("engine".to_owned());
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
fn builds_that_programs_link_by_name_take_linear_time() {
    assert_linear(linked_builds, 4000, Verdict::Compatible);
}

#[test]
fn environments_with_the_same_packages_take_linear_time() {
    assert_linear(environments, 1000, Verdict::Compatible);
}

#[test]
fn a_long_command_takes_linear_time() {
    assert_linear(long_command, 20_000, Verdict::Compatible);
}
