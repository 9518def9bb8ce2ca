//! How a whole pod fares on one profile.

use super::{grade::Grade, image::JudgedContainer};
use crate::fleet::{Fleet, Place, Profile};
use cudafit_compat::{Judgement, Verdict};

/// The judgement of the container that fares worst.
#[derive(Debug, Clone, PartialEq)]
pub struct Assessment {
    pub container: String,
    /// Its image, as the pod names it.
    pub image_name: String,
    pub judgement: Judgement,
    /// The policy lets a new pod go there.
    pub fits: bool,
}

impl Assessment {
    /// `None` if one of the images has no build for the profile's processor.
    pub fn of(containers: &[JudgedContainer], profile: &Profile) -> Option<Self> {
        let mut worst: Option<Self> = None;
        for container in containers {
            let judgement = container.image.on(profile)?;
            if worst
                .as_ref()
                .is_none_or(|worst| Grade::of(&judgement).fares_worse_than(worst.grade()))
            {
                let fits = container.image.accepts(&judgement);
                worst = Some(Self {
                    container: container.name.clone(),
                    image_name: container.image_name.clone(),
                    judgement,
                    fits,
                });
            }
        }
        worst
    }

    /// Every place of the fleet that is judged to fit and at least this well, whether or not the pod selects it.
    pub(crate) fn places_up_to<'a>(
        worst: Grade,
        containers: &[JudgedContainer],
        fleet: &'a Fleet,
    ) -> impl Iterator<Item = &'a Place> {
        let groups = fleet.groups.iter().filter(move |group| {
            Self::of(containers, &group.profile).is_some_and(|it| it.fits && it.grade() <= worst)
        });
        groups.flat_map(|group| &group.places).map(AsRef::as_ref)
    }

    /// Also those where failure is likely.
    pub(crate) fn fitting_places<'a>(
        containers: &[JudgedContainer],
        fleet: &'a Fleet,
    ) -> impl Iterator<Item = &'a Place> {
        Self::places_up_to(Grade::LikelyToFail, containers, fleet)
    }

    /// Of the first container that is proven to fail there. Only that is held against a pod that has its node.
    pub fn of_proven_failure(containers: &[JudgedContainer], profile: &Profile) -> Option<Self> {
        let failing = containers
            .iter()
            .find(|container| container.image.is_proven_to_fail(profile))?;
        Self::of(std::slice::from_ref(failing), profile)
    }

    /// Whatever the policy makes of it.
    pub fn grade(&self) -> Grade {
        Grade::of(&self.judgement)
    }

    pub fn is_likely_to_fail(&self) -> bool {
        self.grade() == Grade::LikelyToFail
    }

    /// For a pod that is yet to be placed.
    pub fn verdict(&self) -> Verdict {
        if self.fits {
            self.judgement.verdict
        } else {
            Verdict::Incompatible
        }
    }

    /// For a pod that is there already. What only the policy refuses does run, though with a warning.
    pub fn of_running(containers: &[JudgedContainer], profile: &Profile) -> Option<Self> {
        if let Some(failure) = Self::of_proven_failure(containers, profile) {
            return Some(failure);
        }
        let mut assessment = Self::of(containers, profile)?;
        assessment.fits = true;
        if assessment.judgement.verdict == Verdict::Incompatible {
            assessment.judgement.verdict = Verdict::Degraded;
        }
        Some(assessment)
    }
}
