//! How something fares on the places of one profile.

use cudafit_cluster::{
    fleet::{Fleet, Group, Place, PlaceCount, Profile},
    placement::{Assessment, Grade, ImageJudge, JudgedPod},
};
use cudafit_compat::{Code, Judgement, Severity};
use serde::Serialize;
use std::sync::Arc;

#[derive(Serialize)]
pub(crate) struct OnProfile<'a> {
    pub(crate) profile: &'a str,
    #[serde(flatten)]
    pub(crate) facts: &'a Profile,
    /// The `Fleet` names none.
    nodes: Vec<&'a str>,
    #[serde(rename = "nodeCount")]
    node_count: usize,
    pub(crate) pools: Vec<&'a str>,
    #[serde(skip)]
    pub(crate) places: PlaceCount,
    #[serde(skip)]
    pub(crate) image_name: String,
    /// The container that fares worst.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) container: String,
    #[serde(flatten)]
    pub(crate) judgement: Judgement,
    /// The policy lets a new pod go there.
    pub(crate) fits: bool,
    /// It fits, but steering excludes it, because failure is likely there and the pod has a better place.
    #[serde(rename = "keptOff", skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_kept_off: bool,
}

impl<'a> OnProfile<'a> {
    pub(super) fn new(group: &'a Group, places: &[&'a Arc<Place>], assessment: Assessment) -> Self {
        let Assessment {
            container,
            image_name,
            mut judgement,
            fits,
        } = assessment;
        judgement.findings.extend(group.health_finding());
        let named = places.iter().filter(|place| !place.is_unnamed());
        let (pools, nodes): (Vec<&&Arc<Place>>, _) = named.partition(|place| place.is_pool());
        let count = PlaceCount::of(places.iter().copied());
        Self {
            profile: &group.label,
            facts: &group.profile,
            nodes: nodes.iter().map(|node| node.name.as_str()).collect(),
            node_count: count.nodes,
            pools: pools.iter().map(|pool| pool.name.as_str()).collect(),
            places: count,
            image_name,
            container,
            judgement,
            fits,
            is_kept_off: false,
        }
    }

    /// Where the policy refuses a pod, it counts as one that cannot run.
    pub(crate) fn grade(&self) -> Grade {
        if self.fits {
            Grade::of(&self.judgement)
        } else {
            Grade::Incompatible
        }
    }

    /// For a pod that the operator may steer.
    pub(crate) fn mark_kept_off(profiles: &mut [Self], judged: &JudgedPod) {
        for profile in profiles {
            let assessment = Assessment::of(&judged.containers, profile.facts);
            profile.is_kept_off = assessment.is_some_and(|it| judged.is_kept_off(&it));
        }
    }

    /// One image on every profile that it is built for, in the fleet's order.
    pub(crate) fn all(image: &ImageJudge, fleet: &'a Fleet) -> Vec<Self> {
        let mut all = Vec::new();
        for group in &fleet.groups {
            if let Some(judgement) = image.on(&group.profile) {
                let assessment = Assessment {
                    container: String::new(),
                    image_name: String::new(),
                    fits: image.accepts(&judgement),
                    judgement,
                };
                all.push(Self::new(group, &Vec::from_iter(&group.places), assessment));
            }
        }
        all
    }

    pub(crate) fn judgements(profiles: &[Self]) -> Vec<&Judgement> {
        profiles.iter().map(|it| &it.judgement).collect()
    }

    pub(crate) fn sort_best_first(profiles: &mut [Self]) {
        profiles.sort_by_key(|profile| Grade::of(&profile.judgement));
    }

    /// Unless all its findings are notes.
    pub(crate) fn gravest_code(&self) -> Option<Code> {
        let gravest = self.judgement.findings.first()?;
        (gravest.severity > Severity::Note).then_some(gravest.code)
    }

    /// "2 nodes with Tesla T4 (7.5) and driver 535.104.05"
    pub(crate) fn place(&self) -> String {
        format!("{} with {}", self.places, self.facts)
    }
}
