//! What has happened to one workload's pods with one image.
//!
//! Actions, codes and errors are kept as text, so that those of a newer release are neither refused nor lost.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, kube::CustomResource)]
#[kube(
    group = "cudafit.dev",
    version = "v1alpha1",
    kind = "WorkloadReport",
    namespaced,
    category = "cudafit"
)]
#[kube(
    doc = "What was done to one workload's pods with one image, or would have been, and how they fared. The operator writes it."
)]
#[kube(printcolumn = r#"{"name": "Kind", "type": "string", "jsonPath": ".spec.workload.kind"}"#)]
#[kube(
    printcolumn = r#"{"name": "Workload", "type": "string", "jsonPath": ".spec.workload.name"}"#
)]
#[kube(printcolumn = r#"{"name": "Image", "type": "string", "jsonPath": ".spec.image"}"#)]
#[kube(printcolumn = r#"{"name": "Last seen", "type": "date", "jsonPath": ".spec.lastSeen"}"#)]
#[serde(rename_all = "camelCase")]
pub struct WorkloadReportSpec {
    /// The version of this format.
    pub schema_version: u32,
    pub workload: WorkloadName,
    /// As the pods name it.
    pub image: String,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub first_seen: Time,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub last_seen: Time,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub actions: Vec<ActionRecord>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub crashes: Vec<CrashRecord>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub contradictions: Vec<ContradictionRecord>,
}

impl WorkloadReportSpec {
    pub const SCHEMA_VERSION: u32 = 1;
}

/// The pods' topmost known owner, or a pod that has none.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct WorkloadName {
    pub kind: String,
    pub name: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Tally {
    pub count: i64,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub first_seen: Time,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub last_seen: Time,
}

/// Pods to which the same was done for the same reasons.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ActionRecord {
    /// One of reject, hold, steer and evict, one of those after would_, release, or unjudged.
    pub action: String,
    /// Of the findings that decided.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub codes: Vec<String>,
    /// The reason, as of the last time.
    pub message: String,
    #[serde(flatten)]
    pub tally: Tally,
}

/// What crashes are counted against, within their namespace.
#[derive(
    Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct CrashSite {
    /// What the node had pulled. Empty if it did not tell.
    pub digest: String,
    /// A hash of the container's command and judged variables.
    pub start: String,
    /// The node's label cudafit.dev/profile. Empty if its GPU or driver was not known.
    pub profile: String,
}

/// Crashes of one start with one error on one kind of node. It holds no text from a log.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CrashRecord {
    pub error: String,
    #[serde(flatten)]
    pub site: CrashSite,
    /// The compute capabilities of that profile.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub capabilities: Vec<String>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub driver: String,
    /// A warning had announced it.
    pub foretold: bool,
    /// How many count against the image there. It falls to 0 when the same start is seen to work.
    pub standing: i64,
    /// The longest that one of those had run.
    pub ran_seconds: i64,
    /// Hashes that name the last few runs, so that none is counted twice.
    pub runs: Vec<String>,
    #[serde(flatten)]
    pub tally: Tally,
}

/// Pods that were called incompatible, and that completed or stayed Ready.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ContradictionRecord {
    /// Of the findings that decided.
    pub codes: Vec<String>,
    /// The reason, as of the last time.
    pub message: String,
    #[serde(flatten)]
    pub tally: Tally,
}
