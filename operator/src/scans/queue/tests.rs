//! The order of scans, on a clock of the tests' own.

use super::{run::BRISK, *};

const SLOTS: usize = 3;
const SECOND: Duration = Duration::from_secs(1);
const DAY: Duration = Duration::from_secs(24 * 3600);

struct World {
    queue: Queue<()>,
    now: Instant,
}

impl World {
    fn of(wishes: &[&str]) -> Self {
        let mut world = Self {
            queue: Queue::new(SLOTS),
            now: Instant::now(),
        };
        for wish in wishes {
            world.want(wish, DAY);
        }
        world
    }

    /// "NAME NAMESPACE REGISTRY", and "running" after that if no gated pod waits for it.
    fn want(&mut self, wish: &str, time: Duration) -> bool {
        let words = Vec::from_iter(wish.split(' '));
        self.now += Duration::from_micros(1);
        let wish = Wish {
            namespace: words[1],
            registry: words[2],
            is_gated: words.len() == 3,
            until: self.now + time,
        };
        self.queue.want(words[0], (), wish, self.now).is_some()
    }

    fn orders(&mut self) -> String {
        let orders = self.queue.orders(self.now).into_iter();
        let words = orders.map(|order| match order {
            Order::Start(name, ()) => name.to_string(),
            Order::Stop(name, why) => format!("{name}:{why:?}"),
        });
        Vec::from_iter(words).join(" ")
    }

    fn after_end(&mut self, name: &str, end: End) -> String {
        self.queue.end(name, end, self.now);
        self.orders()
    }

    /// Each of the runs has downloaded so many bytes by then.
    fn after(&mut self, time: Duration, runs: &[(&str, u64)]) -> String {
        self.now += time;
        for (name, bytes) in runs {
            self.queue.observe(name, *bytes, true, self.now);
        }
        self.orders()
    }
}

#[test]
fn gated_pods_come_first_and_the_last_slot_is_kept_for_them() {
    let mut world = World::of(&["a x r running", "b y s running", "c z t running"]);
    assert_eq!(world.orders(), "a b");
    world.want("d x r", DAY);
    world.want("e x r", DAY);
    assert_eq!(world.orders(), "d");
    assert_eq!(world.after_end("a", End::Finished), "");
    assert_eq!(world.after_end("b", End::Finished), "e");
}

#[test]
fn a_running_pods_scan_moves_up_when_a_gated_pod_wants_it_too() {
    let mut world = World::of(&["a x r running", "b x r running", "c x r running"]);
    world.want("c y r", DAY);
    assert_eq!(world.orders(), "c a");
}

#[test]
fn no_namespace_or_registry_keeps_another_waiting() {
    for other in ["late y r", "late x s"] {
        let mut world = World::of(&["a x r", "b x r", "c x r", "d x r"]);
        assert_eq!(world.orders(), "a b");
        world.want(other, DAY);
        assert_eq!(world.orders(), "late");
    }
}

#[test]
fn namespaces_take_turns_however_much_each_has_queued() {
    let mut world = World::of(&[]);
    for namespace in ["u", "v", "w", "x", "y"] {
        for at in 0..20 {
            world.want(&format!("{namespace}{at} {namespace} r"), DAY);
        }
    }
    let mut started = Vec::from_iter(world.orders().split(' ').map(str::to_owned));
    for at in 0..7 {
        let oldest = started[at].clone();
        started.push(world.after_end(&oldest, End::Finished));
    }
    assert_eq!(started.join(" "), "u0 v0 w0 x0 y0 u1 v1 w1 x1 y1");
}

#[test]
fn a_full_share_turns_away_only_more_of_the_same() {
    let mut world = World::of(&[]);
    let mut fill = |namespace: usize| {
        let wishes = (0..300).map(|at| format!("{namespace}-{at} {namespace} r running"));
        wishes.filter(|wish| world.want(wish, DAY)).count()
    };
    assert_eq!(fill(0), MOST_QUEUED_PER_NAMESPACE);
    assert_eq!((0..20).map(fill).sum::<usize>(), MOST_QUEUED);
    assert!(world.want("gated 0 r", DAY));
}

#[test]
fn a_scan_that_nobody_asks_for_any_more_is_stopped_or_never_starts() {
    let mut world = World::of(&[]);
    for wish in ["a x r", "b x r", "c x r"] {
        world.want(wish, SECOND);
    }
    assert_eq!(world.orders(), "a b");
    world.want("b x r", DAY);
    assert_eq!(world.after(2 * SECOND, &[]), "a:Unwanted");
    assert_eq!(world.orders(), "");
    assert_eq!(world.after_end("a", End::Interrupted), "");
    assert_eq!((world.queue.running(), world.queue.waiting()), (1, 0));
}

