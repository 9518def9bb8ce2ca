//! Verdicts against what a real GPU did with the kernel fixtures, as `tests/corpus/launches.tsv` records it.

use crate::prelude::*;
use cudafit_tests::checkout;

/// It failed because it was loaded as it is, which no program would do.
const LINKED_BY_ITS_PROGRAM: &str = "cuda12-lto.fatbin";

/// Their PTX is too new, and in some rows it is also concatenated or disabled. The driver may name either cause.
const FAIL_IN_TWO_WAYS: [&str; 3] = [
    "cuda13-concat.fatbin",
    "cuda13-concat-options.fatbin",
    "cuda13-ptx75.fatbin",
];

#[test]
fn nothing_that_ran_is_rejected_and_each_failure_is_foretold() {
    let table = std::fs::read_to_string(checkout("tests/corpus/launches.tsv")).unwrap();
    let rows = Vec::from_iter(table.lines().skip(1));
    assert!(!rows.is_empty());
    for row in rows {
        let [file, gpu, driver, variables, result] = Vec::from_iter(row.split('\t'))[..] else {
            panic!("{row}")
        };
        let variables: Vec<&str> = serde_json::from_str(variables).unwrap();
        let flags = Vec::from_iter(variables.into_iter().flat_map(|it| ["--env", it]));
        let checked = Plugin::default().check(fixture(file).to_str().unwrap(), gpu, driver, &flags);
        let holds = if result == "runs" {
            matches!(checked.verdict(), "compatible" | "degraded")
        } else if file == LINKED_BY_ITS_PROGRAM {
            checked.verdict() == "unknown"
        } else if FAIL_IN_TWO_WAYS.contains(&file) {
            !symptoms(&checked).is_empty()
        } else {
            symptoms(&checked).contains(&message_of(result))
        };
        assert!(holds, "{row}: {:#}", checked.0);
    }
}

fn symptoms(checked: &Checked) -> Vec<&str> {
    let findings = checked.findings().iter();
    let symptoms = findings.filter_map(|it| it["symptom"].as_str());
    symptoms.filter(|text| !text.is_empty()).collect()
}

fn message_of(result: &str) -> &'static str {
    match result {
        "error 209" => "no kernel image is available for execution on the device",
        "error 222" => "the provided PTX was compiled with an unsupported toolchain",
        "error 223" => "PTX JIT compilation was disabled",
        _ => panic!("{result}"),
    }
}
