//! The tables and the saved reports in `tests/corpus`.

use crate::{checkout, plugin::Plugin};
use cudafit_compat::Report;
use cudafit_scan::REPORT_VERSION;
use std::{fs, path::PathBuf};

/// Without the heading.
pub fn rows<const COLUMNS: usize>(table: &str) -> Vec<[String; COLUMNS]> {
    let text = fs::read_to_string(checkout("tests/corpus").join(table)).unwrap();
    let mut rows = Vec::new();
    for line in text.lines().skip(1) {
        let cells = Vec::from_iter(line.split('\t').map(str::to_owned));
        let row = cells.try_into();
        rows.push(row.unwrap_or_else(|_| panic!("not {COLUMNS} columns: {line}")));
    }
    assert!(!rows.is_empty(), "{table} is empty");
    rows
}

fn report_file(name: &str) -> PathBuf {
    checkout(&format!("tests/corpus/reports/{name}.json"))
}

/// A saved report, as the plugin takes it.
pub fn saved(name: &str) -> String {
    format!("report:{}", report_file(name).display())
}

pub fn saved_report(name: &str) -> Report {
    let report = Report::from_json(&fs::read(report_file(name)).unwrap()).unwrap();
    assert_eq!(
        report.scanner, REPORT_VERSION,
        "run `make corpus ONLY={name}`"
    );
    report
}

/// Checks every row of an environment against a source, and returns what is wrong with each that fails.
pub fn failures(plugin: &Plugin, environment: &str, source: &str) -> Vec<String> {
    let mut cases = rows("cases.tsv");
    cases.retain(|row| row[0] == environment);
    assert!(!cases.is_empty(), "{environment} has no cases");
    let mut failures = Vec::new();
    for row in cases {
        let [_, gpu, driver, env, verdict, code, _] = &row;
        let flags = if env == "-" {
            Vec::new()
        } else {
            vec!["--env", env]
        };
        let checked = plugin.check(source, gpu, driver, &flags);
        let agrees = checked.verdict() == verdict
            || (verdict == "runs" && matches!(checked.verdict(), "compatible" | "degraded"));
        let has_code = code == "-"
            || checked
                .findings()
                .iter()
                .any(|it| it["code"] == *code && it["severity"] != "note");
        if !agrees || !has_code {
            failures.push(format!("{row:?}\n{:#}", checked.0));
        }
    }
    failures
}

pub fn environments() -> Vec<String> {
    let table = fs::read_to_string(checkout("tests/corpus/environments.tsv")).unwrap();
    table
        .lines()
        .skip(1)
        .map(|row| row.split('\t').next().unwrap().to_owned())
        .collect()
}
