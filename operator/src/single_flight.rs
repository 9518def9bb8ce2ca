//! Work that runs once in the background, however many callers ask, and whose answer is remembered.
//!
//! A caller that stops waiting does not stop the work, so a webhook's timeout wastes nothing.

use moka::{policy::EvictionPolicy, sync::Cache};
use std::{hash::Hash, time::Duration};
use tokio::{sync::watch, time::Instant};

const CAPACITY: u64 = 8192;

/// The answer, and when it came.
type Task<V> = watch::Receiver<Option<(Instant, V)>>;

pub(crate) struct SingleFlight<K, V> {
    tasks: Cache<K, Task<V>>,
}

impl<K: Hash + Eq + Clone + Send + Sync + 'static, V: Clone + Send + Sync + 'static>
    SingleFlight<K, V>
{
    /// An entry that nobody has asked for in `idle` is dropped.
    pub(crate) fn new(idle: Duration) -> Self {
        let tasks = Cache::builder()
            .max_capacity(CAPACITY)
            .eviction_policy(EvictionPolicy::lru())
            .time_to_idle(idle);
        Self {
            tasks: tasks.build(),
        }
    }

    /// The answer, if it comes by `until`. `holds` is told the age of a remembered one.
    pub(crate) async fn get<F: Future<Output = V> + Send + 'static>(
        &self,
        key: &K,
        until: Instant,
        holds: impl Fn(Duration, &V) -> bool,
        work: impl FnOnce() -> F,
    ) -> Option<V> {
        let task = match self.tasks.get(key) {
            Some(task) if is_usable(&task, &holds) => task,
            // Another caller may be starting it at this moment.
            _ => {
                let entry = self.tasks.entry(key.clone());
                entry
                    .or_insert_with_if(|| start(work()), |task| !is_usable(task, &holds))
                    .into_value()
            }
        };
        answer_by(task, until).await
    }

    /// The answer of work that has been begun, if it comes by `until`.
    pub(crate) async fn wait(&self, key: &K, until: Instant) -> Option<V> {
        answer_by(self.tasks.get(key)?, until).await
    }
}

async fn answer_by<V: Clone>(mut task: Task<V>, until: Instant) -> Option<V> {
    if task.borrow().is_none() && Instant::now() < until {
        let _ = tokio::time::timeout_at(until, task.changed()).await;
    }
    task.borrow().as_ref().map(|(_, answer)| answer.clone())
}

fn is_usable<V>(task: &Task<V>, holds: impl Fn(Duration, &V) -> bool) -> bool {
    match &*task.borrow() {
        Some((at, answer)) => holds(at.elapsed(), answer),
        // Work that panicked has dropped its sender.
        None => task.has_changed().is_ok(),
    }
}

fn start<V: Send + Sync + 'static>(work: impl Future<Output = V> + Send + 'static) -> Task<V> {
    let (sender, task) = watch::channel(None);
    let work = Box::pin(work);
    tokio::spawn(async move {
        let answer = work.await;
        sender.send_replace(Some((Instant::now(), answer)));
    });
    task
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn work_outlives_an_impatient_caller_and_runs_again_only_when_its_answer_has_lapsed() {
        let (flights, later) = (
            SingleFlight::new(Duration::from_secs(60)),
            Instant::now() + Duration::from_secs(60),
        );
        let (finish, finished) = tokio::sync::oneshot::channel();
        assert_eq!(
            flights
                .get(
                    &(),
                    Instant::now(),
                    |_, _| true,
                    async || finished.await.unwrap()
                )
                .await,
            None
        );
        finish.send(1).unwrap();
        assert_eq!(
            flights.get(&(), later, |_, _| true, async || 2).await,
            Some(1)
        );
        assert_eq!(
            flights
                .get(&(), later, |_, answer| *answer != 1, async || 3)
                .await,
            Some(3)
        );
    }
}
