//! What a `Fleet` or a list of pools leaves open about the places that a pod selects.

use crate::inventory::{Inventory, View};
use cudafit_cluster::{
    fleet::Fleet,
    placement::{Assessment, Grade, JudgedPod},
    pod::{Selector, Template},
};
use cudafit_text as text;
use std::collections::BTreeSet;

const MAX_EXCLUSIONS: usize = 3;
const MAX_SENTENCE_BYTES: usize = 500;

pub(crate) struct Doubt {
    pub(crate) sentence: String,
    /// The pod does not fare alike on all the places that it may select.
    pub(super) is_decisive: bool,
}

impl Doubt {
    /// `None` if it is known which places the template selects.
    pub(crate) fn of(
        judged: &JudgedPod,
        template: &Template,
        inventory: &Inventory,
    ) -> Option<Self> {
        let selector = template.request.selector.unsteered();
        let names_node = template.traits.node.is_some();
        let mut places = inventory.fleet.places().map(|(place, _)| place);
        let sentence = match inventory.view {
            View::Nodes | View::Hidden => return None,
            View::Published | View::Pools if names_node => {
                "It names its node, which cannot be told from the others here".to_owned()
            }
            View::Published => {
                places.find(|place| selector.is_unsure_of(place))?;
                "It may go by something that the Fleet does not tell of the nodes, so it is not known which it may get".to_owned()
            }
            View::Pools => {
                let label = places.find_map(|pool| selector.assumed_label(&pool))?;
                format!(
                    "It selects by {label}, so it is not known which pools it may get. List that label for each"
                )
            }
        };
        Some(Self {
            sentence,
            is_decisive: grades_on_selected(judged, &selector, &inventory.fleet).len() > 1,
        })
    }
}

/// A place counts even if a taint bars it: a pod that selects no other is judged there.
fn grades_on_selected(judged: &JudgedPod, selector: &Selector, fleet: &Fleet) -> BTreeSet<Grade> {
    let mut grades = BTreeSet::new();
    for group in &fleet.groups {
        if group.places.iter().any(|place| selector.selects(place)) {
            grades.insert(match Assessment::of(&judged.containers, &group.profile) {
                Some(assessment) if assessment.fits => assessment.grade(),
                Some(_) => Grade::Incompatible,
                None => Grade::Unknown,
            });
        }
    }
    if fleet.unprobed.iter().any(|node| selector.selects(node)) {
        grades.insert(Grade::Unknown);
    }
    grades
}

/// `None` if it selects some place, or there is none.
pub(super) fn why_nothing_is_selected(selector: &Selector, fleet: &Fleet) -> Option<String> {
    if fleet.places().any(|(place, _)| selector.selects(&place)) {
        return None;
    }
    let exclusions = fleet
        .places()
        .filter_map(|(place, _)| selector.exclusion_of(&place));
    let distinct = BTreeSet::from_iter(exclusions.map(|it| it.to_string()));
    if distinct.is_empty() {
        return None;
    }
    let exclusions = text::choices(distinct.into_iter().take(MAX_EXCLUSIONS));
    let sentence = format!("Each GPU node and pool that was looked at is excluded by {exclusions}");
    Some(text::tidy(&sentence, MAX_SENTENCE_BYTES))
}
