//! Measures the rate of a scan that runs.

use std::time::{Duration, Instant};

/// At a lower rate a large image would take hours. Time that goes to anything but downloading counts too, since it also
/// keeps others waiting.
pub(super) const BRISK: Rate = Rate {
    bytes_per_second: 1 << 20,
    window: Duration::from_secs(5),
};

/// Its window outlasts the longest wait that a registry may ask for.
pub(in crate::scans) const LEAST: Rate = Rate {
    bytes_per_second: 32 << 10,
    window: Duration::from_secs(90),
};

#[derive(Debug, Clone, Copy)]
pub(in crate::scans) struct Rate {
    pub(in crate::scans) bytes_per_second: u64,
    pub(super) window: Duration,
}

pub(super) struct Run {
    pub(super) bytes: u64,
    /// `None` until it has been measured.
    pub(super) is_slow: Option<bool>,
    pub(super) is_too_slow: bool,
    pub(super) is_stopping: bool,
    brisk: Window,
    least: Window,
}

impl Run {
    pub(super) fn new(now: Instant) -> Self {
        let window = Window { at: now, bytes: 0 };
        Self {
            bytes: 0,
            is_slow: None,
            is_too_slow: false,
            is_stopping: false,
            brisk: window,
            least: window,
        }
    }

    pub(super) fn observe(&mut self, bytes: u64, is_downloading: bool, now: Instant) {
        let now = Window { at: now, bytes };
        self.bytes = bytes;
        self.is_slow = self.brisk.falls_below(BRISK, now).or(self.is_slow);
        if is_downloading {
            self.is_too_slow |= self.least.falls_below(LEAST, now) == Some(true);
        } else {
            self.least = now;
        }
    }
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
