//! DRA claims, and whether they are for a GPU.

use crate::names::is_gpu_class;
use k8s_openapi::api::{
    core::v1::PodResourceClaim,
    resource::v1::{ResourceClaim, ResourceClaimTemplate},
};
use kube::api::ApiResource;
use serde_json::Value;

/// By the object that names its device class.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Claim {
    Named(String),
    Template(String),
}

impl Claim {
    pub(super) fn of(claim: &PodResourceClaim) -> Option<Self> {
        match &claim.resource_claim_name {
            Some(name) => Some(Self::Named(name.clone())),
            None => claim
                .resource_claim_template_name
                .clone()
                .map(Self::Template),
        }
    }

    /// `None` if objects of that kind are no claims.
    pub fn of_object(kind: &str, name: &str) -> Option<Self> {
        let both = [
            Self::Named(name.to_owned()),
            Self::Template(name.to_owned()),
        ];
        both.into_iter().find(|claim| claim.resource().kind == kind)
    }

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

    /// Of a claim or a template.
    pub fn is_for_gpu(object: &Value) -> bool {
        let requests = object
            .pointer("/spec/devices/requests")
            .or(object.pointer("/spec/spec/devices/requests"));
        requests
            .and_then(Value::as_array)
            .into_iter()
            .flatten()
            .any(needs_gpu)
    }
}

/// A request that some other device can satisfy is not for a GPU.
fn needs_gpu(request: &Value) -> bool {
    match request["firstAvailable"].as_array() {
        Some(choices) if !choices.is_empty() => choices.iter().all(names_gpu_class),
        _ => names_gpu_class(&request["exactly"]) || names_gpu_class(request),
    }
}

fn names_gpu_class(request: &Value) -> bool {
    request["deviceClassName"]
        .as_str()
        .is_some_and(is_gpu_class)
}
