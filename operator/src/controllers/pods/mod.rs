//! Follows every GPU pod: gated, waiting for the scheduler, or on a node.
//!
//! kube's runtime reconciles each pod on a task of its own. A reconcile never waits for a registry or a scan. It starts
//! them and asks to be run again, so that one slow image delays no other pod.

mod apply;
mod eviction;
mod reconcile;
mod release;
mod watch;

pub(super) use reconcile::Reconciler;

use super::{
    ability::Ability,
    error::{Error, is_race},
};
use crate::metrics::Metrics;
use backon::{BackoffBuilder, ExponentialBuilder};
use cudafit_cluster::{plan::bound, pod::Stage};
use futures::StreamExt;
use kube::runtime::{
    applier,
    controller::{Action, Config},
    reflector::{self, Store},
    utils::CancelableJoinHandle,
};
use std::{
    convert::Infallible,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};
use tracing::Instrument;
use watch::WatchedPod;

const CONCURRENCY: u16 = 16;
const RECONCILE_TIMEOUT: Duration = Duration::from_secs(30);

/// Most errors are conflicts, which a second try resolves. A gated pod must not wait long after an outage has ended.
const FIRST_RETRY: Duration = Duration::from_millis(200);
const LONGEST_RETRY: Duration = Duration::from_secs(15);

/// Its scan ends if it stays away for long.
const LONGEST_RETRY_WHILE_GATED: Duration = Duration::from_secs(5);

const COUNT_PERIOD: Duration = Duration::from_secs(2);

/// The values of the label `state` on the metric `pods`.
const STATES: [&str; 5] = [
    "stuck",
    "inspecting",
    "held",
    "unschedulable",
    "incompatible",
];

pub(in crate::controllers) async fn run(reconciler: Reconciler, ability: Arc<Ability>) {
    let reconciler = Arc::new(reconciler);
    let (store, writer) = reflector::store();
    let (queue, queued) = futures::channel::mpsc::unbounded();
    let reconciles = applier(
        |pod, reconciler| {
            let task = reconcile(pod, reconciler).in_current_span();
            CancelableJoinHandle::spawn(task, &tokio::runtime::Handle::current())
        },
        |pod, error, _| retry(&pod, error),
        reconciler.clone(),
        store.clone(),
        queued.map(Ok::<_, Infallible>),
        Config::default().concurrency(CONCURRENCY),
    );
    tokio::join!(
        // Errors have been logged, and a pod that is gone needs nothing.
        reconciles.count(),
        watch::follow_pods(&reconciler, &ability, writer, &queue),
        ability.follow_rights(reconciler.client.clone()),
        watch::follow_fleet(&reconciler, &store, &queue),
        watch::resync(bound::resync_period(&reconciler.policy), &store, &queue),
        count(&store, &reconciler.metrics, &ability),
    );
}

async fn reconcile(pod: Arc<WatchedPod>, reconciler: Arc<Reconciler>) -> Result<Action, Error> {
    let again_after =
        tokio::time::timeout(RECONCILE_TIMEOUT, Box::pin(reconciler.reconcile(&pod))).await??;
    Ok(again_after.map_or_else(Action::await_change, Action::requeue))
}

fn retry(pod: &WatchedPod, error: &Error) -> Action {
    let mut delay = backoff(pod.history.failures.fetch_add(1, Relaxed));
    if pod.summary.stage() == Stage::Gated && !pod.is_stuck() {
        delay = delay.min(LONGEST_RETRY_WHILE_GATED);
    }
    if !matches!(error, Error::Api(error) if is_race(error)) {
        tracing::warn!(%error, retry_in_ms = delay.as_millis() as u64, "cannot update the pod; trying again");
    }
    Action::requeue(delay)
}

/// It doubles with each failure. Jitter adds up to as much again, so that pods do not retry together.
fn backoff(earlier_failures: usize) -> Duration {
    let delays = ExponentialBuilder::new()
        .with_min_delay(FIRST_RETRY)
        .with_max_delay(LONGEST_RETRY);
    delays
        .with_jitter()
        .without_max_times()
        .build()
        .nth(earlier_failures)
        .unwrap_or(LONGEST_RETRY)
}

async fn count(store: &Store<WatchedPod>, metrics: &Metrics, ability: &Ability) {
    loop {
        let pods = store.state();
        let stuck = pods.iter().filter(|pod| pod.is_stuck());
        ability.note_stuck(stuck.map(|pod| pod.namespace().to_owned()).collect());
        let states = Vec::from_iter(pods.iter().filter_map(|pod| state_of(pod)));
        drop(pods);
        for state in STATES {
            let count = states.iter().filter(|it| **it == state).count();
            metrics
                .pods
                .get_or_create(&[("state", state)])
                .set(count as i64);
        }
        tokio::time::sleep(COUNT_PERIOD).await;
    }
}

/// `None` for a pod that needs no attention.
fn state_of(watched: &WatchedPod) -> Option<&'static str> {
    let [stuck, inspecting, held, unschedulable, incompatible] = STATES;
    let pod = &watched.summary;
    match (pod.stage(), pod.is_marked_unfit()) {
        (Stage::Gated, _) if watched.is_stuck() => Some(stuck),
        (Stage::Gated, false) => Some(inspecting),
        (Stage::Gated, true) => Some(held),
        (Stage::Waiting, true) => Some(unschedulable),
        (Stage::Bound, true) => Some(incompatible),
        (Stage::Waiting | Stage::Bound, false) => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retries_start_soon_and_slow_down_to_a_limit() {
        for (failures, least_millis) in [(0, 200), (1, 400), (4, 3200), (1000, 15_000)] {
            let millis = backoff(failures).as_millis();
            assert!(
                (least_millis..=2 * least_millis).contains(&millis),
                "{failures}: {millis}"
            );
        }
    }
}
