//! Decides which scans run. It does no I/O and reads no clock.
//!
//! A scan stays in the queue for as long as someone asks for it. Those of gated pods come first, and among equals each
//! namespace and each registry takes its turn. A slow scan gives way to one that may be faster.

#[cfg(test)]
mod tests;

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

/// Of gated pods, and as many again of others. A scan that finds no room is asked for again.
const MOST_QUEUED: usize = 2048;
const MOST_QUEUED_PER_NAMESPACE: usize = 256;

/// At a lower rate a large image would take hours.
const BRISK: Rate = Rate {
    bytes_per_second: 1 << 20,
    window: Duration::from_secs(5),
};

/// Its window outlasts the longest wait that a registry may ask for.
pub(super) const LEAST: Rate = Rate {
    bytes_per_second: 32 << 10,
    window: Duration::from_secs(90),
};

/// Before a scan is tried again that another replica was doing.
const WHILE_ELSEWHERE: Duration = Duration::from_millis(500);

pub(super) type Name = Arc<str>;

#[derive(Debug, Clone, Copy)]
pub(super) struct Rate {
    pub(super) bytes_per_second: u64,
    window: Duration,
}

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
    turns: HashMap<Party, u64>,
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
}

struct Run {
    bytes: u64,
    brisk: Window,
    least: Window,
    is_slow: bool,
    is_too_slow: bool,
    is_stopping: bool,
}

/// The start of a measurement.
#[derive(Clone, Copy)]
struct Window {
    at: Instant,
    bytes: u64,
}

impl Window {
    /// `None` until the window is over. The next one then starts.
    fn falls_below(&mut self, rate: Rate, now: Self) -> Option<bool> {
        let elapsed = now.at.duration_since(self.at);
        if elapsed < rate.window {
            return None;
        }
        let start = std::mem::replace(self, now);
        Some(now.bytes - start.bytes < rate.bytes_per_second * elapsed.as_secs())
    }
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

impl<Job: Clone> Queue<Job> {
    pub(super) fn new(slots: usize) -> Self {
        Self {
            slots,
            entries: HashMap::new(),
            running: HashMap::new(),
            counts: HashMap::new(),
            turns: HashMap::new(),
            starts: 0,
        }
    }

    pub(super) fn contains(&self, name: &str) -> bool {
        self.entries.contains_key(name)
    }

    pub(super) fn running(&self) -> usize {
        self.running.len()
    }

    pub(super) fn waiting(&self) -> usize {
        self.entries.len() - self.running.len()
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
        };
        self.entries.insert(name.into(), entry);
    }

    /// `bytes` is all that the run has downloaded.
    pub(super) fn observe(&mut self, name: &str, bytes: u64, is_downloading: bool, now: Instant) {
        let (Some(run), Some(entry)) = (self.running.get_mut(name), self.entries.get_mut(name))
        else {
            return;
        };
        let now = Window { at: now, bytes };
        run.bytes = bytes;
        if let Some(is_slow) = run.brisk.falls_below(BRISK, now) {
            run.is_slow = is_slow;
            entry.is_slow = is_slow;
        }
        if is_downloading {
            run.is_too_slow |= run.least.falls_below(LEAST, now) == Some(true);
        } else {
            run.least = now;
        }
    }

    pub(super) fn end(&mut self, name: &str, end: End, now: Instant) {
        self.running.remove(name);
        if end == End::Finished {
            self.entries.remove(name);
        } else if end == End::Elsewhere
            && let Some(entry) = self.entries.get_mut(name)
        {
            entry.not_before = now + WHILE_ELSEWHERE;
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
        while let Some(name) = self.next_to_start(now) {
            orders.push(self.start(name, now));
        }
        if let Some(name) = self.next_to_give_way(now)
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
        let old_turns = std::mem::take(&mut self.turns);
        self.counts.clear();
        for entry in self.entries.values() {
            let key = (entry.namespace.clone(), entry.is_gated(now));
            *self.counts.entry(key).or_default() += 1;
            for party in entry.parties() {
                if let Some(turn) = old_turns.get(&party) {
                    self.turns.insert(party, *turn);
                }
            }
        }
    }

    fn start(&mut self, name: Name, now: Instant) -> Order<Job> {
        let entry = &self.entries[&name];
        self.starts += 1;
        for party in entry.parties() {
            self.turns.insert(party, self.starts);
        }
        let window = Window { at: now, bytes: 0 };
        let run = Run {
            bytes: 0,
            brisk: window,
            least: window,
            is_slow: false,
            is_too_slow: false,
            is_stopping: false,
        };
        self.running.insert(name.clone(), run);
        Order::Start(name, entry.job.clone())
    }

    fn ready(&self, now: Instant) -> impl Iterator<Item = (&Name, &Entry<Job>)> {
        let all = self.entries.iter();
        all.filter(move |(name, entry)| {
            entry.not_before <= now && !self.running.contains_key(*name)
        })
    }

    fn under_way(&self) -> impl Iterator<Item = &Entry<Job>> {
        self.running.keys().map(|name| &self.entries[name])
    }

    fn next_to_start(&self, now: Instant) -> Option<Name> {
        let free = self.slots - self.running.len();
        if free == 0 {
            return None;
        }
        let candidates = self
            .ready(now)
            .filter(|(_, entry)| free > 1 || self.may_take_last_slot(entry, now));
        let (name, _) = candidates.min_by_key(|(_, entry)| self.rank(entry, now))?;
        Some(name.clone())
    }

    /// It is kept for a gated pod whose namespace or registry is not being served, so that no tenant can fill them all.
    fn may_take_last_slot(&self, entry: &Entry<Job>, now: Instant) -> bool {
        let gated = Vec::from_iter(self.under_way().filter(|it| it.is_gated(now)));
        let is_served = gated.iter().any(|it| it.namespace == entry.namespace)
            && gated.iter().any(|it| it.registry == entry.registry);
        entry.is_gated(now) && !is_served
    }

    /// The lowest goes first.
    fn rank(&self, entry: &Entry<Job>, now: Instant) -> impl Ord + use<Job> {
        let mut slots_held = 0;
        for other in self.under_way() {
            slots_held += usize::from(other.namespace == entry.namespace);
            slots_held += usize::from(other.registry == entry.registry);
        }
        let last_turns = entry.parties().map(|party| self.turns.get(&party).copied());
        (
            !entry.is_gated(now),
            entry.is_slow,
            slots_held,
            last_turns,
            entry.since,
        )
    }

    /// Slow scans never displace each other, so on a slow link every one still ends.
    fn next_to_give_way(&self, now: Instant) -> Option<Name> {
        if self.running.values().any(|run| run.is_stopping) {
            return None;
        }
        let untried = self.ready(now).filter(|(_, entry)| !entry.is_slow);
        let is_for_gated = untried.map(|(_, entry)| entry.is_gated(now)).max()?;
        let slow = self.running.iter().filter(|(name, run)| {
            run.is_slow && (is_for_gated || !self.entries[*name].is_gated(now))
        });
        // It loses the layers that it has not finished.
        let (name, _) = slow.min_by_key(|(_, run)| run.bytes)?;
        Some(name.clone())
    }
}
