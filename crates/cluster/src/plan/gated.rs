//! A pod with our gate: it is steered and released, held with a reason, or released unjudged.

use super::{
    action::{Action, Plan},
    notice::{Notice, ScanFailure},
    situation::{Situation, Unread},
};
use crate::{
    placement::{Fit, JudgedPod},
    pod::PodSummary,
    policy::Mode,
};
use std::time::Duration;

/// Someone is waiting for this pod.
const WHILE_READING: Duration = Duration::from_millis(200);

/// A pod that is released sooner is spared a write.
const EXPLAIN_AFTER: Duration = Duration::from_secs(3);

/// A new leader gets this long to look, however old a pod is.
const NEW_LEADERS_GRACE: Duration = Duration::from_secs(30);

/// A held pod's tag may be moved to an image that fits.
const WHILE_HELD: Duration = Duration::from_secs(15);

/// `leading_for` is how long this replica has been running the controllers.
pub fn plan(
    pod: &PodSummary,
    judged: Result<&JudgedPod, &Unread>,
    situation: &Situation,
    leading_for: Duration,
) -> Plan {
    let is_held = situation.mode == Mode::Enforce && pod.is_marked_unfit();
    match judged {
        Ok(judged) => settle(judged, situation.mode),
        Err(Unread::Pending) if pod.is_marked_unfit() => Action::Nothing.again_after(WHILE_READING),
        Err(Unread::Pending) => await_scan(pod, situation, leading_for),
        Err(Unread::Failed(failure)) if is_held && failure.is_transient => {
            Action::Nothing.again_after(WHILE_HELD)
        }
        Err(Unread::Failed(failure)) => {
            give_up(ScanFailure::Unreadable(failure.clone()), situation)
        }
    }
}

pub(super) fn settle(judged: &JudgedPod, mode: Mode) -> Plan {
    let notice = match &judged.fit {
        Fit::Nowhere(misfit) if mode == Mode::Enforce => {
            return Action::Mark(Notice::NothingFits(misfit.clone())).again_after(WHILE_HELD);
        }
        // Steering would keep it waiting for ever, which only `enforce` may do.
        Fit::Nowhere(misfit) => return Action::Release(Notice::NothingFits(misfit.clone())).once(),
        // A gated pod causes no scale-up.
        Fit::NotYet(misfit) => Notice::NothingFitsYet(misfit.clone()),
        Fit::Degraded(assessment) => Notice::Degraded(assessment.clone()),
        Fit::LikelyToFail(risks) => Notice::LikelyToFail(risks.clone()),
        Fit::Compatible | Fit::Unknown => Notice::Steered {
            unmatched_uses: judged.unmatched_uses(),
        },
    };
    Action::SteerAndRelease(notice).once()
}

fn await_scan(pod: &PodSummary, situation: &Situation, leading_for: Duration) -> Plan {
    let deadline = situation.policy.scans.deadline;
    let age = Duration::try_from(situation.now.duration_since(pod.created)).unwrap_or_default();
    if age >= deadline && leading_for >= NEW_LEADERS_GRACE.min(deadline) {
        return give_up(ScanFailure::PastDeadline(deadline), situation);
    }
    if age < EXPLAIN_AFTER.min(deadline) {
        return Action::Nothing.again_after(WHILE_READING);
    }
    Action::Mark(Notice::Inspecting).again_after(WHILE_READING)
}

fn give_up(failure: ScanFailure, situation: &Situation) -> Plan {
    let is_held = situation.mode == Mode::Enforce && situation.policy.scans.hold_on_failure;
    let notice = Notice::ScanFailed { failure, is_held };
    if is_held {
        Action::Mark(notice).again_after(WHILE_HELD)
    } else {
        Action::Release(notice).once()
    }
}
