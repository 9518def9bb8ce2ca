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
pub const RETRY_EVICTION: Duration = Duration::from_secs(1);

/// Looking again is what keeps a running pod's report from being collected, so it happens well within its life.
const RESYNCS_IN_A_REPORTS_LIFE: u32 = 4;
const LONGEST_RESYNC_PERIOD: Duration = Duration::from_secs(24 * 3600);

/// How often every pod is to be planned again. A pod that is fine where it is has no timer of its own, because most are.
pub fn resync_period(policy: &Policy) -> Duration {
    (policy.scans.keep_reports / RESYNCS_IN_A_REPORTS_LIFE).min(LONGEST_RESYNC_PERIOD)
}

#[derive(Debug)]
pub enum BoundPlan<'a> {
    Stay(Plan),
    /// If the checks that need the API server agree.
    Evict {
        on_node: OnNode,
        containers: &'a [JudgedContainer],
    },
}

pub fn plan<'a>(
    pod: &PodSummary,
    containers: Result<&'a [JudgedContainer], &Unread>,
    situation: &Situation,
) -> BoundPlan<'a> {
    let containers = match containers {
        Ok(containers) => containers,
        Err(unread) => return BoundPlan::Stay(await_images(unread)),
    };
    let Some(on_node) = proven_failure(containers, situation) else {
        return BoundPlan::Stay(Action::clear(pod).once());
    };
    // The mark comes first, so that an evicted pod has one.
    if pod.reason() != Some(PodReason::Incompatible) {
        let notice = Notice::Incompatible {
            on_node,
            spared: None,
        };
        return BoundPlan::Stay(Action::Mark(notice).again_after(RETRY_EVICTION));
    }
    match eviction::check_summary(pod, &on_node, containers, situation) {
        Ok(()) => BoundPlan::Evict {
            on_node,
            containers,
        },
        Err(spared) => BoundPlan::Stay(spare(on_node, spared)),
    }
}

fn await_images(unread: &Unread) -> Plan {
    let delay = match unread {
        Unread::Pending | Unread::Scanning { .. } => WHILE_READING,
        Unread::Failed(failure) if failure.is_transient => AFTER_TRANSIENT_FAILURE,
        Unread::Failed(_) => AFTER_FAILURE,
    };
    Action::Nothing.again_after(delay)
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
