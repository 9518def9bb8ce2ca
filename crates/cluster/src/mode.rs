//! How far cudafit goes in a namespace.

use serde::{Deserialize, de::IntoDeserializer};

/// Each does all that the one before it does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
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
    type Err = serde::de::value::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::deserialize(text.to_ascii_lowercase().into_deserializer())
    }
}

impl Mode {
    /// A mistyped label may have been meant to switch enforcement off, so it blocks nothing.
    pub fn of_label(label: &str, default: Self) -> Self {
        label.parse().unwrap_or(default.min(Self::Audit))
    }
}
