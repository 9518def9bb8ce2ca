//! Whether this replica's webhook may gate pods. It may only while a leader is known that can take gates off.

use crate::metrics::Metrics;
use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

/// For a new leader to list the pods, after the old one's lease has lapsed.
const TIME_TO_TAKE_OVER: Duration = Duration::from_secs(15);

const CHECK_PERIOD: Duration = Duration::from_secs(1);

pub(crate) struct Gating {
    grace: Duration,
    /// When such a leader was last known, or when this replica started.
    last_able: Mutex<Instant>,
}

impl Gating {
    pub(crate) fn start(lease_duration: Duration, metrics: Arc<Metrics>) -> Arc<Self> {
        let gating = Arc::new(Self {
            grace: lease_duration + TIME_TO_TAKE_OVER,
            last_able: Mutex::new(Instant::now()),
        });
        metrics.gating.set(1);
        tokio::spawn(gating.clone().report(metrics));
        gating
    }

    pub(crate) fn is_on(&self) -> bool {
        self.last_able().elapsed() < self.grace
    }

    pub(crate) fn note_able_leader(&self) {
        *self.last_able() = Instant::now();
    }

    fn last_able(&self) -> MutexGuard<'_, Instant> {
        self.last_able
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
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
