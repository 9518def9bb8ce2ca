//! What a pod is told, with everything that its message needs.

use super::situation::ReadFailure;
use crate::{
    condition::{Condition, PodReason, Status},
    fleet::Profile,
    placement::{Assessment, Misfit},
    pod::Exclusion,
};
use cudafit_compat::Finding;
use std::{sync::Arc, time::Duration};

#[derive(Debug, Clone, PartialEq)]
pub enum Notice {
    Inspecting,
    NotJudged,
    Steered {
        unmatched_uses: Vec<Finding>,
    },
    Degraded(Assessment),
    /// An earlier objection no longer holds.
    Fits,
    NothingFits(Misfit),
    NothingFitsYet(Misfit),
    /// Every node that fits is unhealthy.
    NodeUnhealthy {
        example: String,
    },
    /// A place fits, but the steering that the pod once got rules it out.
    StaleAffinity {
        place: String,
        exclusion: Exclusion,
    },
    ScanFailed {
        failure: ScanFailure,
        is_held: bool,
    },
    /// The API server refused the steering, with this message.
    NotSteered(String),
    Incompatible {
        on_node: OnNode,
        spared: Option<Spared>,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub enum ScanFailure {
    Unreadable(ReadFailure),
    PastDeadline(Duration),
}

/// How a pod fares on the node that it names.
#[derive(Debug, Clone, PartialEq)]
pub struct OnNode {
    pub node: String,
    pub profile: Arc<Profile>,
    pub assessment: Assessment,
}

/// Why a pod that is proven to fail is not evicted.
#[derive(Debug, Clone, PartialEq)]
pub enum Spared {
    EvictionIsOff,
    Ready,
    BelongsToItsNode,
    NoController,
    NoPlace,
    ClusterLimit,
    OwnerLimit,
    /// By this annotation.
    Pinned(&'static str),
    UnknownController,
    ControllerGone,
    ControllerUnreadable,
    CouldFailJob,
    ReplacementNamesNode,
    /// With the API server's message.
    ReplacementRefused(String),
    ReplacementNotSteered,
    DisruptionBudget,
}

impl Notice {
    pub fn reason(&self) -> PodReason {
        match self {
            Self::Inspecting => PodReason::Inspecting,
            Self::NotJudged => PodReason::NotJudged,
            Self::Steered { .. } => PodReason::Steered,
            Self::Degraded(_) => PodReason::Degraded,
            Self::Fits => PodReason::Fits,
            Self::NothingFits(_) => PodReason::NothingFits,
            Self::NothingFitsYet(_) => PodReason::NothingFitsYet,
            Self::NodeUnhealthy { .. } => PodReason::NodeUnhealthy,
            Self::StaleAffinity { .. } => PodReason::StaleAffinity,
            Self::ScanFailed { .. } => PodReason::ScanFailed,
            Self::NotSteered(_) => PodReason::NotSteered,
            Self::Incompatible { .. } => PodReason::Incompatible,
        }
    }

    pub fn status(&self) -> Status {
        match self {
            Self::Steered { .. } | Self::Degraded(_) | Self::Fits => Status::True,
            Self::Inspecting
            | Self::NotJudged
            | Self::NotSteered(_)
            | Self::ScanFailed { is_held: false, .. } => Status::Unknown,
            Self::NothingFits(_)
            | Self::NothingFitsYet(_)
            | Self::NodeUnhealthy { .. }
            | Self::StaleAffinity { .. }
            | Self::ScanFailed { is_held: true, .. }
            | Self::Incompatible { .. } => Status::False,
        }
    }

    pub fn condition(&self) -> Condition<PodReason> {
        Condition {
            status: self.status(),
            reason: self.reason(),
            message: self.to_string(),
        }
    }
}
