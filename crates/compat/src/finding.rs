//! What the judge answers.

use crate::{ParseError, issue::Issue, problem::Problem, weigh::Weigher, wording};
use cudafit_facts::path;
use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr};
use strum::{Display, VariantArray};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    /// Nothing was found against it.
    Compatible,
    /// It starts, but slowly or with a part that may fail.
    Degraded,
    /// It is proven to fail.
    Incompatible,
    /// No CUDA code was found, or too little could be read.
    Unknown,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    Note,
    Warning,
    Error,
}

/// How sure it is that the workload fails for a finding's reason. The least sure comes first.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Certainty {
    /// It may fail, or it is only slow.
    #[default]
    Possible,
    /// It fails unless something happens that cannot be seen. The finding is a warning.
    Likely,
    /// It cannot run. The finding is an error.
    Proven,
}

/// The kind of a finding. docs/findings.md explains each.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    Display,
    VariantArray,
)]
#[non_exhaustive]
pub enum Code {
    UndefinedSymbol,
    MissingLibrary,
    StubDriver,
    CompatConflict,
    RequirementUnmet,
    DriverTooOld,
    NoKernelImage,
    PtxTooNew,
    PtxJit,
    JitUnknownArch,
    CpuOnlyBuild,
    ForwardCompat,
    NodeUnhealthy,
    NoCudaCode,
    DamagedFile,
    UnmatchedUses,
    UnsupportedGpu,
    ObservedCrash,
    AvoidedGpu,
    Excepted,
    DriverUnknown,
}

impl Code {
    pub const ALL: &[Self] = Self::VARIANTS;

    /// Whether a build for another CUDA version or for other GPUs is the cure.
    #[doc(hidden)]
    pub fn asks_for_another_build(self) -> bool {
        matches!(
            self,
            Self::DriverTooOld
                | Self::NoKernelImage
                | Self::PtxTooNew
                | Self::PtxJit
                | Self::JitUnknownArch
        )
    }
}

impl FromStr for Code {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let found = Self::ALL
            .iter()
            .find(|code| code.to_string().eq_ignore_ascii_case(text));
        found
            .copied()
            .ok_or_else(|| ParseError::new(text, "a finding code such as PtxJit"))
    }
}

/// One thing that stands between an image and a node. Its text holds no control characters.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    pub code: Code,
    pub severity: Severity,
    #[serde(default)]
    pub certainty: Certainty,
    /// The package or program that it is about. Empty if it is about the whole image.
    pub package: String,
    /// The file that it is about, if any.
    pub path: String,
    pub message: String,
    /// The error that the workload would print, if any.
    pub symptom: String,
    pub remedy: String,
    /// Sentences that lead from the container's command to the file.
    #[serde(default)]
    pub because: Vec<String>,
}

impl Finding {
    /// The note that CUDA fails its test on `count` nodes of a group, of which `example` is one.
    #[doc(hidden)]
    pub fn node_unhealthy(count: usize, example: &str) -> Self {
        let issue = Issue::new(Problem::NodeUnhealthy {
            count,
            example: example.into(),
        });
        wording::finding(&issue, Weigher::standard().weigh(&issue))
    }

    /// Its message, with its file.
    #[doc(hidden)]
    pub fn cause(&self) -> String {
        if self.path.is_empty() {
            return self.message.clone();
        }
        let site_length = path::site_packages(&self.path).map_or(0, |site| site.len() + 1);
        format!("{} ({})", self.message, &self.path[site_length..])
    }

    /// The sentence about its symptom, if it has one.
    #[doc(hidden)]
    pub fn effect(&self) -> Option<String> {
        if self.symptom.is_empty() {
            return None;
        }
        let mood = match (self.severity, self.certainty) {
            (Severity::Error, _) => "would",
            (_, Certainty::Likely) => "is likely to",
            _ => "may",
        };
        Some(format!("It {mood} fail with: {}", self.symptom))
    }
}

/// The lines that explain a finding to a person.
impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.cause())?;
        if let Some(effect) = self.effect() {
            write!(f, "\n{effect}")?;
        }
        write!(f, "\n{}", self.remedy)
    }
}

/// A verdict with its reasons, the gravest first.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Judgement {
    pub verdict: Verdict,
    pub findings: Vec<Finding>,
}

impl Judgement {
    /// The answer for an image that was not read.
    #[doc(hidden)]
    pub fn unknown() -> Self {
        Self {
            verdict: Verdict::Unknown,
            findings: Vec::new(),
        }
    }

    /// Adds a finding that the image's report could not show.
    #[doc(hidden)]
    pub fn amend(&mut self, finding: Finding) {
        self.verdict = match (self.verdict, finding.severity) {
            (Verdict::Incompatible, _) | (_, Severity::Error) => Verdict::Incompatible,
            (_, Severity::Warning) => Verdict::Degraded,
            (verdict, Severity::Note) => verdict,
        };
        let gravity = (finding.severity, finding.certainty);
        let at = self
            .findings
            .partition_point(|it| (it.severity, it.certainty) >= gravity);
        self.findings.insert(at, finding);
    }

    /// That of its surest finding.
    pub fn certainty(&self) -> Certainty {
        let of_each = self.findings.iter().map(|finding| finding.certainty);
        of_each.max().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codes_read_back_in_any_case() {
        for code in Code::ALL {
            assert_eq!(code.to_string().to_lowercase().parse(), Ok(*code));
        }
        assert!("PtxJitt".parse::<Code>().is_err());
    }

    #[test]
    fn verdicts_and_severities_print_in_lower_case_and_fill_a_column() {
        let row = format!("{:10}|{:6}|", Verdict::Degraded, Severity::Note);
        assert_eq!(row, "degraded  |note  |");
    }

    #[test]
    fn unhealthy_nodes_are_a_note() {
        let finding = Finding::node_unhealthy(2, "gpu-7");
        assert_eq!(finding.code, Code::NodeUnhealthy);
        assert_eq!(finding.severity, Severity::Note);
        assert_eq!(
            finding.to_string(),
            "CUDA fails its test on 2 of them, such as gpu-7\n\
             Pods avoid such nodes; `kubectl get gpunodes` says what is wrong"
        );
    }
}
