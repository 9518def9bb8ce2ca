//! Sorts a fleet's groups by what they are to one pod, and draws the conclusion.

use super::{
    assessment::Assessment,
    fit::{Alternative, Fit, Misfit, Unfit},
    image::JudgedContainer,
    likely::Choices,
    obstacles::{Obstacles, Way},
    reasons::Reasons,
};
use crate::{
    fleet::{Fleet, Group, Place, PlaceCount, PlaceKind},
    pod::{Exclusion, Selector},
};
use cudafit_compat::Verdict;
use std::sync::Arc;

pub(super) struct Survey<'a> {
    containers: &'a [JudgedContainer],
    /// Without our steering.
    selector: &'a Selector,
    fleet: &'a Fleet,
    /// `None` if they close every place that the pod selects. It then waits whatever we do, or it is a template whose
    /// pods will get what it lacks, so only labels count.
    obstacles: Option<&'a Obstacles>,
    pub(super) choices: Choices<'a>,
    unfit: Vec<(&'a Group, Assessment)>,
    /// Their GPU fits, but their driver is not known, and the pod fails under one that is.
    unproven: Vec<&'a Group>,
    /// The pod selects none of their places, or they are all closed to it.
    out_of_reach: Vec<&'a Group>,
    way_to_fitting: Way,
    way_to_unfit: Way,
}

impl<'a> Survey<'a> {
    pub(super) fn of(
        containers: &'a [JudgedContainer],
        selector: &'a Selector,
        obstacles: Option<&'a Obstacles>,
        fleet: &'a Fleet,
    ) -> Self {
        let mut survey = Self {
            containers,
            selector,
            fleet,
            obstacles,
            choices: Choices::new(selector),
            unfit: Vec::new(),
            unproven: Vec::new(),
            out_of_reach: Vec::new(),
            way_to_fitting: Way::Closed,
            way_to_unfit: Way::Closed,
        };
        // Those with a known driver first, since they may cast doubt on the others.
        let mut groups = Vec::from_iter(&fleet.groups);
        groups.sort_by_key(|group| !group.profile.knows_driver());
        for group in groups {
            survey.add(group);
        }
        survey
    }

    fn add(&mut self, group: &'a Group) {
        let way = self.way_into(group);
        if way == Way::Closed {
            return self.out_of_reach.push(group);
        }
        // An image that is not built for their processor has no place to run there, and that is not ours to object to.
        let Some(assessment) = Assessment::of(self.containers, &group.profile) else {
            return;
        };
        if !assessment.fits {
            self.way_to_unfit = self.way_to_unfit.min(way);
            self.unfit.push((group, assessment));
        } else if !group.profile.knows_driver() && self.fails_for_a_driver() {
            self.unproven.push(group);
        } else {
            self.way_to_fitting = self.way_to_fitting.min(way);
            self.choices.add(group, assessment);
        }
    }

    fn fails_for_a_driver(&self) -> bool {
        self.unfit.iter().any(|(group, _)| {
            group.profile.knows_driver()
                && !JudgedContainer::any_is_hopeless_on(self.containers, &group.profile)
        })
    }

    fn way_to(&self, place: &Place) -> Way {
        match self.obstacles {
            _ if !self.selector.selects(place) => Way::Closed,
            Some(obstacles) => obstacles.way_to(place, self.fleet),
            None => Way::Open,
        }
    }

    fn way_into(&self, group: &Group) -> Way {
        let mut best = Way::Closed;
        for place in &group.places {
            best = best.min(self.way_to(place));
            if best == Way::Open {
                break;
            }
        }
        best
    }

    fn within_reach(&self, places: impl IntoIterator<Item = &'a Arc<Place>>) -> PlaceCount {
        PlaceCount::of(
            places
                .into_iter()
                .filter(|it| self.way_to(it) != Way::Closed),
        )
    }

    pub(super) fn objection(&self, keeps_off_likely: bool) -> Option<Reasons> {
        if let Some(failure) = universal_failure(self.containers) {
            return Some(Reasons::of(&failure, None));
        }
        let kept_off = if keeps_off_likely {
            self.choices.likely_to_fail()
        } else {
            &[]
        };
        let excluded = self.unfit.iter().chain(kept_off);
        Reasons::of_all(excluded.map(|(group, assessment)| (&*group.profile, assessment)))
    }

