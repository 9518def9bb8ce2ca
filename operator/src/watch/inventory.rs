//! Watches everything that the fleet is made of, and makes a new snapshot when any of it changes.

use super::{
    events::events,
    growth::GrowthStores,
    neighbours::{self, Neighbours, Sightings},
    precedents::PrecedentStores,
    queues::QueueStores,
    snapshot::{NamespaceLabels, Snapshot, Snapshots},
    store::Store,
};
use crate::{config, metrics::Metrics};
use cudafit_cluster::{
    Interner,
    crd::GpuNode,
    decode::Decoded,
    dra::{GpuClass, GpuClasses},
    fleet::{
        Fleet, Health, NodeMemory, NodeReader, NodeRecord, NodeStates, ProbeRecord, SliceRecord,
        Sources,
    },
    names,
    policy::Policy,
};
use k8s_openapi::{
    api::{
        core::v1::{Namespace, Node},
        resource::v1::{DeviceClass, ResourceSlice},
    },
    jiff::Timestamp,
};
use kube::{Client, ResourceExt, api::ApiResource, runtime::watcher};
use std::{sync::Arc, time::Duration};
use tokio::sync::{Notify, watch};

/// Changes come in bursts, and a snapshot visits every node.
const DEBOUNCE: Duration = Duration::from_millis(100);

/// Reports go stale, and grace periods end, with no event to say so.
const REFRESH: Duration = Duration::from_secs(5);

pub(crate) struct Inventory {
    policy: Arc<Policy>,
    metrics: Arc<Metrics>,
    nodes: Store<NodeRecord>,
    probes: Store<ProbeRecord>,
    slices: Store<SliceRecord>,
    classes: Store<GpuClass>,
    namespaces: Store<NamespaceLabels>,
    precedents: PrecedentStores,
    growth: GrowthStores,
    queues: QueueStores,
    neighbours: watch::Sender<Option<Neighbours>>,
    changed: Arc<Notify>,
}

impl Inventory {
    pub(crate) fn start(
        client: Client,
        policy: Arc<Policy>,
        fleet: &config::Fleet,
        metrics: Arc<Metrics>,
    ) -> (Snapshots, Sightings) {
        let changed = Arc::new(Notify::new());
        let inventory = Self {
            policy,
            metrics,
            nodes: Store::new(&changed),
            probes: Store::new(&changed),
            slices: Store::new(&changed),
            classes: Store::new(&changed),
            namespaces: Store::new(&changed),
            precedents: PrecedentStores::new(&changed),
            growth: GrowthStores::new(fleet, &changed),
            queues: QueueStores::new(&changed),
            neighbours: watch::Sender::new(None),
            changed,
        };
        let (sender, snapshots) = watch::channel(Arc::default());
        let sightings = inventory.neighbours.subscribe();
        tokio::spawn(
            async move { tokio::join!(inventory.follow(client), inventory.publish(sender)) },
        );
        (snapshots, sightings)
    }

    async fn follow(&self, client: Client) {
        let all = watcher::Config::default();
        let mut reader = NodeReader::default();
        let mut profiles = Interner::default();
        let mut devices = Interner::default();
        let sightings = self.neighbours.subscribe();
        let classes = ApiResource::erase::<DeviceClass>(&());
        let nodes = events::<Node>(&client, all.clone(), &self.metrics);
        let probes = events::<GpuNode>(&client, all.clone(), &self.metrics);
        let of_nvidia = all.clone().fields(SliceRecord::SELECTOR);
        let slices = events::<ResourceSlice>(&client, of_nvidia, &self.metrics);
        let namespaces = events::<Namespace>(&client, all, &self.metrics);
        tokio::join!(
            self.nodes
                .follow(nodes, |node| Some(reader.read(node.ok()?))),
            self.probes.follow(probes, |probe| Some(ProbeRecord::of(
                &probe.ok()?.spec,
                &mut profiles
            ))),
            self.slices
                .follow(slices, |slice| SliceRecord::of(slice.ok()?, &mut devices)),
            self.classes
                .follow_untyped(&client, &classes, &self.metrics, |class| {
                    GpuClass::of(&class.name_any(), &class.data["spec"])
                }),
            self.namespaces.follow(namespaces, labels_of),
            self.precedents.follow(&client, &self.metrics),
            self.growth.follow(&client, &sightings, &self.metrics),
            self.queues.follow(&client, &sightings, &self.metrics),
            neighbours::follow(&client, |seen| self.note_neighbours(seen)),
        );
    }

