//! Shows where a pod could run, profile by profile. The verdict is the placement's, and is not worked out here.

mod profile;
mod selection;

pub(crate) use profile::OnProfile;
pub(crate) use selection::Doubt;

use crate::{inventory::Inventory, output, sections};
use cudafit_cluster::{
    fleet::{Fleet, Place, PlaceCount},
    placement::{Alternative, Assessment, Fit, Grade, JudgedPod, Misfit, common_build},
    plan::{admission, forecast::Forecast},
    pod::{Selector, Template},
    policy::Mode,
};
use cudafit_compat::{Finding, Judgement, Verdict};
use serde::Serialize;
use std::sync::Arc;

const AWAITS_AUTOSCALER: &str = "No node that it selects fits, but an autoscaler may add one";
const HAS_NO_BETTER_PLACE: &str =
    "A new pod may go where it is likely to fail, because no better place is sure to take it";

#[derive(Serialize)]
pub(crate) struct Prospects<'a> {
    /// The best that a new pod gets on any place that it selects.
    pub(crate) verdict: Verdict,
    /// The best first.
    pub(crate) profiles: Vec<OnProfile<'a>>,
    /// Which build would run on all of them, if this one does not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) advice: Option<String>,
    /// No place that fits is open now, but one may be later.
    #[serde(skip)]
    pub(crate) is_waiting: bool,
    /// Where it would run, but for a taint, a cordon, a resource or a claim.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) obstacles: Vec<String>,
    #[serde(skip)]
    awaits_autoscaler: bool,
    /// Why it runs on no GPU at all, if it selects no profile that would show that.
    #[serde(skip)]
    pub(crate) unshown_failure: Option<Assessment>,
    /// What it is likely to meet, if it has no better place. It may have profiles that look better, and are out of reach.
    #[serde(skip)]
    pub(crate) likely_failure: Option<Assessment>,
    /// A sentence for each kind of place that it selects, and that has no verdict.
    #[serde(rename = "notJudged", skip_serializing_if = "Vec::is_empty")]
    pub(crate) not_judged: Vec<String>,
    /// It may select only some of its profiles.
    #[serde(skip)]
    doubt: Option<Doubt>,
}

impl<'a> Prospects<'a> {
    pub(crate) fn unknown() -> Self {
        Self {
            verdict: Verdict::Unknown,
            profiles: Vec::new(),
            advice: None,
            is_waiting: false,
            obstacles: Vec::new(),
            awaits_autoscaler: false,
            unshown_failure: None,
            likely_failure: None,
            not_judged: Vec::new(),
            doubt: None,
        }
    }

    pub(crate) fn of(judged: &JudgedPod, template: &Template, inventory: &'a Inventory) -> Self {
        if let Some(name) = &template.traits.node
            && let Some(prospects) = Self::on_node(judged, name, inventory)
        {
            return prospects;
        }
        let selector = &template.request.selector;
        let mut prospects = if may_be_steered(template) {
            Self::in_fleet(judged, selector, &inventory.fleet)
        } else {
            Self::without_steering(judged, selector, &inventory.fleet)
        };
        prospects.doubt = Doubt::of(judged, template, inventory);
        if prospects.is_unsure() {
            prospects.verdict = Verdict::Unknown;
            prospects.likely_failure = None;
        }
        prospects
    }

    /// Its verdict depends on which places it really selects, and that cannot be seen.
    pub(crate) fn is_unsure(&self) -> bool {
        self.doubt.as_ref().is_some_and(|it| it.is_decisive)
    }

    pub(crate) fn in_fleet(judged: &JudgedPod, selector: &Selector, fleet: &'a Fleet) -> Self {
        let mut prospects = Self::without_steering(judged, selector, fleet);
        OnProfile::mark_kept_off(&mut prospects.profiles, judged);
        prospects
    }

    fn without_steering(judged: &JudgedPod, selector: &Selector, fleet: &'a Fleet) -> Self {
        // A new pod would be steered afresh.
        let selector = selector.unsteered();
        let mut profiles = Vec::new();
        let mut not_judged = Vec::new();
        for group in &fleet.groups {
            let selected = open_among(&group.places, judged, &selector, fleet);
            if selected.is_empty() {
                continue;
            }
            match Assessment::of(&judged.containers, &group.profile) {
                Some(assessment) => profiles.push(OnProfile::new(group, &selected, assessment)),
                None => not_judged.push(format!(
                    "Not judged on {} with {}: it has no {} build",
                    PlaceCount::of(selected),
                    group.profile,
                    group.profile.architecture
                )),
            }
        }
        let unprobed = PlaceCount::of(open_among(&fleet.unprobed, judged, &selector, fleet));
        if !unprobed.is_empty() {
            not_judged.push(format!("Not judged on {unprobed} whose GPU is not known"));
        }
        not_judged.extend(selection::why_nothing_is_selected(&selector, fleet));
        OnProfile::sort_best_first(&mut profiles);
        let unshown_failure = match &judged.fit {
            Fit::Nowhere(Misfit::AnyGpu(failure)) if profiles.is_empty() => Some(failure.clone()),
            _ => None,
        };
        let likely_failure = match &judged.fit {
            Fit::LikelyToFail(risks) => risks.first().map(|risk| risk.assessment.clone()),
            _ => None,
        };
        let is_waiting = matches!(judged.fit, Fit::NotYet(_));
        let barred = judged.fit.misfit().into_iter().flat_map(Misfit::barred);
        let places = Vec::from_iter(profiles.iter().map(|it| (it.facts, &it.judgement)));
        Self {
            verdict: judged.fit.verdict(),
            advice: common_build(&places).map(|it| it.to_string()),
            likely_failure,
            unshown_failure,
            profiles,
            is_waiting,
            obstacles: Alternative::sentences(barred),
            awaits_autoscaler: is_waiting && !fleet.is_complete,
            not_judged,
            doubt: None,
        }
    }

