//! The device classes that stand for NVIDIA's GPUs.

use super::expression::Expression;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::{collections::BTreeMap, sync::Arc};

/// NVIDIA's driver installs these. They count even where the classes cannot be read.
const USUAL: [&str; 2] = ["gpu.nvidia.com", "mig.nvidia.com"];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct GpuClass {
    selectors: Vec<String>,
}

impl GpuClass {
    /// `None` unless the `DeviceClass` of this name and spec has only devices of NVIDIA's driver.
    pub fn of(name: &str, spec: &Value) -> Option<Self> {
        let selectors = Vec::from_iter(selectors_in(spec).map(str::to_owned));
        (USUAL.contains(&name) || require_nvidia(&selectors)).then_some(Self { selectors })
    }
}

/// By name.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct GpuClasses(pub BTreeMap<Arc<str>, Arc<GpuClass>>);

impl GpuClasses {
    /// Unless that `DeviceClass` is for other devices.
    pub fn add(&mut self, name: &str, spec: &Value) {
        if let Some(class) = GpuClass::of(name, spec) {
            self.0.insert(name.into(), class.into());
        }
    }

    pub(super) fn contains(&self, name: &str) -> bool {
        USUAL.contains(&name) || self.0.contains_key(name)
    }

    pub(super) fn selectors_of(&self, name: &str) -> &[String] {
        self.0.get(name).map_or(&[], |class| &class.selectors)
    }
}

/// Of a class, or of a request in a claim.
pub(super) fn selectors_in(holder: &Value) -> impl Iterator<Item = &str> {
    let selectors = holder["selectors"].as_array().into_iter().flatten();
    selectors.filter_map(|selector| selector["cel"]["expression"].as_str())
}

pub(super) fn require_nvidia(selectors: &[String]) -> bool {
    // Such a device is passed through to a virtual machine, which brings its own driver.
    if selectors.iter().any(|it| it.contains("vfio")) {
        return false;
    }
    let mut expressions = selectors.iter().filter_map(|it| Expression::parse(it));
    expressions.any(|it| it.requires_nvidia())
}
