//! The judge's work is bounded, and nothing beyond a bound is held against an image.

use crate::{
    reports::*,
    shapes::binaries::{
        build_tree, failing_programs, programs_beside_drivers, programs_that_lack_a_library,
        programs_that_link_everything,
    },
};
use cudafit_compat::{Certainty, Code, Container, Judge, Report, Severities, Severity, Verdict};
use cudafit_facts::{Binary, BinaryKind};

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
fn programs_beyond_the_bound(count: usize, kernels: &str) -> Report {
    let (mut report, _) = build_tree(count);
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
    let report = programs_beyond_the_bound(5000, TOO_OLD);
    let programs: Vec<String> = (4940..5000).map(|at| format!("/ws/bin/t{at}")).collect();
    let judgement = Judge::new(&report, &running(&programs.join("; "))).on(&h100());
    assert_eq!(judgement.verdict, Verdict::Degraded);
    assert!(judgement.findings[0].message.contains("too many libraries"));
}

#[test]
fn a_driver_that_was_opened_beyond_the_bound_is_a_doubt() {
    let mut report = programs_beyond_the_bound(800, NATIVE);
    let mut stub = library("/ws/lib/libcuda.so.1", "");
    stub.size = 66_000;
    report.binaries.push(stub);
    let judgement = judge(&report).on(&h100());
    assert_eq!(summary(&judgement), "degraded: warning StubDriver");
    assert!(judgement.findings[0].message.contains("too many libraries"));
}

#[test]
fn a_back_end_that_may_be_linked_beyond_the_bound_is_a_doubt() {
    let strict = Severities::from([(Code::CpuOnlyBuild, Severity::Error)]);
    for (size, verdict) in [(30, Verdict::Incompatible), (800, Verdict::Degraded)] {
        let (mut report, container) = build_tree(size);
        for binary in &mut report.binaries {
            binary.kernels.clear();
            if binary.kind == BinaryKind::Program {
                binary.needed.push("libtorch_cpu.so".to_owned());
            }
        }
        report.binaries.extend([
            library("/ws/lib/libtorch_cpu.so", ""),
            library("/ws/lib/libtorch_cuda.so", NATIVE),
        ]);
        let judgement = Judge::with_severities(&report, &container, &strict).on(&h100());
        assert_eq!(judgement.verdict, verdict);
        assert_eq!(judgement.findings[0].code, Code::CpuOnlyBuild);
        let is_doubted = judgement.findings[0].message.contains("too many libraries");
        assert_eq!(is_doubted, verdict == Verdict::Degraded);
    }
}

/// 600 libraries that lack cuBLAS, and a hub that needs each of them through a wrapper of its own.
/// The hub lies where none of its importers finds it, so looking for a way in loads next to nothing.
fn behind_a_hub(importer: fn(&str, &str) -> Binary, importers: usize) -> Report {
    let mut report = Report::default();
    let mut hub = library("/elsewhere/libhub.so", "");
    for at in 0..600 {
        let mut broken = library(&format!("/lib/libk{at}.so"), NATIVE);
        broken.needed = vec!["libcublas.so.12".to_owned()];
        let mut wrapper = library(&format!("/lib/libw{at}.so"), "");
        wrapper.needed = vec![format!("libk{at}.so")];
        hub.needed.push(format!("libw{at}.so"));
        report.binaries.extend([broken, wrapper]);
    }
    report.binaries.push(hub);
    for at in 0..importers {
        let mut file = importer(&format!("/app/f{at}"), "");
        file.needed = vec!["libhub.so".to_owned()];
        report.binaries.push(file);
    }
    report
}

#[test]
fn programs_that_are_too_many_to_try_again_are_a_doubt() {
    for (programs, verdict) in [(150, Verdict::Incompatible), (200, Verdict::Degraded)] {
        let judgement = judge(&behind_a_hub(program, programs)).on(&h100());
        assert_eq!(judgement.verdict, verdict, "{programs} programs");
    }
}

#[test]
fn links_that_are_too_many_to_follow_back_are_a_doubt() {
    for (libraries, verdict) in [(1500, Verdict::Incompatible), (2000, Verdict::Degraded)] {
        let judgement = judge(&behind_a_hub(library, libraries)).on(&h100());
        assert_eq!(judgement.verdict, verdict, "{libraries} libraries");
    }
}

