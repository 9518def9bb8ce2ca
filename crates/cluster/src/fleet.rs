//! The places where a GPU pod could run, grouped by profile.

use crate::{FactSource, Profile, clouds, names, yaml};
use cudafit_compat::{DriverVersion, Finding, Gpu, Node, RuntimeMode};
use k8s_openapi::api::core::v1::{self as core, Taint};
use kube::ResourceExt;
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
};

type Label = Arc<(String, String)>;

/// Sorted by key. GPU nodes have a hundred labels, nearly all alike, so nodes share the pairs.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Labels(Box<[Label]>);

impl Labels {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0
            .binary_search_by(|label| label.0.as_str().cmp(key))
            .ok()
            .map(|at| self.0[at].1.as_str())
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0
            .iter()
            .map(|label| (label.0.as_str(), label.1.as_str()))
    }

    /// Replaces each pair by the equal one in `known`, or adds it there.
    pub fn share(&mut self, known: &mut HashSet<Label>) {
        for label in &mut self.0 {
            match known.get(label) {
                Some(shared) => *label = shared.clone(),
                None => drop(known.insert(label.clone())),
            }
        }
    }
}

impl From<BTreeMap<String, String>> for Labels {
    fn from(labels: BTreeMap<String, String>) -> Self {
        Self(labels.into_iter().map(Arc::new).collect())
    }
}

/// The value of the health label.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    Healthy,
    Unhealthy,
    /// It fails its test, but so do so many others that the test is not believed.
    Suspect,
    /// Its probe has stopped reporting.
    Stale,
    Unknown,
}

impl Health {
    pub const ALL: [Self; 5] = [
        Self::Healthy,
        Self::Unhealthy,
        Self::Suspect,
        Self::Stale,
        Self::Unknown,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Healthy => "healthy",
            Self::Unhealthy => "unhealthy",
            Self::Suspect => "suspect",
            Self::Stale => "stale",
            Self::Unknown => "unknown",
        }
    }
}

/// A node, or a pool that an autoscaler can grow.
#[derive(Debug, Clone, PartialEq)]
pub struct Place {
    pub name: String,
    pub labels: Labels,
    pub taints: Vec<Taint>,
    pub is_pool: bool,
    /// It is cordoned, or known not to be ready.
    pub is_closed: bool,
    /// It offers GPUs, or is labelled as having some.
    pub has_gpus: bool,
}

impl Place {
    pub fn of(node: &core::Node) -> Self {
        let (spec, status) = (node.spec.as_ref(), node.status.as_ref());
        let resources = status
            .into_iter()
            .flat_map(|status| status.capacity.iter().chain(&status.allocatable))
            .flatten();
        let offers = resources
            .into_iter()
            .any(|(name, quantity)| names::is_gpu_resource(name) && quantity.0 != "0");
        let is_labelled = |(key, value): (&String, &String)| {
            (matches!(
                key.as_str(),
                "nvidia.com/gpu.present" | "feature.node.kubernetes.io/pci-10de.present"
            ) && value == "true")
                || key == "nvidia.com/gpu.product"
                || clouds::is_model_label(key)
        };
        let mut conditions = status
            .into_iter()
            .flat_map(|status| status.conditions.iter().flatten());
        Self {
            name: node.name_any(),
            labels: node.labels().clone().into(),
            taints: spec
                .and_then(|spec| spec.taints.clone())
                .unwrap_or_default(),
            is_pool: false,
            is_closed: spec.is_some_and(|spec| spec.unschedulable == Some(true))
                || conditions.any(|c| c.type_ == "Ready" && c.status != "True"),
            has_gpus: offers || node.labels().iter().any(is_labelled),
        }
    }

    pub fn architecture(&self) -> &str {
        self.labels.get(names::ARCHITECTURE).unwrap_or("amd64")
    }

    pub fn health(&self) -> Health {
        Health::ALL
            .into_iter()
            .find(|health| self.labels.get(names::HEALTH) == Some(health.as_str()))
            .unwrap_or(Health::Unknown)
    }

    pub fn is_upgrading_driver(&self) -> bool {
        self.labels
            .get(names::UPGRADE_STATE)
            .is_some_and(|state| !matches!(state, "" | "upgrade-done"))
    }
}

/// A group of nodes that an autoscaler can make, and that may be at zero.
#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Pool {
    pub name: String,
    #[serde(deserialize_with = "yaml::text_or_integer")]
    gpu: Gpu,
    #[serde(deserialize_with = "yaml::text_or_integer")]
    driver: DriverVersion,
    /// As the autoscaler knows them.
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
}

