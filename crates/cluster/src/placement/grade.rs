//! The order of judgements, which is finer than that of their verdicts.

use cudafit_compat::{Certainty, Finding, Judgement, Verdict};

/// The order of verdicts, from the best place to run to the worst.
pub fn rank(verdict: Verdict) -> u8 {
    match verdict {
        Verdict::Compatible => 0,
        Verdict::Degraded => 1,
        Verdict::Unknown => 2,
        Verdict::Incompatible => 3,
    }
}

/// From the best place to run to the worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Grade {
    Compatible,
    /// It is degraded, and failure is no more than possible.
    Warned,
    Unknown,
    /// It is degraded, and failure is likely.
    LikelyToFail,
    Incompatible,
}

impl Grade {
    pub fn of(judgement: &Judgement) -> Self {
        match judgement.verdict {
            Verdict::Compatible => Self::Compatible,
            Verdict::Degraded if judgement.certainty() >= Certainty::Likely => Self::LikelyToFail,
            Verdict::Degraded => Self::Warned,
            Verdict::Unknown => Self::Unknown,
            Verdict::Incompatible => Self::Incompatible,
        }
    }

    /// Between a pod's containers. One that could not be judged must not hide another's warning, which a policy may refuse.
    pub(super) fn fares_worse_than(self, other: Self) -> bool {
        match (self, other) {
            (Self::Warned, Self::Unknown) => true,
            (Self::Unknown, Self::Warned) => false,
            _ => self > other,
        }
    }
}

/// The findings that give a judgement its grade.
pub fn deciding_findings(judgement: &Judgement) -> impl Iterator<Item = &Finding> {
    let gravest = judgement.findings.first().map(|finding| finding.severity);
    let is_likely = Grade::of(judgement) == Grade::LikelyToFail;
    judgement.findings.iter().filter(move |finding| {
        if is_likely {
            finding.certainty >= Certainty::Likely
        } else {
            Some(finding.severity) == gravest
        }
    })
}
