//! A pod with our gate: it is steered and released, held with a reason, or released unjudged.

use super::{
    action::{Action, Plan},
    notice::{HoldEnd, Notice, ScanFailure},
    situation::{ReadFailure, Situation, Unread},
    standing,
};
use crate::{
    condition::PodReason,
    placement::{Fit, JudgedPod, Misfit},
    pod::{GpuRequest, HeldFor, PodSummary, PodTraits},
    policy::{Mode, Policy},
};
use std::{sync::Arc, time::Duration};

/// Someone is waiting for this pod.
const WHILE_GATED: Duration = Duration::from_millis(200);

/// A pod that is released sooner is spared a write.
const EXPLAIN_AFTER: Duration = Duration::from_secs(3);

/// A new leader gets this long to look, however old a pod is.
const NEW_LEADERS_GRACE: Duration = Duration::from_secs(30);

/// A held pod's tag may be moved to an image that fits.
const WHILE_HELD: Duration = Duration::from_secs(15);

/// For a pod that is held past its deadline. A scan goes on only while it is asked for.
const WHILE_OVERDUE: Duration = Duration::from_secs(1);

/// `leading_for` is how long this replica has been running the controllers.
pub fn plan(
    pod: &PodSummary,
    request: &GpuRequest,
    judged: Result<&JudgedPod, &Unread>,
    situation: &Situation,
    leading_for: Duration,
) -> Plan {
    let wait = Wait {
        pod,
        situation,
        deadline: situation.deadline_of(pod),
        leading_for,
        hold: Hold::of(&pod.traits, pod.age(situation.now), situation.policy),
    };
    match judged {
        Ok(JudgedPod {
            fit: Fit::Unproven(misfit),
            ..
        }) if stays_held(pod, situation) => {
            let holding = Action::Mark(Notice::Held(misfit.clone()));
            wait.hold.or_release(holding, WHILE_HELD, Some(misfit))
        }
        Ok(judged) => settle(judged, request, &wait.hold, situation.mode),
        Err(unread) if situation.mode == Mode::Enforce && is_proven(pod, request, unread) => {
            wait.keep_held(unread)
        }
        Err(Unread::Pending) => wait.go_on(Duration::ZERO, None),
        Err(Unread::Scanning {
            lasted,
            last_failure,
            ..
        }) => wait.go_on(*lasted, last_failure.clone()),
        Err(Unread::Failed(failure)) => wait.after(failure),
    }
}

/// Whether a pod may be held.
pub(super) enum Hold {
    /// For so much longer.
    Allowed(Duration),
    Ended(HoldEnd),
}

impl Hold {
    pub(super) fn of(pod: &PodTraits, age: Duration, policy: &Policy) -> Self {
        if policy.holds.wants_failure(pod) {
            return Self::Ended(HoldEnd::WantsFailure);
        }
        match policy.holds.limit {
            Some(limit) if age >= limit => Self::Ended(HoldEnd::Limit(limit)),
            Some(limit) => Self::Allowed(limit - age),
            None => Self::Allowed(Duration::MAX),
        }
    }

    /// Carries out `holding`, or else lets the pod go unsteered, so that it fails as it would without us.
    fn or_release(&self, holding: Action, again: Duration, misfit: Option<&Misfit>) -> Plan {
        match self {
            Self::Allowed(left) => holding.again_after(again.min(*left)),
            Self::Ended(end) => {
                let notice = Notice::HoldEnded {
                    misfit: misfit.cloned(),
                    end: *end,
                };
                Action::Release(notice).once()
            }
        }
    }
}

pub(super) fn settle(judged: &JudgedPod, request: &GpuRequest, hold: &Hold, mode: Mode) -> Plan {
    let notice = match &judged.fit {
        Fit::Nowhere(misfit) if mode == Mode::Enforce => {
            let notice = Notice::Held(misfit.clone());
            let holding = Action::Hold(notice, HeldFor::of(judged, request));
            return hold.or_release(holding, WHILE_HELD, Some(misfit));
        }
        // Steering would keep it waiting for ever, which only `enforce` may do.
        Fit::Nowhere(misfit) => return Action::Release(Notice::LetThrough(misfit.clone())).once(),
        // A gated pod causes no scale-up.
        Fit::NotYet(misfit) => Notice::NothingFitsYet(misfit.clone()),
        _ if judged.containers.is_empty() => return Action::Release(Notice::NoGpu).once(),
        _ => standing::in_fleet(judged, true),
    };
    Action::SteerAndRelease(notice).once()
}

