//! The little of a stored pod that plans depend on.

use super::{
    fields::{PodTraits, condition},
    request::GpuRequest,
};
use crate::{
    Interner,
    condition::{Condition, PodReason, Status},
    names,
    policy::Policy,
};
use k8s_openapi::{api::core::v1::Pod, jiff::Timestamp};
use std::sync::Arc;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// It has our gate.
    Gated,
    /// It has no node yet.
    Waiting,
    Bound,
}

#[derive(Debug, Clone, PartialEq)]
pub struct PodSummary {
    pub uid: String,
    pub created: Timestamp,
    pub traits: PodTraits,
    /// On a node, it names the images that the node really pulled. A gated pod may have none.
    pub request: Option<Arc<GpuRequest>>,
    pub is_unschedulable: bool,
    pub is_ready: bool,
    /// Ours.
    pub condition: Option<Condition<PodReason>>,
    /// That condition's last transition.
    pub condition_since: Option<Timestamp>,
}

impl PodSummary {
    /// `None` for a pod that has neither a GPU to judge nor our gate.
    pub fn of(pod: &Pod, policy: &Policy, requests: &mut Interner<GpuRequest>) -> Option<Self> {
        let request = GpuRequest::as_running(pod, policy);
        let traits = PodTraits::of(pod);
        if request.is_none() && !traits.is_gated {
            return None;
        }
        let scheduled = condition(pod, "PodScheduled");
        let ours = condition(pod, names::COMPATIBLE);
        Some(Self {
            uid: pod.metadata.uid.clone()?,
            created: pod.metadata.creation_timestamp.as_ref()?.0,
            traits,
            request: request.map(|request| requests.share(request)),
            is_unschedulable: scheduled
                .is_some_and(|it| it.reason.as_deref() == Some("Unschedulable")),
            is_ready: condition(pod, "Ready").is_some_and(|ready| ready.status == "True"),
            condition: ours.and_then(|it| {
                Condition::parse(&it.status, it.reason.as_deref(), it.message.as_deref())
            }),
            condition_since: ours.and_then(|it| Some(it.last_transition_time.as_ref()?.0)),
        })
    }

    pub fn stage(&self) -> Stage {
        if self.traits.is_gated {
            Stage::Gated
        } else if self.traits.node.is_some() {
            Stage::Bound
        } else {
            Stage::Waiting
        }
    }

    pub fn reason(&self) -> Option<PodReason> {
        self.condition.as_ref().map(|condition| condition.reason)
    }

    pub fn is_marked_unfit(&self) -> bool {
        self.condition
            .as_ref()
            .is_some_and(|condition| condition.status == Status::False)
    }
}
