//! The table of cases in `tests/corpus`.

use crate::{checkout, plugin::Plugin};

/// Checks every row of an environment against a source, and returns what is wrong with each that fails.
pub fn failures(plugin: &Plugin, environment: &str, source: &str) -> Vec<String> {
    let table = std::fs::read_to_string(checkout("tests/corpus/cases.tsv")).unwrap();
    let rows: Vec<&str> = table
        .lines()
        .filter(|row| row.split('\t').next() == Some(environment))
        .collect();
    assert!(!rows.is_empty(), "{environment} has no cases");
    let failure = |row: &&str| {
        let [_, gpu, driver, env, verdict, code, _] = row.split('\t').collect::<Vec<_>>()[..]
        else {
            panic!("not seven columns: {row}");
        };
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
                .any(|it| it["code"] == code && it["severity"] != "note");
        (!agrees || !has_code).then(|| format!("{row}\n{:#}", checked.0))
    };
    rows.iter().filter_map(failure).collect()
}

pub fn environments() -> Vec<String> {
    let table = std::fs::read_to_string(checkout("tests/corpus/environments.tsv")).unwrap();
    table
        .lines()
        .skip(1)
        .map(|row| row.split('\t').next().unwrap().to_owned())
        .collect()
}