    fn note_neighbours(&self, seen: &Neighbours) {
        if self.neighbours.send_replace(Some(seen.clone())).as_ref() != Some(seen) {
            self.changed.notify_one();
        }
    }

    async fn publish(&self, snapshots: watch::Sender<Arc<Snapshot>>) {
        let mut memory = NodeMemory::default();
        loop {
            tokio::time::sleep(DEBOUNCE).await;
            if !self.is_synced() {
                continue;
            }
            let previous = snapshots.borrow().clone();
            let next = self.snapshot_after(&previous, &mut memory);
            self.report_health(&next.nodes, &previous.nodes);
            self.precedents.report(&self.metrics, Timestamp::now());
            if next != *previous {
                snapshots.send_replace(Arc::new(next));
            }
            drop(previous);
            let _ = tokio::time::timeout(REFRESH, self.changed.notified()).await;
        }
    }

    fn is_synced(&self) -> bool {
        self.nodes.is_synced()
            && self.probes.is_synced()
            && self.slices.is_synced()
            && self.namespaces.is_synced()
            && self.precedents.is_synced()
            && self.classes.is_synced()
            && self.growth.is_synced()
            && self.neighbours.borrow().is_some()
    }

    fn snapshot_after(&self, previous: &Snapshot, memory: &mut NodeMemory) -> Snapshot {
        let slices = self.slices.records();
        let sources = Sources {
            nodes: &self.nodes.records(),
            probes: Some(&self.probes.records()),
            slices: slices.values().map(Arc::as_ref).collect(),
            pools: &self.growth.declared,
        };
        let now = Timestamp::now();
        let nodes = sources.states(&self.policy, memory, now);

        let sees_all = !self.nodes.has_skipped_any() && !self.slices.has_skipped_any();
        let neighbours = self.neighbours.borrow().clone().unwrap_or_default();
        let growth = self
            .growth
            .growth(&neighbours, &nodes, sees_all, &self.policy, now);
        let classes = GpuClasses(self.classes.records().clone());
        let fleet = Fleet::of(&nodes, &growth, classes, &self.policy);
        let is_new = previous.generation == 0 || fleet != *previous.fleet;
        Snapshot {
            generation: previous.generation + u64::from(is_new),
            fleet: Arc::new(fleet),
            nodes,
            growth,
            queues: self.queues.queues(),
            namespaces: self.namespaces.records().clone(),
            precedents: self
                .precedents
                .after(&previous.precedents, &self.policy, now),
            exception_statuses: self.precedents.new_statuses(now),
        }
    }

    fn report_health(&self, nodes: &NodeStates, previous: &NodeStates) {
        for &health in Health::ALL {
            self.metrics
                .nodes
                .get_or_create(&[("health", health.into())])
                .set(count(nodes, health) as i64);
        }
        let failing = count(nodes, Health::Suspect);
        if failing > 0 && count(previous, Health::Suspect) == 0 {
            let healthy = count(nodes, Health::Healthy);
            tracing::error!(
                failing,
                healthy,
                "too many nodes fail their probe together; no longer steering by health"
            );
        }
    }
}

/// Also of one that cannot be read otherwise, since its label may switch cudafit off.
fn labels_of(namespace: &Decoded<Namespace>) -> Option<NamespaceLabels> {
    let labels = NamespaceLabels {
        mode: namespace.labels().get(names::MODE).cloned(),
        deadline: namespace.labels().get(names::DEADLINE).cloned(),
    };
    (labels != NamespaceLabels::default()).then_some(labels)
}

fn count(nodes: &NodeStates, health: Health) -> usize {
    nodes
        .values()
        .filter(|node| node.health == Some(health))
        .count()
}
