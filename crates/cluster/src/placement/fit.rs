//! Whether a pod has somewhere to run. This is the one answer to that, for the operator and for the plugin.

use super::{
    assessment::Assessment,
    image::JudgedContainer,
    likely::Risk,
    obstacles::{Cause, Obstacle, Obstacles, Way},
    reasons::Reasons,
    survey::Survey,
};
use crate::{
    fleet::{Fleet, Place, PlaceCount, Profile},
    pod::{Exclusion, Selector},
    policy::Likely,
};
use cudafit_compat::{Finding, Verdict};
use std::sync::Arc;

/// A pod whose images have been read.
#[derive(Debug)]
pub struct JudgedPod {
    /// Empty if, after all, no container gets a GPU.
    pub containers: Vec<JudgedContainer>,
    pub fit: Fit,
    /// It has a better place than those where it is likely to fail, and the policy keeps it off those.
    keeps_off_likely: bool,
    /// It has no better place any more. It could go here, but for the steering that it has.
    pub(crate) stranded: Option<Risk>,
    /// What stands against the places that it selects and that steering excludes, if there are any.
    pub(crate) objection: Option<Reasons>,
    /// `None` if they do not count, because they close every place that it selects.
    obstacles: Option<Obstacles>,
}

/// How a pod fares on the best of the places that it selects.
#[derive(Debug, Clone, PartialEq)]
pub enum Fit {
    Compatible,
    /// Nothing is known against it there, and nothing for it.
    Unknown,
    /// It has a warning on every judged place that fits.
    Degraded(Assessment),
    /// It is likely to fail on these places, and has no better one.
    LikelyToFail(Vec<Risk>),
    /// No place that is known fits, but it may reach a node that is not known.
    Unproven(Misfit),
    /// No place that is open to it fits, but one may reopen, or an autoscaler may add one.
    NotYet(Misfit),
    /// It is proven to have nowhere to run.
    Nowhere(Misfit),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Misfit {
    /// It fails before it reaches any GPU.
    AnyGpu(Assessment),
    Selected {
        unfit: Vec<Unfit>,
        elsewhere: Vec<Alternative>,
        /// Those that it may reach, and whose GPU or driver is not known.
        unknown: PlaceCount,
    },
}

/// Places that the pod selects, and that do not fit.
#[derive(Debug, Clone, PartialEq)]
pub struct Unfit {
    pub profile: Arc<Profile>,
    pub places: PlaceCount,
    pub assessment: Assessment,
}

/// Places that fit, and that the pod rules out or cannot be scheduled on.
#[derive(Debug, Clone, PartialEq)]
pub struct Alternative {
    pub profile: Arc<Profile>,
    pub places: PlaceCount,
    pub exclusion: Exclusion,
    pub is_likely_to_fail: bool,
}

impl JudgedPod {
    pub fn new(containers: Vec<JudgedContainer>, selector: &Selector, fleet: &Fleet) -> Self {
        // Our own earlier exclusions must not hide the nodes that the pod asked for.
        let own = selector.unsteered();
        let obstacles = obstacles_that_count(&containers, &own, fleet);
        let survey = Survey::of(&containers, &own, obstacles.as_ref(), fleet);
        let has_better_place = survey.choices.has_better_place(selector);
        let stranded = if has_better_place {
            None
        } else {
            survey.choices.barred_by(selector)
        };
        let keeps_off_likely = has_better_place && may_keep_off(&containers);
        let objection = survey.objection(keeps_off_likely);
        let fit = survey.fit(has_better_place);
        Self {
            containers,
            fit,
            keeps_off_likely,
            stranded,
            objection,
            obstacles,
        }
    }

    /// Whether the policy has it kept off likely failures, given a better place.
    pub(crate) fn may_keep_off(&self) -> bool {
        may_keep_off(&self.containers)
    }

    /// Whether a lasting obstacle keeps it off a place that it selects.
    pub fn is_barred_from(&self, place: &Place, fleet: &Fleet) -> bool {
        let obstacles = self.obstacles.as_ref();
        obstacles.is_some_and(|it| it.way_to(place, fleet) == Way::Closed)
    }

    /// Whether it selects no place, or lasting obstacles close all that it selects.
    pub fn is_barred_everywhere(&self) -> bool {
        self.obstacles.is_none()
    }

    /// Whether steering excludes a profile though it fits, because failure is likely there. `assessment` is the whole
    /// pod's on that profile.
    pub fn is_kept_off(&self, assessment: &Assessment) -> bool {
        self.keeps_off_likely && assessment.fits && assessment.is_likely_to_fail()
    }

    /// The notes on names in `uses` that match nothing in any of its images.
    pub fn unmatched_uses(&self) -> Vec<Finding> {
        JudgedContainer::unmatched_uses(&self.containers)
    }
}

/// Under `refuse`, only a crash leaves a place that fits and where failure is likely.
fn may_keep_off(containers: &[JudgedContainer]) -> bool {
    containers
        .iter()
        .all(|it| it.image.likely != Likely::Prefer)
}

fn obstacles_that_count(
    containers: &[JudgedContainer],
    selector: &Selector,
    fleet: &Fleet,
) -> Option<Obstacles> {
    let obstacles = Obstacles::of(&selector.needs, containers, fleet);
    let known = fleet.groups.iter().flat_map(|group| &group.places);
    let mut selected = known
        .chain(fleet.live_unprobed())
        .filter(|place| selector.selects(place));
    let leave_a_way = selected.any(|place| obstacles.way_to(place, fleet) != Way::Closed);
    leave_a_way.then_some(obstacles)
}

impl Fit {
    pub fn misfit(&self) -> Option<&Misfit> {
        match self {
            Self::Unproven(misfit) | Self::NotYet(misfit) | Self::Nowhere(misfit) => Some(misfit),
            Self::Compatible | Self::Unknown | Self::Degraded(_) | Self::LikelyToFail(_) => None,
        }
    }

    pub fn verdict(&self) -> Verdict {
        match self {
            Self::Compatible => Verdict::Compatible,
            Self::Degraded(_) | Self::LikelyToFail(_) => Verdict::Degraded,
            Self::Unknown | Self::Unproven(_) | Self::NotYet(_) => Verdict::Unknown,
            Self::Nowhere(_) => Verdict::Incompatible,
        }
    }
}

impl Misfit {
    /// The places that fit, and that the pod selects but cannot be scheduled on.
    pub fn barred(&self) -> impl Iterator<Item = &Alternative> {
        let elsewhere = match self {
            Self::Selected { elsewhere, .. } => &elsewhere[..],
            Self::AnyGpu(_) => &[],
        };
        elsewhere.iter().filter(|it| it.obstacle().is_some())
    }

    /// Whether a toleration would give the pod a place that fits.
    pub(crate) fn rests_on_taint(&self) -> bool {
        let mut obstacles = self.barred().filter_map(Alternative::obstacle);
        obstacles.any(|it| matches!(it.cause, Cause::Taint(_)))
    }
}

impl Alternative {
    pub(super) fn obstacle(&self) -> Option<&Obstacle> {
        match &self.exclusion {
            Exclusion::Obstacle(obstacle) => Some(obstacle),
            Exclusion::NodeSelector(_) | Exclusion::NodeAffinity(_) => None,
        }
    }
}
