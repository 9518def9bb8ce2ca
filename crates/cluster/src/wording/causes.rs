//! Tells each cause once, with the places that it holds on.

use crate::{
    fleet::{PlaceCount, Profile},
    placement::{
        Assessment, ProfileSet, SharedFinding, SharedFindings, common_build, deciding_findings,
    },
};
use cudafit_compat::{Finding, Severity};
use cudafit_text as text;
use std::fmt::{self, Display, Formatter};

/// A message has to fit an event and a screen.
const MAX_CAUSES: usize = 4;
pub(super) const MAX_FINDINGS: usize = 2;
const MAX_REMEDIES: usize = 5;
const MAX_CHOICES: usize = 4;
const MAX_IMAGE_BYTES: usize = 200;
const MAX_CONTAINER_BYTES: usize = 63;

/// "ghcr.io/team/trainer:v3 (container main)"
pub(super) fn subject(assessment: &Assessment) -> String {
    let image = text::tidy(&assessment.image_name, MAX_IMAGE_BYTES);
    let container = text::tidy(&assessment.container, MAX_CONTAINER_BYTES);
    format!("{image} (container {container})")
}

/// What stands against a pod on the places of several profiles.
#[derive(Default)]
pub(super) struct Causes<'a> {
    all: Vec<(&'a Profile, &'a Assessment)>,
    shared: SharedFindings<'a>,
}

impl<'a> Causes<'a> {
    pub(super) fn add(
        &mut self,
        profile: &'a Profile,
        places: &PlaceCount,
        assessment: &'a Assessment,
    ) {
        let findings = deciding_findings(&assessment.judgement).take(MAX_FINDINGS);
        self.shared
            .add(profile, places, &assessment.container, findings);
        self.all.push((profile, assessment));
    }

    /// One for each container that has a cause.
    pub(super) fn subjects(&self) -> Vec<String> {
        let mut subjects = distinct(self.all.iter().map(|(_, assessment)| subject(assessment)));
        subjects.truncate(MAX_CAUSES);
        subjects
    }

    /// They are indented, to stand under a heading. Only a sole cause has room for its symptom.
    pub(super) fn lines(&self) -> Vec<String> {
        let causes = &self.shared.0;
        let names_container = self.subjects().len() > 1;
        let told = causes.iter().take(MAX_CAUSES);
        let mut lines = Vec::from_iter(told.map(|it| self.line_of(it, names_container)));
        if let [only] = &causes[..] {
            lines.extend(only.finding.effect());
        }
        if causes.len() > MAX_CAUSES {
            let more = text::count(causes.len() - MAX_CAUSES, "more cause");
            lines.push(format!("`kubectl cudafit check` tells {more}"));
        }
        lines.extend(self.ways_out());
        lines.iter().map(|line| format!("  {line}")).collect()
    }

    fn line_of(&self, shared: &SharedFinding, names_container: bool) -> String {
        let mut line = shared.finding.code.to_string();
        if names_container {
            line += &format!(
                " in container {}",
                text::tidy(shared.container, MAX_CONTAINER_BYTES)
            );
        }
        if self.is_refused(shared.finding) {
            line += ", which this cluster refuses,";
        }
        format!("{line} on {}: {}", shared.on, shared.cause())
    }

    /// It is no error, and keeps the pod off all the same.
    fn is_refused(&self, finding: &Finding) -> bool {
        finding.severity < Severity::Error && self.all.iter().all(|(_, it)| !it.fits)
    }

    /// The build that would suit all the profiles, or else each cause's remedy.
    fn ways_out(&self) -> Vec<String> {
        let judgements = Vec::from_iter(
            self.all
                .iter()
                .map(|(profile, it)| (*profile, &it.judgement)),
        );
        let causes = &self.shared.0;
        let is_one_remedy = matches!(&causes[..], [only] if only.remedies.len() == 1);
        if judgements.len() > 1
            && !is_one_remedy
            && let Some(build) = common_build(&judgements)
        {
            return vec![build.to_string()];
        }
        let remedies = causes.iter().take(MAX_CAUSES).flat_map(|it| &it.remedies);
        let mut remedies = distinct(remedies.map(ToString::to_string));
        remedies.truncate(MAX_REMEDIES);
        remedies
    }
}

impl SharedFinding<'_> {
    /// Its message and file.
    pub fn cause(&self) -> String {
        if self.messages_differ {
            format!("for example, {}", self.finding.cause())
        } else {
            self.finding.cause()
        }
    }
}

impl Display for ProfileSet<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let mut profiles = self.profiles.clone();
        profiles.sort_by_key(|it| it.capabilities().next());
        let gpus = distinct(profiles.iter().map(|it| it.gpus_in_words()));
        write!(f, "{} with {}", self.places, some_of(gpus, "other GPU"))?;

        profiles.sort_by_key(|it| it.node.driver);
        let known = profiles.iter().filter(|it| it.knows_driver());
        let mut drivers = distinct(known.map(|it| it.node.driver.to_string()));
        if drivers.is_empty() {
            return f.write_str(" and an unknown driver");
        }
        if self.profiles.iter().any(|it| !it.knows_driver()) {
            drivers.push("an unknown one".to_owned());
        }
        let comma = if self.profiles.len() > 1 { "," } else { "" };
        write!(f, "{comma} and driver {}", some_of(drivers, "other"))
    }
}

/// "a, b or c", or "a, b, c or 5 others".
fn some_of(mut choices: Vec<String>, other: &str) -> String {
    if choices.len() > MAX_CHOICES {
        let others = choices.split_off(MAX_CHOICES - 1);
        choices.push(text::count(others.len(), other));
    }
    text::choices(choices)
}

fn distinct(all: impl Iterator<Item = String>) -> Vec<String> {
    let mut distinct = Vec::new();
    for item in all {
        if !distinct.contains(&item) {
            distinct.push(item);
        }
    }
    distinct
}
