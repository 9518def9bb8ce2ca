//! The pools that an administrator declares.

use super::{
    clouds,
    place::{Place, PlaceKind},
    profile::{FactSource, Facts, Profile},
};
use crate::{names, yaml};
use cudafit_compat::{DriverVersion, Gpu, Node, RuntimeMode};
use k8s_openapi::api::core::v1::Taint;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

/// A group of nodes that an autoscaler can make, and that may be at zero.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Pool {
    pub name: String,
    #[schemars(schema_with = "crate::crd::any_object")]
    pub gpu: Gpu,
    #[schemars(with = "String")]
    pub driver: DriverVersion,
    /// As the autoscaler knows them.
    pub labels: BTreeMap<String, String>,
    /// Those that its nodes keep.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "crate::crd::any_objects")]
    pub taints: Vec<Taint>,
}

impl Pool {
    pub fn place(&self) -> Place {
        Place::of_pool(
            PlaceKind::DeclaredPool,
            &self.name,
            &self.labels,
            &self.taints,
        )
    }

    /// Whether the node has all its labels, and those tell it from others.
    pub fn has_node(&self, node: &Place) -> bool {
        self.labels.keys().any(|key| !clouds::is_general(key)) && node.has_labels(&self.labels)
    }

    pub fn facts(&self, runtime: Option<RuntimeMode>) -> Facts {
        let mut node = Node::new(self.gpu.clone(), self.driver);
        node.runtime = runtime;
        let architecture = self
            .labels
            .get(names::ARCHITECTURE)
            .map_or(names::DEFAULT_ARCHITECTURE, String::as_str);
        Facts {
            profile: Arc::new(Profile::of(architecture, node)),
            source: FactSource::Declared,
        }
    }
}

/// A pool as people write it.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DeclaredPool {
    pub name: String,
    #[serde(deserialize_with = "yaml::text_or_integer")]
    gpu: Gpu,
    #[serde(deserialize_with = "yaml::text_or_integer")]
    driver: DriverVersion,
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
    #[serde(default)]
    taints: Vec<DeclaredTaint>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct DeclaredTaint {
    key: String,
    value: Option<String>,
    effect: TaintEffect,
}

#[derive(Debug, Deserialize, strum::Display)]
enum TaintEffect {
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
}

impl DeclaredTaint {
    fn taint(&self) -> Taint {
        Taint {
            key: self.key.clone(),
            value: self.value.clone(),
            effect: self.effect.to_string(),
            time_added: None,
        }
    }
}

impl DeclaredPool {
    pub fn pool(&self) -> Pool {
        Pool {
            name: self.name.clone(),
            gpu: self.gpu.clone(),
            driver: self.driver,
            labels: self.labels.clone(),
            taints: self.taints.iter().map(DeclaredTaint::taint).collect(),
        }
    }

    /// The position of the first that has the name of an earlier one.
    pub fn first_repeated(all: &[Self]) -> Option<usize> {
        let mut names = HashSet::new();
        all.iter().position(|pool| !names.insert(&pool.name))
    }
}
