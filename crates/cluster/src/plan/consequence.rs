//! What a webhook's message starts with.

use super::admission::{Workload, has_steering, is_better_held, is_enforced};
use crate::{
    pod::{GpuRequest, PodTraits},
    policy::{Mode, Policy},
};

/// What becomes of an object that nothing fits.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Consequence {
    Rejected,
    Held,
    Waits,
    LetThrough,
    PodsRejected,
    PodsHeld,
    PodsWait,
    PodsLetThrough,
}

impl Consequence {
    /// For what may yet fit, and so is neither held nor rejected.
    pub(super) fn unless_stopped(is_template: bool, is_steered: bool) -> Self {
        match (is_template, is_steered) {
            (false, true) => Self::Waits,
            (false, false) => Self::LetThrough,
            (true, true) => Self::PodsWait,
            (true, false) => Self::PodsLetThrough,
        }
    }

    pub(super) fn for_new_pod(
        pod: &PodTraits,
        request: &GpuRequest,
        policy: &Policy,
        mode: Mode,
    ) -> Self {
        if !is_enforced(pod, request, mode) {
            Self::LetThrough
        } else if pod.is_gated && !policy.holds.wants_failure(pod) {
            Self::Held
        } else if has_steering(pod, request, mode) {
            Self::Waits
        } else {
            Self::LetThrough
        }
    }

    pub(super) fn for_template(workload: &Workload, policy: &Policy, mode: Mode) -> Self {
        let Workload { request, pod, .. } = workload;
        if !is_enforced(pod, request, mode) {
            Self::PodsLetThrough
        } else if !is_better_held(pod, policy) {
            Self::PodsRejected
        } else if pod.node.is_some() {
            Self::PodsLetThrough
        } else {
            Self::PodsHeld
        }
    }
}