    /// `None` if nothing can be said of that node.
    fn on_node(judged: &JudgedPod, name: &str, inventory: &'a Inventory) -> Option<Self> {
        let node = inventory.nodes.get(name)?;
        let group = inventory
            .fleet
            .groups
            .iter()
            .find(|group| Some(&group.profile) == node.profile())?;
        let assessment = Assessment::of(&judged.containers, &group.profile)?;
        Some(Self {
            verdict: assessment.verdict(),
            profiles: vec![OnProfile::new(group, &[&node.place], assessment)],
            ..Self::unknown()
        })
    }

    /// Of the best place that a new pod gets.
    pub(crate) fn grade(&self) -> Grade {
        let best = self.profiles.first().map(OnProfile::grade);
        let is_likely_to_fail = self.likely_failure.is_some() || best == Some(Grade::LikelyToFail);
        match self.verdict {
            Verdict::Compatible => Grade::Compatible,
            Verdict::Degraded if is_likely_to_fail => Grade::LikelyToFail,
            Verdict::Degraded => Grade::Warned,
            Verdict::Unknown => Grade::Unknown,
            Verdict::Incompatible => Grade::Incompatible,
        }
    }

    /// The places that it selects and that fit, and those that do not.
    pub(crate) fn room(&self) -> (PlaceCount, PlaceCount) {
        let mut fitting = PlaceCount::default();
        let mut unfit = PlaceCount::default();
        for profile in &self.profiles {
            let count = if profile.fits {
                &mut fitting
            } else {
                &mut unfit
            };
            count.add(&profile.places);
        }
        (fitting, unfit)
    }

    /// Those of the best profile, unless the verdict rests on a place that could not be judged.
    pub(crate) fn findings(&self) -> &[Finding] {
        if let Some(failure) = self
            .unshown_failure
            .as_ref()
            .or(self.likely_failure.as_ref())
        {
            return &failure.judgement.findings;
        }
        match self.profiles.first() {
            Some(best) if best.fits || self.verdict == Verdict::Incompatible => {
                &best.judgement.findings
            }
            _ => &[],
        }
    }

    /// Those of its profiles, and the one that they do not show.
    pub(crate) fn judgements(&self) -> Vec<&Judgement> {
        let mut judgements = OnProfile::judgements(&self.profiles);
        judgements.extend(self.unshown_failure.iter().map(|it| &it.judgement));
        judgements
    }

    /// What the profiles do not show, if there is anything.
    pub(crate) fn caveat(&self) -> String {
        if let Some(failure) = &self.unshown_failure {
            return sections::on_one(&failure.image_name, "any GPU", &failure.judgement);
        }
        let mut lines = Vec::from_iter(self.doubt.iter().map(|it| it.sentence.as_str()));
        if self.likely_failure.is_some() {
            lines.push(HAS_NO_BETTER_PLACE);
        } else if !self.is_unsure() {
            lines.extend(self.obstacles.iter().map(String::as_str));
            lines.extend(self.awaits_autoscaler.then_some(AWAITS_AUTOSCALER));
        }
        output::lines(lines)
    }
}

fn open_among<'a>(
    places: &'a [Arc<Place>],
    judged: &JudgedPod,
    selector: &Selector,
    fleet: &Fleet,
) -> Vec<&'a Arc<Place>> {
    let selected = places.iter().filter(|place| selector.selects(place));
    selected
        .filter(|place| !judged.is_barred_from(place, fleet))
        .collect()
}

/// In some mode. Like the verdict, what is kept off does not depend on the namespace's.
pub(crate) fn may_be_steered(template: &Template) -> bool {
    admission::may_mutate(&template.traits, &template.request, Mode::Steer)
}

pub(crate) fn describe_forecast(forecast: Forecast) -> &'static str {
    match forecast {
        Forecast::Admit => "The operator lets a new pod through as it is",
        Forecast::Steer => "The operator keeps a new pod off the nodes that do not fit",
        Forecast::Hold => "The operator holds a new pod until a node fits",
        Forecast::Reject => "The operator refuses to create it",
    }
}
