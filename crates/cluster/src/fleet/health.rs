//! What a probe's report says of its node's health, and when that is not believed.

use super::{
    place::{Health, Place},
    records::ProbeRecord,
    sources::{NodeState, NodeStates},
};
use crate::{crd::State, names, policy::HealthPolicy};
use k8s_openapi::jiff::Timestamp;
use std::time::Duration;

/// Twice the kubelet's longest pause before it tries a container again.
const TIME_TO_RESTART: Duration = Duration::from_secs(10 * 60);

/// Fewer faults than this are believed, however small the cluster.
const LEAST_MASS_FAILURE: usize = 3;

/// A probe's report, with what else bears on it.
pub(super) struct Report<'a> {
    probe: &'a ProbeRecord,
    place: &'a Place,
    /// When the node's driver was last seen being replaced, if that was after the report.
    pub(super) upgraded_at: Option<Timestamp>,
    now: Timestamp,
}

impl<'a> Report<'a> {
    /// `upgraded_at` is that of the last look at the node.
    pub(super) fn new(
        probe: &'a ProbeRecord,
        place: &'a Place,
        upgraded_at: Option<&Timestamp>,
        now: Timestamp,
    ) -> Self {
        let upgraded_at = match upgraded_at {
            _ if place.is_upgrading_driver() => Some(now),
            Some(&at) if probe.probed_at.is_none_or(|probed_at| probed_at <= at) => Some(at),
            _ => None,
        };
        Self {
            probe,
            place,
            upgraded_at,
            now,
        }
    }

    pub(super) fn health(&self, policy: &HealthPolicy) -> Health {
        // A driver may be removed for good, and the node then offers no GPU either.
        if self.is_overdue() && (self.place.has_gpus || !self.is_stale(policy)) {
            return Health::Unhealthy;
        }
        if self.is_stale(policy) {
            return Health::Stale;
        }
        match self.probe.state {
            State::Busy if self.probe.passed == Some(0) => Health::Unknown,
            State::Healthy | State::Busy => Health::Healthy,
            state if state.is_fault() && !self.place.is_upgrading_driver() => Health::Unhealthy,
            _ => Health::Unknown,
        }
    }

    pub(super) fn is_stale(&self, policy: &HealthPolicy) -> bool {
        let oldest = self.now - policy.stale_after;
        self.probe.probed_at.is_none_or(|at| at < oldest)
    }

    /// The probe left for a new container and has not come back. NVIDIA's runtime refuses to make one under a broken
    /// driver, and so it refuses every GPU pod's too.
    pub(super) fn is_overdue(&self) -> bool {
        let awaited_since = self.upgraded_at.or(self.probe.probed_at);
        self.probe.awaits_gpu_container
            && awaited_since.is_some_and(|at| at <= self.now - TIME_TO_RESTART)
    }

    /// Whether the cure may be a pod that is yet to be scheduled there, and that may tolerate no taint of ours.
    pub(super) fn may_await_installer(&self) -> bool {
        if self.probe.state == State::DriverNotLoaded {
            return true;
        }
        // Without GPU Operator's driver and toolkit no new probe starts, which could say that the fault is over.
        let needs_new_container = self.probe.state == State::DriverMismatch
            || self.probe.awaits_gpu_container
            || self.upgraded_at.is_some();
        needs_new_container && self.place.has_label(names::DEPLOY_DRIVER, "true")
    }
}

/// When many nodes fail together the probe is the likelier culprit, and steering by it would stop all GPU work.
pub(super) fn distrust_mass_failure(nodes: &mut NodeStates, policy: &HealthPolicy) {
    let failing = nodes
        .values()
        .filter(|node| node.health == Some(Health::Unhealthy))
        .count();
    let working = nodes.values().filter(|node| is_working(node)).count();
    if failing < LEAST_MASS_FAILURE
        || failing * 100 <= (failing + working) * policy.max_unhealthy_percent
    {
        return;
    }
    for node in nodes.values_mut() {
        if node.health == Some(Health::Unhealthy) {
            node.health = Some(Health::Suspect);
        }
    }
}

/// A node that is too busy to be tested speaks against a mass failure too.
fn is_working(node: &NodeState) -> bool {
    let is_busy = node
        .probe
        .as_ref()
        .is_some_and(|it| it.state == State::Busy);
    node.health == Some(Health::Healthy) || (is_busy && node.health == Some(Health::Unknown))
}

#[cfg(test)]
mod tests;
