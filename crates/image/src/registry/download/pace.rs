//! Decides when several connections are worth a try, how many, and whether they help.

use std::time::{Duration, Instant};

/// Enough to keep a decoder busy from a registry that gives each 20 to 40 MB/s. Each holds one part in memory.
const MOST_CONNECTIONS: usize = 8;

/// A new connection is slow at first.
const WARM_UP: Duration = Duration::from_millis(200);
const ONE_CONNECTION_WINDOW: Duration = Duration::from_millis(300);

/// Long enough to make up for opening the connections.
const PARTS_WINDOW: Duration = Duration::from_secs(1);

/// The connection that works stands still while the first part is asked for.
const LONGEST_WAIT: Duration = Duration::from_secs(3);

/// A reader that kept us waiting for more of the time than this could not take much more.
const STARVED_BELOW: f64 = 0.25;

/// Less than this is within the noise of a measurement, and not worth the requests.
const LEAST_GAIN: f64 = 1.25;

/// Before parts are tried again after they were of no use. It triples each time.
const FIRST_PAUSE: Duration = Duration::from_secs(10);

/// The same if they did help for a while, or if only their number was too high.
const SHORT_PAUSE: Duration = Duration::from_secs(1);

/// In bytes a second, of all an image's downloads: a layer may also gain by crowding out its siblings.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub(super) struct Rate(f64);

/// The start of a measurement.
#[derive(Clone, Copy)]
struct Mark {
    at: Instant,
    bytes: u64,
}

impl Mark {
    fn new(at: Instant, bytes: u64) -> Self {
        Self { at, bytes }
    }

    /// `None` until the window is over. The next one then starts.
    fn rate_over(&mut self, window: Duration, now: Instant, bytes: u64) -> Option<Rate> {
        let elapsed = now.duration_since(self.at);
        if elapsed < window {
            return None;
        }
        let rate = Rate((bytes - self.bytes) as f64 / elapsed.as_secs_f64());
        *self = Self::new(now, bytes);
        Some(rate)
    }
}

/// Compares one stretch of parts with the connection before it.
pub(super) struct Trial {
    needed: Rate,
    start: Mark,
    window: Mark,
}

impl Trial {
    pub(super) fn new(before: Rate, now: Instant, bytes: u64) -> Self {
        Self {
            needed: Rate(LEAST_GAIN * before.0),
            start: Mark::new(now, bytes),
            window: Mark::new(now, bytes),
        }
    }

    /// A server that takes longer to start each answer cannot be faster, with only so many bytes under way.
    pub(super) fn longest_wait(&self, bytes_under_way: u64) -> Duration {
        let seconds = bytes_under_way as f64 / self.needed.0;
        Duration::from_secs_f64(seconds.min(LONGEST_WAIT.as_secs_f64()))
    }

    /// Whether a window has just ended in which parts were no faster.
    pub(super) fn falls_behind(&mut self, now: Instant, bytes: u64) -> bool {
        let rate = self.window.rate_over(PARTS_WINDOW, now, bytes);
        rate.is_some_and(|rate| rate < self.needed)
    }

    /// Only the whole stretch tells: a server that is slow to answer sends nothing for long, and then all parts at once.
    pub(super) fn has_paid_off(mut self, now: Instant, bytes: u64) -> bool {
        let rate = self.start.rate_over(PARTS_WINDOW, now, bytes);
        rate.is_some_and(|rate| rate >= self.needed)
    }
}

/// Watches one connection.
pub(super) struct Meter {
    opened: Instant,
    mark: Option<Mark>,
    waited: Duration,
}

impl Meter {
    pub(super) fn new(opened: Instant) -> Self {
        Self {
            opened,
            mark: None,
            waited: Duration::ZERO,
        }
    }

    pub(super) fn waited_for_reader(&mut self, time: Duration) {
        self.waited += time;
    }

    /// At the end of each window in which the network, and not the reader, was the limit.
    pub(super) fn rate_if_starved(&mut self, now: Instant, bytes: u64) -> Option<Rate> {
        let Some(mark) = &mut self.mark else {
            if now.duration_since(self.opened) >= WARM_UP {
                self.mark = Some(Mark::new(now, bytes));
                self.waited = Duration::ZERO;
            }
            return None;
        };
        let elapsed = now.duration_since(mark.at);
        let rate = mark.rate_over(ONE_CONNECTION_WINDOW, now, bytes)?;
        let waited = std::mem::take(&mut self.waited);
        if waited < elapsed.mul_f64(STARVED_BELOW) {
            Some(rate)
        } else {
            None
        }
    }
}

