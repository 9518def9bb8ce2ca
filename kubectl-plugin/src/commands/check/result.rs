//! How one image or pod template has fared on a fleet.

use super::{
    Arguments,
    gate::{Outcome, Require},
};
use crate::{
    formats::{Cause, Entry, Origin},
    output,
    prospects::{Prospects, describe_forecast},
    sections::Sections,
};
use cudafit_cluster::{
    placement::{Grade, JudgedContainer},
    plan::forecast::Forecast,
};
use cudafit_compat::{Finding, Verdict};
use cudafit_text as text;

const NO_PLACE: &str = "It selects no node that is known and that its image is built for";

pub(super) struct Checked<'a> {
    arguments: &'a Arguments,
    /// Its `verdict` is the gate's.
    pub(super) prospects: Prospects<'a>,
    pub(super) outcome: Outcome,
    containers: Vec<JudgedContainer>,
    /// What the operator does if it is applied.
    pub(super) action: Option<Forecast>,
    pub(super) error: Option<String>,
}

impl<'a> Checked<'a> {
    pub(super) fn new(
        arguments: &'a Arguments,
        mut prospects: Prospects<'a>,
        containers: Vec<JudgedContainer>,
    ) -> Self {
        let outcome = arguments.gate().on_fleet(&prospects);
        prospects.verdict = outcome.verdict;
        Self {
            arguments,
            prospects,
            outcome,
            containers,
            action: None,
            error: None,
        }
    }

    pub(super) fn not_judged(arguments: &'a Arguments, reason: String) -> Self {
        Self {
            error: Some(reason),
            ..Self::new(arguments, Prospects::unknown(), Vec::new())
        }
    }

    /// For a template of which only some containers could be judged. If one of those fails, that stands.
    pub(super) fn leave_open(&mut self, reason: String) {
        let open = self.arguments.gate().on_one(Grade::Unknown);
        self.outcome = self.outcome.and(open);
        self.prospects.verdict = self.outcome.verdict;
        self.error = Some(reason);
    }

    /// Those of the profile that decides.
    pub(super) fn findings(&self) -> &[Finding] {
        let worst = self.prospects.profiles.iter().max_by_key(|it| it.grade());
        match (self.arguments.gate().require, worst) {
            (Require::All, Some(worst)) => &worst.judgement.findings,
            _ => self.prospects.findings(),
        }
    }

    /// All that stands under its heading.
    pub(super) fn describe(&self) -> String {
        let prospects = &self.prospects;
        let sections = Sections {
            is_wide: self.arguments.output.is_wide(),
            name_images: self.arguments.manifests.are_given(),
            advice: prospects.advice.as_slice(),
        };
        let mut causes = sections.describe(&prospects.profiles);
        causes += &output::lines(&prospects.not_judged);
        causes += &prospects.caveat();
        causes += &output::lines(&self.error);
        if causes.is_empty() {
            causes += &output::lines([NO_PLACE]);
        }
        let ignored = &self.arguments.ignore;
        if !ignored.is_empty() {
            causes += &output::lines([format!("--ignore leaves out {}", text::list(ignored))]);
        }
        let grounds = Vec::from_iter(self.containers.iter().map(|it| it.image.grounds()));
        let has_unfit_places = !prospects.room().1.is_empty();
        let parts = [
            output::lines(self.action.map(describe_forecast)),
            causes,
            self.arguments
                .why
                .describe(&prospects.judgements(), &grounds),
            output::lines(&prospects.advice),
            output::lines(self.arguments.gate().remark(self.outcome, has_unfit_places)),
        ];
        parts.concat()
    }

    pub(super) fn entry(&self, subject: String, origin: Origin) -> Entry {
        Entry {
            subject,
            origin,
            verdict: self.outcome.verdict,
            fails: self.outcome.fails,
            summary: self.summary(),
            details: self.describe(),
            causes: Cause::all_in(&self.prospects),
        }
    }

    fn summary(&self) -> String {
        if let Some(error) = &self.error {
            return error.clone();
        }
        let (fitting, unfit) = self.prospects.room();
        let mut parts = Vec::new();
        match self.prospects.findings().first() {
            Some(finding) if self.outcome.verdict == Verdict::Unknown => {
                parts.push(finding.message.clone())
            }
            _ if !fitting.is_empty() => parts.push(format!("It fits {fitting}")),
            _ => {}
        }
        if !unfit.is_empty() {
            parts.push(format!("It does not fit {unfit}"));
        }
        parts.extend(self.prospects.not_judged.iter().cloned());
        parts.extend(self.prospects.caveat().lines().next().map(str::to_owned));
        if parts.is_empty() {
            return NO_PLACE.to_owned();
        }
        parts.join(". ")
    }
}
