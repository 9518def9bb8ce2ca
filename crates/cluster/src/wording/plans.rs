//! The messages of conditions and events.

use super::{
    causes::subject,
    placement::{write_because, write_findings, write_risks, write_unmatched_uses, write_warning},
};
use crate::{
    placement::{Grade, Misfit},
    plan::{
        Fate, HoldEnd, Notice, OnNode, PoolChange, ScanFailure, Spared, consequence::Consequence,
    },
};
use cudafit_text as text;
use humantime_serde::re::humantime::format_duration;
use std::fmt::{self, Display, Formatter};

/// These quote a pod's affinity and the API server, which can be of any length.
const MAX_STALE_AFFINITY_BYTES: usize = 600;
const MAX_REFUSAL_BYTES: usize = 600;

const ANEW: &str = "Delete it and have it created anew";

fn quoted(refusal: &str) -> String {
    text::tidy(refusal, MAX_REFUSAL_BYTES)
}

pub(super) fn write_unproven(f: &mut Formatter, misfit: &Misfit) -> fmt::Result {
    write!(
        f,
        "It may go to a node of which nothing is proven, because {misfit}"
    )
}

impl Display for Notice {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::Inspecting { failure: None } => f.write_str("Its images are being read."),
            Self::Inspecting {
                failure: Some(failure),
            } => write!(f, "{failure}\nThat is tried again until the pod's deadline"),
            Self::NoGpu => f.write_str("None of its claims is known to be for a GPU."),
            Self::Exempt => f.write_str("An ImageException exempts its image."),
            Self::NodeUnknown => {
                f.write_str("It was not steered, and its node's GPU or driver is not known.")
            }
            Self::Unsteered => f.write_str("It was not steered, and nothing stands against it."),
            Self::NothingFitted => f.write_str(
                "No node could run it when it was created. It is held until its registry answers.",
            ),
            Self::HoldEnded { misfit, end } => match misfit {
                Some(misfit) => write!(f, "{end}\n{misfit}"),
                None => write!(f, "{end}\nNo node could run it when it was last judged"),
            },
            Self::CannotUngate(refusal) => write!(
                f,
                "It stays gated, because the removal of the gate was refused: {}",
                quoted(refusal)
            ),
            Self::NotJudged => f.write_str("Its namespace or its annotations exempt it."),
            Self::Steered { unmatched_uses } => {
                f.write_str("It is kept to nodes that can run it.")?;
                write_unmatched_uses(f, unmatched_uses)
            }
            Self::Degraded(assessment) => write_warning(f, assessment),
            Self::LikelyToFail(risks) => write_risks(f, risks),
            Self::Fits => f.write_str("Nothing stands against it now."),
            Self::NothingFits(misfit) => write!(f, "It cannot start, because {misfit}"),
            Self::Held(misfit) => write!(f, "{} {misfit}", Consequence::Held),
            Self::LetThrough(misfit) => write!(f, "{} {misfit}", Consequence::LetThrough),
            Self::NothingFitsYet(misfit) => write!(f, "{} {misfit}", Consequence::Waits),
            Self::Unproven(misfit) => write_unproven(f, misfit),
            Self::PoolsChanged { change, fate } => {
                write!(
                    f,
                    "{change}\nIts affinity cannot be changed, so it takes a new pod\n"
                )?;
                match fate {
                    Fate::Undecided => f.write_str(ANEW),
                    Fate::Spared(spared) => {
                        write!(f, "It is not recreated, because {spared}\n{ANEW}")
                    }
                    Fate::RecreatedAfter(_) => f.write_str("It will be recreated if that is safe"),
                    Fate::Recreated => fate.fmt(f),
                }
            }
            Self::NodeUnhealthy { example } => {
                write!(
                    f,
                    "CUDA fails its test on every node that fits, such as {example}"
                )
            }
            Self::StaleAffinity { place, exclusion } => {
                let cause = format!("It would now run on {place}, which {exclusion} excludes");
                writeln!(
                    f,
                    "{}",
                    text::shorten(&text::printable(&cause), MAX_STALE_AFFINITY_BYTES)
                )?;
                f.write_str("That was decided for an earlier image or policy, and cannot be changed. Recreate the pod")
            }
            Self::Stranded { risk, fate } => {
                let heading = format!(
                    "It waits, because {} is likely to fail on nodes with {}",
                    subject(&risk.assessment),
                    risk.profile
                );
                write_findings(f, &heading, &risk.assessment.judgement)?;
                write!(
                    f,
                    "\nIt was kept off those nodes, but now has no better place. Only a new pod can go there\n{fate}"
                )
            }
            Self::ScanFailed {
                failure,
                is_held: true,
            } => write!(f, "{failure}\nThis cluster holds such pods"),
            Self::ScanFailed {
                failure,
                is_held: false,
            } => write!(f, "{failure}\nIt is scheduled unjudged"),
            Self::NotSteered(refusal) => {
                write!(
                    f,
                    "It is scheduled unsteered, because the change was refused: {}",
                    quoted(refusal)
                )
            }
            Self::Incompatible {
                on_node,
                is_contradicted,
                ..
            } => {
                on_node.fmt(f)?;
                if *is_contradicted {
                    f.write_str("\nIt has completed or stayed Ready all the same. Either this verdict is wrong, or it does not use its GPU")?;
                }
                write_sparing(f, self)
            }
            Self::Crashed { crash, sequel } => {
                write!(f, "{crash}\n{sequel}")?;
                write_sparing(f, self)
            }
        }
    }
}

