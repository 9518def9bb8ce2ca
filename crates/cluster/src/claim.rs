//! DRA claims, and whether they are for a GPU.

use k8s_openapi::api::resource::v1::{ResourceClaim, ResourceClaimTemplate};
use kube::api::ApiResource;
use serde_json::Value;

/// By the object that names its device class.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Claim {
    Named(String),
    Template(String),
}

pub(crate) fn is_gpu_class(device_class: &str) -> bool {
    matches!(device_class, "gpu.nvidia.com" | "mig.nvidia.com")
}

impl Claim {
    pub fn name(&self) -> &str {
        let (Self::Named(name) | Self::Template(name)) = self;
        name
    }

    pub fn resource(&self) -> ApiResource {
        match self {
            Self::Named(_) => ApiResource::erase::<ResourceClaim>(&()),
            Self::Template(_) => ApiResource::erase::<ResourceClaimTemplate>(&()),
        }
    }

    /// Of a claim or a template. A request that some other device can satisfy is not for a GPU.
    pub fn is_for_gpu(object: &Value) -> bool {
        let names_gpu = |request: &Value| {
            request["deviceClassName"]
                .as_str()
                .is_some_and(is_gpu_class)
        };
        let requests = object
            .pointer("/spec/devices/requests")
            .or(object.pointer("/spec/spec/devices/requests"));
        requests
            .and_then(Value::as_array)
            .into_iter()
            .flatten()
            .any(|request| match request["firstAvailable"].as_array() {
                Some(choices) if !choices.is_empty() => choices.iter().all(names_gpu),
                _ => names_gpu(&request["exactly"]) || names_gpu(request),
            })
    }
}
