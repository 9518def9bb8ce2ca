//! A kind of device that NVIDIA's DRA driver publishes.

use crate::fleet::amount_of;
use k8s_openapi::api::resource::v1 as resource;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// Those that say what a device is. The others, such as `uuid`, would make each of a fleet's devices a kind of its own.
const KEPT_ATTRIBUTES: [&str; 8] = [
    "type",
    "productName",
    "brand",
    "architecture",
    "profile",
    "cudaComputeCapability",
    "driverVersion",
    "cudaDriverVersion",
];

/// The attributes and capacities of devices that are alike.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Device {
    pub(super) attributes: BTreeMap<String, Attribute>,
    /// In thousandths.
    pub(super) capacity: BTreeMap<String, u64>,
    /// The names of what it has besides, without their domains.
    pub(super) omitted: BTreeSet<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum Attribute {
    Text(String),
    Version([u64; 3]),
}

impl Device {
    pub(crate) fn of(published: &resource::Device) -> Self {
        let mut device = Self::default();
        for (name, value) in published.attributes.iter().flatten() {
            match Attribute::of(value) {
                Some(attribute) if KEPT_ATTRIBUTES.contains(&name.as_str()) => {
                    device.attributes.insert(name.clone(), attribute);
                }
                _ => device.omit(name),
            }
        }
        for (name, capacity) in published.capacity.iter().flatten() {
            match amount_of(&capacity.value.0) {
                Some(amount) if !name.contains('/') => {
                    device.capacity.insert(name.clone(), amount);
                }
                _ => device.omit(name),
            }
        }
        device
    }

    fn omit(&mut self, name: &str) {
        let bare = name.rsplit_once('/').map_or(name, |(_, bare)| bare);
        self.omitted.insert(bare.to_owned());
    }
}

impl Attribute {
    fn of(value: &resource::DeviceAttribute) -> Option<Self> {
        match &value.string {
            Some(text) => Some(Self::Text(text.clone())),
            None => version_of(value.version.as_ref()?).map(Self::Version),
        }
    }
}

/// `None` for anything but three numbers.
pub(super) fn version_of(text: &str) -> Option<[u64; 3]> {
    let numbers: Result<Vec<u64>, _> = text.split('.').map(str::parse).collect();
    numbers.ok()?.try_into().ok()
}
