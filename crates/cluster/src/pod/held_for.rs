//! The annotation that says which images a held pod is proven to fail with, so that the proof outlasts a leader and a
//! registry that stops answering.
//!
//! A tenant can write it too, and so only ever keeps their own pod gated by it.

use super::request::GpuRequest;
use crate::{names, placement::JudgedPod};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

const SCHEMA_VERSION: u32 = 1;

/// More than the names of as many images as a pod's budget allows.
const MAX_BYTES: usize = 64 << 10;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HeldFor {
    schema_version: u32,
    /// The digest that each name stood for.
    images: BTreeMap<String, String>,
}

impl HeldFor {
    pub fn of(judged: &JudgedPod, request: &GpuRequest) -> Self {
        let mut images = BTreeMap::new();
        for container in &request.containers {
            if let Some(judged) = judged
                .containers
                .iter()
                .find(|it| it.name == container.name)
            {
                let digest = judged.digest.clone().unwrap_or_default();
                images.insert(container.image.clone(), digest);
            }
        }
        Self {
            schema_version: SCHEMA_VERSION,
            images,
        }
    }

    pub(super) fn on(pod: &Pod) -> Option<Self> {
        let text = pod.annotations().get(names::HELD_FOR)?;
        if text.len() > MAX_BYTES {
            return None;
        }
        let held_for: Self = serde_json::from_str(text).ok()?;
        (held_for.schema_version == SCHEMA_VERSION).then_some(held_for)
    }

    /// The annotation's value.
    pub fn text(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    /// Whether the pod still has these images. `digest` is what one of its names is known to stand for now.
    pub(crate) fn still_holds(&self, request: &GpuRequest, digest: Option<&str>) -> bool {
        let is_named = |name: &String| request.containers.iter().any(|it| it.image == *name);
        self.images.keys().all(is_named)
            && digest.is_none_or(|digest| self.images.values().any(|it| it == digest))
    }
}
