//! Verdicts against what a real GPU did with the kernel fixtures, as `tests/corpus/launches.tsv` records it.

use crate::prelude::*;
use cudafit_tests::checkout;

#[test]
fn nothing_that_ran_is_rejected_and_nothing_that_failed_passes_in_silence() {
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
        } else {
            checked.verdict() == "unknown" || names_an_error(&checked)
        };
        assert!(holds, "{row}: {:#}", checked.0);
    }
}

fn names_an_error(checked: &Checked) -> bool {
    let mut symptoms = checked.findings().iter().map(|it| it["symptom"].as_str());
    symptoms.any(|symptom| symptom.is_some_and(|text| !text.is_empty()))
}
