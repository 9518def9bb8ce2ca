//! Every replica's picture of the fleet. Watches feed it, and requests are answered from its last snapshot.

mod autoscalers;
mod snapshot;

pub(crate) use snapshot::{Marks, NodeState, Snapshot};

use crate::{
    config::Config,
    metrics::Metrics,
    mirror::{Key, Mirror},
};
use cudafit_cluster::{Health, Profile, crd::GpuNode, names};
use k8s_openapi::api::{
    core::v1::{Namespace, Node},
    resource::v1::ResourceSlice,
};
use kube::{Api, Client, ResourceExt, runtime::watcher};
use snapshot::{Builder, NodeRecord, ProbeRecord};
use std::{collections::HashSet, sync::Arc, time::Duration};
use tokio::sync::{Notify, watch};

/// Changes come in bursts, and a snapshot visits every node.
const DEBOUNCE: Duration = Duration::from_millis(100);

/// Reports go stale, and grace periods end, with no event to say so.
const REFRESH: Duration = Duration::from_secs(5);

pub(crate) struct Inventory {
    config: Arc<Config>,
    metrics: Arc<Metrics>,
    nodes: Mirror<NodeRecord>,
    probes: Mirror<ProbeRecord>,
    /// With the name of their node.
    slices: Mirror<(String, Profile)>,
    modes: Mirror<String>,
    has_autoscaler: watch::Sender<Option<bool>>,
    changed: Notify,
    snapshot: watch::Sender<Arc<Snapshot>>,
}

impl Inventory {
    pub(crate) fn new(config: Arc<Config>, metrics: Arc<Metrics>) -> Self {
        Self {
            config,
            metrics,
            nodes: Mirror::default(),
            probes: Mirror::default(),
            slices: Mirror::default(),
            modes: Mirror::default(),
            has_autoscaler: watch::Sender::new(None),
            changed: Notify::new(),
            snapshot: watch::Sender::default(),
        }
    }

    pub(crate) fn snapshot(&self) -> Arc<Snapshot> {
        self.snapshot.borrow().clone()
    }

    pub(crate) fn subscribe(&self) -> watch::Receiver<Arc<Snapshot>> {
        self.snapshot.subscribe()
    }

    pub(crate) async fn synced(&self) {
        let _ = self
            .subscribe()
            .wait_for(|snapshot| snapshot.generation > 0)
            .await;
    }

    pub(crate) fn mode_label(&self, namespace: &str) -> Option<Arc<String>> {
        self.modes.items().get(namespace).cloned()
    }

    pub(crate) fn start(self: &Arc<Self>, client: &Client) {
        let (inventory, client) = (self.clone(), client.clone());
        tokio::spawn(async move { inventory.run(client).await });
    }

    async fn run(&self, client: Client) {
        let (all, changed) = (watcher::Config::default, |_: &Key| {
            self.changed.notify_one()
        });
        let (mut labels, mut in_use) = (HashSet::new(), 0);
        let node = |node: Node| {
            // Labels of nodes that are gone.
            if labels.len() > 2 * in_use {
                labels.retain(|label| Arc::strong_count(label) > 1);
                in_use = labels.len();
            }
            Some(NodeRecord::of(&node, &mut labels))
        };
        let slice = |slice: ResourceSlice| {
            slice
                .spec
                .node_name
                .clone()
                .zip(Profile::from_slice(&slice))
        };
        let mode = |namespace: Namespace| namespace.labels().get(names::MODE).cloned();
        tokio::join!(
            self.nodes
                .follow(Api::all(client.clone()), all(), node, changed),
            self.probes.follow(
                Api::all(client.clone()),
                all(),
                |probe: GpuNode| Some(ProbeRecord::of(probe)),
                changed
            ),
            self.slices.follow(
                Api::all(client.clone()),
                all().fields("spec.driver=gpu.nvidia.com"),
                slice,
                changed
            ),
            self.modes.follow(
                Api::all(client.clone()),
                all().labels(names::MODE),
                mode,
                changed
            ),
            autoscalers::follow(&client, |is_present| {
                if self.has_autoscaler.send_replace(Some(is_present)) != Some(is_present) {
                    self.changed.notify_one();
                }
            }),
            self.publish(),
        );
    }

    async fn publish(&self) {
        let mut builder = Builder::default();
        loop {
            tokio::time::sleep(DEBOUNCE).await;
            let is_synced = self.nodes.is_synced()
                && self.probes.is_synced()
                && self.slices.is_synced()
                && self.modes.is_synced();
            let Some(has_autoscaler) = self.has_autoscaler.borrow().filter(|_| is_synced) else {
                continue;
            };
            let previous = self.snapshot();
            let next = builder.build(self, has_autoscaler, &previous);
            for health in Health::ALL {
                let count = next
                    .nodes
                    .values()
                    .filter(|node| node.health == Some(health))
                    .count();
                self.metrics
                    .nodes
                    .get_or_create(&[("health", health.as_str())])
                    .set(count as i64);
            }
            if next != *previous {
                self.snapshot.send_replace(Arc::new(next));
            }
            drop(previous);
            let _ = tokio::time::timeout(REFRESH, self.changed.notified()).await;
        }
    }
}
