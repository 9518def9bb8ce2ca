//! The one thing that matters most about a workload.

use super::{Examination, ExaminedPod};
use cudafit_cluster::placement::Grade;
use cudafit_compat::Verdict;
use cudafit_text as text;
use serde::Serialize;

/// The gravest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum State {
    NothingFits,
    /// A pod is on a node where it cannot run, though others would do.
    Misplaced,
    Stuck,
    /// A node that fits has yet to be added, or to reopen.
    Waiting,
    Unread,
    NotJudged,
    Crashing,
    LikelyToFail,
    Degraded,
    Fits,
}

impl State {
    /// It follows a number of workloads.
    pub(crate) fn in_summary(self) -> &'static str {
        match self {
            Self::NothingFits => "with no node that fits",
            Self::Misplaced => "with a misplaced pod",
            Self::Stuck => "with a stuck pod",
            Self::Waiting => "waiting for a node",
            Self::Unread => "with an unread image",
            Self::NotJudged => "not judged",
            Self::Crashing => "crashing",
            Self::LikelyToFail => "likely to fail",
            Self::Degraded => "with warnings",
            Self::Fits => "compatible",
        }
    }
}

impl Examination<'_> {
    pub(crate) fn state(&self) -> State {
        let templates = self.live_templates();
        let has_nowhere = self
            .templates
            .iter()
            .any(|it| it.verdict == Verdict::Incompatible);
        match self.verdict().unwrap_or(Verdict::Unknown) {
            Verdict::Incompatible if has_nowhere => State::NothingFits,
            Verdict::Incompatible if self.pods.iter().any(ExaminedPod::is_misplaced) => {
                State::Misplaced
            }
            Verdict::Incompatible => State::Stuck,
            Verdict::Unknown if templates.iter().any(|it| it.prospects.is_waiting) => {
                State::Waiting
            }
            Verdict::Unknown if self.error().is_some() => State::Unread,
            Verdict::Unknown => State::NotJudged,
            Verdict::Degraded if self.pods.iter().any(|it| it.pod.has_crashed()) => State::Crashing,
            Verdict::Degraded
                if templates
                    .iter()
                    .any(|it| it.prospects.grade() == Grade::LikelyToFail) =>
            {
                State::LikelyToFail
            }
            Verdict::Degraded => State::Degraded,
            Verdict::Compatible => State::Fits,
        }
    }

    /// Its state in a few words.
    pub(crate) fn gist(&self) -> String {
        match self.state() {
            State::NothingFits => "nothing fits".to_owned(),
            State::Misplaced => format!("{} misplaced", self.count_pods(|it| it.is_misplaced())),
            State::Stuck => format!(
                "{} stuck on an earlier template",
                self.count_pods(|it| it.is_stuck())
            ),
            State::Waiting => "waits for a node that fits".to_owned(),
            State::Unread => "its image cannot be read".to_owned(),
            State::NotJudged => "nothing is known for or against it".to_owned(),
            State::Crashing => format!("{} crashing", self.count_pods(|it| it.pod.has_crashed())),
            State::LikelyToFail => "likely to fail".to_owned(),
            State::Degraded => "runs with warnings".to_owned(),
            State::Fits => self.gist_of_fit().to_owned(),
        }
    }

    fn count_pods(&self, is_meant: fn(&ExaminedPod) -> bool) -> String {
        text::count(self.pods.iter().filter(|it| is_meant(it)).count(), "pod")
    }

    fn gist_of_fit(&self) -> &'static str {
        let mut profiles = self.templates.iter().flat_map(|it| &it.prospects.profiles);
        if profiles.all(|it| it.grade() == Grade::Compatible) {
            "fits"
        } else {
            "fits, but not on every node"
        }
    }
}