    pub(super) fn fit(&self, has_better_place: bool) -> Fit {
        if let Some(failure) = universal_failure(self.containers) {
            return Fit::Nowhere(Misfit::AnyGpu(failure));
        }
        // Only our steering keeps it from being scheduled now.
        if self.way_to_fitting == Way::ClosedForNow && self.way_to_unfit == Way::Open {
            return Fit::NotYet(self.misfit());
        }
        if !has_better_place {
            let risks = self.choices.risks();
            if !risks.is_empty() {
                return Fit::LikelyToFail(risks);
            }
        }
        match self.choices.best() {
            Some(best) => match best.judgement.verdict {
                Verdict::Compatible => Fit::Compatible,
                Verdict::Degraded => Fit::Degraded(best.clone()),
                Verdict::Unknown | Verdict::Incompatible => Fit::Unknown,
            },
            None if self.unfit.is_empty() => Fit::Unknown,
            None if !self.unknown_places().is_empty() => Fit::Unproven(self.misfit()),
            None if self.fleet.is_complete => Fit::Nowhere(self.misfit()),
            None => Fit::NotYet(self.misfit()),
        }
    }

    fn unknown_places(&self) -> PlaceCount {
        let unproven = self.unproven.iter().flat_map(|group| &group.places);
        self.within_reach(self.fleet.live_unprobed().chain(unproven))
    }

    fn misfit(&self) -> Misfit {
        let unfit = self.unfit.iter().map(|(group, assessment)| Unfit {
            profile: group.profile.clone(),
            places: self.within_reach(&group.places),
            assessment: assessment.clone(),
        });
        let barred = self
            .choices
            .groups()
            .chain(self.out_of_reach.iter().copied());
        let mut elsewhere = Vec::from_iter(barred.filter_map(|group| self.alternative(group)));
        // What the pod's author did not write comes first.
        elsewhere.sort_by_key(|it| (it.is_likely_to_fail, it.obstacle().is_none()));
        Misfit::Selected {
            unfit: unfit.collect(),
            elsewhere,
            unknown: self.unknown_places(),
        }
    }

    /// For a group with no open place.
    fn alternative(&self, group: &Group) -> Option<Alternative> {
        let assessment = Assessment::of(self.containers, &group.profile)?;
        let architecture = &group.profile.architecture;
        let is_read = self
            .containers
            .iter()
            .all(|it| it.image.has_read(architecture));
        if !assessment.fits || !is_read {
            return None;
        }
        let (exclusion, places) = self.nearest_exclusion(group)?;
        Some(Alternative {
            profile: group.profile.clone(),
            places,
            exclusion,
            is_likely_to_fail: assessment.is_likely_to_fail(),
        })
    }

    /// What keeps the pod off the places of a group that it comes nearest to, and those places.
    fn nearest_exclusion(&self, group: &Group) -> Option<(Exclusion, PlaceCount)> {
        // What a learned pool lacks may only not have been seen.
        let places = group
            .places
            .iter()
            .filter(|it| it.kind != PlaceKind::LearnedPool);
        let selected = places.clone().filter(|it| self.selector.selects(it));
        let Some(nearest) = selected.clone().min_by_key(|it| self.way_to(it)) else {
            let exclusion = self.selector.exclusion_of(places.clone().next()?)?;
            return Some((exclusion, PlaceCount::of(places)));
        };
        let obstacles = self.obstacles?;
        let obstacle = obstacles.at(nearest, self.fleet)?;
        let alike = selected.filter(|it| obstacles.at(it, self.fleet).as_ref() == Some(&obstacle));
        let places = PlaceCount::of(alike);
        Some((Exclusion::Obstacle(obstacle), places))
    }
}

fn universal_failure(containers: &[JudgedContainer]) -> Option<Assessment> {
    containers.iter().find_map(|container| {
        let judgement = container.image.universal_failure()?.clone();
        Some(Assessment {
            container: container.name.clone(),
            image_name: container.image_name.clone(),
            judgement,
            fits: false,
        })
    })
}
