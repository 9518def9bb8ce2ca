//! `-o markdown`: a table, and the details of whatever has findings.
//!
//! All that comes from a manifest or an image stands in code, where it can be no link, tag or mention.

use super::{Entry, Origin};
use crate::output;
use cudafit_compat::Verdict;
use cudafit_text as text;

pub(super) fn page(entries: &[Entry]) -> String {
    let mut page = format!("## cudafit: {}\n", outcome(entries));
    if entries.is_empty() {
        return page;
    }
    page += "\n| What | Where | Verdict | In short |\n|---|---|---|---|\n";
    for entry in entries {
        page += &row(entry);
    }
    for entry in entries {
        if entry.verdict != Verdict::Compatible || entry.fails || !entry.causes.is_empty() {
            page += &details(entry);
        }
    }
    page
}

fn outcome(entries: &[Entry]) -> String {
    let failing = entries.iter().filter(|it| it.fails).count();
    let verdict = output::overall(entries.iter().map(|it| it.verdict));
    match verdict {
        None => "nothing asks for a GPU".to_owned(),
        Some(_) if failing > 0 => format!("{failing} of {} failed", entries.len()),
        Some(Verdict::Unknown) => "not everything could be judged".to_owned(),
        Some(_) => "passed".to_owned(),
    }
}

fn row(entry: &Entry) -> String {
    let origin = match &entry.origin {
        Origin::Manifest(location) => location.to_string(),
        Origin::Named(name) => name.clone(),
    };
    let emphasis = if entry.fails { "**" } else { "" };
    // A table ends its cell at a bar, even in code.
    let [subject, origin, summary] =
        [&entry.subject, &origin, &entry.summary].map(|it| code(it).replace('|', "\\|"));
    format!(
        "| {subject} | {origin} | {emphasis}{}{emphasis} | {summary} |\n",
        entry.verdict
    )
}

fn details(entry: &Entry) -> String {
    let plain = anstream::adapter::strip_str(&entry.details).to_string();
    let fence = backticks_beyond(&plain, 3);
    format!(
        "\n### {}\n\n{fence}text\n{plain}{fence}\n",
        code(&entry.subject)
    )
}

fn code(raw: &str) -> String {
    let printable = text::printable(raw);
    let ticks = backticks_beyond(&printable, 1);
    // A space on each side is dropped, and keeps a backtick at either end from joining those around it.
    let space = if ticks.len() > 1 || raw.is_empty() {
        " "
    } else {
        ""
    };
    format!("{ticks}{space}{printable}{space}{ticks}")
}

/// More in a row than the text has, so that it cannot close them.
fn backticks_beyond(text: &str, least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}
