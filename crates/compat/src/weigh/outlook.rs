//! Answers the loader's questions about which of two ways fares better. No policy bears on them.

use super::Weigher;
use crate::{Code, doubt::Doubt, issue::Issue};

/// Whether a process comes to run. The best comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Outlook {
    Runs,
    MayFail,
    Fails,
}

impl Outlook {
    pub(crate) fn of<'a>(issues: impl Iterator<Item = &'a Issue>) -> Self {
        let mut outlook = Self::Runs;
        for issue in issues {
            if Weigher::standard().is_fatal(issue) {
                return Self::Fails;
            }
            outlook = Self::MayFail;
        }
        outlook
    }

    pub(crate) fn despite(self, doubts: &[Doubt]) -> Self {
        if doubts.is_empty() {
            self
        } else {
            self.min(Self::MayFail)
        }
    }

    pub(crate) fn is_better_than(self, other: Self) -> bool {
        self < other
    }
}

/// Whether a rival library's kernels, with this issue or none, fare better than the main one's.
pub(crate) fn rival_fares_better(rival_issue: Option<Issue>, main_issue: &Issue) -> bool {
    match rival_issue {
        None => true,
        Some(issue) => main_issue.code() != Code::PtxJit && !Weigher::standard().is_fatal(&issue),
    }
}
