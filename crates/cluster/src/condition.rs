//! The conditions and events that cudafit writes. Their reasons are public interface.

use crate::{crd::State, names};
use k8s_openapi::jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};
use std::{fmt::Display, str::FromStr};

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString)]
pub enum Status {
    True,
    False,
    Unknown,
}

/// Of a pod's condition. docs/troubleshooting.md explains each.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, strum::Display, strum::EnumString)]
pub enum PodReason {
    Inspecting,
    Steered,
    Degraded,
    Fits,
    NothingFits,
    NothingFitsYet,
    Unproven,
    PoolsChanged,
    NodeUnhealthy,
    StaleAffinity,
    Stranded,
    ScanFailed,
    NotSteered,
    CannotUngate,
    NotJudged,
    Incompatible,
    Crashed,
    HoldEnded,
}

impl PodReason {
    pub fn leads_to_recreation(self) -> bool {
        matches!(self, Self::Stranded | Self::PoolsChanged)
    }
}

/// Of a node's condition. docs/probe.md explains each.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
pub enum NodeReason {
    #[strum(transparent)]
    Probe(State),
    Stale,
    ManyNodesFail,
    ProbeNotBack,
}

impl FromStr for NodeReason {
    type Err = strum::ParseError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match [Self::Stale, Self::ManyNodesFail, Self::ProbeNotBack]
            .into_iter()
            .find(|reason| reason.to_string() == text)
        {
            Some(reason) => Ok(reason),
            None => text.parse().map(Self::Probe),
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Condition<Reason> {
    pub status: Status,
    pub reason: Reason,
    pub message: String,
}

impl<Reason: FromStr + Display> Condition<Reason> {
    /// `None` if it is not one that this release writes.
    pub(crate) fn parse(status: &str, reason: Option<&str>, message: Option<&str>) -> Option<Self> {
        Some(Self {
            status: status.parse().ok()?,
            reason: reason?.parse().ok()?,
            message: message.unwrap_or_default().to_owned(),
        })
    }

    /// The strategic merge patch that puts this in the place of `before`.
    pub fn patch(&self, kind: &str, before: Option<&Self>, now: Timestamp) -> Value {
        let mut entry = json!({
            "type": kind,
            "status": self.status.to_string(),
            "reason": self.reason.to_string(),
            "message": self.message,
        });
        if before.is_none_or(|before| before.status != self.status) {
            entry["lastTransitionTime"] = json!(now.strftime("%FT%TZ").to_string());
        }
        json!({ "status": { "conditions": [entry] } })
    }
}

impl Condition<PodReason> {
    /// The time until a pod is recreated is counted from its mark, so that is always a transition.
    pub fn patch_for_pod(&self, before: Option<&Self>, now: Timestamp) -> Value {
        let is_new = before.is_none_or(|it| it.reason != self.reason);
        let before = if is_new && self.reason.leads_to_recreation() {
            None
        } else {
            before
        };
        self.patch(names::COMPATIBLE, before, now)
    }

    /// Whether it deserves an event. Most messages count nodes, and so change more often than anyone wants to be told.
    /// That of a pod which is to be recreated does not, and it says why it is not. Nearly every pod gets a first mark
    /// that says that all is well.
    pub fn is_news_after(&self, before: Option<&Self>) -> bool {
        match before {
            Some(before) if self.reason.leads_to_recreation() => before != self,
            Some(before) => before.reason != self.reason,
            None => {
                EventReason::Pod(self.reason).is_warning() || self.reason == PodReason::Inspecting
            }
        }
    }
}

/// The only reason of the condition [`names::EXCEPTED`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString)]
pub enum ExceptedReason {
    ImageException,
}

/// The strategic merge patch that takes a condition away.
pub fn removal(kind: &str) -> Value {
    json!({ "status": { "conditions": [{ "type": kind, "$patch": "delete" }] } })
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
pub enum EventReason {
    /// A pod's condition has got this reason.
    #[strum(transparent)]
    Pod(PodReason),
    Evicted,
    Recreated,
    /// A pod that was called incompatible has completed or stayed Ready.
    Contradicted,
    /// On the owners of a held pod.
    PodHeld,
    NodeHealthy,
    NodeUnhealthy,
    HealthSteeringSuspended,
    ProbeStale,
}

impl EventReason {
    pub fn is_warning(self) -> bool {
        use PodReason::{Fits, Inspecting, NotJudged, Steered};
        !matches!(
            self,
            Self::NodeHealthy | Self::Pod(Inspecting | Steered | Fits | NotJudged)
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn node_reasons_read_back_as_written() {
        for text in ["Hung", "Healthy", "Stale", "ManyNodesFail", "ProbeNotBack"] {
            assert_eq!(text.parse::<NodeReason>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn being_stranded_is_a_transition_and_each_new_word_on_it_an_event() {
        use PodReason::{NodeUnhealthy, Stranded};
        let unfit = |reason, message: &str| Condition {
            status: Status::False,
            reason,
            message: message.to_owned(),
        };
        for (before, next, moves, is_news) in [
            (NodeUnhealthy, Stranded, true, true),
            (Stranded, Stranded, false, true),
            (Stranded, NodeUnhealthy, false, true),
            (NodeUnhealthy, NodeUnhealthy, false, false),
        ] {
            let before = unfit(before, "old");
            let next = unfit(next, "new");
            let patch = next.patch_for_pod(Some(&before), Timestamp::UNIX_EPOCH);
            let time = &patch["status"]["conditions"][0]["lastTransitionTime"];
            assert_eq!(time.is_string(), moves, "{before:?} {next:?}");
            assert_eq!(next.is_news_after(Some(&before)), is_news);
        }
    }

    #[test]
    fn the_transition_time_moves_only_with_the_status() {
        let inspecting = Condition {
            status: Status::Unknown,
            reason: PodReason::Inspecting,
            message: String::new(),
        };
        for (status, moves) in [(Status::Unknown, false), (Status::False, true)] {
            let next = Condition {
                status,
                reason: PodReason::ScanFailed,
                message: String::new(),
            };
            let patch = next.patch("Kind", Some(&inspecting), Timestamp::UNIX_EPOCH);
            assert_eq!(
                patch["status"]["conditions"][0]["lastTransitionTime"].is_string(),
                moves
            );
        }
    }
}
