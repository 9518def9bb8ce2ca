//! Runs work that takes milliseconds or more, so that other tasks go on meanwhile and few threads do it at once.

use tokio::sync::Semaphore;

/// Each takes a thread, and a new leader has every pod to judge.
const MAX_BACKGROUND_TURNS: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Priority {
    /// The API server is waiting for the answer, so it never queues behind reconciles.
    Admission,
    Background,
}

pub(crate) struct Turns {
    background: Semaphore,
}

impl Turns {
    pub(crate) fn new() -> Self {
        Self {
            background: Semaphore::new(MAX_BACKGROUND_TURNS),
        }
    }

    pub(crate) async fn run<T>(&self, priority: Priority, work: impl FnOnce() -> T) -> T {
        let _turn = match priority {
            Priority::Admission => None,
            Priority::Background => Some(self.background.acquire().await),
        };
        tokio::task::block_in_place(work)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures::FutureExt;

    #[tokio::test(flavor = "multi_thread")]
    async fn only_background_work_waits_while_every_turn_is_taken() {
        let turns = Turns::new();
        let all = MAX_BACKGROUND_TURNS.try_into().unwrap();
        let taken = turns.background.acquire_many(all).await.unwrap();
        let runs_at_once = |priority| turns.run(priority, || ()).now_or_never().is_some();
        assert!(runs_at_once(Priority::Admission));
        assert!(!runs_at_once(Priority::Background));
        drop(taken);
        assert!(runs_at_once(Priority::Background));
    }
}
