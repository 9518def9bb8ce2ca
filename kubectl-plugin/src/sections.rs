//! Says in text where something runs and where it does not. Each cause is told once, with the places that it holds on.

use crate::{output, prospects::OnProfile};
use cudafit_cluster::placement::{Grade, ProfileSet, SharedFinding, SharedFindings};
use cudafit_compat::Judgement;
use std::{cmp::Reverse, collections::BTreeMap};

/// For one place that has no profile.
pub(crate) fn on_one(subject: &str, place: &str, judgement: &Judgement) -> String {
    let heading = format!("{subject} {} {place}", phrase(Grade::of(judgement)));
    output::lines([heading]) + &output::findings(&judgement.findings)
}

fn phrase(grade: Grade) -> &'static str {
    match grade {
        Grade::Compatible => "runs on",
        Grade::Warned => "runs, with warnings, on",
        Grade::LikelyToFail => "is likely to fail on",
        Grade::Incompatible => "cannot run on",
        Grade::Unknown => "cannot be judged on",
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Sections<'a> {
    /// Each profile gets a section of its own.
    pub(crate) is_wide: bool,
    /// Each section names its image, which is otherwise "It".
    pub(crate) name_images: bool,
    /// What is told further down, and so not among the findings.
    pub(crate) advice: &'a [String],
}

impl Sections<'_> {
    /// One for the profiles that fare alike, with the worst first.
    pub(crate) fn describe(self, profiles: &[OnProfile]) -> String {
        let mut alike: BTreeMap<_, Vec<&OnProfile>> = BTreeMap::new();
        for profile in profiles {
            let fate = (
                Grade::of(&profile.judgement),
                !profile.fits,
                profile.is_kept_off,
            );
            let own = self.is_wide.then_some(profile.profile);
            let key = (Reverse(fate), &profile.image_name, own);
            alike.entry(key).or_default().push(profile);
        }
        alike.values().map(|it| self.section(it)).collect()
    }

    fn section(self, alike: &[&OnProfile]) -> String {
        let mut all = ProfileSet::default();
        let mut findings = SharedFindings::default();
        for it in alike {
            all.add(it.facts, &it.places);
            findings.add(it.facts, &it.places, &it.container, &it.judgement.findings);
        }
        findings.0.sort_by_key(|it| Reverse(it.finding.severity));

        let first = alike[0];
        let subject = if self.name_images {
            &first.image_name
        } else {
            "It"
        };
        let phrase = phrase(Grade::of(&first.judgement));
        let mut lines = vec![format!("{subject} {phrase} {all}")];
        for shared in &findings.0 {
            lines.extend(self.lines_of(shared, shared.on == all));
        }
        lines.extend(consequence(first).map(|it| format!("  {it}")));
        output::lines(lines)
    }

    fn lines_of(self, shared: &SharedFinding, holds_on_all: bool) -> Vec<String> {
        let finding = shared.finding;
        let mut title = format!("{} {}", finding.severity, finding.code);
        if !holds_on_all {
            title += &format!(" on {}", shared.on);
        }
        let mut lines = vec![format!("  {title}: {}", shared.cause())];
        lines.extend(finding.effect().map(|it| format!("    {it}")));
        // Each profile's own remedy is of no use, where the advice has one for all.
        if shared.remedies.len() == 1 || self.advice.is_empty() {
            let untold = shared
                .remedies
                .iter()
                .filter(|it| !self.advice.iter().any(|told| told == *it));
            lines.extend(untold.map(|remedy| format!("    {remedy}")));
        }
        lines
    }
}

fn consequence(profile: &OnProfile) -> Option<&'static str> {
    match Grade::of(&profile.judgement) {
        Grade::Warned if !profile.fits => {
            Some("This cluster refuses nodes on which a pod is degraded")
        }
        Grade::LikelyToFail if !profile.fits => {
            Some("This cluster refuses nodes on which a pod is likely to fail")
        }
        _ if profile.is_kept_off => {
            Some("The pod has a better place, so steering keeps it off these")
        }
        _ => None,
    }
}
