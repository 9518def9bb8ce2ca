//! Runs work that takes milliseconds or more, so that other tasks go on meanwhile and few threads do it at once.

use crate::lanes::Lanes;
use std::sync::Arc;
use tokio::{
    sync::Semaphore,
    time::{Instant, timeout_at},
};

/// Each takes a thread and memory. A new leader has every pod to judge, and a sweep creates thousands at once.
const TURNS_PER_PRIORITY: usize = 4;

/// A tenant whose pods are slow to judge leaves the other turns free.
const TURNS_PER_NAMESPACE: usize = 2;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Priority {
    /// The API server is waiting for the answer, so it never queues behind reconciles.
    Admission,
    Background,
}

/// Who asks for a turn.
#[derive(Clone, Copy)]
pub(crate) struct Ticket<'a> {
    pub(crate) priority: Priority,
    pub(crate) namespace: &'a str,
    /// Work with equal hashes is done one after the other, so that the later finds what the first has remembered.
    pub(crate) work: u64,
    pub(crate) until: Instant,
}

pub(crate) struct Turns {
    by_work: Lanes<(Priority, u64)>,
    by_namespace: Lanes<(Priority, String)>,
    admission: Arc<Semaphore>,
    background: Arc<Semaphore>,
}

impl Turns {
    pub(crate) fn new() -> Self {
        Self {
            by_work: Lanes::new(1),
            by_namespace: Lanes::new(TURNS_PER_NAMESPACE),
            admission: Arc::new(Semaphore::new(TURNS_PER_PRIORITY)),
            background: Arc::new(Semaphore::new(TURNS_PER_PRIORITY)),
        }
    }

    /// `None` if it has not ended in time. Work that has begun goes on, and work that has not leaves nothing behind.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        ticket: Ticket<'_>,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Option<T> {
        let turn = timeout_at(ticket.until, self.turn(ticket)).await.ok()?;
        let task = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            work()
        });
        timeout_at(ticket.until, task).await.ok()?.ok()
    }

    async fn turn(&self, ticket: Ticket<'_>) -> impl Send + use<> {
        let Ticket { priority, .. } = ticket;
        let turns = match priority {
            Priority::Admission => self.admission.clone(),
            Priority::Background => self.background.clone(),
        };
        let namespace = ticket.namespace.to_owned();
        [
            self.by_work.enter((priority, ticket.work)).await,
            self.by_namespace.enter((priority, namespace)).await,
            turns.acquire_owned().await,
        ]
    }
}

#[cfg(test)]
mod tests {
    use super::{Priority::*, *};
    use std::time::Duration;

    const A_WHILE: Duration = Duration::from_millis(100);
    const FOR_EVER: Duration = Duration::from_secs(60);

    type Asker = (Priority, &'static str, u64);

    fn ticket((priority, namespace, work): Asker, time: Duration) -> Ticket<'static> {
        let until = Instant::now() + time;
        Ticket {
            priority,
            namespace,
            work,
            until,
        }
    }

    #[tokio::test]
    async fn work_that_was_given_up_holds_its_turn_against_its_own_kind_alone() {
        let all = ["a", "b", "c", "d"].into_iter().zip(0..);
        let all = Vec::from_iter(all.map(|(namespace, work)| (Background, namespace, work)));
        let cases: [(&[Asker], Asker, Asker); 3] = [
            (
                &[(Admission, "a", 0)],
                (Admission, "b", 0),
                (Admission, "a", 1),
            ),
            (
                &[(Admission, "a", 0), (Admission, "a", 1)],
                (Admission, "a", 2),
                (Admission, "b", 2),
            ),
            (&all, (Background, "e", 9), (Admission, "a", 0)),
        ];
        for (slow, kept_waiting, free) in cases {
            let turns = Turns::new();
            let mut holds = Vec::new();
            for asker in slow {
                let (hold, release) = std::sync::mpsc::channel::<()>();
                let work = turns.run(ticket(*asker, A_WHILE), move || release.recv());
                assert_eq!(work.await, None);
                holds.push(hold);
            }
            let runs_within = async |asker, time| turns.run(ticket(asker, time), || ()).await;
            assert_eq!(runs_within(free, FOR_EVER).await, Some(()));
            assert_eq!(runs_within(kept_waiting, A_WHILE).await, None);
            drop(holds);
            assert_eq!(runs_within(kept_waiting, FOR_EVER).await, Some(()));
        }
    }
}
