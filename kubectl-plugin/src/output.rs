//! What a command prints, and its exit status.

use cudafit_cluster::placement::rank;
use cudafit_compat::{Finding, Verdict};
use cudafit_text as text;
use serde::Serialize;
use std::{
    collections::HashMap,
    io::{self, Write},
    process::ExitCode,
};

/// Of every JSON document that the commands print.
pub(crate) const SCHEMA_VERSION: u32 = 1;

const USAGE_OR_IO: u8 = 2;

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub(crate) enum Format {
    #[default]
    Text,
    Wide,
    Json,
    Yaml,
}

#[derive(clap::Args)]
pub(crate) struct Output {
    /// The output format
    #[arg(short = 'o', long = "output", value_enum, default_value_t)]
    pub(crate) format: Format,
}

pub(crate) struct Answer {
    text: String,
    status: u8,
}

/// JSON leaves some characters as they are that a terminal would act on.
pub(crate) fn json(data: &impl Serialize) -> serde_json::Result<String> {
    let mut escaped = String::new();
    for c in serde_json::to_string_pretty(data)?.chars() {
        if c != '\n' && text::is_active(c) {
            escaped.push_str(&format!("\\u{:04x}", u32::from(c)));
        } else {
            escaped.push(c);
        }
    }
    Ok(escaped + "\n")
}

impl Output {
    pub(crate) fn answer(
        &self,
        data: &impl Serialize,
        as_text: impl FnOnce() -> String,
    ) -> anyhow::Result<Answer> {
        let text = match self.format {
            Format::Text | Format::Wide => as_text(),
            Format::Json => json(data)?,
            Format::Yaml => cudafit_cluster::yaml::to_string(data)?,
        };
        Ok(Answer::of(text))
    }

    /// `columns` are separated by commas. Those at the end that start with `+` are shown by `-o wide` alone.
    pub(crate) fn listing(
        &self,
        columns: &str,
        rows: impl Iterator<Item = Vec<String>>,
        if_empty: &str,
    ) -> String {
        let is_wide = self.format == Format::Wide;
        let shown = columns
            .split(',')
            .filter(|column| is_wide || !column.starts_with('+'));
        let heading: Vec<String> = shown
            .map(|column| column.trim_start_matches('+').to_owned())
            .collect();
        let width = heading.len();
        let mut lines = vec![heading];
        for row in rows {
            lines.push(row.into_iter().take(width).map(dash_if_empty).collect());
        }
        if lines.len() == 1 {
            format!("{if_empty}\n")
        } else {
            table("", &lines)
        }
    }
}

fn dash_if_empty(cell: String) -> String {
    if cell.is_empty() {
        "-".to_owned()
    } else {
        cell
    }
}

/// What a command answers for several verdicts at once. Success is claimed only if everything was judged.
pub(crate) fn overall(verdicts: impl IntoIterator<Item = Verdict>) -> Option<Verdict> {
    verdicts.into_iter().max_by_key(|verdict| rank(*verdict))
}

impl Answer {
    pub(crate) fn of(text: String) -> Self {
        Self { text, status: 0 }
    }

    /// It is printed, though part of the work could not be done.
    pub(crate) fn failed(self) -> Self {
        Self {
            status: USAGE_OR_IO,
            ..self
        }
    }

    /// Finding nothing is a success only if everything was seen.
    pub(crate) fn with_outcome(self, has_failures: bool, saw_all: bool) -> Self {
        self.with_verdict(match (has_failures, saw_all) {
            (true, _) => Verdict::Incompatible,
            (false, true) => Verdict::Compatible,
            (false, false) => Verdict::Unknown,
        })
    }

    pub(crate) fn with_verdict(self, verdict: Verdict) -> Self {
        let status = match verdict {
            Verdict::Compatible | Verdict::Degraded => 0,
            Verdict::Incompatible => 1,
            Verdict::Unknown => 3,
        };
        Self { status, ..self }
    }
}

pub(crate) fn finish(outcome: anyhow::Result<Answer>) -> ExitCode {
    match outcome.and_then(print) {
        Ok(status) => ExitCode::from(status),
        Err(error) => {
            let _ = writeln!(io::stderr(), "error: {}", text::error_chain(error.as_ref()));
            ExitCode::from(USAGE_OR_IO)
        }
    }
}

fn print(answer: Answer) -> anyhow::Result<u8> {
    // This stream drops colours for anything but a terminal, and under NO_COLOR.
    let mut stdout = anstream::stdout();
    match stdout
        .write_all(answer.text.as_bytes())
        .and_then(|()| stdout.flush())
    {
        // Whoever closed the pipe has seen enough.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(answer.status),
    }
}

pub(crate) fn warn(message: &str) {
    let _ = writeln!(io::stderr(), "warning: {}", text::printable(message));
}

pub(crate) fn commas(items: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    items
        .into_iter()
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(", ")
}

/// Each on a line of its own, and safe to print.
pub(crate) fn lines(lines: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    lines
        .into_iter()
        .map(|line| format!("{}\n", text::printable(line.as_ref())))
        .collect()
}

/// "SUBJECT: VERDICT"
pub(crate) fn heading(subject: &str, verdict: Verdict) -> String {
    format!(
        "{}: {}\n",
        text::printable(subject),
        coloured(&verdict.to_string())
    )
}

/// For lines that are safe to print already.
pub(crate) fn indented(lines: &str) -> String {
    lines.lines().map(|line| format!("  {line}\n")).collect()
}

pub(crate) fn indented_text(lines: &str) -> String {
    lines
        .lines()
        .map(|line| format!("  {}\n", text::printable(line)))
        .collect()
}

/// A cell that starts with a verdict takes its colour.
fn coloured(cell: &str) -> String {
    let colours = [
        ("compatible", 32),
        ("fixed", 32),
        ("degrade", 33),
        ("incompatible", 31),
        ("breaks", 31),
        ("nowhere to run", 31),
    ];
    let colour = colours.iter().find(|(word, _)| cell.starts_with(word));
    colour.map_or(cell.to_owned(), |(_, code)| {
        format!("\x1b[{code}m{cell}\x1b[0m")
    })
}

/// Indented, with each package's findings together, and the package with the gravest first.
pub(crate) fn findings(findings: &[Finding]) -> String {
    let mut first_places = HashMap::new();
    for (at, finding) in findings.iter().enumerate() {
        first_places.entry(&finding.package).or_insert(at);
    }
    let mut grouped: Vec<&Finding> = findings.iter().collect();
    grouped.sort_by_key(|finding| first_places[&finding.package]);
    let lines = grouped.iter().map(|finding| {
        format!(
            "  {} {}: {}\n",
            finding.severity,
            finding.code,
            finding.to_string().replace('\n', "\n    ")
        )
    });
    lines.collect()
}

/// Left-aligned columns, as kubectl prints them.
pub(crate) fn table(indent: &str, rows: &[Vec<String>]) -> String {
    let rows: Vec<Vec<_>> = rows
        .iter()
        .map(|row| row.iter().map(|cell| text::printable(cell)).collect())
        .collect();
    let mut widths = vec![0; rows.first().map_or(0, Vec::len)];
    for row in &rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = cell.chars().count().max(*width);
        }
    }
    let mut table = String::new();
    for row in &rows {
        let mut line = String::new();
        for (width, cell) in widths.iter().zip(row) {
            let padding = " ".repeat(width - cell.chars().count());
            line += &format!("{}{padding}   ", coloured(cell));
        }
        table += &format!("{indent}{}\n", line.trim_end());
    }
    table
}
