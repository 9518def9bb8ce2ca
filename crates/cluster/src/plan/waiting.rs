//! A pod that the scheduler cannot place. Its affinity is frozen, so it is told why, or recreated if it is stranded.

use super::{
    action::{AFTER_FAILURE, Action, Plan, WHILE_READING},
    notice::{Fate, Notice},
    situation::{Situation, Unread},
    stranded,
};
use crate::{
    fleet::{Fleet, Health, Place},
    placement::{Assessment, Fit, JudgedContainer, JudgedPod, Risk},
    pod::{PodSummary, Selector},
};
use std::time::Duration;

/// Its tag may be moved.
pub(super) const WHILE_WAITING: Duration = Duration::from_secs(30);

#[derive(Debug)]
pub enum WaitingPlan<'a> {
    Stay(Plan),
    /// So that its replacement may take this risk, if the checks that need the API server agree.
    Recreate {
        risk: Risk,
        containers: &'a [JudgedContainer],
    },
}

pub fn plan<'a>(
    pod: &PodSummary,
    judged: Result<&'a JudgedPod, &Unread>,
    situation: &Situation,
) -> WaitingPlan<'a> {
    let judged = match judged {
        Ok(judged) => judged,
        Err(Unread::Pending | Unread::Scanning { .. }) => {
            return WaitingPlan::Stay(Action::Nothing.again_after(WHILE_READING));
        }
        Err(Unread::Failed(failure)) if failure.is_transient => {
            return WaitingPlan::Stay(Action::Nothing.again_after(WHILE_WAITING));
        }
        Err(Unread::Failed(_)) => {
            return WaitingPlan::Stay(Action::Nothing.again_after(AFTER_FAILURE));
        }
    };
    let cause = pod
        .request
        .as_ref()
        .and_then(|request| cause(judged, &request.selector, situation.fleet));
    let action = match cause {
        Some(Notice::Stranded { risk, .. }) => {
            return stranded::plan(pod, risk, &judged.containers, situation);
        }
        Some(notice) => Action::Mark(notice),
        None => Action::clear(pod),
    };
    WaitingPlan::Stay(action.again_after(WHILE_WAITING))
}

/// `None` if CUDA is not what keeps it waiting. `selector` is the pod's own, as steered.
pub fn cause(judged: &JudgedPod, selector: &Selector, fleet: &Fleet) -> Option<Notice> {
    match &judged.fit {
        Fit::Nowhere(misfit) => return Some(Notice::NothingFits(misfit.clone())),
        Fit::NotYet(misfit) => return Some(Notice::NothingFitsYet(misfit.clone())),
        Fit::Compatible | Fit::Unknown | Fit::Degraded(_) | Fit::LikelyToFail(_) => {}
    }
    if let Some(risk) = &judged.stranded {
        return Some(Notice::Stranded {
            risk: risk.clone(),
            fate: Fate::Undecided,
        });
    }
    let wanted = wanted_places(judged, selector, fleet);
    if wanted.iter().any(|place| selector.selects(place)) {
        return None;
    }
    match wanted
        .iter()
        .find(|place| place.health() != Health::Unhealthy)
    {
        Some(place) => Some(Notice::StaleAffinity {
            place: place.name.clone(),
            exclusion: selector.exclusion_of(place)?,
        }),
        None => Some(Notice::NodeUnhealthy {
            example: wanted.first()?.name.clone(),
        }),
    }
}

/// Those that may fit and that the pod itself selects, but for those that it was kept off because failure is likely.
fn wanted_places<'a>(judged: &JudgedPod, steered: &Selector, fleet: &'a Fleet) -> Vec<&'a Place> {
    let mut places: Vec<&Place> = Vec::new();
    for group in &fleet.groups {
        let all = group.places.iter().map(AsRef::as_ref);
        match Assessment::of(&judged.containers, &group.profile) {
            Some(it) if it.fits && it.is_likely_to_fail() => {
                places.extend(all.filter(|place| steered.selects(place)))
            }
            Some(it) if it.fits => places.extend(all),
            _ => {}
        }
    }
    places.extend(fleet.unprobed.iter().map(AsRef::as_ref));
    let own = steered.unsteered();
    places.retain(|place| own.selects(place));
    places
}
