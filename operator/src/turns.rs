//! Runs work that takes milliseconds or more, so that other tasks go on meanwhile and few threads do it at once.

use std::sync::Arc;
use tokio::sync::Semaphore;

/// Each takes a thread and memory. A new leader has every pod to judge, and a sweep creates thousands at once.
const TURNS_PER_PRIORITY: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Priority {
    /// The API server is waiting for the answer, so it never queues behind reconciles.
    Admission,
    Background,
}

pub(crate) struct Turns {
    admission: Arc<Semaphore>,
    background: Arc<Semaphore>,
}

impl Turns {
    pub(crate) fn new() -> Self {
        Self {
            admission: Arc::new(Semaphore::new(TURNS_PER_PRIORITY)),
            background: Arc::new(Semaphore::new(TURNS_PER_PRIORITY)),
        }
    }

    pub(crate) async fn run<T: Send + 'static>(
        &self,
        priority: Priority,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> T {
        let turns = match priority {
            Priority::Admission => self.admission.clone(),
            Priority::Background => self.background.clone(),
        };
        let turn = turns.acquire_owned().await;
        // The turn lasts as long as the work does, even if the caller gives up.
        let task = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            work()
        });
        match task.await {
            Ok(value) => value,
            Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
            // The runtime is shutting down, and drops the caller next.
            Err(_) => std::future::pending().await,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::Duration;
    use tokio::time::timeout;

    const A_WHILE: Duration = Duration::from_millis(100);
    const FOR_EVER: Duration = Duration::from_secs(60);

    #[tokio::test]
    async fn work_that_was_given_up_holds_its_turn_against_its_own_priority_alone() {
        use Priority::{Admission, Background};
        for (full, other) in [(Background, Admission), (Admission, Background)] {
            let turns = Turns::new();
            let mut holds = Vec::new();
            for _ in 0..TURNS_PER_PRIORITY {
                let (hold, release) = std::sync::mpsc::channel::<()>();
                let work = turns.run(full, move || release.recv());
                assert!(timeout(A_WHILE, work).await.is_err());
                holds.push(hold);
            }
            let runs_within =
                async |time, priority| timeout(time, turns.run(priority, || ())).await;
            assert!(runs_within(FOR_EVER, other).await.is_ok());
            assert!(runs_within(A_WHILE, full).await.is_err());
            drop(holds);
            assert!(runs_within(FOR_EVER, full).await.is_ok());
        }
    }
}
