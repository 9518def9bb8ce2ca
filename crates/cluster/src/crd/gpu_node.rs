//! What the probe found on one node.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The GPUs and driver of the node with the same name.
#[derive(
    Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema, kube::CustomResource,
)]
#[kube(
    group = "cudafit.dev",
    version = "v1alpha1",
    kind = "GpuNode",
    category = "cudafit"
)]
#[kube(doc = "The GPUs and driver of the node with the same name, as its probe found them.")]
#[kube(printcolumn = r#"{"name": "GPU", "type": "string", "jsonPath": ".spec.gpus[0].model"}"#)]
#[kube(printcolumn = r#"{"name": "Driver", "type": "string", "jsonPath": ".spec.driver"}"#)]
#[kube(printcolumn = r#"{"name": "CUDA", "type": "string", "jsonPath": ".spec.cuda"}"#)]
#[kube(printcolumn = r#"{"name": "State", "type": "string", "jsonPath": ".spec.state"}"#)]
#[kube(printcolumn = r#"{"name": "Probed", "type": "date", "jsonPath": ".spec.probedAt"}"#)]
#[serde(rename_all = "camelCase")]
pub struct GpuNodeSpec {
    /// The version of this format.
    pub schema_version: u32,
    /// When the probe last confirmed this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub probed_at: Option<Time>,
    #[serde(default)]
    #[schemars(with = "String")]
    pub state: State,
    /// One sentence on the state.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// The driver's version, such as 535.104.05.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub driver: Option<String>,
    /// The newest CUDA version that the driver supports.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cuda: Option<String>,
    /// The newest PTX version that the driver compiled when asked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ptx: Option<String>,
    /// The functions of newer drivers that this one's libcuda does not export. Absent if that was not measured.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub missing_functions: Option<Vec<String>>,
    /// On how many GPUs and MIG devices the test kernel has passed. Absent if none could be tried.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub passed: Option<u32>,
    /// The probe ended after this report, to be started in a new container.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub restarting: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub gpus: Vec<GpuInfo>,
}

impl GpuNodeSpec {
    pub const SCHEMA_VERSION: u32 = 1;

    /// A probe that restarts for new libraries still names the driver that it knew. One that never had any does not.
    pub fn is_between_drivers(&self) -> bool {
        let is_restarting =
            self.state == State::NotProbed && self.driver.is_some() && self.gpus.is_empty();
        is_restarting || matches!(self.state, State::DriverNotLoaded | State::DriverMismatch)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct GpuInfo {
    pub uuid: String,
    pub model: String,
    /// As NVIDIA_REQUIRE_* spells it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub brand: Option<String>,
    pub compute_capability: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_bytes: Option<i64>,
    /// Default, ExclusiveProcess or Prohibited.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compute_mode: Option<String>,
    /// The UUIDs of its MIG devices. Absent unless MIG is enabled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mig_devices: Option<Vec<String>>,
    /// How the test kernel fared on this GPU.
    #[schemars(with = "String")]
    pub state: State,
}

/// The outcome of a probe, from the best to the worst.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
)]
pub enum State {
    Healthy,
    /// The GPU is in use, or has no room for the test kernel. That is no fault.
    Busy,
    NoGpu,
    DriverNotLoaded,
    DriverMismatch,
    FabricNotReady,
    Failed,
    Hung,
    WrongResult,
    /// Also stands for states that a newer probe knows.
    #[default]
    #[serde(other)]
    NotProbed,
}

impl State {
    pub fn is_fault(self) -> bool {
        !matches!(
            self,
            Self::Healthy | Self::Busy | Self::NoGpu | Self::NotProbed
        )
    }
}
