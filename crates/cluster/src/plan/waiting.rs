//! A pod that the scheduler cannot place. Its affinity is frozen, so all that is left to do is to explain.

use super::{
    action::{AFTER_FAILURE, Action, Plan, WHILE_READING},
    notice::Notice,
    situation::{Situation, Unread},
};
use crate::{
    fleet::{Fleet, Health, Place},
    placement::{Assessment, Fit, JudgedPod},
    pod::{PodSummary, Selector},
};
use std::time::Duration;

/// Its tag may be moved.
const WHILE_WAITING: Duration = Duration::from_secs(30);

pub fn plan(pod: &PodSummary, judged: Result<&JudgedPod, &Unread>, situation: &Situation) -> Plan {
    let judged = match judged {
        Ok(judged) => judged,
        Err(Unread::Pending) => return Action::Nothing.again_after(WHILE_READING),
        Err(Unread::Failed(_)) => return Action::Nothing.again_after(AFTER_FAILURE),
    };
    let cause = pod
        .request
        .as_ref()
        .and_then(|request| cause(judged, &request.selector, situation.fleet));
    let action = match cause {
        Some(notice) => Action::Mark(notice),
        None => Action::clear(pod),
    };
    action.again_after(WHILE_WAITING)
}

/// `None` if CUDA is not what keeps it waiting. `selector` is the pod's own, as steered.
pub fn cause(judged: &JudgedPod, selector: &Selector, fleet: &Fleet) -> Option<Notice> {
    match &judged.fit {
        Fit::Nowhere(misfit) => return Some(Notice::NothingFits(misfit.clone())),
        Fit::NotYet(misfit) => return Some(Notice::NothingFitsYet(misfit.clone())),
        Fit::Compatible | Fit::Unknown | Fit::Degraded(_) => {}
    }
    let wanted = fitting_places(judged, &selector.unsteered(), fleet);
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

fn fitting_places<'a>(judged: &JudgedPod, selector: &Selector, fleet: &'a Fleet) -> Vec<&'a Place> {
    let judged_to_fit = Assessment::fitting_places(&judged.containers, fleet);
    let all = judged_to_fit.chain(fleet.unprobed.iter().map(AsRef::as_ref));
    all.filter(|place| selector.selects(place)).collect()
}