#[test]
fn a_slow_scan_gives_way_once_to_each_that_may_be_faster() {
    let mut world = World::of(&["a x r", "b x r"]);
    assert_eq!(world.orders(), "a b");
    assert_eq!(world.after(BRISK.window, &[("a", 2000), ("b", 1000)]), "");
    world.want("running x r running", DAY);
    assert_eq!(world.orders(), "");
    world.want("c x r", DAY);
    assert_eq!(world.orders(), "b:GivesWay");
    assert_eq!(world.after_end("b", End::Interrupted), "c");
    assert_eq!(world.after(BRISK.window, &[("a", 4000), ("c", 1000)]), "");
    assert_eq!(world.after_end("a", End::Finished), "b");
}

#[test]
fn a_slow_scan_is_not_stopped_for_one_that_could_not_use_its_slot() {
    let mut world = World::of(&["a x r", "b x r", "c x r"]);
    assert_eq!(world.orders(), "a b");
    world.want("slow y s", DAY);
    assert_eq!(world.orders(), "slow");
    let runs = [("a", 1 << 30), ("b", 1 << 30), ("slow", 1000)];
    assert_eq!(world.after(BRISK.window, &runs), "");

    let mut world = World::of(&["a x r", "elsewhere x r", "b x r"]);
    world.orders();
    assert_eq!(world.after_end("elsewhere", End::Elsewhere), "b");
    assert_eq!(world.after(BRISK.window, &[("a", 0), ("b", 0)]), "");
}

#[test]
fn a_namespace_with_no_slot_gets_one_that_another_can_spare() {
    for (others, expected) in [
        (["a x r", "b x s", "c x t"], "b:GivesWay"),
        (["a x r running", "b y r running", "c z r"], "b:GivesWay"),
        (["a x r", "b y r", "c z r"], ""),
    ] {
        let mut world = World::of(&others[..2]);
        world.orders();
        world.want(others[2], DAY);
        assert_eq!(world.orders(), "c");
        world.want("late w r", DAY);
        let runs = [("a", 3 << 30), ("b", 1 << 30), ("c", 2 << 30)];
        assert_eq!(world.after(BRISK.window, &runs), expected);
        if !expected.is_empty() {
            assert_eq!(world.after_end("b", End::Interrupted), "late");
        }
    }
}

#[test]
fn a_slow_scan_keeps_the_only_slot_of_its_namespace() {
    let mut world = World::of(&["a x r", "slow y s", "b x t"]);
    assert_eq!(world.orders(), "a slow b");
    world.want("fresh x u", DAY);
    let runs = [("a", 2 << 30), ("b", 1 << 30), ("slow", 1000)];
    assert_eq!(world.after(BRISK.window, &runs), "");

    world.want("late z r", DAY);
    assert_eq!(world.orders(), "b:GivesWay");
    assert_eq!(world.after_end("b", End::Interrupted), "late");
    assert_eq!(world.after(BRISK.window, &[("slow", 1000)]), "");
}

#[test]
fn a_brisk_scan_gives_way_to_none_of_its_own_namespace() {
    let mut world = World::of(&["a x r", "b x r", "c x r"]);
    assert_eq!(world.orders(), "a b");
    let enough = BRISK.bytes_per_second * BRISK.window.as_secs();
    assert_eq!(
        world.after(BRISK.window, &[("a", enough), ("b", enough)]),
        ""
    );
}

#[test]
fn only_a_download_fails_for_being_below_the_least_rate() {
    let enough = LEAST.bytes_per_second * LEAST.window.as_secs();
    for (bytes, is_downloading, expected) in [
        (enough, true, ""),
        (enough - 1, true, "a:TooSlow"),
        (0, false, ""),
    ] {
        let mut world = World::of(&["a x r"]);
        world.orders();
        world.now += LEAST.window;
        world.queue.observe("a", bytes, is_downloading, world.now);
        assert_eq!(world.orders(), expected);
    }
}

#[test]
fn a_scan_that_another_replica_is_doing_holds_no_slot() {
    let mut world = World::of(&["a x r", "b x r", "c x r"]);
    assert_eq!(world.orders(), "a b");
    assert_eq!(world.after_end("a", End::Elsewhere), "c");
    assert_eq!(world.after_end("b", End::Finished), "");
    assert_eq!(world.after(WHILE_ELSEWHERE, &[]), "a");
}
