//! What a pod is told, with everything that its message needs.

use super::{pools::PoolChange, situation::ReadFailure};
use crate::{
    condition::{Condition, PodReason, Status},
    fleet::{NodeState, Profile},
    placement::{Assessment, JudgedContainer, Misfit, Reasons, Risk},
    pod::Exclusion,
};
use cudafit_compat::{Finding, tables::errors::CudaError};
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
    /// By an `ImageException`.
    Exempt,
    /// It went unsteered to a node whose GPU or driver is not known.
    NodeUnknown,
    /// It was judged only after its admission, or in mode `audit`, and nothing stands against it.
    Unsteered,
    Steered {
        unmatched_uses: Vec<Finding>,
    },
    Degraded(Assessment),
    LikelyToFail(Vec<Risk>),
    /// An earlier objection no longer holds.
    Fits,
    NothingFits(Misfit),
    /// The same for a pod that stays gated.
    Held(Misfit),
    /// The same for one that is released unsteered, since its mode holds no pods.
    LetThrough(Misfit),
    /// Nothing fitted when it was created, and it has not been judged since.
    NothingFitted,
    NothingFitsYet(Misfit),
    /// It is let go to nodes that are not known.
    Unproven(Misfit),
    /// It waits for an autoscaler, and was steered by what is no longer known of the pools.
    PoolsChanged {
        change: PoolChange,
        fate: Fate,
    },
    /// Nothing fits, but it may not be held.
    HoldEnded {
        /// `None` if its registry does not answer now.
        misfit: Option<Misfit>,
        end: HoldEnd,
    },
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
        /// It has completed or stayed Ready all the same.
        is_contradicted: bool,
    },
    Crashed {
        crash: Crash,
        sequel: Sequel,
    },
}

/// Why a pod that nothing fits is not held.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum HoldEnd {
    Limit(Duration),
    /// Its kind of controller does.
    WantsFailure,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Crash {
    pub container: String,
    pub error: CudaError,
    pub node: String,
    pub profile: Option<Arc<Profile>>,
}

/// What follows from a crash.
#[derive(Debug, Clone, PartialEq)]
pub enum Sequel {
    SameEverywhere,
    NodeAtFault,
    /// There is nothing to count it against.
    NotCounted,
    /// It will count if it happens again.
    Noted,
    Counted {
        on_node: Box<OnNode>,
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

impl ScanFailure {
    pub(crate) fn container(&self) -> Option<&str> {
        match self {
            Self::Unreadable(failure) => failure.container.as_deref(),
            Self::PastDeadline { .. } => None,
        }
    }
}

/// How a pod fares on the node that it names.
#[derive(Debug, Clone, PartialEq)]
pub struct OnNode {
    pub node: String,
    pub profile: Arc<Profile>,
    pub assessment: Assessment,
}

impl OnNode {
    /// `None` if nothing can be said of that node.
    pub(crate) fn of(containers: &[JudgedContainer], node: Option<&NodeState>) -> Option<Self> {
        let profile = node?.profile()?;
        Some(Self {
            node: node?.place.name.clone(),
            profile: profile.clone(),
            assessment: Assessment::of(containers, profile)?,
        })
    }

    pub fn reasons(&self) -> Reasons {
        Reasons::of(&self.assessment, Some(&self.profile))
    }
}

/// What becomes of a waiting pod that only a new one could help.
#[derive(Debug, Clone, PartialEq)]
pub enum Fate {
    /// The plugin makes no plan for a stored pod, and leaves this to the operator.
    Undecided,
    /// If it stays stranded for so long.
    RecreatedAfter(Duration),
    Recreated,
    Spared(Spared),
}

/// Why a pod that is proven to fail, has crashed or is stranded is not evicted.
#[derive(Debug, Clone, PartialEq)]
pub enum Spared {
    EvictionIsOff,
    /// Only its namespace's mode is known to spare it.
    NotEnforced,
    Ready,
    /// Its container has been started again since its crash.
    Running,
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
    ReplacementAlike,
    DisruptionBudget,
}

impl Notice {
    pub fn reason(&self) -> PodReason {
        match self {
            Self::Inspecting { .. } => PodReason::Inspecting,
            Self::NotJudged | Self::NoGpu | Self::Exempt | Self::NodeUnknown => {
                PodReason::NotJudged
            }
            Self::Steered { .. } => PodReason::Steered,
            Self::Degraded(_) | Self::LikelyToFail(_) => PodReason::Degraded,
            Self::Fits | Self::Unsteered => PodReason::Fits,
            Self::NothingFits(_) | Self::Held(_) | Self::LetThrough(_) | Self::NothingFitted => {
                PodReason::NothingFits
            }
            Self::NothingFitsYet(_) => PodReason::NothingFitsYet,
            Self::Unproven(_) => PodReason::Unproven,
            Self::PoolsChanged { .. } => PodReason::PoolsChanged,
            Self::NodeUnhealthy { .. } => PodReason::NodeUnhealthy,
            Self::StaleAffinity { .. } => PodReason::StaleAffinity,
            Self::Stranded { .. } => PodReason::Stranded,
            Self::ScanFailed { .. } => PodReason::ScanFailed,
            Self::NotSteered(_) => PodReason::NotSteered,
            Self::CannotUngate(_) => PodReason::CannotUngate,
            Self::Incompatible { .. } => PodReason::Incompatible,
            Self::Crashed { .. } => PodReason::Crashed,
            Self::HoldEnded { .. } => PodReason::HoldEnded,
        }
    }

    pub fn status(&self) -> Status {
        match self {
            Self::Steered { .. }
            | Self::Degraded(_)
            | Self::LikelyToFail(_)
            | Self::Fits
            | Self::Unsteered => Status::True,
            Self::Inspecting { .. }
            | Self::NotJudged
            | Self::NoGpu
            | Self::Exempt
            | Self::NodeUnknown
            | Self::Unproven(_)
            | Self::CannotUngate(_)
            | Self::NotSteered(_)
            | Self::ScanFailed { is_held: false, .. } => Status::Unknown,
            Self::NothingFits(_)
            | Self::Held(_)
            | Self::LetThrough(_)
            | Self::NothingFitted
            | Self::NothingFitsYet(_)
            | Self::NodeUnhealthy { .. }
            | Self::StaleAffinity { .. }
            | Self::Stranded { .. }
            | Self::PoolsChanged { .. }
            | Self::ScanFailed { is_held: true, .. }
            | Self::HoldEnded { .. }
            | Self::Crashed { .. }
            | Self::Incompatible { .. } => Status::False,
        }
    }

    /// For a pod that stays on a node where it fails: how it fares there, and why it is not evicted.
    pub(crate) fn sparing(&self) -> Option<(&OnNode, &Spared)> {
        match self {
            Self::Incompatible {
                on_node, spared, ..
            } => Some((on_node, spared.as_ref()?)),
            Self::Crashed {
                sequel: Sequel::Counted { on_node, spared },
                ..
            } => Some((on_node, spared.as_ref()?)),
            _ => None,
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