fn write_sparing(f: &mut Formatter, notice: &Notice) -> fmt::Result {
    match notice.sparing() {
        Some((_, spared)) => write!(f, "\nIt is not evicted, because {spared}"),
        None => Ok(()),
    }
}

impl Display for PoolChange {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::ProvedUnfit {
                pool,
                profile,
                assessment,
                ..
            } => {
                let heading = format!(
                    "An autoscaler may go on adding nodes for it to pool {pool}, with {profile}, which {} cannot use",
                    subject(assessment)
                );
                write_findings(f, &heading, &assessment.judgement)
            }
            Self::Lapsed { key, value } => {
                let line = format!(
                    "It is kept off nodes with {key}={value}, and nothing stands against those now"
                );
                f.write_str(&text::tidy(&line, MAX_STALE_AFFINITY_BYTES))
            }
        }
    }
}

impl Display for HoldEnd {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str("It is released unsteered, and is expected to fail, because ")?;
        match self {
            Self::Limit(limit) => write!(f, "no pod is held beyond {}", format_duration(*limit)),
            Self::WantsFailure => f.write_str("the pods of its kind of controller are never held"),
        }
    }
}

impl Display for Fate {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        const BY_HAND: &str = "Give it a better place again, or delete it and have it created anew";
        match self {
            Self::Undecided => f.write_str(BY_HAND),
            Self::RecreatedAfter(grace) => write!(
                f,
                "It will be recreated if that is safe, unless a better place is back within {}",
                format_duration(*grace)
            ),
            Self::Recreated => f.write_str("It was evicted, so that its controller makes one"),
            Self::Spared(spared) => write!(f, "It is not recreated, because {spared}\n{BY_HAND}"),
        }
    }
}

impl Display for OnNode {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let Self {
            node,
            profile,
            assessment,
        } = self;
        let judgement = &assessment.judgement;
        let verb = match assessment.grade() {
            Grade::Incompatible => "cannot run",
            Grade::LikelyToFail if assessment.fits => "is likely to fail",
            Grade::LikelyToFail => "is likely to fail, which this cluster refuses,",
            _ => "is degraded",
        };
        let heading = format!(
            "{} {verb} on node {node} with {profile}",
            subject(assessment)
        );
        write_findings(f, &heading, judgement)?;
        write_because(f, judgement)?;
        write_unmatched_uses(f, &judgement.findings)
    }
}

impl Display for ScanFailure {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::Unreadable(failure) => f.write_str(&failure.message),
            Self::PastDeadline {
                deadline,
                last_failure,
            } => {
                let deadline = format_duration(*deadline);
                write!(f, "Its images were not inspected within {deadline}")?;
                match last_failure {
                    Some(failure) => write!(f, "\n{failure}"),
                    None => Ok(()),
                }
            }
        }
    }
}

/// It follows "because".
impl Display for Spared {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::EvictionIsOff => "eviction is off here",
            Self::NotEnforced => {
                "its namespace is not in mode enforce. There it would be, if its owner and its disruption budgets allow"
            }
            Self::Ready => "it is Ready",
            Self::Running => "its container is running again",
            Self::DigestUnknown => {
                "its node has not told which digest it pulled, and may have another image under that name"
            }
            Self::BelongsToItsNode => "it belongs to its node",
            Self::NoController => "it has no controller to recreate it",
            Self::NoPlace => "no node that fits could take its replacement",
            Self::ClusterLimit => "the cluster's limit of evictions for this minute is reached",
            Self::OwnerLimit => "its owner's limit of evictions for this hour is reached",
            Self::Pinned(annotation) => return write!(f, "of its annotation {annotation}"),
            Self::UnknownController => "its kind of controller is not known to recreate pods",
            Self::ControllerGone => "its controller is gone",
            Self::ControllerUnreadable => "its controller cannot be read",
            Self::CouldFailJob => "that could fail its Job",
            Self::ReplacementNamesNode => "its replacement would name the same node",
            Self::ReplacementRefused(message) => {
                // The generated name is new each time, and must not make the condition change.
                let why = message
                    .split_once("\" is ")
                    .map_or(message.as_str(), |(_, why)| why);
                return write!(f, "its replacement would be refused: {}", quoted(why));
            }
            Self::ReplacementNotSteered => {
                "a dry run shows that its replacement would not be steered"
            }
            Self::ReplacementNotFree => {
                "a dry run does not show that its replacement could go there"
            }
            Self::ReplacementAlike => {
                "a dry run does not show that its replacement would be steered otherwise"
            }
            Self::DisruptionBudget => "a disruption budget forbids it",
        })
    }
}
