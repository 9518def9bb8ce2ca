//! Where an image would run: GPUs, driver and container runtime.

use crate::{
    Capability, CudaVersion, DriverVersion, ParseError, PtxVersion,
    tables::{driver_functions::FunctionSet, models},
};
use cudafit_facts::{number, serde_as_text};
use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr};

/// Everything about a node that a verdict depends on.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Node {
    /// One for each distinct model.
    pub gpus: Vec<Gpu>,
    /// It has other models too, which are not known.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_unseen_gpus: bool,
    #[serde(
        default = "DriverVersion::unknown",
        skip_serializing_if = "DriverVersion::is_unknown"
    )]
    pub driver: DriverVersion,
    /// The driver's CUDA version, where it was measured. It outranks the table of releases.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cuda: Option<CudaVersion>,
    /// The newest PTX that the driver compiles, where it was measured.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ptx: Option<PtxVersion>,
    /// The functions that the driver does not export, where that was measured and the table does not say the same.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub missing_functions: Option<FunctionSet>,
    /// With `None`, only what fails in every mode is an error.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runtime: Option<RuntimeMode>,
}

impl Node {
    pub fn new(gpu: Gpu, driver: DriverVersion) -> Self {
        Self {
            gpus: vec![gpu],
            has_unseen_gpus: false,
            driver,
            cuda: None,
            ptx: None,
            missing_functions: None,
            runtime: None,
        }
    }
}

/// A GPU model. It parses from `8.6`, `sm_86` or a model name.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Gpu {
    pub capability: Capability,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// As `NVIDIA_REQUIRE_*` spells it: `tesla`, `geforce`, `nvidia`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub brand: Option<String>,
}

impl Gpu {
    /// The brands that this GPU may report, or `None` if it could be any.
    pub(crate) fn brands(&self) -> Option<Vec<&str>> {
        match (&self.brand, &self.model) {
            (Some(brand), _) => Some(vec![models::usual_spelling(brand)]),
            (None, Some(model)) => models::brands_of(model).map(<[&str]>::to_vec),
            (None, None) => None,
        }
    }

    /// Forward compatibility is refused on these.
    pub(crate) fn is_consumer(&self) -> bool {
        self.brands().is_some_and(|brands| {
            brands
                .iter()
                .all(|b| b.starts_with("geforce") || b.starts_with("titan"))
        })
    }
}

impl From<Capability> for Gpu {
    fn from(capability: Capability) -> Self {
        Self {
            capability,
            model: None,
            brand: None,
        }
    }
}

impl FromStr for Gpu {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let text = text.trim();
        let lower = text.to_ascii_lowercase();
        let sm = ["sm_", "sm", "compute_"]
            .iter()
            .find_map(|prefix| lower.strip_prefix(prefix));
        let sm = sm
            .and_then(|sm| number(sm.trim_end_matches(['a', 'f'])))
            .map(Capability::from_sm);
        if let Some(capability) = sm
            .or(text.parse().ok())
            .filter(|c| (1..100).contains(&c.major) && c.minor < 10)
        {
            return Ok(capability.into());
        }
        let expected =
            "a GPU model that cudafit knows; give its compute capability, such as 8.6 or sm_86";
        let capability =
            models::capability_of(text).ok_or_else(|| ParseError::new(text, expected))?;
        Ok(Self {
            capability,
            model: Some(text.to_owned()),
            brand: None,
        })
    }
}

impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.model {
            Some(model) => write!(f, "{model} ({})", self.capability),
            None => write!(f, "compute capability {}", self.capability),
        }
    }
}

/// How the NVIDIA container runtime puts the driver into containers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RuntimeMode {
    Legacy,
    Cdi,
    /// No NVIDIA hook runs and the loader's cache is not rebuilt, as on GKE.
    None,
}

impl fmt::Display for RuntimeMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Legacy => "legacy",
            Self::Cdi => "cdi",
            Self::None => "none",
        })
    }
}

impl FromStr for RuntimeMode {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        match text {
            "legacy" => Ok(Self::Legacy),
            "cdi" => Ok(Self::Cdi),
            "none" => Ok(Self::None),
            _ => Err(ParseError::new(text, "a runtime mode: legacy, cdi or none")),
        }
    }
}

serde_as_text!(RuntimeMode);
