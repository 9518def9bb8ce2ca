//! What a pod is told, with everything that its message needs.

use super::situation::ReadFailure;
use crate::{
    condition::{Condition, PodReason, Status},
    fleet::Profile,
    placement::{Assessment, Misfit, Risk},
    pod::Exclusion,
};
use cudafit_compat::Finding;
use std::{sync::Arc, time::Duration};

#[derive(Debug, Clone, PartialEq)]
pub enum Notice {
    Inspecting {
        /// Of the last attempt.
        failure: Option<Arc<str>>,
    },
    NotJudged,
    /// Its claims are for other devices, or do not exist.
    NoGpu,
    Steered {
        unmatched_uses: Vec<Finding>,
    },
    Degraded(Assessment),
    LikelyToFail(Vec<Risk>),
    /// An earlier objection no longer holds.
    Fits,
    NothingFits(Misfit),
    /// Nothing fitted when it was created, and it has not been judged since.
    NothingFitted,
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
    /// Its better places have gone, and its steering keeps it off this one.
    Stranded {
        risk: Risk,
        fate: Fate,
    },
    ScanFailed {
        failure: ScanFailure,
        is_held: bool,
    },
    /// With the reason, which may be the API server's.
    NotSteered(String),
    /// The API server refused to take our gate off, with this message.
    CannotUngate(String),
    Incompatible {
        on_node: OnNode,
        spared: Option<Spared>,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub enum ScanFailure {
    Unreadable(ReadFailure),
    PastDeadline {
        deadline: Duration,
        last_failure: Option<Arc<str>>,
    },
}

/// How a pod fares on the node that it names.
#[derive(Debug, Clone, PartialEq)]
pub struct OnNode {
    pub node: String,
    pub profile: Arc<Profile>,
    pub assessment: Assessment,
}

/// What becomes of a stranded pod.
#[derive(Debug, Clone, PartialEq)]
pub enum Fate {
    /// The plugin makes no plan for a stored pod, and leaves this to the operator.
    Undecided,
    /// If it stays stranded for so long.
    RecreatedAfter(Duration),
    Recreated,
    Spared(Spared),
}

/// Why a pod that is proven to fail, or is stranded, is not evicted.
#[derive(Debug, Clone, PartialEq)]
pub enum Spared {
    EvictionIsOff,
    Ready,
    DigestUnknown,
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
    ReplacementNotFree,
    DisruptionBudget,
}

impl Notice {
    pub fn reason(&self) -> PodReason {
        match self {
            Self::Inspecting { .. } => PodReason::Inspecting,
            Self::NotJudged | Self::NoGpu => PodReason::NotJudged,
            Self::Steered { .. } => PodReason::Steered,
            Self::Degraded(_) | Self::LikelyToFail(_) => PodReason::Degraded,
            Self::Fits => PodReason::Fits,
            Self::NothingFits(_) | Self::NothingFitted => PodReason::NothingFits,
            Self::NothingFitsYet(_) => PodReason::NothingFitsYet,
            Self::NodeUnhealthy { .. } => PodReason::NodeUnhealthy,
            Self::StaleAffinity { .. } => PodReason::StaleAffinity,
            Self::Stranded { .. } => PodReason::Stranded,
            Self::ScanFailed { .. } => PodReason::ScanFailed,
            Self::NotSteered(_) => PodReason::NotSteered,
            Self::CannotUngate(_) => PodReason::CannotUngate,
            Self::Incompatible { .. } => PodReason::Incompatible,
        }
    }

    pub fn status(&self) -> Status {
        match self {
            Self::Steered { .. } | Self::Degraded(_) | Self::LikelyToFail(_) | Self::Fits => {
                Status::True
            }
            Self::Inspecting { .. }
            | Self::NotJudged
            | Self::NoGpu
            | Self::CannotUngate(_)
            | Self::NotSteered(_)
            | Self::ScanFailed { is_held: false, .. } => Status::Unknown,
            Self::NothingFits(_)
            | Self::NothingFitted
            | Self::NothingFitsYet(_)
            | Self::NodeUnhealthy { .. }
            | Self::StaleAffinity { .. }
            | Self::Stranded { .. }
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
