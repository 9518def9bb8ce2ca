//! Combines what Nodes, probes and ResourceSlices say into one state for each node.

use super::Inventory;
use crate::{config, mirror::Key};
use cudafit_cluster::{
    FactSource, Fleet, Health, Place, Profile,
    crd::{GpuNode, State},
    names,
};
use cudafit_text as text;
use k8s_openapi::{api::core::v1::Node, jiff::Timestamp};
use kube::ResourceExt;
use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
    time::{Duration, Instant},
};

/// GPU Feature Discovery's labels vanish for about a minute when it restarts.
const GRACE: Duration = Duration::from_secs(120);

/// Fewer faults than this are believed, however small the cluster.
const LEAST_MASS_FAILURE: usize = 3;

/// What we have written on a Node, besides labels and taints.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Marks {
    pub(crate) facts: Option<(Profile, FactSource)>,
    /// Its status, reason and message.
    pub(crate) condition: Option<[String; 3]>,
}

impl Marks {
    pub(crate) fn on(node: &Node) -> Self {
        let mut conditions = node
            .status
            .iter()
            .flat_map(|status| status.conditions.iter().flatten());
        let condition = conditions
            .find(|condition| condition.type_ == names::HEALTHY)
            .cloned();
        Self {
            facts: Profile::recorded_on(node),
            condition: condition.map(|c| {
                [
                    c.status,
                    c.reason.unwrap_or_default(),
                    c.message.unwrap_or_default(),
                ]
            }),
        }
    }
}

#[derive(PartialEq)]
pub(super) struct NodeRecord {
    place: Arc<Place>,
    labelled: Option<Profile>,
    marks: Arc<Marks>,
}

impl NodeRecord {
    pub(super) fn of(node: &Node, known_labels: &mut HashSet<Arc<(String, String)>>) -> Self {
        let mut place = Place::of(node);
        place.labels.share(known_labels);
        Self {
            place: Arc::new(place),
            labelled: Profile::from_labels(node.labels()),
            marks: Arc::new(Marks::on(node)),
        }
    }
}

#[derive(PartialEq)]
pub(super) struct ProbeRecord {
    profile: Option<Profile>,
    state: State,
    is_between_drivers: bool,
    message: Arc<str>,
    at: Option<Timestamp>,
}

impl ProbeRecord {
    pub(super) fn of(GpuNode { spec, .. }: GpuNode) -> Self {
        Self {
            profile: Profile::from_probe(&spec),
            state: spec.state,
            is_between_drivers: spec.is_between_drivers(),
            message: text::shorten(&text::printable(&spec.message), 500).into(),
            at: spec.probed_at.map(|at| at.0),
        }
    }

    fn health(&self, place: &Place, config: &config::Health) -> Health {
        match self.state {
            _ if self
                .at
                .is_none_or(|at| at < Timestamp::now() - config.stale_after) =>
            {
                Health::Stale
            }
            State::Healthy | State::Busy => Health::Healthy,
            state if state.is_fault() && !place.is_upgrading_driver() => Health::Unhealthy,
            _ => Health::Unknown,
        }
    }
}

#[derive(Debug, PartialEq)]
pub(crate) struct NodeState {
    pub(crate) place: Arc<Place>,
    pub(crate) marks: Arc<Marks>,
    pub(crate) facts: Option<(Arc<Profile>, FactSource)>,
    /// The facts are current, and the driver is not being replaced. Only then can they cause an eviction.
    pub(crate) is_certain: bool,
    /// `None` if it shows no sign of a GPU.
    pub(crate) health: Option<Health>,
    pub(crate) probe: Option<(State, Arc<str>)>,
}

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Snapshot {
    /// Goes up when the fleet changes. It is 0 until the first is known.
    pub(crate) generation: u64,
    pub(crate) fleet: Arc<Fleet>,
    pub(crate) nodes: BTreeMap<Key, NodeState>,
    /// The namespaces' mode labels, so that a change of one makes a new snapshot.
    pub(crate) modes: BTreeMap<Key, Arc<String>>,
}

#[derive(Default)]
pub(super) struct Builder {
    /// Since when each node has had nothing but what we wrote on it.
    silent_since: HashMap<Key, Instant>,
}

