//! What a plan is given, besides the pod.

use crate::{
    fleet::{Fleet, NodeState},
    pod::{GpuRequest, PodSummary, Stage},
    policy::{Mode, Policy},
};
use k8s_openapi::jiff::Timestamp;
use std::sync::Arc;

#[derive(Debug, Clone, Copy)]
pub struct Situation<'a> {
    pub policy: &'a Policy,
    /// Of the pod's namespace.
    pub mode: Mode,
    pub fleet: &'a Fleet,
    /// The node that the pod names, if there is such a node.
    pub node: Option<&'a NodeState>,
    pub now: Timestamp,
}

impl Situation<'_> {
    /// `None` if the pod's images could make no difference now, and so need not be read.
    pub fn request_to_judge<'a>(&self, pod: &'a PodSummary) -> Option<&'a GpuRequest> {
        let matters = match pod.stage() {
            Stage::Gated => self.mode >= Mode::Steer,
            Stage::Waiting => self.mode > Mode::Off && pod.is_unschedulable,
            Stage::Bound => {
                self.mode > Mode::Off && self.node.and_then(NodeState::certain_profile).is_some()
            }
        };
        if matters {
            pod.request.as_deref()
        } else {
            None
        }
    }
}

/// Why a pod's images have not been judged.
#[derive(Debug, Clone, PartialEq)]
pub enum Unread {
    Pending,
    Failed(ReadFailure),
}

#[derive(Debug, Clone, PartialEq)]
pub struct ReadFailure {
    pub message: Arc<str>,
    /// Trying again may help.
    pub is_transient: bool,
}

impl ReadFailure {
    pub fn transient(message: impl std::fmt::Display) -> Self {
        Self {
            message: message.to_string().into(),
            is_transient: true,
        }
    }
}
