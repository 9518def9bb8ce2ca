//! The result file of `gpu-check`. It is made to be published, so it has no host names, UUIDs or paths.

use super::{Outcome, Variables};
use cudafit_compat::{Node, Verdict};
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub schema_version: u32,
    /// The version that made the launches.
    pub cudafit: String,
    /// In UTC, such as 2026-12-31.
    pub date: String,
    /// Absent if the probe was not compared with it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub nvidia_smi_agrees: Option<bool>,
    pub models: Vec<Model>,
}

impl Record {
    pub const SCHEMA_VERSION: u32 = 1;
}

/// The launches on one model of GPU.
#[derive(Debug, Serialize, Deserialize)]
pub struct Model {
    /// The GPU and the driver, as the judge was given them.
    pub node: Node,
    pub launches: Vec<Launch>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Launch {
    #[serde(flatten)]
    pub subject: Subject,
    /// Those that switch the compiling of PTX on or off.
    #[serde(default, skip_serializing_if = "Variables::is_empty")]
    pub variables: Variables,
    /// That of the day, for the reader. It is absent where a result was taken with `--load`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verdict: Option<Verdict>,
    /// Likewise.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expected: Option<String>,
    pub result: Outcome,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Subject {
    Fixture {
        fixture: String,
    },
    Engine {
        engine: String,
        /// The engine's name and version, which is how the corpus names its environments.
        environment: String,
        /// Its own distribution and those of CUDA, each as `name==version`.
        #[serde(default)]
        packages: Vec<String>,
    },
}
