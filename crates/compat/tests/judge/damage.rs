//! Files that could not be read whole.

use crate::reports::*;
use cudafit_compat::{Code, Report, Severity};
use cudafit_facts::Binary;

fn damaged(path: &str) -> Binary {
    Binary {
        damage: Some("it is shorter than its headers say".to_owned()),
        ..library(path, "")
    }
}

#[test]
fn a_damaged_file_beside_healthy_code_is_a_note_under_any_policy() {
    let mut report = image(&[("engine", NATIVE)]);
    report.binaries.push(damaged("/data/cut.so"));
    for raised in [Code::NoCudaCode, Code::DamagedFile] {
        let judgement = judge_with(&report, raised, Severity::Error).on(&h100());
        assert_eq!(summary(&judgement), "compatible: note DamagedFile");
        assert_eq!(
            judgement.findings[0].message,
            "cut.so could not be read whole: it is shorter than its headers say"
        );
    }
}

#[test]
fn no_cuda_code_is_in_doubt_if_a_file_could_not_be_read() {
    let mut report = Report::default();
    report.binaries.push(damaged("/app/cut.so"));
    assert_eq!(
        summary(&judge(&report).on(&h100())),
        "unknown: note NoCudaCode, note DamagedFile"
    );
    let strict = judge_with(&report, Code::NoCudaCode, Severity::Error).on(&h100());
    assert_eq!(
        summary(&strict),
        "unknown: note NoCudaCode, note DamagedFile"
    );
    assert!(
        strict.findings[0]
            .message
            .ends_with("because cut.so could not be read")
    );
}

#[test]
fn a_frameworks_damaged_file_may_be_its_cuda_back_end() {
    let mut report = image(&[("xgboost", "")]);
    let mut cut = damaged(&format!("{SITE}/xgboost/cut.so"));
    cut.package = Some(0);
    report.binaries.push(cut);
    let strict = judge_with(&report, Code::CpuOnlyBuild, Severity::Error).on(&h100());
    assert_eq!(
        summary(&strict),
        "degraded: warning CpuOnlyBuild, note DamagedFile"
    );
}

#[test]
fn a_damaged_file_beside_a_cpu_only_build_may_be_the_engine_unless_it_is_support() {
    for (path, expected) in [
        (
            "/app/libengine.so",
            "degraded: warning CpuOnlyBuild, note DamagedFile",
        ),
        (
            "/app/libcublas.so.12",
            "incompatible: error CpuOnlyBuild, note DamagedFile",
        ),
    ] {
        let mut report = image(&[("xgboost", "")]);
        report.binaries.push(damaged(path));
        let strict = judge_with(&report, Code::CpuOnlyBuild, Severity::Error);
        assert_eq!(summary(&strict.on(&h100())), expected);
    }
}

#[test]
fn ten_damaged_files_are_listed_and_support_files_come_last() {
    let mut report = image(&[("engine", NATIVE)]);
    for at in 0..12 {
        report
            .binaries
            .push(damaged(&format!("/a{at}/libcublas.so.12")));
    }
    report.binaries.push(damaged("/z/cut.so"));
    let findings = judge(&report).on(&h100()).findings;
    assert_eq!(findings.len(), 10);
    assert_eq!(findings[0].path, "/z/cut.so");
}
