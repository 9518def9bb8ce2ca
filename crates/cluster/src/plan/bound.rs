//! A pod on a node: marked if it is proven to fail there, and evicted if that helps.

use super::{
    action::{AFTER_FAILURE, Action, Plan, WHILE_READING},
    eviction,
    notice::{Notice, OnNode, Spared},
    situation::{Situation, Unread},
};
use crate::{
    condition::PodReason,
    placement::{Assessment, JudgedContainer},
    pod::PodSummary,
    policy::Policy,
};
use std::time::Duration;

const AFTER_TRANSIENT_FAILURE: Duration = Duration::from_secs(60);

/// Budgets and limits free up with no event that we watch.
const WHILE_SPARED: Duration = Duration::from_secs(10);

/// For an eviction that was put off, because the pod had changed or another was under way.
const RETRY_EVICTION: Duration = Duration::from_secs(1);

/// Looking again is what keeps a running pod's report from being collected, so it happens well within its life.
const RESYNCS_IN_A_REPORTS_LIFE: u32 = 4;
const LONGEST_RESYNC_PERIOD: Duration = Duration::from_secs(24 * 3600);

/// How often every pod is to be planned again. A pod that is fine where it is has no timer of its own, because most are.
pub fn resync_period(policy: &Policy) -> Duration {
    (policy.scans.keep_reports / RESYNCS_IN_A_REPORTS_LIFE).min(LONGEST_RESYNC_PERIOD)
}

pub fn plan(
    pod: &PodSummary,
    containers: Result<&[JudgedContainer], &Unread>,
    situation: &Situation,
) -> Plan {
    let containers = match containers {
        Ok(containers) => containers,
        Err(Unread::Pending) => return Action::Nothing.again_after(WHILE_READING),
        Err(Unread::Failed(failure)) if failure.is_transient => {
            return Action::Nothing.again_after(AFTER_TRANSIENT_FAILURE);
        }
        Err(Unread::Failed(_)) => return Action::Nothing.again_after(AFTER_FAILURE),
    };
    let Some(on_node) = proven_failure(containers, situation) else {
        return Action::clear(pod).once();
    };
    // The mark comes first, so that an evicted pod has one.
    if pod.reason() != Some(PodReason::Incompatible) {
        return Action::Mark(Notice::Incompatible {
            on_node,
            spared: None,
        })
        .again_after(RETRY_EVICTION);
    }
    match eviction::check_summary(pod, containers, situation) {
        Ok(()) => Action::Evict(on_node).again_after(RETRY_EVICTION),
        Err(spared) => spare(on_node, spared),
    }
}

/// For a pod that stays on a node where it is proven to fail.
pub fn spare(on_node: OnNode, spared: Spared) -> Plan {
    Action::Mark(Notice::Incompatible {
        on_node,
        spared: Some(spared),
    })
    .again_after(WHILE_SPARED)
}

fn proven_failure(containers: &[JudgedContainer], situation: &Situation) -> Option<OnNode> {
    let node = situation.node?;
    let profile = node.certain_profile()?;
    let assessment = Assessment::of_proven_failure(containers, profile)?;
    Some(OnNode {
        node: node.place.name.clone(),
        profile: profile.clone(),
        assessment,
    })
}
