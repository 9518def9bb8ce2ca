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
    assert!(strict.findings[0].message.ends_with("could not be read"));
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
