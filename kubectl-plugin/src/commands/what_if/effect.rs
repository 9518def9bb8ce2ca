//! What a change does to one of a workload's requests.

use crate::prospects::Prospects;
use cudafit_cluster::placement::{Assessment, Grade, deciding_findings};
use cudafit_compat::{Judgement, Verdict};
use serde::Serialize;
use std::cmp::Ordering;

/// The gravest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Effect {
    NowhereToRun,
    Breaks,
    Degrades,
    /// Its pods' nodes are retired, and it fares no worse elsewhere.
    Moves,
    Fixed,
}

impl Effect {
    pub(super) fn in_words(self) -> &'static str {
        match self {
            Self::NowhereToRun => "nowhere to run",
            Self::Breaks => "breaks",
            Self::Degrades => "degrades",
            Self::Moves => "moves",
            Self::Fixed => "fixed",
        }
    }

    /// Whether the pods with this effect count among those of a workload whose gravest is that one.
    pub(super) fn is_part_of(self, gravest: Self) -> bool {
        self == gravest || matches!(self, Self::Breaks | Self::Moves)
    }

    /// On places that change.
    pub(super) fn between(before: &Assessment, after: &Assessment) -> Option<Self> {
        match (before.verdict(), after.verdict()) {
            (Verdict::Degraded, Verdict::Degraded) => match after.grade().cmp(&before.grade()) {
                Ordering::Greater => Some(Self::Degrades),
                Ordering::Less => Some(Self::Fixed),
                Ordering::Equal => None,
            },
            (Verdict::Incompatible, Verdict::Incompatible) => None,
            (_, Verdict::Incompatible) => Some(Self::Breaks),
            (Verdict::Compatible, Verdict::Degraded) => Some(Self::Degrades),
            (Verdict::Incompatible, _) | (Verdict::Degraded, Verdict::Compatible) => {
                Some(Self::Fixed)
            }
            _ => None,
        }
    }

    /// On a new pool, beside the best that it gets today.
    pub(super) fn of_new_pool(today: &Prospects, there: &Assessment) -> Option<Self> {
        let (fitting, unfit) = today.room();
        match (fitting.is_empty(), there.fits) {
            (true, true) => Some(Self::Fixed),
            (true, false) if unfit.is_empty() => Some(Self::NowhereToRun),
            (true, false) => None,
            (false, false) => Some(Self::Breaks),
            (false, true) => Self::of_grades(today.grade(), there.grade()),
        }
    }

    /// Between places that fit.
    pub(super) fn of_grades(before: Grade, after: Grade) -> Option<Self> {
        if before == Grade::Unknown || after == Grade::Unknown {
            return None;
        }
        match after.cmp(&before) {
            Ordering::Greater => Some(Self::Degrades),
            Ordering::Less => Some(Self::Fixed),
            Ordering::Equal => None,
        }
    }
}

pub(super) fn first_message(judgement: &Judgement) -> &str {
    deciding_findings(judgement)
        .next()
        .map_or("", |finding| &finding.message)
}
