//! Keeps the store of GPU pods, and queues those that a change may concern.

use crate::{
    allocator,
    watch::{PAGE_SIZE, Snapshot, Snapshots},
};
use cudafit_cluster::{
    Interner,
    pod::{GpuRequest, PodSummary},
    policy::Policy,
};
use futures::{StreamExt, channel::mpsc::UnboundedSender};
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, Resource, ResourceExt,
    api::ObjectMeta,
    runtime::{
        WatchStreamExt,
        reflector::{ObjectRef, Store, store::Writer},
        watcher::{self, Event},
    },
};
use std::{
    collections::HashSet,
    sync::{Arc, atomic::AtomicUsize},
    time::Duration,
};

/// Each change of the fleet visits every pod.
const FLEET_DEBOUNCE: Duration = Duration::from_millis(500);

/// A listing or a resync pauses after this many GPU pods, so that their reconciles keep up. The runtime's queue never gives
/// back memory that it once needed.
const BATCH: usize = 100;
const BETWEEN_BATCHES: Duration = Duration::from_millis(50);

type Queue = UnboundedSender<ObjectRef<WatchedPod>>;

/// A pod as kube's runtime sees it. Whole pods would not fit in memory.
#[derive(Clone, Resource)]
#[resource(inherit = Pod)]
pub(super) struct WatchedPod {
    /// Only its name and namespace.
    metadata: ObjectMeta,
    pub(super) summary: PodSummary,
    /// How many reconciles have failed since it last changed. A write that succeeds changes it.
    pub(super) failures: Arc<AtomicUsize>,
}

impl WatchedPod {
    pub(super) fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    pub(super) fn namespace(&self) -> &str {
        self.metadata.namespace.as_deref().unwrap_or_default()
    }
}

/// `None` for a pod that is of no concern.
pub(super) fn summary_of(
    pod: &Pod,
    policy: &Policy,
    requests: &mut Interner<GpuRequest>,
) -> Option<PodSummary> {
    if pod.metadata.deletion_timestamp.is_some() {
        return None;
    }
    PodSummary::of(pod, policy, requests)
}

/// Runs for ever. It writes each pod to the store as it comes, also in a new listing, where kube's own reflector would
/// hold a second copy of all of them and reconcile none until the end.
pub(super) async fn follow_pods(
    api: Api<Pod>,
    policy: &Policy,
    mut writer: Writer<WatchedPod>,
    queue: &Queue,
) {
    writer.apply_watcher_event(&Event::InitDone);
    let mut requests = Interner::default();
    let mut unlisted = HashSet::new();
    let mut in_batch = 0;
    let unfinished =
        watcher::Config::default().fields("status.phase!=Succeeded,status.phase!=Failed");
    let mut events = watcher::watcher(api, unfinished.page_size(PAGE_SIZE))
        .default_backoff()
        .boxed();
    while let Some(event) = events.next().await {
        let is_listing = matches!(event, Ok(Event::InitApply(_)));
        if is_listing && in_batch >= BATCH {
            tokio::time::sleep(BETWEEN_BATCHES).await;
            in_batch = 0;
        }
        match event {
            Ok(Event::Init) => {
                unlisted = writer
                    .as_reader()
                    .state()
                    .iter()
                    .map(|pod| ObjectRef::from_obj(&**pod))
                    .collect()
            }
            Ok(Event::InitApply(pod) | Event::Apply(pod)) => {
                let key = key_of(&pod);
                unlisted.remove(&key);
                match summary_of(&pod, policy, &mut requests) {
                    Some(summary) if is_known(&writer, &key, &summary) => {}
                    Some(summary) => {
                        update(&mut writer, key, summary, queue);
                        in_batch += 1;
                    }
                    None => forget(&mut writer, &key),
                }
            }
            Ok(Event::Delete(pod)) => forget(&mut writer, &key_of(&pod)),
            Ok(Event::InitDone) => {
                for key in std::mem::take(&mut unlisted) {
                    forget(&mut writer, &key);
                }
                allocator::return_free_memory();
            }
            Err(error) => tracing::warn!(%error, kind = "Pod", "cannot watch; trying again"),
        }
    }
}

fn key_of(pod: &Pod) -> ObjectRef<WatchedPod> {
    ObjectRef::new(&pod.name_any()).within(&pod.namespace().unwrap_or_default())
}

fn is_known(
    writer: &Writer<WatchedPod>,
    key: &ObjectRef<WatchedPod>,
    summary: &PodSummary,
) -> bool {
    let known = writer.as_reader().get(key);
    known.is_some_and(|known| known.summary == *summary)
}

fn update(
    writer: &mut Writer<WatchedPod>,
    key: ObjectRef<WatchedPod>,
    summary: PodSummary,
    queue: &Queue,
) {
    let metadata = ObjectMeta {
        name: Some(key.name.clone()),
        namespace: key.namespace.clone(),
        ..ObjectMeta::default()
    };
    writer.apply_watcher_event(&Event::Apply(WatchedPod {
        metadata,
        summary,
        failures: Arc::default(),
    }));
    let _ = queue.unbounded_send(key);
}

fn forget(writer: &mut Writer<WatchedPod>, key: &ObjectRef<WatchedPod>) {
    if let Some(known) = writer.as_reader().get(key) {
        writer.apply_watcher_event(&Event::Delete(Arc::unwrap_or_clone(known)));
    }
}

pub(super) async fn follow_fleet(
    mut snapshots: Snapshots,
    store: &Store<WatchedPod>,
    queue: &Queue,
) {
    let mut before = snapshots.borrow_and_update().clone();
    while snapshots.changed().await.is_ok() {
        let now = snapshots.borrow_and_update().clone();
        for pod in store.state() {
            let namespace = WatchedPod::namespace(&pod);
            let mode_changed = before.mode_label(namespace) != now.mode_label(namespace);
            if mode_changed || !is_settled(&pod.summary, &before, &now) {
                let _ = queue.unbounded_send(ObjectRef::from_obj(&*pod));
            }
        }
        before = now;
        tokio::time::sleep(FLEET_DEBOUNCE).await;
    }
}

pub(super) async fn resync(period: Duration, store: &Store<WatchedPod>, queue: &Queue) {
    loop {
        tokio::time::sleep(period).await;
        for batch in store.state().chunks(BATCH) {
            for pod in batch {
                let _ = queue.unbounded_send(ObjectRef::from_obj(&**pod));
            }
            tokio::time::sleep(BETWEEN_BATCHES).await;
        }
    }
}

/// It is fine where it is, and its node is as it was.
fn is_settled(pod: &PodSummary, before: &Snapshot, now: &Snapshot) -> bool {
    let Some(name) = pod.traits.node.as_deref() else {
        return false;
    };
    let was = before
        .nodes
        .get(name)
        .and_then(|node| node.certain_profile());
    let is = now.nodes.get(name).and_then(|node| node.certain_profile());
    was == is && !pod.is_marked_unfit()
}