impl Pool {
    pub fn as_member(
        &self,
        runtime: Option<RuntimeMode>,
    ) -> (Arc<Place>, Option<(Arc<Profile>, FactSource)>) {
        let place = Place {
            name: self.name.clone(),
            labels: self.labels.clone().into(),
            taints: Vec::new(),
            is_pool: true,
            is_closed: false,
            has_gpus: true,
        };
        let profile = Profile {
            architecture: String::new(),
            node: Node::new(self.gpu.clone(), self.driver),
        }
        .on(place.architecture(), runtime);
        (
            Arc::new(place),
            Some((Arc::new(profile), FactSource::Declared)),
        )
    }
}

#[derive(Debug, PartialEq)]
pub struct Group {
    pub label: String,
    pub profile: Arc<Profile>,
    pub sources: BTreeSet<FactSource>,
    pub places: Vec<Arc<Place>>,
}

impl Group {
    /// A note, because the state may pass and says nothing about the image.
    pub fn health_finding(&self) -> Option<Finding> {
        let failing: Vec<_> = self
            .places
            .iter()
            .filter(|place| place.health() == Health::Unhealthy)
            .collect();
        Some(Finding::node_unhealthy(
            failing.len(),
            &failing.first()?.name,
        ))
    }
}

#[derive(Debug, Default, PartialEq)]
pub struct Fleet {
    /// Sorted by label.
    pub groups: Vec<Group>,
    /// GPU nodes of which nothing is known. Any image may fit them.
    pub unprobed: Vec<Arc<Place>>,
    /// No autoscaler can add a kind of node that is not here.
    pub is_complete: bool,
    /// The clouds' GPU model labels that are in use, with their values.
    pub(crate) model_labels: BTreeMap<String, BTreeSet<String>>,
}

impl Fleet {
    pub fn new(
        members: impl IntoIterator<Item = (Arc<Place>, Option<(Arc<Profile>, FactSource)>)>,
        is_complete: bool,
    ) -> Self {
        let mut fleet = Self {
            is_complete,
            ..Self::default()
        };
        let mut groups: HashMap<Arc<Profile>, Group> = HashMap::new();
        for (place, facts) in members {
            for (key, value) in
                clouds::model_labels().filter_map(|key| Some((key, place.labels.get(key)?)))
            {
                fleet
                    .model_labels
                    .entry(key.to_owned())
                    .or_default()
                    .insert(value.to_owned());
            }
            match facts {
                Some((profile, source)) => {
                    let new = || Group {
                        label: profile.label(),
                        profile: profile.clone(),
                        sources: BTreeSet::new(),
                        places: Vec::new(),
                    };
                    let group = groups.entry(profile.clone()).or_insert_with(new);
                    group.sources.insert(source);
                    group.places.push(place);
                }
                None if place.has_gpus => fleet.unprobed.push(place),
                None => {}
            }
        }
        fleet.groups = groups.into_values().collect();
        fleet.groups.sort_by(|a, b| a.label.cmp(&b.label));
        fleet
    }

    /// From Node objects alone. What the operator recorded from a probe outranks GPU Feature Discovery's labels.
    pub fn of_nodes(nodes: &[core::Node], runtime: Option<RuntimeMode>) -> Self {
        let member = |node: &core::Node| {
            let place = Place::of(node);
            let recorded = Profile::recorded_on(node);
            let runtime = runtime.or(recorded
                .as_ref()
                .and_then(|(profile, _)| profile.node.runtime));
            let labelled = Profile::from_labels(node.labels())
                .map(|profile| (profile, FactSource::FeatureDiscovery));
            let facts = recorded
                .clone()
                .filter(|(_, source)| *source == FactSource::Probe)
                .or(labelled)
                .or(recorded);
            let facts = facts.map(|(profile, source)| {
                (Arc::new(profile.on(place.architecture(), runtime)), source)
            });
            (Arc::new(place), facts)
        };
        Self::new(nodes.iter().map(member), true)
    }

    /// Whether an image's build for this architecture could be needed.
    pub fn may_use(&self, architecture: &str) -> bool {
        let is_open = !self.is_complete || self.groups.is_empty();
        (is_open && matches!(architecture, "amd64" | "arm64"))
            || self
                .groups
                .iter()
                .any(|group| group.profile.architecture == architecture)
    }
}
