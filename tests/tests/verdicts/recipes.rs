//! The rows of `tests/corpus/recipes.tsv`: ways to start small roots of real packages.

use crate::prelude::*;
use cudafit_tests::corpus::{rows, saved};

/// docs/contributing.md says what each word of the table means.
fn agrees(expected: &str, checked: &Checked) -> bool {
    let verdict = checked.verdict();
    let mut findings = checked.findings().iter();
    let is_likely = findings.any(|it| it["certainty"] == "likely");
    match expected {
        "admitted" => verdict != "incompatible",
        "welcome" => verdict != "incompatible" && !is_likely,
        "clean" => matches!(verdict, "compatible" | "unknown"),
        "flagged" => matches!(verdict, "degraded" | "incompatible"),
        "likely" => verdict == "degraded" && is_likely,
        "kept-off" => verdict == "incompatible" || is_likely,
        exactly => verdict == exactly,
    }
}

#[test]
fn every_row_holds_on_the_saved_reports() {
    let plugin = Plugin::default();
    let mut failed = Vec::new();
    for row in rows("recipes.tsv") {
        let [recipe, gpu, driver, env, command, verdict, code, absent, _] = &row;
        let command: Vec<String> = serde_json::from_str(command).unwrap();
        let mut flags = Vec::new();
        for variable in env.split(' ').filter(|it| *it != "-") {
            flags.extend(["--env", variable]);
        }
        flags.push("--");
        flags.extend(command.iter().map(String::as_str));

        let checked = plugin.check(&saved(&format!("recipe-{recipe}")), gpu, driver, &flags);
        let has = |code: &str| checked.findings().iter().any(|it| it["code"] == code);
        if !agrees(verdict, &checked) || (code != "-" && !has(code)) || has(absent) {
            failed.push(format!("{row:?}\n{:#}", checked.0));
        }
    }
    assert!(failed.is_empty(), "{}", failed.join("\n\n"));
}
