//! Checks the three invariants, and stands in for the kubelets.

use super::world::{DEADLINE, World};
use crate::prelude::*;
use cudafit_tests::dice::Dice;
use std::{
    collections::{BTreeMap, HashMap, HashSet},
    fmt,
    time::{Duration, Instant},
};

/// How long a pod may be overdue in all, under leaders that have had a deadline's time to look. It allows for a watch's
/// retry, and for a busy machine.
const MOST_OVERDUE: Duration = Duration::from_secs(12);

/// Of a pod that is gated with no reason.
#[derive(Clone, Copy)]
struct Wait {
    since: Instant,
    last_seen: Instant,
    overdue: Duration,
}

pub(super) struct Observer {
    /// Its own, so that the faults do not depend on how often it has looked.
    dice: Dice,
    /// The process ids of the leader and the API server, and since when they have been those.
    reign: Option<((u32, u32), Instant)>,
    /// By UID.
    unexplained: HashMap<String, Wait>,
    most_overdue: Duration,
    evicted: HashSet<String>,
    /// The last reason of each pod's condition.
    reasons: HashMap<String, String>,
    peak_mib: f64,
}

impl Observer {
    pub(super) fn new(seed: u8) -> Self {
        Self {
            dice: Dice::new(seed),
            reign: None,
            unexplained: HashMap::new(),
            most_overdue: Duration::ZERO,
            evicted: HashSet::new(),
            reasons: HashMap::new(),
            peak_mib: 0.0,
        }
    }

    pub(super) fn look(&mut self, world: &mut World) {
        std::thread::sleep(Duration::from_millis(300));
        self.check_memory(world);
        self.note_reign(world);
        let before = std::mem::take(&mut self.unexplained);
        for pod in world.cluster.api.list(PODS) {
            let uid = pod["metadata"]["uid"].as_str().unwrap();
            let mark = compatible(&pod);
            let reason = mark.split([' ', ':']).nth(1).unwrap_or("none");
            self.reasons.insert(uid.to_owned(), reason.to_owned());
            if is_gated(&pod) && reason != "NothingFits" {
                let wait = self.check_wait(&pod, before.get(uid).copied());
                self.unexplained.insert(uid.to_owned(), wait);
            }
            if condition(&pod, "DisruptionTarget").contains("EvictionByEvictionAPI") {
                check_proof(&pod, world);
                self.evicted.insert(uid.to_owned());
            }
            act_as_kubelet(&pod, world, &mut self.dice);
        }
    }

    pub(super) fn is_at_rest(&self) -> bool {
        self.unexplained.is_empty()
    }

    pub(super) fn evictions(&self) -> usize {
        self.evicted.len()
    }

    fn check_memory(&mut self, world: &mut World) {
        for replica in world.replicas() {
            assert_eq!(replica.process.exit_status(), None);
            self.peak_mib = self.peak_mib.max(replica.process.memory_mib("VmHWM"));
        }
        assert!(self.peak_mib < MEMORY_MIB, "{} MiB", self.peak_mib);
    }

    fn note_reign(&mut self, world: &mut World) {
        let api_server = world.cluster.plane.api_server.id();
        let leader = world
            .replicas()
            .into_iter()
            .find(|it| it.metric("leader") == 1.0);
        let Some(processes) = leader.map(|it| (it.process.id(), api_server)) else {
            self.reign = None;
            return;
        };
        if self.reign.is_none_or(|(before, _)| before != processes) {
            self.reign = Some((processes, Instant::now()));
        }
    }

    fn check_wait(&mut self, pod: &Value, before: Option<Wait>) -> Wait {
        let now = Instant::now();
        let mut wait = before.unwrap_or(Wait {
            since: now,
            last_seen: now,
            overdue: Duration::ZERO,
        });
        if let Some((_, reign_began)) = self.reign {
            let due = wait.since.max(reign_began) + DEADLINE;
            wait.overdue += now.duration_since(due.max(wait.last_seen));
        }
        wait.last_seen = now;
        self.most_overdue = self.most_overdue.max(wait.overdue);
        assert!(
            wait.overdue < MOST_OVERDUE,
            "{} is still gated: {}",
            name_of(pod),
            compatible(pod)
        );
        wait
    }
}

fn check_proof(pod: &Value, world: &World) {
    let image_id = &pod["status"]["containerStatuses"][0]["imageID"];
    let digest = image_id.as_str().and_then(|id| id.split_once('@'));
    let node = pod["spec"]["nodeName"].as_str().unwrap_or_default();
    assert!(
        digest.is_some_and(|(_, digest)| world.has_failed_on(digest, node)),
        "evicted without proof: {pod:#}"
    );
}

/// It finishes deletions and pulls images. Some runtimes give an ID that names no digest.
fn act_as_kubelet(pod: &Value, world: &World, dice: &mut Dice) {
    let cluster = &world.cluster;
    if pod["metadata"]["deletionTimestamp"].is_string() {
        cluster.api.delete(&format!("{PODS}/{}", name_of(pod)));
    } else if pod["spec"]["nodeName"].is_string() && pod["status"]["containerStatuses"].is_null() {
        let container = &pod["spec"]["containers"][0];
        let image = container["image"].as_str().unwrap();
        let digest = cluster.registry.digest_of(image.split_once('/').unwrap().1);
        if container["imagePullPolicy"] == "Never" || dice.one_in(4) {
            cluster.report_pull(pod, &digest);
        } else {
            cluster.report_pull(pod, &format!("{image}@{digest}"));
        }
    }
}

impl fmt::Display for Observer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut counts = BTreeMap::new();
        for reason in self.reasons.values() {
            *counts.entry(reason).or_insert(0) += 1;
        }
        write!(
            f,
            "{} pods {counts:?}, {} evicted, most overdue {:.1?}, peak {:.0} MiB",
            self.reasons.len(),
            self.evictions(),
            self.most_overdue,
            self.peak_mib
        )
    }
}
