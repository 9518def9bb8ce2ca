//! A node or a pool, as the scheduler and an autoscaler see it.

use super::{
    clouds::{self, Origin},
    resources::Resources,
    withheld::Withheld,
};
use crate::{Interner, dra::Device, names};
use cudafit_compat::tables::gpus;
use k8s_openapi::{
    api::core::v1::{Node, Taint},
    jiff::Timestamp,
};
use kube::ResourceExt;
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, sync::Arc, time::Duration};

/// A node that is down for longer, or is cordoned as well, counts as dead.
const LONGEST_REBOOT: Duration = Duration::from_secs(15 * 60);

const PAUSED_FOR_UPGRADE: &str = "paused-for-driver-upgrade";

pub(super) type Label = (String, String);

/// Sorted by key. GPU nodes have a hundred labels, nearly all alike, so nodes share the pairs.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Labels(Box<[Arc<Label>]>);

impl Labels {
    pub(super) fn new(labels: &BTreeMap<String, String>, known: &mut Interner<Label>) -> Self {
        Self(
            labels
                .iter()
                .map(|(key, value)| known.share((key.clone(), value.clone())))
                .collect(),
        )
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        let at = self
            .0
            .binary_search_by(|label| label.0.as_str().cmp(key))
            .ok()?;
        Some(&self.0[at].1)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0
            .iter()
            .map(|label| (label.0.as_str(), label.1.as_str()))
    }
}

/// The value of the health label.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Health {
    Healthy,
    Unhealthy,
    /// It fails its test, but so do so many others that the test is not believed.
    Suspect,
    /// Its probe has stopped reporting.
    Stale,
    #[serde(other)]
    Unknown,
}

impl Health {
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;

    pub fn count<'a>(nodes: impl IntoIterator<Item = &'a Arc<Place>>) -> BTreeMap<Self, usize> {
        let mut counts = BTreeMap::new();
        for node in nodes {
            *counts.entry(node.health()).or_default() += 1;
        }
        counts
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum PlaceKind {
    #[default]
    Node,
    DeclaredPool,
    LearnedPool,
}

/// A node, or a pool that an autoscaler can grow.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Place {
    pub name: String,
    pub labels: Labels,
    /// For a node that is known from the `Fleet`: the labels that it may have besides. Its name is then a description.
    pub withheld: Option<Arc<Withheld>>,
    pub taints: Vec<Taint>,
    pub kind: PlaceKind,
    /// Of a node.
    pub created: Timestamp,
    pub is_cordoned: bool,
    /// Since when it has been known not to be ready.
    pub down_since: Option<Timestamp>,
    /// It is down, and nothing says that it will be back.
    pub is_dead: bool,
    /// It offers GPUs, or is labelled as having some.
    pub has_gpus: bool,
    /// What it is sure to offer, whether or not that is taken.
    pub resources: Resources,
    /// Of the devices that it has more of than it offers now, as when one is unhealthy.
    pub capacity: Resources,
    /// The kinds of GPU that it offers through DRA.
    pub devices: Vec<Arc<Device>>,
}

impl Place {
    pub(super) fn of(node: &Node, known_labels: &mut Interner<Label>) -> Self {
        let spec = node.spec.as_ref();
        let resources = allocatable(node).unwrap_or_default();
        Self {
            name: node.name_any(),
            labels: Labels::new(node.labels(), known_labels),
            withheld: None,
            taints: spec
                .and_then(|spec| spec.taints.clone())
                .unwrap_or_default(),
            kind: PlaceKind::Node,
            created: node.creation_timestamp().map(|it| it.0).unwrap_or_default(),
            is_cordoned: spec.is_some_and(|spec| spec.unschedulable == Some(true)),
            down_since: down_since(node),
            is_dead: false,
            has_gpus: offers_gpus(node)
                || node
                    .labels()
                    .iter()
                    .any(|(key, value)| announces_gpus(key, value)),
            capacity: capacity(node)
                .unwrap_or_default()
                .devices_beyond(&resources),
            resources,
            devices: Vec::new(),
        }
    }

    /// One of an autoscaler's, which has at least a GPU on each node.
    pub(super) fn of_pool(
        kind: PlaceKind,
        name: &str,
        labels: &BTreeMap<String, String>,
        taints: &[Taint],
    ) -> Self {
        Self {
            name: name.to_owned(),
            labels: Labels::new(labels, &mut Interner::default()),
            taints: taints.to_vec(),
            kind,
            has_gpus: true,
            resources: Resources::one(names::WHOLE_GPU),
            ..Self::default()
        }
    }

    pub fn is_pool(&self) -> bool {
        self.kind != PlaceKind::Node
    }

    /// Whether it is the pool of this name, or a node that its autoscaler has labelled as one of that pool's.
    pub fn is_of_pool(&self, name: &str) -> bool {
        (self.is_pool() && self.name == name) || self.origin().is_some_and(|it| it.pool.1 == name)
    }