#[test]
fn a_file_depends_on_the_first_32_copies_that_it_could_reach() {
    let mut report = Report::default();
    install(&mut report, "engine", NATIVE).needed = vec!["libk.so".to_owned()];
    let other_site = "/opt/other/lib/python3.11/site-packages";
    for site in [other_site, SITE] {
        for at in 0..40 {
            let copy = install_in(&mut report, site, &format!("p{at}"), TOO_OLD);
            copy.soname = Some("libk.so".to_owned());
        }
    }
    let mut container = Container::default();
    container.uses = vec!["engine".to_owned()];
    let mut findings = Judge::new(&report, &container).on(&h100()).findings;
    findings.retain(|finding| finding.severity == Severity::Warning);
    assert_eq!(findings.len(), 32);
    assert!(findings.iter().all(|it| it.path.starts_with(SITE)));
}

#[test]
fn a_judge_that_would_take_too_much_abstains_under_any_policy() {
    let strict = Severities::from([(Code::NoCudaCode, Severity::Error)]);
    // The first takes too much to build, and the second to ask.
    for make in [programs_that_link_everything, programs_beside_drivers] {
        let (report, container) = make(10);
        let judgement = Judge::new(&report, &container).on(&h100());
        assert_ne!(judgement.verdict, Verdict::Unknown);

        let (report, container) = make(400);
        let judge = Judge::with_severities(&report, &container, &strict);
        let judgement = judge.on(&h100());
        assert_eq!(summary(&judgement), "unknown: note NoCudaCode");
        assert!(judgement.findings[0].message.contains("too intricate"));
        assert!(!judge.never_runs_on("9.0".parse().unwrap()));
        assert!(judge.fails_everywhere().is_none());
    }
}

#[test]
fn probes_that_would_take_too_much_prove_nothing_and_nodes_are_still_judged() {
    for (programs, tries_gpus, tries_drivers) in
        [(100, true, true), (1000, true, false), (5000, false, false)]
    {
        let (report, container) = programs_that_lack_a_library(programs);
        let judge = Judge::new(&report, &container);
        assert_eq!(judge.on(&h100()).verdict, Verdict::Incompatible);
        assert_eq!(judge.never_runs_on("9.0".parse().unwrap()), tries_gpus);
        assert_eq!(judge.fails_everywhere().is_some(), tries_gpus);
        assert_eq!(
            judge.never_runs_under("12.4".parse().unwrap()),
            tries_drivers
        );
    }
}

#[test]
fn only_64_findings_of_one_weight_are_listed_and_every_root_still_counts() {
    let (mut report, container) = failing_programs(200);
    let judgement = Judge::new(&report, &container).on(&h100());
    assert_eq!(judgement.verdict, Verdict::Incompatible);
    assert_eq!(judgement.findings.len(), 64);

    report.binaries.push(program("/app/z", NATIVE));
    let judgement = Judge::new(&report, &container).on(&h100());
    assert_eq!(judgement.verdict, Verdict::Degraded);
}

#[test]
fn a_graver_finding_is_listed_after_any_number_of_lighter_ones() {
    let mut report = Report::default();
    for at in 0..200 {
        let side = library(&format!("/usr/lib/libk{at}.so"), TOO_OLD);
        report.binaries.push(side);
    }
    let mut first = program("/app/first", NATIVE);
    first.needed = (0..200).map(|at| format!("libk{at}.so")).collect();
    report
        .binaries
        .extend([first, program("/app/last", TOO_OLD)]);
    let judgement = Judge::new(&report, &running("/app/first; /app/last")).on(&h100());
    assert_eq!(judgement.findings.len(), 65);
    assert_eq!(judgement.certainty(), Certainty::Likely);
}

#[test]
fn programs_that_the_start_never_comes_to_do_not_keep_it_from_being_judged() {
    let (mut report, _) = failing_programs(5000);
    for binary in &mut report.binaries {
        binary.needed = vec!["libcublas.so.12".to_owned(); 10];
    }
    let judge = Judge::new(&report, &running("/app/t4999"));
    assert_eq!(judge.on(&h100()).verdict, Verdict::Incompatible);
    assert_eq!(judge.grounds().set_aside.len(), 64);
}
