//! Why a pod whose affinity is frozen finds no node.

use crate::{Assessment, Fleet, Health, Place, Placement, Selector, Subject};
use cudafit_text as text;
use std::sync::Arc;

/// A reason and a message, or `None` if CUDA is not what keeps it waiting. `selector` is the pod's own, as steered.
pub fn why_waiting(
    subjects: &[(&str, &Subject)],
    placement: &Placement,
    selector: &Selector,
    fleet: &Fleet,
) -> Option<(&'static str, String)> {
    if let Some(why) = &placement.nothing_fits {
        return Some(("NothingFits", why.clone()));
    }
    if let Some(why) = &placement.nothing_fits_yet {
        return Some(("NothingFitsYet", why.clone()));
    }
    let groups = fleet
        .groups
        .iter()
        .filter(|group| Assessment::of(subjects, &group.profile).is_some_and(|it| it.fits));
    let asked = selector.unsteered();
    let wanted: Vec<&Arc<Place>> = groups
        .flat_map(|group| &group.places)
        .chain(&fleet.unprobed)
        .filter(|place| asked.selects(place))
        .collect();
    if wanted.is_empty() || wanted.iter().any(|place| selector.selects(place)) {
        return None;
    }
    Some(
        match wanted
            .iter()
            .find(|place| place.health() != Health::Unhealthy)
        {
            None => (
                "NodeUnhealthy",
                format!(
                    "CUDA fails its test on every node that fits, such as {}",
                    wanted[0].name
                ),
            ),
            Some(place) => {
                let objection = selector.objection_to(place)?;
                let message = format!(
                    "It would now run on {}, which {objection} excludes",
                    place.name
                );
                let remedy = "That was decided for an earlier image or policy, and cannot be changed. Recreate the pod";
                (
                    "StaleAffinity",
                    format!(
                        "{}\n{remedy}",
                        text::shorten(&text::printable(&message), 600)
                    ),
                )
            }
        },
    )
}
