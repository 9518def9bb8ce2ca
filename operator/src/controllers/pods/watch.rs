//! Keeps the store of GPU pods, and queues those that a change may concern.

use super::reconcile::Reconciler;
use crate::{
    controllers::ability::{Ability, Watch},
    watch::events,
};
use cudafit_cluster::{
    Interner, Profile, condition::PodReason, decode::Decoded, plan::Situation, pod::PodSummary,
    policy::Mode,
};
use futures::{StreamExt, channel::mpsc::UnboundedSender};
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Resource, ResourceExt,
    api::ObjectMeta,
    runtime::{
        reflector::{ObjectRef, Store, store::Writer},
        watcher::{self, Event},
    },
};
use std::{
    collections::HashSet,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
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
    /// It starts afresh when the pod changes, as it does with each write that succeeds.
    pub(super) history: Arc<History>,
}

#[derive(Default)]
pub(super) struct History {
    /// Of reconciles.
    pub(super) failures: AtomicUsize,
    /// An event has said that it cannot be ungated.
    pub(super) was_told: AtomicBool,
    planned_in: Mutex<Option<Surroundings>>,
}

/// All that can change the plan of a pod that is fine on its node.
#[derive(PartialEq)]
struct Surroundings {
    mode: Mode,
    profile: Option<Arc<Profile>>,
}

impl Surroundings {
    fn of(situation: &Situation) -> Self {
        Self {
            mode: situation.mode,
            profile: situation.node.and_then(|it| it.certain_profile()).cloned(),
        }
    }
}

impl History {
    pub(super) fn note_plan(&self, situation: &Situation) {
        *self.planned_in() = Some(Surroundings::of(situation));
    }

    fn planned_in(&self) -> MutexGuard<'_, Option<Surroundings>> {
        self.planned_in
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

impl WatchedPod {
    /// The API server refuses to take our gate off it.
    pub(super) fn is_stuck(&self) -> bool {
        let was_refused = self.summary.reason() == Some(PodReason::CannotUngate)
            || self.history.was_told.load(Relaxed);
        self.summary.traits.is_gated && was_refused
    }

    pub(super) fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    pub(super) fn namespace(&self) -> &str {
        self.metadata.namespace.as_deref().unwrap_or_default()
    }
}

/// Runs for ever. It writes each pod to the store as it comes, also in a new listing, where kube's own reflector would
/// hold a second copy of all of them and reconcile none until the end.
pub(super) async fn follow_pods(
    reconciler: &Reconciler,
    ability: &Ability,
    mut writer: Writer<WatchedPod>,
    queue: &Queue,
) {
    writer.apply_watcher_event(&Event::InitDone);
    let mut requests = Interner::default();
    let mut unlisted = HashSet::new();
    let mut in_batch = 0;
    let unfinished =
        watcher::Config::default().fields("status.phase!=Succeeded,status.phase!=Failed");
    let mut events = events::<Pod>(&reconciler.client, unfinished, &reconciler.metrics);
    while let Some(event) = events.next().await {
        ability.note(match event {
            Ok(Event::Init | Event::InitApply(_)) => Watch::Listing,
            Ok(Event::InitDone | Event::Apply(_) | Event::Delete(_)) => Watch::Following,
            Err(_) => Watch::FailedAt(Instant::now()),
        });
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
                match PodSummary::of_stored(&pod, &reconciler.policy, &mut requests) {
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
                cudafit_image::return_free_memory();
            }
            Err(error) => tracing::warn!(%error, kind = "Pod", "cannot watch; trying again"),
        }
    }
}

fn key_of(pod: &Decoded<Pod>) -> ObjectRef<WatchedPod> {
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
        history: Arc::default(),
    }));
    let _ = queue.unbounded_send(key);
}

fn forget(writer: &mut Writer<WatchedPod>, key: &ObjectRef<WatchedPod>) {
    if let Some(known) = writer.as_reader().get(key) {
        writer.apply_watcher_event(&Event::Delete(Arc::unwrap_or_clone(known)));
    }
}

pub(super) async fn follow_fleet(
    reconciler: &Reconciler,
    store: &Store<WatchedPod>,
    queue: &Queue,
) {
    let mut snapshots = reconciler.snapshots.clone();
    while snapshots.changed().await.is_ok() {
        let snapshot = snapshots.borrow_and_update().clone();
        for pod in store.state() {
            let node = pod.summary.traits.node.as_deref();
            let situation =
                snapshot.situation(&reconciler.policy, WatchedPod::namespace(&pod), node);
            if !is_settled(&pod, &situation) {
                let _ = queue.unbounded_send(ObjectRef::from_obj(&*pod));
            }
        }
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

/// It is fine where it is, and nothing there has changed since its last plan. One that has had no plan is queued already.
///
/// Comparing snapshots would not do, because a plan may have been made from one that was skipped here.
fn is_settled(pod: &WatchedPod, situation: &Situation) -> bool {
    let planned_in = pod.history.planned_in();
    pod.summary.traits.node.is_some()
        && !pod.summary.is_marked_unfit()
        && planned_in
            .as_ref()
            .is_none_or(|before| *before == Surroundings::of(situation))
}
