//! What a claim asks for.

use super::{
    class::{self, GpuClasses},
    device::Device,
    expression::{self, Expression},
};
use crate::names;
use serde_json::Value;
use std::{collections::BTreeSet, sync::Arc};

/// Of one claim's selectors together. Those beyond it are left out, so the claim seems to select more.
const MAX_SELECTOR_BYTES: usize = 4 * expression::MAX_BYTES;

/// The API server's limits, which a manifest need not keep.
const MAX_REQUESTS: usize = 32;
const MAX_CHOICES: usize = 8;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ClaimSpec {
    /// Of the claim, its template or its class.
    name: String,
    /// Each is met by any one of its choices.
    requests: Vec<Vec<Choice>>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
struct Choice {
    class: String,
    selectors: Vec<String>,
    /// Its own selectors ask for NVIDIA's driver, whatever its class.
    requires_nvidia: bool,
}

/// One request for a GPU, with those of a fleet's devices that may meet it.
#[derive(Debug, Clone)]
pub(crate) struct Wish {
    pub(crate) claim: String,
    pub(crate) devices: Vec<Arc<Device>>,
}

impl ClaimSpec {
    /// Of a `ResourceClaim` or a `ResourceClaimTemplate`.
    pub fn of(name: &str, object: &Value) -> Self {
        let listed = object
            .pointer("/spec/devices/requests")
            .or(object.pointer("/spec/spec/devices/requests"));
        let listed = listed.and_then(Value::as_array).into_iter().flatten();
        let mut room = MAX_SELECTOR_BYTES;
        let mut requests = Vec::new();
        for request in listed.take(MAX_REQUESTS) {
            let choices = choices_in(request);
            if choices.len() <= MAX_CHOICES {
                requests.push(Vec::from_iter(
                    choices.iter().map(|it| Choice::of(it, &mut room)),
                ));
            }
        }
        Self {
            name: name.to_owned(),
            requests,
        }
    }

    /// For any one device of that class.
    pub(crate) fn of_class(class: &str) -> Self {
        let choice = Choice {
            class: class.to_owned(),
            selectors: Vec::new(),
            requires_nvidia: false,
        };
        Self {
            name: class.to_owned(),
            requests: vec![vec![choice]],
        }
    }

    /// Roughly its size in memory.
    pub(crate) fn weight(&self) -> usize {
        let mut bytes = size_of::<Self>() + self.name.len();
        for choice in self.requests.iter().flatten() {
            let selectors = choice
                .selectors
                .iter()
                .map(|it| size_of::<String>() + it.len());
            bytes += size_of::<Choice>() + choice.class.len() + selectors.sum::<usize>();
        }
        bytes
    }

    pub fn classes(&self) -> impl Iterator<Item = &str> {
        self.requests.iter().flatten().map(|it| it.class.as_str())
    }

    pub fn is_for_gpu(&self, classes: &GpuClasses) -> bool {
        self.gpu_requests(classes).next().is_some()
    }

    /// A request that some other device can meet is not for a GPU.
    fn gpu_requests(&self, classes: &GpuClasses) -> impl Iterator<Item = &Vec<Choice>> {
        let requests = self.requests.iter();
        requests.filter(|choices| choices.iter().all(|choice| choice.is_gpu(classes)))
    }

    pub(crate) fn wishes(
        &self,
        devices: &BTreeSet<Arc<Device>>,
        classes: &GpuClasses,
    ) -> Vec<Wish> {
        let mut wishes = Vec::new();
        for choices in self.gpu_requests(classes) {
            let selected = choices.iter().flat_map(|it| it.select(devices, classes));
            wishes.push(Wish {
                claim: self.name.clone(),
                devices: selected.collect(),
            });
        }
        wishes
    }
}

fn choices_in(request: &Value) -> &[Value] {
    match request["firstAvailable"].as_array() {
        Some(choices) if !choices.is_empty() => choices,
        // Before `resource.k8s.io/v1beta2` a request had its class in itself.
        _ => std::slice::from_ref(request.get("exactly").unwrap_or(request)),
    }
}

impl Choice {
    fn of(choice: &Value, room: &mut usize) -> Self {
        let mut selectors = Vec::new();
        for selector in class::selectors_in(choice) {
            if let Some(left) = room.checked_sub(selector.len().max(1)) {
                *room = left;
                selectors.push(selector.to_owned());
            }
        }
        let class = choice["deviceClassName"].as_str();
        let class = class.filter(|name| names::is_object_name(name));
        Self {
            class: class.unwrap_or_default().to_owned(),
            requires_nvidia: class::require_nvidia(&selectors),
            selectors,
        }
    }

    fn is_gpu(&self, classes: &GpuClasses) -> bool {
        self.requires_nvidia || classes.contains(&self.class)
    }

    fn select(&self, devices: &BTreeSet<Arc<Device>>, classes: &GpuClasses) -> Vec<Arc<Device>> {
        let mut selected = Vec::from_iter(devices.iter().cloned());
        let selectors = classes.selectors_of(&self.class).iter();
        for selector in selectors.chain(&self.selectors) {
            if let Some(expression) = Expression::parse(selector) {
                selected.retain(|device| !expression.rules_out(device));
            }
        }
        selected
    }
}
