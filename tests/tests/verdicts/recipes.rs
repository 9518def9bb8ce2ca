//! The rows of `tests/corpus/recipes.tsv` and `reported.tsv`: ways to start real packages, and what people saw of them.

use crate::prelude::*;
use cudafit_tests::corpus::{rows, saved};

/// docs/contributing.md says what each word of the table means.
fn agrees(expected: &str, checked: &Checked) -> bool {
    let verdict = checked.verdict();
    let mut findings = checked.findings().iter();
    let is_likely = findings.any(|it| it["certainty"] == "likely");
    match expected {
        "runs" => matches!(verdict, "compatible" | "degraded"),
        "admitted" => verdict != "incompatible",
        "welcome" => verdict != "incompatible" && !is_likely,
        "clean" => matches!(verdict, "compatible" | "unknown"),
        "flagged" => matches!(verdict, "degraded" | "incompatible"),
        "likely" => verdict == "degraded" && is_likely,
        "kept-off" => verdict == "incompatible" || is_likely,
        exactly => verdict == exactly,
    }
}

/// The cells of a row, from the root to its command.
fn check(plugin: &Plugin, [root, gpu, driver, env, uses, command]: [&str; 6]) -> Checked {
    let mut flags = Vec::new();
    for variable in env.split(' ').filter(|it| *it != "-") {
        flags.extend(["--env", variable]);
    }
    if uses != "-" {
        flags.extend(["--uses", uses]);
    }
    let command: Vec<String> = match command {
        "-" => Vec::new(),
        list => serde_json::from_str(list).unwrap(),
    };
    flags.push("--");
    flags.extend(command.iter().map(String::as_str));
    plugin.check(&saved(root), gpu, driver, &flags)
}

/// The cells of a row, from the root to the code that must be absent. It gives what is wrong, if anything is.
fn fault(plugin: &Plugin, row: [&str; 9]) -> Option<String> {
    let [question @ .., verdict, code, absent] = row;
    let checked = check(plugin, question);
    let has = |code: &str| checked.findings().iter().any(|it| it["code"] == code);
    let holds = agrees(verdict, &checked) && (code == "-" || has(code)) && !has(absent);
    (!holds).then(|| format!("{row:?}\n{:#}", checked.0))
}

#[test]
fn every_row_holds_on_the_saved_reports() {
    let plugin = Plugin::default();
    let mut failed = Vec::new();
    for row in rows("recipes.tsv") {
        let [recipe, gpu, driver, env, command, verdict, code, absent, _] = &row;
        let root = format!("recipe-{recipe}");
        let cells = [&root, gpu, driver, env, "-", command, verdict, code, absent];
        failed.extend(fault(&plugin, cells));
    }
    assert!(failed.is_empty(), "{}", failed.join("\n\n"));
}

#[test]
fn every_row_holds_on_the_environments_of_public_reports() {
    let plugin = Plugin::default();
    let mut failed = Vec::new();
    for row in rows::<10>("reported.tsv") {
        let [cells @ .., _] = row.each_ref().map(String::as_str);
        failed.extend(fault(&plugin, cells));
    }
    assert!(failed.is_empty(), "{}", failed.join("\n\n"));
}

/// The column of the table in docs/performance.md, from a proven failure to none.
fn column_of(checked: &Checked) -> usize {
    match checked.verdict() {
        "incompatible" => 0,
        "degraded" if agrees("likely", checked) => 1,
        "degraded" => 2,
        _ => 3,
    }
}

#[test]
fn the_accuracy_in_the_manual_is_what_the_public_reports_give() {
    let plugin = Plugin::default();
    let (mut failed, mut worked, mut controls) = ([0; 4], [0; 4], [0; 4]);
    for row in rows::<10>("reported.tsv") {
        let [question @ .., label, _, _, basis] = row.each_ref().map(String::as_str);
        let has_failed = matches!(label, "incompatible" | "kept-off" | "flagged" | "degraded");
        let counts = match basis.split([' ', ':']).next() {
            Some("report") if has_failed => &mut failed,
            Some("report") => &mut worked,
            Some("control") => &mut controls,
            _ => continue,
        };
        counts[column_of(&check(&plugin, question))] += 1;
    }
    let lines = [
        ("Reported to fail", failed),
        ("Reported to work", worked),
        ("Controls", controls),
    ];
    let table = lines.map(|(title, counts)| {
        let cells = counts.map(|it| it.to_string()).join(" | ");
        format!("| {title} | {} | {cells} |\n", counts.iter().sum::<u32>())
    });
    let page = include_str!("../../../docs/performance.md");
    assert!(page.contains(&table.concat()), "{}", table.concat());
}
