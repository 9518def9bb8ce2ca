//! Where a pod fits, and what keeps it there.

use crate::weighed::Weighed;
use cudafit_cluster::{
    fleet::Fleet,
    placement::{JudgedContainer, JudgedPod, Steering, TooManyTerms},
    plan::Unread,
    pod::GpuRequest,
    policy::Policy,
};
use k8s_openapi::api::core::v1::Pod;
use std::sync::Arc;

/// A pod that fits nowhere keeps the findings for each profile.
const BYTES_PER_PROFILE: usize = 512;

pub(crate) struct Placement {
    pub(crate) judged: JudgedPod,
    /// It rests on a report that its registry can replace.
    pub(crate) has_attached_report: bool,
    steering: Steering,
    bytes: usize,
}

impl Placement {
    pub(super) fn new(
        containers: Vec<JudgedContainer>,
        request: &GpuRequest,
        fleet: &Fleet,
    ) -> Self {
        let bytes = JudgedContainer::weight(&containers) + request.weight();
        let judged = JudgedPod::new(containers, &request.selector, fleet);
        Self {
            steering: Steering::of(&judged, fleet),
            judged,
            has_attached_report: false,
            bytes: bytes + BYTES_PER_PROFILE * fleet.groups.len(),
        }
    }

    pub(crate) fn patch(
        &self,
        pod: &Pod,
        policy: &Policy,
    ) -> Result<json_patch::Patch, TooManyTerms> {
        let pinned = if policy.pin_digests {
            &self.judged.containers[..]
        } else {
            &[]
        };
        self.steering.patch(pod, pinned)
    }
}

impl Weighed for Placement {
    fn bytes(&self) -> usize {
        self.bytes
    }
}

/// A placement as a plan takes it.
pub(crate) fn judged(placement: &Result<Arc<Placement>, Unread>) -> Result<&JudgedPod, &Unread> {
    placement.as_ref().map(|placement| &placement.judged)
}
