//! Whether a pod has somewhere to run. This is the one answer to that, for the operator and for the plugin.

use super::{
    assessment::{Assessment, rank},
    image::JudgedContainer,
};
use crate::{
    fleet::{Fleet, Group, PlaceCount, Profile},
    pod::{Exclusion, Selector},
};
use cudafit_compat::{Finding, Verdict};
use std::sync::Arc;

/// A pod whose images have been read.
#[derive(Debug)]
pub struct JudgedPod {
    /// Empty if, after all, no container gets a GPU.
    pub containers: Vec<JudgedContainer>,
    pub fit: Fit,
}

/// How a pod fares on the best of the places that it selects.
#[derive(Debug, Clone, PartialEq)]
pub enum Fit {
    Compatible,
    /// Nothing is known against it there, and nothing for it.
    Unknown,
    /// It has a warning on every judged place that fits.
    Degraded(Assessment),
    /// No place fits, but an autoscaler may add one.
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
    },
}

/// Places that the pod selects, and that do not fit.
#[derive(Debug, Clone, PartialEq)]
pub struct Unfit {
    pub profile: Arc<Profile>,
    pub places: PlaceCount,
    pub assessment: Assessment,
}

/// Places that fit, and that the pod itself rules out.
#[derive(Debug, Clone, PartialEq)]
pub struct Alternative {
    pub profile: Arc<Profile>,
    pub places: PlaceCount,
    pub exclusion: Exclusion,
}

impl JudgedPod {
    pub fn new(containers: Vec<JudgedContainer>, selector: &Selector, fleet: &Fleet) -> Self {
        // Our own earlier exclusions must not hide the nodes that the pod asked for.
        let fit = Fit::of(&containers, &selector.unsteered(), fleet);
        Self { containers, fit }
    }

    /// The notes on names in `uses` that match nothing in any of its images.
    pub fn unmatched_uses(&self) -> Vec<Finding> {
        let mut of_each = self
            .containers
            .iter()
            .map(|container| container.image.unmatched_uses());
        let mut unmatched = of_each.next().unwrap_or_default();
        for others in of_each {
            unmatched.retain(|(name, _)| others.iter().any(|(other, _)| other == name));
        }
        unmatched.into_iter().map(|(_, note)| note).collect()
    }
}

impl Fit {
    pub fn verdict(&self) -> Verdict {
        match self {
            Self::Compatible => Verdict::Compatible,
            Self::Degraded(_) => Verdict::Degraded,
            Self::Unknown | Self::NotYet(_) => Verdict::Unknown,
            Self::Nowhere(_) => Verdict::Incompatible,
        }
    }

    fn of(containers: &[JudgedContainer], selector: &Selector, fleet: &Fleet) -> Self {
        if let Some(failure) = universal_failure(containers) {
            return Self::Nowhere(Misfit::AnyGpu(failure));
        }
        let mut fitting = Vec::new();
        let mut unfit = Vec::new();
        let mut unselected = Vec::new();
        for group in &fleet.groups {
            if !group.places.iter().any(|place| selector.selects(place)) {
                unselected.push(group);
                continue;
            }
            match Assessment::of(containers, &group.profile) {
                Some(assessment) if assessment.fits => fitting.push(assessment),
                Some(assessment) => unfit.push((group, assessment)),
                // The image is not built for their processor. They are no place to run, and not ours to object to.
                None => {}
            }
        }

        if let Some(best) = fitting
            .into_iter()
            .min_by_key(|assessment| rank(assessment.judgement.verdict))
        {
            return match best.judgement.verdict {
                Verdict::Compatible => Self::Compatible,
                Verdict::Degraded => Self::Degraded(best),
                Verdict::Unknown | Verdict::Incompatible => Self::Unknown,
            };
        }
        if unfit.is_empty() || fleet.unprobed.iter().any(|node| selector.selects(node)) {
            return Self::Unknown;
        }
        let misfit = Misfit::Selected {
            unfit: unfit
                .into_iter()
                .map(|(group, assessment)| Unfit::new(group, assessment, selector))
                .collect(),
            elsewhere: unselected
                .into_iter()
                .filter_map(|group| Alternative::of(group, containers, selector))
                .collect(),
        };
        if fleet.is_complete {
            Self::Nowhere(misfit)
        } else {
            Self::NotYet(misfit)
        }
    }
}

fn universal_failure(containers: &[JudgedContainer]) -> Option<Assessment> {
    containers.iter().find_map(|container| {
        let judgement = container.image.universal_failure()?.clone();
        Some(Assessment {
            container: container.name.clone(),
            judgement,
            fits: false,
        })
    })
}

impl Unfit {
    fn new(group: &Group, assessment: Assessment, selector: &Selector) -> Self {
        let selected = group.places.iter().filter(|place| selector.selects(place));
        Self {
            profile: group.profile.clone(),
            places: PlaceCount::of(selected),
            assessment,
        }
    }
}

impl Alternative {
    fn of(group: &Group, containers: &[JudgedContainer], selector: &Selector) -> Option<Self> {
        if !Assessment::of(containers, &group.profile)?.fits {
            return None;
        }
        Some(Self {
            profile: group.profile.clone(),
            places: PlaceCount::of(&group.places),
            exclusion: selector.exclusion_of(group.places.first()?)?,
        })
    }
}
