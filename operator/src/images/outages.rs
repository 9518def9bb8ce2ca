//! Knows for how long each registry has failed everyone, as one does that the operator has no route to.

use moka::{policy::EvictionPolicy, sync::Cache};
use std::time::{Duration, Instant};

const MAX_REGISTRIES: u64 = 1024;

/// A nightly job's registry is still known to be out of reach the next night.
const FORGET_AFTER: Duration = Duration::from_secs(7 * 24 * 3600);

/// Nothing is known of the time between two failures that are further apart than this.
const LONGEST_GAP: Duration = Duration::from_secs(120);

#[derive(Clone, Copy)]
struct Outage {
    lasted: Duration,
    last_failure: Instant,
}

pub(super) struct Outages(Cache<String, Outage>);

impl Outages {
    pub(super) fn new() -> Self {
        let outages = Cache::builder()
            .max_capacity(MAX_REGISTRIES)
            .eviction_policy(EvictionPolicy::lru())
            .time_to_live(FORGET_AFTER);
        Self(outages.build())
    }

    /// Returns for how long it has been seen to fail since it last gave anyone an answer.
    pub(super) fn note(&self, registry: &str, is_down: bool, now: Instant) -> Duration {
        if !is_down {
            self.0.invalidate(registry);
            return Duration::ZERO;
        }
        let mut lasted = Duration::ZERO;
        if let Some(before) = self.0.get(registry) {
            let gap = now.duration_since(before.last_failure);
            lasted = before.lasted;
            if gap <= LONGEST_GAP {
                lasted += gap;
            }
        }
        let outage = Outage {
            lasted,
            last_failure: now,
        };
        self.0.insert(registry.to_owned(), outage);
        lasted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_time_that_was_seen_counts_and_any_answer_ends_it() {
        let outages = Outages::new();
        let start = Instant::now();
        for (second, registry, is_down, expected) in [
            (0, "a", true, 0),
            (60, "a", true, 60),
            (61, "b", true, 0),
            (9000, "a", true, 60),
            (9010, "a", true, 70),
            (9011, "a", false, 0),
            (9012, "a", true, 0),
        ] {
            let lasted = outages.note(registry, is_down, start + Duration::from_secs(second));
            assert_eq!(lasted.as_secs(), expected, "{second}");
        }
    }
}
