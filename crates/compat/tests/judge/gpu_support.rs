//! Drivers that do not support their GPU.

use crate::reports::*;
use cudafit_compat::{Code, Container, Judge, Report, Severity, Verdict};

const ANY_GPU: &str = "sm_30 sm_50 sm_60 sm_70 sm_80 sm_90 compute_30@6.0";

#[test]
fn a_driver_outside_a_gpus_branches_is_an_error_for_any_image() {
    for (gpu, driver, message) in [
        (
            "P100",
            "590",
            "driver 590 does not support P100 (6.0); the last branch that does is 580",
        ),
        (
            "H100",
            "515.43.04",
            "driver 515.43.04 does not support H100 (9.0); the first branch that does is 520",
        ),
    ] {
        let node = node(gpu, driver);
        for report in [image(&[("engine", ANY_GPU)]), Report::default()] {
            let judge = judge(&report);
            let judgement = judge.on(&node);
            assert_eq!(judgement.verdict, Verdict::Incompatible);
            assert_eq!(judgement.findings[0].message, message);
            assert_eq!(node.unsupported_gpus(), judgement.findings[..1]);
            assert!(judge.is_proven_to_fail(&node));
        }
    }
}

#[test]
fn the_first_and_last_branch_and_an_unlisted_gpu_are_supported() {
    for (gpu, driver) in [("P100", "580.95.05"), ("H100", "520"), ("14.0", "470")] {
        assert_eq!(node(gpu, driver).unsupported_gpus(), [], "{gpu}");
    }
}

#[test]
fn it_comes_first_and_the_other_findings_stay() {
    let judge = judge(&image(&[("engine", TOO_OLD)]));
    for gpus in ["P100", "H100,P100"] {
        assert_eq!(
            summary(&judge.on(&node(gpus, "590"))),
            "incompatible: error UnsupportedGpu, error NoKernelImage"
        );
    }
}

#[test]
fn a_measured_driver_or_another_gpu_makes_it_a_doubt_under_any_policy() {
    let mut with_cuda = node("P100", "590");
    with_cuda.cuda = Some("13.1".parse().unwrap());
    let mut with_ptx = node("P100", "590");
    with_ptx.ptx = Some("9.1".parse().unwrap());
    let report = image(&[("engine", ANY_GPU)]);
    let strict = judge_with(&report, Code::UnsupportedGpu, Severity::Error);
    for (node, reason) in [
        (with_cuda, "table may be wrong"),
        (with_ptx, "table may be wrong"),
        (node("H100,P100", "590"), "other GPUs too"),
    ] {
        let judgement = strict.on(&node);
        assert_eq!(summary(&judgement), "degraded: warning UnsupportedGpu");
        assert!(judgement.findings[0].message.ends_with(reason));
        assert_eq!(node.unsupported_gpus(), judgement.findings);
        assert!(!strict.is_proven_to_fail(&node));
    }
}

#[test]
fn a_node_lists_each_of_its_unsupported_gpus() {
    let findings = node("P100,V100", "590").unsupported_gpus();
    let severities: Vec<Severity> = findings.iter().map(|it| it.severity).collect();
    assert_eq!(severities, [Severity::Error; 2]);
    assert!(findings[1].message.contains("V100"));
}

#[test]
fn it_can_be_ignored_or_lowered() {
    let report = image(&[("engine", ANY_GPU)]);
    let node = node("P100", "590");
    let mut container = Container::default();
    container.ignore.insert(Code::UnsupportedGpu);
    let ignored = Judge::new(&report, &container).on(&node);
    assert_eq!(summary(&ignored), "compatible: ");
    let lowered = judge_with(&report, Code::UnsupportedGpu, Severity::Note).on(&node);
    assert_eq!(summary(&lowered), "compatible: note UnsupportedGpu");
}

#[test]
fn it_is_no_part_of_what_the_image_itself_rules_out() {
    // The newest drivers support none of the GPUs that this runs on.
    let mut report = image(&[("engine", "sm_60")]);
    let only_pascal = judge(&report);
    assert!(!only_pascal.never_runs_on("6.0".parse().unwrap()));
    assert!(!only_pascal.never_runs_under("13.1".parse().unwrap()));
    assert_eq!(only_pascal.fails_everywhere(), None);

    report.binaries[0].needed = vec!["libcublas.so.12".to_owned()];
    let findings = judge(&report).fails_everywhere().unwrap().findings;
    assert!(findings.iter().all(|it| it.code != Code::UnsupportedGpu));
}

#[test]
fn a_gpu_that_is_older_than_the_table_has_no_first_branch() {
    for (gpu, expected) in [("K80", 0), ("P100", 0), ("V100", 1)] {
        assert_eq!(node(gpu, "375").unsupported_gpus().len(), expected, "{gpu}");
    }
}
