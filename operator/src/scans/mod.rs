//! A replica's one queue of scans. What waits in it holds no connection and no buffer.

mod dispatch;
mod job;
mod queue;

pub(crate) use job::Worker;

use crate::{failures::Failures, metrics::Metrics, reports::Build};
use cudafit_cluster::plan::{ReadFailure, Unread};
use queue::{Queue, Wish};
use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};
use tokio::sync::Notify;

/// A pod that waits for a scan asks at least each second. This rides out a controller that is behind.
const PODS_WISH: Duration = Duration::from_secs(10);

/// Who wants a scan.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Demand {
    GatedPod,
    /// One that is on its node, or waits for the scheduler.
    OtherPod,
    /// It has just been applied, and asks only once. Its scan is wanted for so long.
    Workload(Duration),
}

pub(crate) struct Scans {
    queue: Mutex<Queue<Build>>,
    has_new: Notify,
    failures: Failures<Arc<str>>,
}

impl Scans {
    /// `workers` is the number of one image's layers that are read at once.
    pub(crate) fn start(worker: Worker, workers: usize, metrics: Arc<Metrics>) -> Arc<Self> {
        let scans = Arc::new(Self {
            // Each has a worker of its own, and they share the other `workers - 1`. That makes twice `workers` in all.
            queue: Mutex::new(Queue::new(workers + 1)),
            has_new: Notify::new(),
            failures: Failures::new(),
        });
        tokio::spawn(dispatch::run(scans.clone(), Arc::new(worker), metrics));
        scans
    }

    fn queue(&self) -> MutexGuard<'_, Queue<Build>> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether a scan is queued or has failed lately, so that there is most likely no report.
    pub(crate) fn knows(&self, build: &Build) -> bool {
        self.queue().contains(&build.name) || self.failures.get(&build.name).is_some()
    }

    /// How the scan stands. With a demand it is queued, unless it has just failed.
    pub(crate) fn ask(&self, build: &Build, namespace: &str, demand: Option<Demand>) -> Unread {
        // Two indexes can list the same build.
        let digest: Arc<str> = build.remote.image.digest.to_string().into();
        let streak = self.failures.get(&build.name);
        if let Some(streak) = &streak
            && streak.is_pausing()
        {
            let digest = Some(digest);
            return Unread::Failed(ReadFailure {
                digest,
                ..streak.failure()
            });
        }
        let queued = demand.and_then(|demand| self.want(build, namespace, demand));
        let streak = streak.filter(|streak| streak.is_transient());
        let since = streak.as_ref().map(|streak| streak.since).or(queued);
        Unread::Scanning {
            digest,
            lasted: since.map_or(Duration::ZERO, |since| since.elapsed()),
            last_failure: streak.map(|streak| streak.failure().message),
        }
    }

    /// Keeps a scan that is queued from being cancelled.
    pub(crate) fn keep(&self, build: &Build, namespace: &str, demand: Demand) {
        let is_queued = self.queue().contains(&build.name);
        if is_queued {
            self.want(build, namespace, demand);
        }
    }

    fn want(&self, build: &Build, namespace: &str, demand: Demand) -> Option<Instant> {
        let now = Instant::now();
        let time = match demand {
            Demand::GatedPod | Demand::OtherPod => PODS_WISH,
            Demand::Workload(time) => time,
        };
        let wish = Wish {
            namespace,
            registry: build.registry(),
            is_gated: demand == Demand::GatedPod,
            until: now + time,
        };
        let since = self.queue().want(&build.name, build.clone(), wish, now);
        if since == Some(now) {
            self.has_new.notify_one();
        }
        since
    }
}
