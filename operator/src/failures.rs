//! Remembers why something could not be read, for how long that has been so, and when to try again.

use cudafit_cluster::plan::ReadFailure;
use cudafit_image::Digest;
use cudafit_text as text;
use moka::{policy::EvictionPolicy, sync::Cache};
use std::{
    fmt::{self, Display},
    hash::Hash,
    time::{Duration, Instant},
};

/// A failure's message goes into a pod's condition.
const MAX_MESSAGE_BYTES: usize = 600;

const CAPACITY: u64 = 8192;

/// After a transient failure the pause doubles from the first to the longest.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(8);

/// A missing image may be pushed, and a missing secret made, at any moment. Every waiting pod must see the failure first.
const AFTER_REFUSAL: Duration = Duration::from_secs(3);

/// The same bytes would fail in the same way, and they may be gigabytes. Failures further apart are no streak.
const AFTER_BAD_CONTENT: Duration = Duration::from_secs(300);

#[derive(Debug, Clone)]
pub(crate) struct Failure {
    told: ReadFailure,
    kind: Kind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    Transient,
    /// Of access, or of a name.
    Refusal,
    BadContent,
}

impl Failure {
    fn new(message: impl Display, kind: Kind) -> Self {
        let message = message.to_string();
        let message = text::shorten(&message, MAX_MESSAGE_BYTES);
        Self {
            told: ReadFailure::new(message, kind == Kind::Transient),
            kind,
        }
    }

    pub(crate) fn transient(message: impl Display) -> Self {
        Self::new(message, Kind::Transient)
    }

    pub(crate) fn lasting(message: impl Display) -> Self {
        Self::new(message, Kind::BadContent)
    }

    /// Only the API server's reason is passed on, since other errors may quote the object.
    pub(crate) fn of_api(what: &str, error: &kube::Error) -> Self {
        let cause = match error {
            kube::Error::Api(status) => &status.reason,
            kube::Error::SerdeError(_) => "it cannot be read",
            _ => "the API server cannot be reached",
        };
        let message = format!("cannot get {what}: {cause}");
        if cudafit_gather::is_transient(error) {
            Self::transient(message)
        } else {
            Self::new(message, Kind::Refusal)
        }
    }

    /// `digest` is what the image's name stands for.
    pub(crate) fn of_scan(mut self, digest: &Digest) -> Self {
        self.told.digest = Some(digest.to_string().into());
        self
    }

    /// It is part of an outage that has lasted so long.
    pub(crate) fn after(mut self, outage: Duration) -> Self {
        self.told.lasted = outage;
        self
    }
}

impl From<cudafit_image::Error> for Failure {
    fn from(error: cudafit_image::Error) -> Self {
        let kind = if error.is_transient() {
            Kind::Transient
        } else if error.is_about_access() {
            Kind::Refusal
        } else {
            Kind::BadContent
        };
        Self::new(text::error_chain(&error), kind)
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.told.message)
    }
}

/// Failures of one thing with no success between them.
#[derive(Debug, Clone)]
pub(crate) struct Streak {
    last: Failure,
    pub(crate) since: Instant,
    last_at: Instant,
    earlier: u32,
}

impl Streak {
    pub(crate) fn is_transient(&self) -> bool {
        self.last.told.is_transient
    }

    pub(crate) fn failure(&self) -> ReadFailure {
        ReadFailure {
            lasted: self.last.told.lasted.max(self.last_at - self.since),
            ..self.last.told.clone()
        }
    }

    pub(crate) fn is_pausing(&self) -> bool {
        self.last_at.elapsed() < self.pause()
    }

    fn pause(&self) -> Duration {
        if self.is_transient() {
            let doubled = FIRST_PAUSE.saturating_mul(2_u32.saturating_pow(self.earlier));
            doubled.min(LONGEST_PAUSE)
        } else if self.last.kind == Kind::BadContent && self.last.told.digest.is_some() {
            AFTER_BAD_CONTENT
        } else {
            AFTER_REFUSAL
        }
    }
}

/// Its clones share what they keep.
#[derive(Clone)]
pub(crate) struct Failures<K>(Cache<K, Streak>);

impl<K: Hash + Eq + Send + Sync + 'static> Failures<K> {
    pub(crate) fn new() -> Self {
        let streaks = Cache::builder()
            .max_capacity(CAPACITY)
            .eviction_policy(EvictionPolicy::lru())
            .time_to_live(AFTER_BAD_CONTENT);
        Self(streaks.build())
    }

    pub(crate) fn get(&self, key: &K) -> Option<Streak> {
        self.0.get(key)
    }

    pub(crate) fn note(&self, key: K, failure: Failure) -> Streak {
        let now = Instant::now();
        let before = self.get(&key).filter(Streak::is_transient);
        let streak = Streak {
            last: failure,
            since: before.as_ref().map_or(now, |before| before.since),
            last_at: now,
            earlier: before.map_or(0, |before| before.earlier.saturating_add(1)),
        };
        self.0.insert(key, streak.clone());
        streak
    }

    pub(crate) fn clear(&self, key: &K) {
        self.0.invalidate(key);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use cudafit_image::Error;

    #[test]
    fn only_an_images_content_is_given_up_on_for_long() {
        let denied = Failure::from(Error::Denied {
            host: "registry".to_owned(),
            detail: String::new(),
        });
        let digest = Digest::sha256(b"");
        let passing = Failure::transient("busy");
        for (failures, seconds) in [
            (vec![passing.clone()], 1),
            (vec![passing.clone(); 3], 4),
            (vec![passing.clone(); 99], 8),
            (vec![denied.clone(), passing], 1),
            (vec![denied.of_scan(&digest)], 3),
            (vec![Failure::lasting("no manifest")], 3),
            (vec![Failure::lasting("corrupt").of_scan(&digest)], 300),
        ] {
            let memory = Failures::new();
            let streaks = failures.iter().map(|it| memory.note((), it.clone()));
            let pause = Vec::from_iter(streaks).pop().unwrap().pause();
            assert_eq!(pause.as_secs(), seconds, "{failures:?}");
        }
    }
}
