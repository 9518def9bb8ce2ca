//! What the operator knows of the cluster and how it is set, published so that the plugin decides as it does.

mod exception;

pub use exception::PublishedException;

use super::{
    Autoscalers, FactSource, Facts, Fleet, Growth, Health, LearnedPool, Pool, Profile,
    kinds::{NodeKind, NodeKinds},
    withheld::Withheld,
};
use crate::{crd::any_object, dra::GpuClasses, names, policy::Policy};
use cudafit_compat::RuntimeMode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

/// Twenty times the size of cluster that Kubernetes supports. Each count in a file becomes so many places.
const MAX_NODES: usize = 100_000;

/// Every signed-in user may read it, so it must never hold a node's name or a secret.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, kube::CustomResource)]
#[kube(
    group = "cudafit.dev",
    version = "v1alpha1",
    kind = "Fleet",
    root = "PublishedFleet",
    category = "cudafit"
)]
#[kube(
    doc = "The cluster's kinds of GPU node, its pools, and the operator's policy. The operator writes the only one."
)]
#[kube(printcolumn = r#"{"name": "Mode", "type": "string", "jsonPath": ".spec.policy.mode"}"#)]
#[kube(printcolumn = r#"{"name": "Complete", "type": "boolean", "jsonPath": ".spec.complete"}"#)]
#[kube(
    printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
#[schemars(description = "")]
pub struct FleetSpec {
    /// The version of this format.
    pub schema_version: u32,
    /// No autoscaler can add a kind of node that is not listed here.
    pub complete: bool,
    pub profiles: Vec<ProfileCount>,
    /// The GPU nodes whose GPU is not known.
    #[schemars(with = "i64")]
    pub unprobed_nodes: usize,
    /// What the scheduler goes by. It is left out if the nodes differ too much to be listed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub nodes: Option<NodeKinds>,
    /// The DeviceClasses that stand for NVIDIA's GPUs, with their selectors.
    #[serde(default)]
    #[schemars(schema_with = "any_object")]
    pub device_classes: GpuClasses,
    pub pools: Vec<Pool>,
    /// What is known of pools that are not declared. The operator reads this back.
    #[serde(default)]
    pub learned_pools: Vec<LearnedPool>,
    #[serde(default)]
    pub autoscalers: Autoscalers,
    /// How many ImageExceptions are active.
    #[serde(default)]
    #[schemars(with = "i64")]
    pub exceptions: usize,
    /// What they do, as far as 256 KiB can tell it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exception_rules: Vec<PublishedException>,
    pub policy: Policy,
}

/// The nodes that always get the same verdict.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ProfileCount {
    /// The value of their label cudafit.dev/profile.
    pub profile: String,
    /// Their processor, GPUs and driver.
    #[schemars(schema_with = "any_object")]
    pub facts: Profile,
    #[schemars(with = "Vec<String>")]
    pub sources: Vec<FactSource>,
    #[schemars(with = "i64")]
    pub nodes: usize,
    /// How many have each value of the label cudafit.dev/health.
    #[schemars(with = "BTreeMap<String, i64>")]
    pub health: BTreeMap<Health, usize>,
}

/// What is wrong with a `Fleet` that has been edited.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Inconsistent {
    #[error("it counts more than {MAX_NODES} nodes")]
    TooManyNodes,
    #[error("some of its nodes have the profile {0}, which it does not describe")]
    UnknownProfile(String),
}

impl ProfileCount {
    fn labels(&self) -> BTreeMap<String, String> {
        let mut labels = self.facts.labels();
        labels.insert(names::PROFILE, self.profile.clone());
        labels
            .into_iter()
            .map(|(key, value)| (key.to_owned(), value))
            .collect()
    }

    fn facts(&self, runtime: Option<RuntimeMode>) -> Option<Facts> {
        if self.facts.node.gpus.is_empty() {
            return None;
        }
        Some(Facts {
            profile: Arc::new(self.facts.clone().on(&self.facts.architecture, runtime)),
            source: *self.sources.first()?,
        })
    }
}

impl FleetSpec {
    pub const SCHEMA_VERSION: u32 = 1;

    pub fn of(
        fleet: &Fleet,
        growth: &Growth,
        exceptions: &[PublishedException],
        policy: &Policy,
    ) -> Self {
        let profiles = fleet.groups.iter().map(|group| ProfileCount {
            profile: group.label.clone(),
            facts: Profile::clone(&group.profile),
            sources: group.sources.iter().copied().collect(),
            nodes: group.nodes().count(),
            health: Health::count(group.nodes()),
        });
        Self {
            schema_version: Self::SCHEMA_VERSION,
            complete: fleet.is_complete,
            profiles: profiles.collect(),
            unprobed_nodes: fleet.unprobed.len(),
            nodes: NodeKinds::of(fleet),
            device_classes: fleet.classes.clone(),
            pools: growth.declared.clone(),
            learned_pools: growth.learned.clone(),
            autoscalers: growth.autoscalers.clone(),
            exceptions: exceptions.len(),
            exception_rules: PublishedException::those_that_fit(exceptions),
            policy: policy.clone(),
        }
    }

    /// The fleet that it was made of, but for the names of the nodes and the labels that are withheld.
    ///
    /// `runtime` takes the place of the operator's setting.
    pub fn fleet(&self, runtime: Option<RuntimeMode>) -> Result<Fleet, Inconsistent> {
        let nodes = self.nodes.clone().unwrap_or_else(|| self.nodes_by_health());
        let profiles = self.profiles.iter();
        let facts: HashMap<&str, Option<Facts>> = profiles
            .map(|it| (it.profile.as_str(), it.facts(runtime)))
            .collect();
        let mut places = Vec::new();
        for kind in &nodes.kinds {
            let facts = facts.get(kind.profile.as_str()).cloned().flatten();
            if facts.is_none() && !kind.profile.is_empty() {
                return Err(Inconsistent::UnknownProfile(kind.profile.clone()));
            }
            if kind.count > MAX_NODES - places.len() {
                return Err(Inconsistent::TooManyNodes);
            }
            let place = Arc::new(kind.place(&nodes.withheld_labels));
            places.extend(std::iter::repeat_n((place, facts), kind.count));
        }
        let policy = Policy {
            runtime,
            ..self.policy.clone()
        };
        let classes = self.device_classes.clone();
        let mut fleet = Fleet::of_nodes(places.into_iter(), &self.growth(), classes, &policy);
        for group in &mut fleet.groups {
            let published = self.profiles.iter().filter(|it| it.profile == group.label);
            group.sources.extend(published.flat_map(|it| &it.sources));
        }
        Ok(fleet)
    }

    fn nodes_by_health(&self) -> NodeKinds {
        let mut kinds = vec![NodeKind::with_health(
            BTreeMap::new(),
            Health::Unknown,
            self.unprobed_nodes,
        )];
        for profile in &self.profiles {
            for (&health, &count) in &profile.health {
                kinds.push(NodeKind::with_health(profile.labels(), health, count));
            }
        }
        NodeKinds {
            kinds,
            withheld_labels: Arc::new(Withheld::everything()),
        }
    }

    pub fn growth(&self) -> Growth {
        Growth {
            is_complete: self.complete,
            declared: self.pools.clone(),
            learned: self.learned_pools.clone(),
            autoscalers: self.autoscalers.clone(),
        }
    }
}

#[cfg(test)]
mod tests;
