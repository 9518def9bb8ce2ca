//! Whether this replica's webhook may gate pods. It may only while a leader is known that can take gates off.

use crate::metrics::Metrics;
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

/// For a new leader to list the pods, after the old one's lease has lapsed.
const TIME_TO_TAKE_OVER: Duration = Duration::from_secs(15);

const CHECK_PERIOD: Duration = Duration::from_secs(1);

/// The annotation of the leader's lease: [`EVERYWHERE`], or namespaces with commas between them.
const CANNOT_UNGATE: &str = "cudafit.dev/cannot-ungate";
const EVERYWHERE: &str = "*";

/// With more, something is amiss in the whole cluster.
const MAX_NAMESPACES: usize = 500;

/// Where the leader cannot ungate pods.
#[derive(Debug, PartialEq)]
pub(crate) enum Obstacle {
    Everywhere,
    /// Usually none.
    In(BTreeSet<String>),
}

impl Obstacle {
    pub(crate) fn from_annotations(annotations: &BTreeMap<String, String>) -> Self {
        match annotations.get(CANNOT_UNGATE).map(String::as_str) {
            Some(EVERYWHERE) => Self::Everywhere,
            Some(namespaces) => Self::In(namespaces.split(',').map(str::to_owned).collect()),
            None => Self::In(BTreeSet::new()),
        }
    }

    pub(crate) fn annotations(&self) -> BTreeMap<String, String> {
        let value = match self {
            Self::In(namespaces) if namespaces.is_empty() => return BTreeMap::new(),
            Self::In(namespaces) if namespaces.len() <= MAX_NAMESPACES => {
                Vec::from_iter(namespaces.iter().map(String::as_str)).join(",")
            }
            Self::In(_) | Self::Everywhere => EVERYWHERE.to_owned(),
        };
        [(CANNOT_UNGATE.to_owned(), value)].into()
    }
}

/// What was last heard from a leader that can ungate pods. At first it is when this replica started.
struct Heard {
    at: Instant,
    except_in: BTreeSet<String>,
}

pub(crate) struct Gating {
    grace: Duration,
    heard: Mutex<Heard>,
}

impl Gating {
    pub(crate) fn start(lease_duration: Duration, metrics: Arc<Metrics>) -> Arc<Self> {
        let gating = Arc::new(Self {
            grace: lease_duration + TIME_TO_TAKE_OVER,
            heard: Mutex::new(Heard {
                at: Instant::now(),
                except_in: BTreeSet::new(),
            }),
        });
        metrics.gating.set(1);
        tokio::spawn(gating.clone().report(metrics));
        gating
    }

    pub(crate) fn is_on_in(&self, namespace: &str) -> bool {
        self.is_on() && !self.heard().except_in.contains(namespace)
    }

    fn is_on(&self) -> bool {
        self.heard().at.elapsed() < self.grace
    }

    pub(crate) fn hear_from_leader(&self, obstacle: Obstacle) {
        if let Obstacle::In(except_in) = obstacle {
            let at = Instant::now();
            *self.heard() = Heard { at, except_in };
        }
    }

    fn heard(&self) -> MutexGuard<'_, Heard> {
        self.heard.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn report(self: Arc<Self>, metrics: Arc<Metrics>) {
        loop {
            tokio::time::sleep(CHECK_PERIOD).await;
            let is_on = self.is_on();
            let was_on = metrics.gating.set(is_on.into()) == 1;
            if was_on && !is_on {
                tracing::error!("no leader can ungate pods; no longer gating them");
            } else if is_on && !was_on {
                tracing::info!("a leader can ungate pods; gating them again");
            }
        }
    }
}
