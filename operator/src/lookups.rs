//! Questions to the API server or a registry. Each is asked once for all who wait, and again after a failure's pause.

use crate::{
    failures::{Failure, Failures, Streak},
    images::Patience,
    single_flight::SingleFlight,
};
use cudafit_cluster::plan::{ReadFailure, Unread};
use std::{hash::Hash, time::Duration};

/// It includes the wait for a turn.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(90);

pub(crate) struct Lookups<K, V> {
    flights: SingleFlight<K, Result<V, Streak>>,
    failures: Failures<K>,
    /// Who is asked, for the message of a timeout.
    asked: &'static str,
}

impl<K, V> Lookups<K, V>
where
    K: Hash + Eq + Clone + Send + Sync + 'static,
    V: Clone + Send + Sync + 'static,
{
    /// No answer holds for longer than `remember`.
    pub(crate) fn new(asked: &'static str, remember: Duration) -> Self {
        Self {
            flights: SingleFlight::new(remember + TIMEOUT),
            failures: Failures::new(),
            asked,
        }
    }

    /// `lifetime` says how long an answer holds. During a new attempt, a transient failure before it is still told.
    pub(crate) async fn get<F: Future<Output = Result<V, Failure>> + Send + 'static>(
        &self,
        key: &K,
        patience: Patience,
        lifetime: impl Fn(&V) -> Duration,
        ask: impl FnOnce() -> F,
    ) -> Result<V, Unread> {
        let holds = |age, answer: &Result<V, Streak>| match answer {
            Ok(value) => age < lifetime(value) && patience.accepts(age),
            Err(streak) => streak.is_pausing(),
        };
        let work = || attempt(self.failures.clone(), key.clone(), self.asked, ask());
        match self.flights.get(key, patience.until, holds, work).await {
            Some(Ok(value)) => Ok(value),
            Some(Err(streak)) => Err(Unread::Failed(streak.failure())),
            None => Err(self.during_attempt(key)),
        }
    }

    fn during_attempt(&self, key: &K) -> Unread {
        match self.failures.get(key).filter(Streak::is_transient) {
            // The outage may be over, so nobody is to give up for its length.
            Some(streak) => Unread::Failed(ReadFailure::transient(streak.failure().message)),
            None => Unread::Pending,
        }
    }
}

async fn attempt<K: Hash + Eq + Send + Sync + 'static, V>(
    failures: Failures<K>,
    key: K,
    asked: &str,
    question: impl Future<Output = Result<V, Failure>>,
) -> Result<V, Streak> {
    let failure = match tokio::time::timeout(TIMEOUT, question).await {
        Ok(Ok(value)) => {
            failures.clear(&key);
            return Ok(value);
        }
        Ok(Err(failure)) => failure,
        Err(_) => Failure::transient(format!("{asked} did not answer in time")),
    };
    Err(failures.note(key, failure))
}
