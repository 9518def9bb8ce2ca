//! A layer is read over several connections where each is slow, and over one wherever that fails or is no faster.

use crate::prelude::*;
use cudafit_tests::{
    proxy::{Line, Seen},
    rootfs::noise,
};
use std::time::{Duration, Instant};

const MIB: usize = 1 << 20;
const PART_BYTES: usize = 4 * MIB;

/// So slow that the line, and not a busy machine, is the limit.
const BYTES_PER_SECOND: f64 = 5e6;

struct Served {
    proxy: Proxy,
    name: String,
    layer: Vec<u8>,
    _registry: Registry,
}

impl Served {
    /// An image whose program comes last, behind a proxy whose rule gets the requests for its layer.
    fn by(mebibytes: usize, mut rule: impl FnMut(&Seen) -> Action + Send + 'static) -> Self {
        let program = Rootfs::trainer(VOLTA_TO_HOPPER).tar();
        let layer = [file("noise", &noise(0, mebibytes * MIB)), program].concat();
        let registry = Registry::start(Auth::Open);
        let proxy = Proxy::start(&registry.host);
        let name = proxy.before(&registry.push("large", &Image::of(vec![layer.clone()])));
        let digest = Digest::sha256(&layer);
        proxy.on(move |seen| {
            if seen.path.ends_with(digest.hex()) {
                rule(seen)
            } else {
                Action::Pass
            }
        });
        Self {
            proxy,
            name,
            layer,
            _registry: registry,
        }
    }

    /// Scans it, and returns how many parts were asked for.
    #[track_caller]
    fn parts_of_a_scan(&self) -> usize {
        assert_is_trainer(inspect(&self.name));
        self.proxy.seen().iter().filter(|it| is_part(it)).count()
    }
}

fn is_part(seen: &Seen) -> bool {
    let Some(range) = seen.header("range") else {
        return false;
    };
    let (first, last) = range["bytes=".len()..].split_once('-').unwrap();
    last.parse::<usize>().unwrap() - first.parse::<usize>().unwrap() < PART_BYTES
}

fn slow() -> Action {
    Action::Throttle(Duration::ZERO, Line::new(BYTES_PER_SECOND))
}

#[test]
fn slow_connections_are_used_side_by_side_and_the_digest_still_counts() {
    assert!(Served::by(48, |_| slow()).parts_of_a_scan() >= 8);

    let damaged = Served::by(48, |seen| {
        if is_part(seen) {
            Action::Flip(9)
        } else {
            slow()
        }
    });
    assert_says(inspect(&damaged.name).exits(2).stderr, &["digest"]);
}

#[test]
fn parts_go_straight_to_the_blob_store() {
    let store = Served::by(32, |_| slow());
    let registry = Proxy::start(&store.proxy.host);
    let digest = Digest::sha256(&store.layer);
    let location = format!("http://{}/v2/large/blobs/{digest}", store.proxy.host);
    registry.on(move |seen| {
        if seen.path.ends_with(digest.hex()) {
            Action::Answer(307, vec![("location", location.clone())], vec![])
        } else {
            Action::Pass
        }
    });
    assert_is_trainer(inspect(&registry.before(&store.name)));
    assert!(store.proxy.seen().iter().any(is_part));
    assert!(!registry.seen().iter().any(is_part));
}

#[test]
fn a_server_that_knows_no_ranges_is_asked_once_and_the_first_connection_goes_on() {
    let refusals = [
        || Action::IgnoreRange,
        || Action::Answer(416, vec![], vec![]),
    ];
    for refuse in refusals {
        let served = Served::by(
            24,
            move |seen| if is_part(seen) { refuse() } else { slow() },
        );
        assert_eq!(served.parts_of_a_scan(), 1);
        assert_eq!(served.proxy.downloads_of(&served.layer), 2);
    }
}

#[test]
fn a_part_that_fails_leads_back_to_one_connection_after_any_wait_that_is_asked_for() {
    let faults: [(fn() -> Action, u64); 3] = [
        (|| Action::Break(1000), 0),
        (|| Action::Answer(403, vec![], vec![]), 0),
        (
            || Action::Answer(429, vec![("retry-after", "3".to_owned())], vec![]),
            3,
        ),
    ];
    for (fault, wait_seconds) in faults {
        let (resumptions, resumed) = std::sync::mpsc::channel();
        let mut parts = 0;
        let mut failed = None;
        let served = Served::by(40, move |seen| {
            parts += usize::from(is_part(seen));
            if parts == 0 {
                return slow();
            }
            if parts == 2 && failed.is_none() {
                failed = Some(Instant::now());
                return fault();
            }
            if !is_part(seen) {
                resumptions.send(failed.unwrap().elapsed()).unwrap();
            }
            Action::Pass
        });
        served.parts_of_a_scan();
        assert!(resumed.try_recv().unwrap() >= Duration::from_secs(wait_seconds));
    }
}

#[test]
fn where_connections_share_one_line_most_of_a_layer_comes_over_one() {
    let line = Line::new(2.0 * BYTES_PER_SECOND);
    let served = Served::by(96, move |_| Action::Throttle(Duration::ZERO, line.clone()));
    let parts = served.parts_of_a_scan();
    assert!((1..=16).contains(&parts), "{parts} of 24");
}
