//! What the `Fleet` tells of the exceptions.

use k8s_openapi::jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// About a thousand of the usual size. It leaves the object room for its nodes.
const MAX_BYTES: usize = 256 << 10;

/// An ImageException without its name and reason. A name cannot be read from it, though a guess can be checked.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PublishedException {
    /// The SHA-256 digest of the repository's name.
    pub repository: String,
    /// It may have wildcards.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tag: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    /// The SHA-256 digest of each name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub namespaces: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub expires: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignore: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub uses: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub avoid: Vec<String>,
}

impl PublishedException {
    /// The first of them, as far as there is room.
    pub(super) fn those_that_fit(all: &[Self]) -> Vec<Self> {
        let mut bytes = 0;
        let fitting = all.iter().take_while(|it| {
            bytes += serde_json::json!(it).to_string().len();
            bytes <= MAX_BYTES
        });
        fitting.cloned().collect()
    }
}