/// For a pod that only a node which is not known could take. A new node is known within minutes, and its affinity would
/// be frozen before that.
fn stays_held(pod: &PodSummary, situation: &Situation) -> bool {
    let is_held = pod.held_for.is_some() || pod.reason() == Some(PodReason::NothingFits);
    is_held && situation.mode == Mode::Enforce && situation.fleet.is_complete
}

/// Whether nothing fitted it, and nothing says that it has other images now.
fn is_proven(pod: &PodSummary, request: &GpuRequest, unread: &Unread) -> bool {
    match &pod.held_for {
        Some(held_for) => held_for.still_holds(request, unread.digest()),
        // An earlier release has held it, or the annotation was refused.
        None => pod.reason() == Some(PodReason::NothingFits) && unread.digest().is_none(),
    }
}

/// One pod's wait for its images.
struct Wait<'a> {
    pod: &'a PodSummary,
    situation: &'a Situation<'a>,
    deadline: Duration,
    leading_for: Duration,
    hold: Hold,
}

impl Wait<'_> {
    fn keep_held(&self, unread: &Unread) -> Plan {
        let is_marked = self.pod.is_marked_unfit();
        let is_young = self.pod.age(self.situation.now) < EXPLAIN_AFTER.min(self.deadline);
        let holding = if is_marked || is_young {
            Action::Nothing
        } else {
            Action::Mark(Notice::NothingFitted)
        };
        match unread {
            // Its answer is due, and may let it go to a node that fits.
            Unread::Pending => holding.again_after(WHILE_GATED),
            Unread::Failed(_) if is_marked => self.hold.or_release(holding, WHILE_HELD, None),
            _ => self.hold.or_release(holding, WHILE_GATED, None),
        }
    }

    fn after(&self, failure: &ReadFailure) -> Plan {
        // Where a registry has been down for a whole deadline, waiting again would only delay each new pod.
        if !failure.is_transient || failure.lasted >= self.deadline || self.is_over(failure.lasted)
        {
            return self.give_up(ScanFailure::Unreadable(failure.clone()));
        }
        self.explain(Some(failure.message.clone()))
    }

    /// `lasted` is how long the present attempts have taken.
    fn go_on(&self, lasted: Duration, last_failure: Option<Arc<str>>) -> Plan {
        if self.is_over(lasted) {
            return self.give_up(ScanFailure::PastDeadline {
                deadline: self.deadline,
                last_failure,
            });
        }
        self.explain(last_failure)
    }

    fn is_over(&self, lasted: Duration) -> bool {
        // Such a pod has been judged once, and its wait for another answer starts afresh.
        let was_judged =
            self.pod.is_marked_unfit() || self.pod.reason() == Some(PodReason::CannotUngate);
        let waited = if was_judged {
            lasted
        } else {
            self.pod.age(self.situation.now)
        };
        waited >= self.deadline && self.leading_for >= NEW_LEADERS_GRACE.min(self.deadline)
    }

    fn explain(&self, failure: Option<Arc<str>>) -> Plan {
        let is_news = match self.pod.reason() {
            None => self.pod.age(self.situation.now) >= EXPLAIN_AFTER.min(self.deadline),
            Some(PodReason::Inspecting) => failure.is_some(),
            Some(_) => false,
        };
        let action = if is_news {
            Action::Mark(Notice::Inspecting { failure })
        } else {
            Action::Nothing
        };
        action.again_after(WHILE_GATED)
    }

    fn give_up(&self, failure: ScanFailure) -> Plan {
        let Situation { mode, policy, .. } = self.situation;
        let may_hold = *mode == Mode::Enforce && matches!(self.hold, Hold::Allowed(_));
        let is_held = may_hold && policy.scans.hold_on_failure;
        let again = match failure {
            ScanFailure::PastDeadline { .. } => WHILE_OVERDUE,
            ScanFailure::Unreadable(_) => WHILE_HELD,
        };
        let notice = Notice::ScanFailed { failure, is_held };
        if is_held {
            Action::Mark(notice).again_after(again)
        } else {
            Action::Release(notice).once()
        }
    }
}
