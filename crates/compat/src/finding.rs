//! What the judge answers.

use crate::ParseError;
use cudafit_text as text;
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, fmt, str::FromStr};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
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

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Note,
    Warning,
    Error,
}

macro_rules! codes {
    ($($code:ident),*) => {
        /// The kind of a finding. docs/findings.md explains each.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum Code {
            $($code),*
        }

        impl Code {
            pub const ALL: &[Self] = &[$(Self::$code),*];
        }
    };
}

codes!(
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
    NoCudaCode
);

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

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:?}")
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// One thing that stands between an image and a node. Its text holds no control characters.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    pub code: Code,
    pub severity: Severity,
    /// The package or program that it is about. Empty if it is about the whole image.
    pub package: String,
    /// The file that it is about, if any.
    pub path: String,
    pub message: String,
    /// The error that the workload would print, if any.
    pub symptom: String,
    pub remedy: String,
}

/// Names come from images, so they could be of any length.
const MAX_TEXT: usize = 1000;

fn tidy(text: &str) -> String {
    text::shorten(&text::printable(text), MAX_TEXT).into_owned()
}

impl Finding {
    #[doc(hidden)]
    pub fn new(code: Code, severity: Severity, message: &str, remedy: &str) -> Self {
        let (message, remedy) = (tidy(message), tidy(remedy));
        Self {
            code,
            severity,
            package: String::new(),
            path: String::new(),
            message,
            symptom: String::new(),
            remedy,
        }
    }

    pub(crate) fn about(self, package: &str, path: &str) -> Self {
        Self {
            package: tidy(package),
            path: tidy(path),
            ..self
        }
    }

    pub(crate) fn seen_as(self, symptom: &str) -> Self {
        Self {
            symptom: tidy(symptom),
            ..self
        }
    }

    pub(crate) fn at_most(self, severity: Severity) -> Self {
        Self {
            severity: self.severity.min(severity),
            ..self
        }
    }

    /// Lowers an error to a warning, and says why it is not proof.
    pub(crate) fn doubted(self, reason: Option<&str>) -> Self {
        match reason {
            Some(reason) if self.is_error() => {
                let message = tidy(&format!("{}; not certain, because {reason}", self.message));
                Self {
                    severity: Severity::Warning,
                    message,
                    ..self
                }
            }
            _ => self,
        }
    }

    pub(crate) fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

/// The lines that explain a finding to a person.
impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        if !self.path.is_empty() {
            let site = cudafit_facts::path::site_packages(&self.path);
            write!(
                f,
                " ({})",
                &self.path[site.map_or(0, |site| site.len() + 1)..]
            )?;
        }
        if !self.symptom.is_empty() {
            let mood = if self.is_error() { "would" } else { "may" };
            write!(f, "\nIt {mood} fail with: {}", self.symptom)?;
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
    /// The verdict follows from the gravest finding. With nothing above a note it is `otherwise`.
    #[doc(hidden)]
    pub fn new(mut findings: Vec<Finding>, otherwise: Verdict) -> Self {
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
        let verdict = match findings.first().map(|finding| finding.severity) {
            Some(Severity::Error) => Verdict::Incompatible,
            Some(Severity::Warning) => Verdict::Degraded,
            Some(Severity::Note) | None => otherwise,
        };
        Self { verdict, findings }
    }

    /// Applies an administrator's own severities. Notes are about parts that are not used, so they stay notes.
    #[doc(hidden)]
    pub fn with_severities(mut self, severities: &BTreeMap<Code, Severity>) -> Self {
        for finding in &mut self.findings {
            let applies = finding.severity > Severity::Note || finding.code == Code::NoCudaCode;
            if let Some(severity) = severities.get(&finding.code).filter(|_| applies) {
                finding.severity = *severity;
            }
        }
        let otherwise = if self.verdict == Verdict::Unknown {
            Verdict::Unknown
        } else {
            Verdict::Compatible
        };
        Self::new(self.findings, otherwise)
    }
}