    pub fn is_unnamed(&self) -> bool {
        self.withheld.is_some()
    }

    pub(crate) fn withholds(&self, key: &str) -> bool {
        self.withheld.as_ref().is_some_and(|it| it.covers(key))
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.is_cordoned || self.down_since.is_some()
    }

    pub(super) fn is_dead_at(&self, now: Timestamp) -> bool {
        self.down_since
            .is_some_and(|since| self.is_cordoned || since <= now - LONGEST_REBOOT)
    }

    /// A device class may stand for an extended resource that the node does not list.
    pub(crate) fn may_offer_through_dra(&self, resource: &str) -> bool {
        let is_listed = self
            .resources
            .get(resource)
            .is_some_and(|amount| amount > 0);
        names::is_extended_resource(resource) && !is_listed && !self.devices.is_empty()
    }

    pub(crate) fn has_label(&self, key: &str, value: &str) -> bool {
        self.labels.get(key) == Some(value)
    }

    pub(crate) fn has_labels(&self, labels: &BTreeMap<String, String>) -> bool {
        labels.iter().all(|(key, value)| self.has_label(key, value))
    }

    pub(crate) fn origin(&self) -> Option<Origin<'_>> {
        Origin::of(|key| self.labels.get(key))
    }

    /// Whether one of its taints will go by itself. `startup_taint` is the one that the operator removes.
    pub(crate) fn will_lose(&self, taint: &Taint, startup_taint: Option<&str>) -> bool {
        // Karpenter waits for a pool's startup taints to go, whatever their names.
        let is_starting = self.has_label("karpenter.sh/registered", "true")
            && !self.has_label("karpenter.sh/initialized", "true");
        is_starting || clouds::is_passing(taint) || startup_taint == Some(&taint.key)
    }

    pub fn architecture(&self) -> &str {
        self.labels
            .get(names::ARCHITECTURE)
            .unwrap_or(names::DEFAULT_ARCHITECTURE)
    }

    pub fn health(&self) -> Health {
        let label = self.labels.get(names::HEALTH);
        label
            .and_then(|label| label.parse().ok())
            .unwrap_or(Health::Unknown)
    }

    /// GPU Operator also pauses its toolkit for a driver's pod that merely restarts.
    pub fn is_upgrading_driver(&self) -> bool {
        let state = self.labels.get(names::UPGRADE_STATE);
        let toolkit = self.labels.get(names::DEPLOY_TOOLKIT).unwrap_or_default();
        !matches!(state, None | Some("" | "upgrade-done")) || toolkit.ends_with(PAUSED_FOR_UPGRADE)
    }
}

fn down_since(node: &Node) -> Option<Timestamp> {
    let mut conditions = node.status.as_ref()?.conditions.iter().flatten();
    let ready = conditions.find(|it| it.type_ == "Ready" && it.status != "True")?;
    Some(
        ready
            .last_transition_time
            .as_ref()
            .map(|at| at.0)
            .unwrap_or_default(),
    )
}

fn offers_gpus(node: &Node) -> bool {
    let Some(status) = &node.status else {
        return false;
    };
    let mut resources = status.capacity.iter().chain(&status.allocatable).flatten();
    resources.any(|(name, quantity)| names::is_gpu_resource(name) && quantity.0 != "0")
}

fn allocatable(node: &Node) -> Option<Resources> {
    let status = node.status.as_ref()?;
    Resources::of(status.allocatable.as_ref().or(status.capacity.as_ref())?)
}

fn capacity(node: &Node) -> Option<Resources> {
    Resources::of(node.status.as_ref()?.capacity.as_ref()?)
}

fn announces_gpus(key: &str, value: &str) -> bool {
    match key {
        "nvidia.com/gpu.present" | "feature.node.kubernetes.io/pci-10de.present" => value == "true",
        names::GPU_PRODUCT => true,
        "kubernetes.azure.com/accelerator" => value == "nvidia",
        // It may also name another maker's.
        _ => clouds::model_label(key).is_some() && gpus::capability_of(value).is_some(),
    }
}

/// Some places, without the names of the nodes. It prints as "2 nodes and pool gpu-a".
#[derive(Debug, Clone, Default, PartialEq)]
pub struct PlaceCount {
    pub nodes: usize,
    pub pools: Vec<String>,
}

impl PlaceCount {
    pub fn of<'a>(places: impl IntoIterator<Item = &'a Arc<Place>>) -> Self {
        let mut count = Self::default();
        for place in places {
            if place.is_pool() {
                count.add_pool(&place.name);
            } else {
                count.nodes += 1;
            }
        }
        count
    }

    pub fn add(&mut self, other: &Self) {
        self.nodes += other.nodes;
        for pool in &other.pools {
            self.add_pool(pool);
        }
    }

    /// One of Karpenter's is a place for each kind of machine.
    fn add_pool(&mut self, name: &str) {
        if !self.pools.iter().any(|known| known == name) {
            self.pools.push(name.to_owned());
        }
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}