/// Why parts were given up.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Setback {
    RangeIgnored,
    /// With the wait that the server asked for.
    TooManyRequests(Duration),
    NoGain,
    Failed,
}

/// What an image's downloads have learned about their server.
pub(super) struct Pace {
    connections: usize,
    not_before: Option<Instant>,
    next_pause: Duration,
}

impl Default for Pace {
    fn default() -> Self {
        Self {
            connections: MOST_CONNECTIONS,
            not_before: None,
            next_pause: FIRST_PAUSE,
        }
    }
}

impl Pace {
    pub(super) fn connections(&self) -> usize {
        self.connections
    }

    pub(super) fn allows_parts(&self, now: Instant) -> bool {
        self.connections > 1 && self.not_before.is_none_or(|time| now >= time)
    }

    pub(super) fn note_gain(&mut self) {
        self.next_pause = SHORT_PAUSE;
    }

    pub(super) fn note(&mut self, setback: Setback, now: Instant) {
        match setback {
            Setback::RangeIgnored => self.connections = 1,
            Setback::TooManyRequests(wait) => {
                self.connections /= 2;
                self.not_before = Some(now + wait + SHORT_PAUSE);
            }
            Setback::NoGain | Setback::Failed => {
                self.not_before = Some(now + self.next_pause);
                self.next_pause *= 3;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn a_connection_is_the_limit_only_if_the_reader_hardly_kept_it_waiting() {
        for (waited_millis, expected) in [(0, Some(Rate(500.0))), (400, None)] {
            let opened = Instant::now();
            let mut meter = Meter::new(opened);
            // Neither the waits nor the bytes of the warm-up count.
            meter.waited_for_reader(SECOND);
            assert_eq!(meter.rate_if_starved(opened + WARM_UP / 2, 10), None);
            assert_eq!(meter.rate_if_starved(opened + WARM_UP, 100), None);
            meter.waited_for_reader(Duration::from_millis(waited_millis));
            let rate = meter.rate_if_starved(opened + WARM_UP + SECOND, 600);
            assert_eq!(rate, expected);
        }
    }

    #[test]
    fn parts_must_be_clearly_faster() {
        let start = Instant::now();
        for (elapsed, bytes, falls_behind, has_paid_off) in [
            (SECOND / 2, 0, false, false),
            (SECOND / 2, 9000, false, false),
            (SECOND, 1200, true, false),
            (SECOND, 1300, false, true),
            (2 * SECOND, 2400, true, false),
        ] {
            let mut trial = Trial::new(Rate(1000.0), start, 0);
            let now = start + elapsed;
            assert_eq!(
                (
                    trial.falls_behind(now, bytes),
                    trial.has_paid_off(now, bytes)
                ),
                (falls_behind, has_paid_off),
                "{bytes} in {elapsed:?}"
            );
        }
    }

    #[test]
    fn the_first_part_is_awaited_only_while_parts_could_be_faster() {
        for (before, expected) in [
            (0.0, LONGEST_WAIT),
            (800.0, LONGEST_WAIT),
            (8000.0, SECOND),
            (16_000.0, SECOND / 2),
        ] {
            let trial = Trial::new(Rate(before), Instant::now(), 0);
            assert_eq!(trial.longest_wait(10_000), expected, "{before}");
        }
    }

    #[test]
    fn a_burst_after_a_long_silence_is_no_gain() {
        let start = Instant::now();
        let mut trial = Trial::new(Rate(1000.0), start, 0);
        assert!(trial.falls_behind(start + 7 * SECOND, 500));
        assert!(!trial.falls_behind(start + 8 * SECOND, 4000));
        assert!(!trial.has_paid_off(start + 8 * SECOND, 4000));
    }

    #[test]
    fn each_setback_leads_to_fewer_or_later_tries() {
        use Setback::{Failed, NoGain, RangeIgnored, TooManyRequests};
        let limited = TooManyRequests(5 * SECOND);
        let now = Instant::now();
        for (setbacks, connections, pause_seconds) in [
            (vec![], 8, Some(0)),
            (vec![RangeIgnored], 1, None),
            (vec![limited], 4, Some(6)),
            (vec![limited; 3], 1, None),
            (vec![NoGain], 8, Some(10)),
            (vec![NoGain, Failed], 8, Some(30)),
        ] {
            let mut pace = Pace::default();
            for setback in &setbacks {
                pace.note(*setback, now);
            }
            let pause = (0..100).find(|seconds| pace.allows_parts(now + *seconds * SECOND));
            let actual = (pace.connections(), pause);
            assert_eq!(actual, (connections, pause_seconds), "{setbacks:?}");
        }
    }
}
