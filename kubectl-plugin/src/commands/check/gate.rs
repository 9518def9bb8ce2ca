//! What `check` lets pass.

use crate::{
    output::Answer,
    prospects::{OnProfile, Prospects},
};
use cudafit_cluster::placement::Grade;
use cudafit_compat::Verdict;
use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(super) enum Require {
    Any,
    All,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(super) enum FailOn {
    #[default]
    Incompatible,
    Likely,
    Degraded,
}

#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Gate {
    pub(super) require: Require,
    pub(super) fail_on: FailOn,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Outcome {
    pub(super) verdict: Verdict,
    pub(super) fails: bool,
}

impl Outcome {
    pub(super) const PASSED: Self = Self {
        verdict: Verdict::Compatible,
        fails: false,
    };

    pub(super) fn and(self, other: Self) -> Self {
        Self {
            verdict: crate::output::overall([self.verdict, other.verdict]).unwrap_or(self.verdict),
            fails: self.fails || other.fails,
        }
    }

    /// What could not be judged has not passed either.
    pub(super) fn has_passed(self) -> bool {
        !self.fails && self.verdict != Verdict::Unknown
    }

    pub(super) fn status_of(self, answer: Answer) -> Answer {
        answer.with_outcome(self.fails, self.verdict != Verdict::Unknown)
    }
}

impl Gate {
    pub(super) fn on_one(self, grade: Grade) -> Outcome {
        let (verdict, fails) = match grade {
            Grade::Compatible => (Verdict::Compatible, false),
            Grade::Unknown => (Verdict::Unknown, false),
            Grade::Warned => (Verdict::Degraded, self.fail_on == FailOn::Degraded),
            Grade::LikelyToFail => (Verdict::Degraded, self.fail_on != FailOn::Incompatible),
            Grade::Incompatible => (Verdict::Incompatible, true),
        };
        Outcome { verdict, fails }
    }

    pub(super) fn on_fleet(self, prospects: &Prospects) -> Outcome {
        let mut grades = vec![prospects.grade()];
        if self.require == Require::All && !prospects.is_unsure() {
            grades.extend(prospects.profiles.iter().map(OnProfile::grade));
            if !prospects.not_judged.is_empty() {
                grades.push(Grade::Unknown);
            }
        }
        let outcomes = grades.into_iter().map(|grade| self.on_one(grade));
        outcomes.fold(Outcome::PASSED, Outcome::and)
    }

    /// For an exit status that the verdict and the findings would not lead one to expect.
    pub(super) fn remark(self, outcome: Outcome, has_unfit_places: bool) -> Option<&'static str> {
        match (outcome.fails, outcome.verdict) {
            (true, Verdict::Incompatible) => None,
            (true, _) if self.fail_on == FailOn::Likely => {
                Some("It does not pass --fail-on likely")
            }
            (true, _) => Some("It does not pass --fail-on degraded"),
            (false, _) if outcome.has_passed() && has_unfit_places => Some(
                "It passes, because one node that fits is enough. To ask for all of them, give --require all",
            ),
            (false, _) => None,
        }
    }
}