impl Builder {
    pub(super) fn build(
        &mut self,
        inventory: &Inventory,
        has_autoscaler: bool,
        previous: &Snapshot,
    ) -> Snapshot {
        let config = &inventory.config;
        let mut nodes = self.nodes(inventory);
        distrust_mass_failure(&mut nodes, config.health.max_unhealthy_percent, previous);
        let members = nodes
            .values()
            .map(|node| (node.place.clone(), node.facts.clone()));
        let pools = config
            .fleet
            .pools
            .iter()
            .map(|pool| pool.as_member(config.runtime));
        let is_complete = config
            .fleet
            .complete
            .unwrap_or(!has_autoscaler || !config.fleet.pools.is_empty());
        let fleet = Arc::new(Fleet::new(members.chain(pools), is_complete));
        let generation =
            previous.generation + u64::from(fleet != previous.fleet || previous.generation == 0);
        Snapshot {
            generation,
            fleet,
            nodes,
            modes: inventory.modes.items().clone(),
        }
    }

    fn nodes(&mut self, inventory: &Inventory) -> BTreeMap<Key, NodeState> {
        let (config, probes, slices) = (
            &inventory.config,
            inventory.probes.items(),
            inventory.slices.items(),
        );
        let mut sliced: HashMap<&str, Profile> = HashMap::new();
        for (node, profile) in slices.values().map(Arc::as_ref) {
            sliced.insert(
                node,
                sliced
                    .get(node.as_str())
                    .map_or(profile.clone(), |all| all.clone().with_gpus_of(profile)),
            );
        }
        let was_silent = std::mem::take(&mut self.silent_since);
        let mut profiles: HashSet<Arc<Profile>> = HashSet::new();

        let state = |(name, node): (&Key, &Arc<NodeRecord>)| {
            let probe = probes.get(name);
            let health = probe.map_or(Health::Unknown, |probe| {
                probe.health(&node.place, &config.health)
            });
            let probed = probe.and_then(|probe| Some((probe.profile.as_ref()?, FactSource::Probe)));
            let current = (probed.filter(|_| health != Health::Stale))
                .or(node
                    .labelled
                    .as_ref()
                    .map(|profile| (profile, FactSource::FeatureDiscovery)))
                .or(sliced
                    .get(&**name)
                    .map(|profile| (profile, FactSource::ResourceSlice)));
            let facts = current.or(probed).or_else(|| {
                let (profile, source) = node.marks.facts.as_ref()?;
                let since = was_silent.get(name).copied().unwrap_or_else(Instant::now);
                self.silent_since.insert(name.clone(), since);
                (since.elapsed() < GRACE).then_some((profile, *source))
            });
            let facts = facts.map(|(profile, source)| {
                let profile = Arc::new(
                    profile
                        .clone()
                        .on(node.place.architecture(), config.runtime),
                );
                let shared = profiles.get(&profile).cloned().unwrap_or(profile);
                profiles.insert(shared.clone());
                (shared, source)
            });
            let is_in_doubt =
                health == Health::Stale || probe.is_some_and(|probe| probe.is_between_drivers);
            let has_gpus = facts.is_some()
                || node.place.has_gpus
                || probe.is_some_and(|probe| probe.state.is_fault());
            let state = NodeState {
                place: node.place.clone(),
                marks: node.marks.clone(),
                is_certain: current.is_some() && !is_in_doubt && !node.place.is_upgrading_driver(),
                health: has_gpus.then_some(health),
                probe: probe.map(|probe| (probe.state, probe.message.clone())),
                facts,
            };
            (name.clone(), state)
        };
        inventory.nodes.items().iter().map(state).collect()
    }
}

/// When many nodes fail together the probe is the likelier culprit, and steering by it would stop all GPU work.
fn distrust_mass_failure(
    nodes: &mut BTreeMap<Key, NodeState>,
    max_percent: usize,
    previous: &Snapshot,
) {
    let count = |health| {
        nodes
            .values()
            .filter(|node| node.health == Some(health))
            .count()
    };
    let (failing, healthy) = (count(Health::Unhealthy), count(Health::Healthy));
    if failing < LEAST_MASS_FAILURE || failing * 100 <= (failing + healthy) * max_percent {
        return;
    }
    if previous
        .nodes
        .values()
        .all(|node| node.health != Some(Health::Suspect))
    {
        tracing::error!(
            failing,
            healthy,
            "too many nodes fail their probe together; no longer steering by health"
        );
    }
    for node in nodes
        .values_mut()
        .filter(|node| node.health == Some(Health::Unhealthy))
    {
        node.health = Some(Health::Suspect);
    }
}
