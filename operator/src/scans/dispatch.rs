//! Carries out the queue's orders, and tells it how each scan is doing.

use super::{
    Scans,
    job::{Outcome, Worker},
    queue::{End, Name, Order, Stop},
};
use crate::{failures::Failure, lease::Lock, metrics::Metrics, reports::Build};
use cudafit_image::Traffic;
use futures::FutureExt;
use std::{
    collections::HashMap,
    panic::AssertUnwindSafe,
    sync::Arc,
    time::{Duration, Instant},
};
use tokio::{sync::oneshot, task::JoinSet};

/// How often rates and wishes are looked at.
const PERIOD: Duration = Duration::from_millis(250);

struct Handle {
    traffic: Arc<Traffic>,
    stop: Option<oneshot::Sender<Stop>>,
}

struct Dispatcher {
    scans: Arc<Scans>,
    worker: Arc<Worker>,
    tasks: JoinSet<(Name, Outcome)>,
    handles: HashMap<Name, Handle>,
    /// Of scans that another replica is doing. Only one that has watched its lease can tell when that has lapsed.
    locks: HashMap<Name, Lock>,
}

pub(super) async fn run(scans: Arc<Scans>, worker: Arc<Worker>, metrics: Arc<Metrics>) {
    let mut dispatcher = Dispatcher {
        scans: scans.clone(),
        worker,
        tasks: JoinSet::new(),
        handles: HashMap::new(),
        locks: HashMap::new(),
    };
    loop {
        dispatcher.step(&metrics);
        tokio::select! {
            () = scans.has_new.notified() => {}
            () = tokio::time::sleep(PERIOD) => {}
            Some(Ok((name, outcome))) = dispatcher.tasks.join_next() => dispatcher.end(name, outcome),
        }
    }
}

impl Dispatcher {
    fn step(&mut self, metrics: &Metrics) {
        let now = Instant::now();
        let scans = self.scans.clone();
        let mut queue = scans.queue();
        for (name, Handle { traffic, .. }) in &self.handles {
            queue.observe(name, traffic.bytes(), traffic.is_downloading(), now);
        }
        for order in queue.orders(now) {
            match order {
                Order::Start(name, build) => self.start(name, build),
                Order::Stop(name, why) => self.stop(&name, why),
            }
        }
        self.locks.retain(|name, _| queue.contains(name));
        for (state, count) in [("waiting", queue.waiting()), ("running", queue.running())] {
            let gauge = metrics.scan_queue.get_or_create(&[("state", state)]);
            gauge.set(count as i64);
        }
    }

    fn start(&mut self, name: Name, build: Build) {
        let (stop, stopped) = oneshot::channel();
        let traffic = Arc::new(Traffic::default());
        let handle = Handle {
            traffic: traffic.clone(),
            stop: Some(stop),
        };
        self.handles.insert(name.clone(), handle);
        let lock = self.locks.remove(&name);
        let worker = self.worker.clone();
        self.tasks.spawn(async move {
            // Otherwise its slot would be lost.
            let run = AssertUnwindSafe(worker.run(&build, lock, &traffic, stopped));
            let outcome = run.catch_unwind().await;
            let failure = Failure::lasting("the scan stopped unexpectedly");
            let panicked = Outcome::Failed(failure.of_scan(&build.remote.image.digest));
            (name, outcome.unwrap_or(panicked))
        });
    }

    fn stop(&mut self, name: &str, why: Stop) {
        if let Some(stop) = self.handles.get_mut(name).and_then(|it| it.stop.take()) {
            // It may have ended just now.
            let _ = stop.send(why);
        }
    }

    fn end(&mut self, name: Name, outcome: Outcome) {
        self.handles.remove(&name);
        let end = match outcome {
            Outcome::Reported => {
                self.scans.failures.clear(&name);
                End::Finished
            }
            Outcome::Failed(failure) => {
                self.scans.failures.note(name.clone(), failure);
                End::Finished
            }
            Outcome::Interrupted => End::Interrupted,
            Outcome::Elsewhere(lock) => {
                self.locks.insert(name.clone(), *lock);
                End::Elsewhere
            }
        };
        self.scans.queue().end(&name, end, Instant::now());
    }
}
