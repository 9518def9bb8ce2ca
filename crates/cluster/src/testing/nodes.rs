//! Nodes with what their probes and slices say, and declared pools.

use super::{Cluster, DRIVER, NOW, merged};
use crate::{crd::State, fleet::Pool};
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

#[derive(Debug, Clone)]
pub(crate) struct TestNode {
    pub(super) node: Value,
    pub(crate) probe: Option<Value>,
    pub(super) slice: Option<Value>,
}

/// It offers a GPU, and nothing else is known of it.
pub(crate) fn unprobed(name: &str) -> TestNode {
    let metadata = json!({ "name": name, "labels": { "kubernetes.io/hostname": name } });
    let node = json!({ "metadata": metadata, "status": { "capacity": { "nvidia.com/gpu": "1" } } });
    TestNode {
        node,
        probe: None,
        slice: None,
    }
}

/// With GPU Feature Discovery's labels.
pub(crate) fn node(name: &str, model: &str) -> TestNode {
    unprobed(name)
        .labelled("nvidia.com/gpu.product", model)
        .labelled("nvidia.com/cuda.driver-version.full", DRIVER)
}

pub(crate) const AWS: &str = "karpenter.k8s.aws";
pub(crate) const AWS_MODEL: &str = "karpenter.k8s.aws/instance-gpu-name";

/// One that Karpenter has bought on AWS for that pool.
pub(crate) fn bought(pool: &str, model: &str, driver: &str) -> TestNode {
    node(&format!("{pool}-{model}-{driver}"), model)
        .with_driver(driver)
        .labelled("karpenter.sh/nodepool", pool)
        .labelled(AWS_MODEL, model)
}

pub(crate) fn pool(name: &str, model: &str) -> Pool {
    Pool {
        name: name.to_owned(),
        gpu: model.parse().unwrap(),
        driver: DRIVER.parse().unwrap(),
        labels: [("karpenter.sh/nodepool".to_owned(), name.to_owned())].into(),
        taints: Vec::new(),
    }
}

impl TestNode {
    pub(crate) fn with(self, patch: Value) -> Self {
        Self {
            node: merged(self.node, patch),
            ..self
        }
    }

    pub(crate) fn labelled(self, key: &str, value: &str) -> Self {
        self.with(json!({ "metadata": { "labels": { key: value } } }))
    }

    pub(crate) fn with_driver(self, driver: &str) -> Self {
        self.labelled("nvidia.com/cuda.driver-version.full", driver)
    }

    pub(crate) fn made(self, at: Timestamp) -> Self {
        self.with(json!({ "metadata": { "creationTimestamp": at.to_string() } }))
    }

    pub(crate) fn with_taint(self, key: &str) -> Self {
        self.with(json!({ "spec": { "taints": [{ "key": key, "effect": "NoSchedule" }] } }))
    }

    /// As the operator labels it.
    pub(crate) fn with_our_labels(mut self) -> Self {
        let fleet = Cluster::of([self.clone()]).fleet();
        for (key, value) in fleet.groups[0].profile.labels() {
            self = self.labelled(key, &value);
        }
        self
    }

    /// Its probe has found an A100.
    pub(crate) fn probed(self, state: State, at: Timestamp) -> Self {
        let gpus = json!([{ "model": "A100", "computeCapability": "8.0" }]);
        let probe = json!({ "schemaVersion": 1, "state": state, "probedAt": at.to_string(), "driver": DRIVER, "gpus": gpus });
        Self {
            probe: Some(probe),
            ..self
        }
    }

    /// Its probe has found no driver, and so no GPU.
    pub(crate) fn without_driver(self) -> Self {
        let probe = json!({ "schemaVersion": 1, "state": State::DriverNotLoaded, "probedAt": NOW.to_string() });
        Self {
            probe: Some(probe),
            ..self
        }
    }

    /// Its probe has lost the driver, and has left for a new container.
    pub(crate) fn restarting(self, at: Timestamp) -> Self {
        self.probed(State::NotProbed, at)
            .reporting(json!({ "gpus": null, "restarting": true }))
    }

    /// Changes what its probe has found.
    pub(crate) fn reporting(self, patch: Value) -> Self {
        Self {
            probe: self.probe.map(|probe| merged(probe, patch)),
            ..self
        }
    }

    /// A ResourceSlice shows an L4.
    pub(crate) fn sliced(self) -> Self {
        self.sliced_as("L4", "8.9.0")
    }

    pub(crate) fn sliced_as(self, model: &str, capability: &str) -> Self {
        self.sliced_with(&[(model, capability)])
    }

    pub(crate) fn sliced_with(self, gpus: &[(&str, &str)]) -> Self {
        let devices = gpus.iter().map(|(model, capability)| {
            json!({ "attributes": {
                "productName": { "string": model },
                "cudaComputeCapability": { "version": capability },
                "driverVersion": { "version": DRIVER },
            } })
        });
        let spec = json!({ "nodeName": self.node["metadata"]["name"], "devices": Value::from_iter(devices) });
        Self {
            slice: Some(json!({ "spec": spec })),
            ..self
        }
    }
}
