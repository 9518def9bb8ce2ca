//! How far cudafit goes in a namespace.

use serde::Deserialize;

/// Each does all that the one before it does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub enum Mode {
    Off,
    /// Warnings, events and conditions.
    Audit,
    /// Gates and affinity.
    Steer,
    /// Rejections, holds and evictions.
    Enforce,
}

impl std::str::FromStr for Mode {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let all = [Self::Off, Self::Audit, Self::Steer, Self::Enforce];
        let found = all
            .into_iter()
            .find(|mode| format!("{mode:?}").eq_ignore_ascii_case(text));
        found.ok_or_else(|| format!("{text:?} is not off, audit, steer or enforce"))
    }
}

impl TryFrom<String> for Mode {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl Mode {
    /// A mistyped label may have been meant to switch enforcement off, so it blocks nothing.
    pub fn of_label(label: &str, default: Self) -> Self {
        label.parse().unwrap_or(default.min(Self::Audit))
    }
}
