//! What a command prints, and its exit status.

use cudafit_compat::{Finding, Verdict, text};
use serde::Serialize;
use std::{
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
    Json,
    Yaml,
}

#[derive(clap::Args)]
pub(crate) struct Output {
    /// The output format
    #[arg(short = 'o', long = "output", value_enum, default_value_t)]
    format: Format,
}

pub(crate) struct Answer {
    text: String,
    status: u8,
}

impl Output {
    pub(crate) fn answer(&self, data: &impl Serialize, as_text: impl FnOnce() -> String) -> anyhow::Result<Answer> {
        let text = match self.format {
            Format::Text => as_text(),
            Format::Json => serde_json::to_string_pretty(data)? + "\n",
            Format::Yaml => cudafit_cluster::yaml::to_string(data)?,
        };
        Ok(Answer { text, status: 0 })
    }
}

impl Answer {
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
    let printed = outcome.and_then(|answer| {
        match io::stdout().write_all(answer.text.as_bytes()).and_then(|()| io::stdout().flush()) {
            // Whoever closed the pipe has seen enough.
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(answer.status),
        }
    });
    ExitCode::from(printed.unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "error: {}", text::error_chain(error.as_ref()));
        USAGE_OR_IO
    }))
}

/// Indented, with each package's findings together, and the package with the gravest first.
pub(crate) fn findings(findings: &[Finding]) -> String {
    let mut grouped: Vec<&Finding> = findings.iter().collect();
    grouped.sort_by_key(|finding| findings.iter().position(|first| first.package == finding.package));
    let lines = grouped.iter().map(|finding| {
        format!("  {} {}: {}\n", finding.severity, finding.code, finding.to_string().replace('\n', "\n    "))
    });
    lines.collect()
}

/// Left-aligned columns, as kubectl prints them.
pub(crate) fn table(indent: &str, rows: &[Vec<String>]) -> String {
    let rows: Vec<Vec<_>> = rows.iter().map(|row| row.iter().map(|cell| text::printable(cell)).collect()).collect();
    let width = |column: usize| {
        rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max().unwrap_or(0)
    };
    let widths: Vec<usize> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    let line = |row: &Vec<std::borrow::Cow<str>>| {
        let cells: String = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}   ")).collect();
        format!("{indent}{}\n", cells.trim_end())
    };
    rows.iter().map(line).collect()
}
