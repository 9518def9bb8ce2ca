//! The formats that `check` and `audit` have besides the usual ones, for a pipeline to show.

mod markdown;
mod sarif;

use crate::{
    manifests::Location,
    output::{self, Answer, Format, Output},
    prospects::Prospects,
};
use cudafit_cluster::placement::SharedFindings;
use cudafit_compat::{Code, Finding, Severity, Verdict};
use serde::Serialize;

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum ReportFormat {
    #[default]
    Text,
    Wide,
    Json,
    Yaml,
    Sarif,
    Markdown,
}

#[derive(clap::Args)]
pub(crate) struct ReportOutput {
    /// The output format
    #[arg(short = 'o', long = "output", value_enum, default_value_t)]
    format: ReportFormat,
}

/// One image, pod template or workload.
pub(crate) struct Entry {
    pub(crate) subject: String,
    pub(crate) origin: Origin,
    pub(crate) verdict: Verdict,
    /// It is a reason for the exit status 1.
    pub(crate) fails: bool,
    /// A few words beside the verdict.
    pub(crate) summary: String,
    /// As the text format has it.
    pub(crate) details: String,
    pub(crate) causes: Vec<Cause>,
}

pub(crate) enum Origin {
    Manifest(Location),
    /// An image, or "NAMESPACE/KIND/NAME".
    Named(String),
}

/// A finding above a note, wherever it holds.
pub(crate) struct Cause {
    code: Code,
    severity: Severity,
    sentences: String,
}

impl Cause {
    fn new(
        finding: &Finding,
        place: impl std::fmt::Display,
        cause: &str,
        remedies: &[&str],
    ) -> Self {
        let mut sentences = vec![format!("On {place}: {cause}")];
        sentences.extend(finding.effect());
        sentences.extend(remedies.iter().map(ToString::to_string));
        Self {
            code: finding.code,
            severity: finding.severity,
            sentences: sentences.join(". "),
        }
    }

    pub(crate) fn all_on(place: &str, findings: &[Finding]) -> Vec<Self> {
        let grave = findings.iter().filter(|it| it.severity > Severity::Note);
        grave
            .map(|it| Self::new(it, place, &it.cause(), &[&it.remedy]))
            .collect()
    }

    pub(crate) fn all_in(prospects: &Prospects) -> Vec<Self> {
        if let Some(failure) = &prospects.unshown_failure {
            return Self::all_on("any GPU", &failure.judgement.findings);
        }
        let mut shared = SharedFindings::default();
        for it in &prospects.profiles {
            let grave = it
                .judgement
                .findings
                .iter()
                .filter(|it| it.severity > Severity::Note);
            shared.add(it.facts, &it.places, &it.container, grave);
        }
        let causes = shared
            .0
            .iter()
            .map(|it| Self::new(it.finding, &it.on, &it.cause(), &it.remedies));
        causes.collect()
    }
}

impl ReportOutput {
    pub(crate) fn is_wide(&self) -> bool {
        self.format == ReportFormat::Wide
    }

    /// What the usual formats make of it.
    pub(crate) fn usual(&self) -> Output {
        let format = match self.format {
            ReportFormat::Text | ReportFormat::Sarif | ReportFormat::Markdown => Format::Text,
            ReportFormat::Wide => Format::Wide,
            ReportFormat::Json => Format::Json,
            ReportFormat::Yaml => Format::Yaml,
        };
        Output { format }
    }

    pub(crate) fn answer(
        &self,
        data: &impl Serialize,
        as_text: impl FnOnce() -> String,
        as_entries: impl FnOnce() -> Vec<Entry>,
    ) -> anyhow::Result<Answer> {
        match self.format {
            ReportFormat::Sarif => Ok(Answer::of(output::json(&sarif::log(&as_entries()))?)),
            ReportFormat::Markdown => Ok(Answer::of(markdown::page(&as_entries()))),
            _ => self.usual().answer(data, as_text),
        }
    }
}
