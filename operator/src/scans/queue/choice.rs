//! Which scan gets the next slot, and which gives up its own.

use super::{Entry, Name, Queue};
use std::time::Instant;

/// The queue as it is, or as it would be with one scan stopped.
pub(super) struct Choice<'a, Job> {
    queue: &'a Queue<Job>,
    under_way: Vec<(&'a Name, &'a Entry<Job>)>,
    now: Instant,
}

impl<'a, Job> Choice<'a, Job> {
    pub(super) fn new(queue: &'a Queue<Job>, now: Instant) -> Self {
        let names = queue.running.keys();
        Self {
            queue,
            under_way: names.map(|name| (name, &queue.entries[name])).collect(),
            now,
        }
    }

    fn without(&self, stopped: &Name) -> Self {
        let mut under_way = self.under_way.clone();
        under_way.retain(|(name, _)| *name != stopped);
        Self { under_way, ..*self }
    }

    pub(super) fn next_to_start(&self) -> Option<&'a Name> {
        let free = self.queue.slots - self.under_way.len();
        if free == 0 {
            return None;
        }
        let candidates = self.queue.entries.iter().filter(|(name, entry)| {
            entry.not_before <= self.now
                && self.under_way.iter().all(|(running, _)| running != name)
                && (free > 1 || self.may_take_last_slot(entry))
        });
        let (name, _) = candidates.min_by_key(|(_, entry)| self.rank(entry))?;
        Some(name)
    }

    /// It is kept for a gated pod whose namespace or registry is not being served.
    fn may_take_last_slot(&self, entry: &Entry<Job>) -> bool {
        let is_served =
            self.serves_namespace_of(entry) && self.gated().any(|it| it.registry == entry.registry);
        entry.is_gated(self.now) && !is_served
    }

    fn gated(&self) -> impl Iterator<Item = &Entry<Job>> {
        let entries = self.under_way.iter().map(|(_, entry)| *entry);
        entries.filter(|entry| entry.is_gated(self.now))
    }

    fn serves_namespace_of(&self, entry: &Entry<Job>) -> bool {
        self.gated().any(|it| it.namespace == entry.namespace)
    }

    /// The lowest goes first.
    fn rank(&self, entry: &Entry<Job>) -> impl Ord + use<Job> {
        let mut of_namespace = 0;
        let mut of_registry = 0;
        for (_, other) in &self.under_way {
            of_namespace += usize::from(other.namespace == entry.namespace);
            of_registry += usize::from(other.registry == entry.registry);
        }
        let last_starts = entry
            .parties()
            .map(|it| self.queue.last_starts.get(&it).copied());
        let is_background = !entry.is_gated(self.now);
        (
            is_background,
            self.serves_namespace_of(entry),
            entry.is_slow,
            of_namespace,
            of_registry,
            last_starts,
            entry.since,
        )
    }

    /// Of those that should, the one that loses least. Its unfinished layers are downloaded again.
    pub(super) fn next_to_give_way(&self) -> Option<&'a Name> {
        let running = &self.queue.running;
        if self.queue.waiting() == 0 || running.values().any(|run| run.is_stopping) {
            return None;
        }
        let names = running.keys().filter(|name| self.should_give_way(name));
        names.min_by_key(|name| {
            let run = &running[*name];
            let is_needed = !self.can_be_spared(name);
            (is_needed, run.is_slow != Some(true), run.bytes)
        })
    }

    /// Whether no namespace's gated pods would be left without a scan.
    fn can_be_spared(&self, name: &Name) -> bool {
        let own = &self.queue.entries[name];
        !own.is_gated(self.now) || self.without(name).serves_namespace_of(own)
    }

    fn should_give_way(&self, name: &Name) -> bool {
        let afterwards = self.without(name);
        let Some(next) = afterwards.next_to_start().filter(|next| *next != name) else {
            return false;
        };
        let next = &self.queue.entries[next];
        if next.is_elsewhere {
            return false;
        }
        // Being slow is no reason to give way to another slow scan, so on a slow link every one still ends.
        let is_slower = self.queue.running[name].is_slow == Some(true) && !next.is_slow;
        let next_is_unserved = next.is_gated(self.now) && !self.serves_namespace_of(next);
        is_slower || (self.can_be_spared(name) && next_is_unserved)
    }
}
