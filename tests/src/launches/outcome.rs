//! What became of one launch.

use cudafit_compat::tables::errors::CudaError;
use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Outcome {
    /// The kernel gave the right numbers.
    Runs,
    /// The driver returned this `CUresult`.
    Error(i32),
    /// An engine ended with this error.
    Raised(CudaError),
    /// An engine saw no GPU, and would have gone on with the CPU.
    NoGpu,
    /// An engine ended with an error that cudafit does not know.
    OtherError,
    WrongNumbers,
    NoLibcuda,
    /// The process ended and gave no result.
    NoAnswer,
    TimedOut,
    /// There was no time left, or no idle GPU.
    NotRun,
}

const PLAIN: [Outcome; 8] = [
    Outcome::Runs,
    Outcome::NoGpu,
    Outcome::OtherError,
    Outcome::WrongNumbers,
    Outcome::NoLibcuda,
    Outcome::NoAnswer,
    Outcome::TimedOut,
    Outcome::NotRun,
];

impl Outcome {
    /// Whether the driver or the engine refused the launch. No verdict foretells a hang or wrong numbers.
    pub fn is_refusal(self) -> bool {
        matches!(
            self,
            Self::Error(_) | Self::Raised(_) | Self::NoGpu | Self::OtherError
        )
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Runs => f.pad("runs"),
            Self::Error(code) => f.pad(&format!("error {code}")),
            Self::Raised(error) => f.pad(&format!("error {error}")),
            Self::NoGpu => f.pad("no GPU"),
            Self::OtherError => f.pad("other error"),
            Self::WrongNumbers => f.pad("wrong numbers"),
            Self::NoLibcuda => f.pad("no libcuda"),
            Self::NoAnswer => f.pad("no answer"),
            Self::TimedOut => f.pad("timed out"),
            Self::NotRun => f.pad("not run"),
        }
    }
}

impl FromStr for Outcome {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = match text.strip_prefix("error ") {
            Some(error) => match error.parse() {
                Ok(code) => Some(Self::Error(code)),
                Err(_) => error.parse().ok().map(Self::Raised),
            },
            None => PLAIN.into_iter().find(|it| it.to_string() == text),
        };
        found.ok_or_else(|| format!("{text:?} is not the result of a launch"))
    }
}

impl From<Outcome> for String {
    fn from(outcome: Outcome) -> Self {
        outcome.to_string()
    }
}

impl TryFrom<String> for Outcome {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}
