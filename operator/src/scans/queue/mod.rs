//! Decides which scans run. It does no I/O and reads no clock.
//!
//! A scan stays in the queue for as long as someone asks for it. Those of gated pods come first, and among equals each
//! namespace and each registry takes its turn. Within that order, a slow scan gives way to one that may be faster.

mod choice;
mod run;
#[cfg(test)]
mod tests;

pub(super) use run::LEAST;

use choice::Choice;
use run::Run;
use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

/// Of gated pods, and as many again of others. A scan that finds no room is asked for again.
const MOST_QUEUED: usize = 2048;
const MOST_QUEUED_PER_NAMESPACE: usize = 256;

/// Before a scan is tried again that another replica was doing.
const WHILE_ELSEWHERE: Duration = Duration::from_millis(500);

pub(super) type Name = Arc<str>;

/// One caller's wish for a scan.
#[derive(Debug, Clone, Copy)]
pub(super) struct Wish<'a> {
    pub(super) namespace: &'a str,
    pub(super) registry: &'a str,
    pub(super) is_gated: bool,
    pub(super) until: Instant,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Stop {
    Unwanted,
    GivesWay,
    TooSlow,
}

#[derive(Debug, PartialEq)]
pub(super) enum Order<Job> {
    Start(Name, Job),
    Stop(Name, Stop),
}

/// How a scan has left its slot.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum End {
    /// With a report or with a failure.
    Finished,
    Interrupted,
    /// Another replica is doing it.
    Elsewhere,
}

pub(super) struct Queue<Job> {
    slots: usize,
    entries: HashMap<Name, Entry<Job>>,
    running: HashMap<Name, Run>,
    /// By namespace, and by whether they are for gated pods.
    counts: HashMap<(Name, bool), usize>,
    /// When each namespace and each registry last got a slot, counted in starts.
    last_starts: HashMap<Party, u64>,
    starts: u64,
}

#[derive(PartialEq, Eq, Hash)]
enum Party {
    Namespace(Name),
    Registry(Name),
}

struct Entry<Job> {
    job: Job,
    namespace: Name,
    registry: Name,
    since: Instant,
    wanted_until: Instant,
    gated_until: Instant,
    not_before: Instant,
    /// In its last run, or in this one.
    is_slow: bool,
    /// When it last had a slot, another replica was doing it.
    is_elsewhere: bool,
}

impl<Job> Entry<Job> {
    fn is_gated(&self, now: Instant) -> bool {
        now < self.gated_until
    }

    fn parties(&self) -> [Party; 2] {
        [
            Party::Namespace(self.namespace.clone()),
            Party::Registry(self.registry.clone()),
        ]
    }
}

impl<Job> Queue<Job> {
    pub(super) fn waiting(&self) -> usize {
        self.entries.len() - self.running.len()
    }
}

impl<Job: Clone> Queue<Job> {
    pub(super) fn new(slots: usize) -> Self {
        Self {
            slots,
            entries: HashMap::new(),
            running: HashMap::new(),
            counts: HashMap::new(),
            last_starts: HashMap::new(),
            starts: 0,
        }
    }

    pub(super) fn contains(&self, name: &str) -> bool {
        self.entries.contains_key(name)
    }

    pub(super) fn running(&self) -> usize {
        self.running.len()
    }

    /// Returns since when it has been queued, or `None` if there is no room. The last job counts, as its credentials
    /// are the freshest.
    pub(super) fn want(
        &mut self,
        name: &str,
        job: Job,
        wish: Wish,
        now: Instant,
    ) -> Option<Instant> {
        if !self.contains(name) {
            self.add(name, job.clone(), wish, now);
        }
        let entry = self.entries.get_mut(name)?;
        entry.job = job;
        entry.wanted_until = entry.wanted_until.max(wish.until);
        if wish.is_gated {
            if !entry.is_gated(now) {
                entry.namespace = wish.namespace.into();
            }
            entry.gated_until = wish.until;
        }
        Some(entry.since)
    }

    fn add(&mut self, name: &str, job: Job, wish: Wish, now: Instant) {
        let namespace = Name::from(wish.namespace);
        let alike = self.counts.iter().filter(|(key, _)| key.1 == wish.is_gated);
        let total: usize = alike.map(|(_, count)| count).sum();
        let own = self
            .counts
            .entry((namespace.clone(), wish.is_gated))
            .or_default();
        if *own >= MOST_QUEUED_PER_NAMESPACE || total >= MOST_QUEUED {
            return;
        }
        *own += 1;
        let entry = Entry {
            job,
            namespace,
            registry: wish.registry.into(),
            since: now,
            wanted_until: now,
            gated_until: now,
            not_before: now,
            is_slow: false,
            is_elsewhere: false,
        };
        self.entries.insert(name.into(), entry);
    }

    /// `bytes` is all that the run has downloaded.
    pub(super) fn observe(&mut self, name: &str, bytes: u64, is_downloading: bool, now: Instant) {
        let (Some(run), Some(entry)) = (self.running.get_mut(name), self.entries.get_mut(name))
        else {
            return;
        };
        run.observe(bytes, is_downloading, now);
        entry.is_slow = run.is_slow.unwrap_or(entry.is_slow);
    }

    pub(super) fn end(&mut self, name: &str, end: End, now: Instant) {
        self.running.remove(name);
        if end == End::Finished {
            self.entries.remove(name);
        } else if let Some(entry) = self.entries.get_mut(name) {
            entry.is_elsewhere = end == End::Elsewhere;
            if entry.is_elsewhere {
                entry.not_before = now + WHILE_ELSEWHERE;
            }
        }
    }

    /// What to do now. A scan that is stopped keeps its slot until [`Self::end`] is told.
    pub(super) fn orders(&mut self, now: Instant) -> Vec<Order<Job>> {
        self.forget_unwanted(now);
        let mut orders = Vec::new();
        for (name, run) in &mut self.running {
            let why = if self.entries[name].wanted_until <= now {
                Stop::Unwanted
            } else if run.is_too_slow {
                Stop::TooSlow
            } else {
                continue;
            };
            if !std::mem::replace(&mut run.is_stopping, true) {
                orders.push(Order::Stop(name.clone(), why));
            }
        }
        while let Some(name) = Choice::new(self, now).next_to_start().cloned() {
            orders.push(self.start(name, now));
        }
        if let Some(name) = Choice::new(self, now).next_to_give_way().cloned()
            && let Some(run) = self.running.get_mut(&name)
        {
            run.is_stopping = true;
            orders.push(Order::Stop(name, Stop::GivesWay));
        }
        orders
    }

    fn forget_unwanted(&mut self, now: Instant) {
        self.entries
            .retain(|name, entry| now < entry.wanted_until || self.running.contains_key(name));
        let before = std::mem::take(&mut self.last_starts);
        self.counts.clear();
        for entry in self.entries.values() {
            let key = (entry.namespace.clone(), entry.is_gated(now));
            *self.counts.entry(key).or_default() += 1;
            for party in entry.parties() {
                if let Some(start) = before.get(&party) {
                    self.last_starts.insert(party, *start);
                }
            }
        }
    }

    fn start(&mut self, name: Name, now: Instant) -> Order<Job> {
        let entry = &self.entries[&name];
        self.starts += 1;
        for party in entry.parties() {
            self.last_starts.insert(party, self.starts);
        }
        self.running.insert(name.clone(), Run::new(now));
        Order::Start(name, entry.job.clone())
    }
}
