//! Follows every GPU pod: gated, waiting for the scheduler, or on a node.
//!
//! A turn never waits for a registry or a scan. It starts them and asks for another turn, so that one slow image
//! delays no other pod.

mod bound;
mod eviction;
mod gated;
mod owners;
mod queue;
mod turn;
mod view;
mod waiting;

use crate::{
    inventory::Snapshot,
    mirror::{Key, Mirror},
    operator::Operator,
};
use futures::{StreamExt, stream::FuturesUnordered};
use k8s_openapi::api::core::v1::Pod;
use kube::{Api, runtime::watcher};
use queue::Queue;
use std::{
    collections::HashSet,
    sync::Arc,
    time::{Duration, Instant},
};
use turn::Turn;
use view::{PodView, Viewer};

const CONCURRENCY: usize = 16;
const TURN_TIMEOUT: Duration = Duration::from_secs(30);
const AFTER_ERROR: Duration = Duration::from_secs(2);
const COUNT_PERIOD: Duration = Duration::from_secs(2);

/// When a pod wants its next turn, if nothing changes before.
type Next = kube::Result<Option<Duration>>;

struct Pods {
    operator: Arc<Operator>,
    views: Mirror<PodView>,
    queue: Queue,
    started: Instant,
    evictions: eviction::Ledger,
}

pub(super) async fn run(operator: Arc<Operator>) {
    let pods = Pods {
        operator,
        views: Mirror::default(),
        queue: Queue::default(),
        started: Instant::now(),
        evictions: Default::default(),
    };
    let mut viewer = Viewer::new(pods.operator.config.allow_annotations);
    let unfinished =
        watcher::Config::default().fields("status.phase!=Succeeded,status.phase!=Failed");
    let api: Api<Pod> = Api::all(pods.operator.client.clone());
    let watch = pods.views.follow(
        api,
        unfinished,
        |pod| viewer.view(&pod),
        |key| pods.queue.add(key, Duration::ZERO),
    );
    tokio::join!(watch, pods.work(), pods.follow_fleet(), pods.count());
}

impl Pods {
    async fn work(&self) {
        let (mut turns, mut busy) = (FuturesUnordered::new(), HashSet::new());
        loop {
            tokio::select! {
                key = self.queue.next(), if turns.len() < CONCURRENCY => {
                    if busy.insert(key.clone()) {
                        turns.push(self.take_turn(key));
                    } else {
                        self.queue.add(&key, Duration::from_millis(50));
                    }
                }
                Some(key) = turns.next() => drop(busy.remove(&key)),
            }
            // Turns that find everything in memory never wait, and the watch shares this task.
            tokio::task::consume_budget().await;
        }
    }

    async fn take_turn(&self, key: Key) -> Key {
        let Some(view) = self.views.items().get(&key).cloned() else {
            return key;
        };
        let turn = Turn::new(&self.operator, &key, &view);
        let step = async {
            match &view.node {
                _ if view.is_gated => gated::step(&turn, self.started.elapsed()).await,
                Some(node) => bound::step(&turn, node, &self.evictions).await,
                None => waiting::step(&turn).await,
            }
        };
        let next = match tokio::time::timeout(TURN_TIMEOUT, Box::pin(step)).await {
            Ok(Ok(next)) => next,
            Ok(Err(kube::Error::Api(status))) if matches!(status.code, 404 | 409) => {
                Some(AFTER_ERROR / 10)
            }
            Ok(Err(error)) => {
                tracing::warn!(%error, pod = &*key, "cannot update the pod; trying again");
                Some(AFTER_ERROR)
            }
            Err(_) => Some(AFTER_ERROR),
        };
        next.into_iter()
            .for_each(|delay| self.queue.add(&key, delay));
        key
    }

    /// Gives a turn to the pods that a change of the fleet may concern.
    async fn follow_fleet(&self) {
        let mut snapshots = self.operator.inventory.subscribe();
        let mut before = snapshots.borrow_and_update().clone();
        while snapshots.changed().await.is_ok() {
            let now = snapshots.borrow_and_update().clone();
            for (key, view) in self.views.items().iter() {
                let facts = |snapshot: &Snapshot, node: &str| {
                    snapshot
                        .nodes
                        .get(node)
                        .map(|node| (node.facts.clone(), node.is_certain))
                };
                let is_settled = view
                    .node
                    .as_ref()
                    .is_some_and(|node| facts(&before, node) == facts(&now, node));
                if !is_settled || view.is_marked_unfit() || before.modes != now.modes {
                    self.queue.add(key, Duration::ZERO);
                }
            }
            before = now;
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
    }

    async fn count(&self) {
        loop {
            let count = |state, is_in: fn(&PodView) -> bool| {
                let count = self
                    .views
                    .items()
                    .values()
                    .filter(|view| is_in(view))
                    .count();
                self.operator
                    .metrics
                    .pods
                    .get_or_create(&[("state", state)])
                    .set(count as i64);
            };
            count("inspecting", |view| {
                view.is_gated && !view.is_marked_unfit()
            });
            count("held", |view| view.is_gated && view.is_marked_unfit());
            count("unschedulable", |view| {
                !view.is_gated && view.node.is_none() && view.is_marked_unfit()
            });
            count("incompatible", |view| {
                view.node.is_some() && view.is_marked_unfit()
            });
            tokio::time::sleep(COUNT_PERIOD).await;
        }
    }
}
