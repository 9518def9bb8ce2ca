//! One container's image with all its builds, ready to be judged under the cluster's policy.

use super::grade::Grade;
use crate::{
    fleet::Profile,
    policy::{Likely, Policy},
};
use cudafit_compat::{
    Capability, Code, Container, CudaVersion, Finding, Grounds, Judge, Judgement, Report, Severity,
    tables::{gpus::ARCHITECTURES, releases::RELEASES},
};
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, OnceLock},
};

/// A container that gets a GPU, and whose image has been read.
#[derive(Debug, Clone)]
pub struct JudgedContainer {
    pub name: String,
    /// What its image's name stood for, if a registry was asked.
    pub digest: Option<String>,
    pub image: Arc<ImageJudge>,
}

/// Of one pod's judges together. It is above the most that one can take, and a hundred times what real images do.
const MAX_JUDGE_BYTES: usize = 48 << 20;

impl JudgedContainer {
    /// Roughly the memory of their judges. Containers that are alike share one.
    pub fn weight(containers: &[Self]) -> usize {
        let mut counted = BTreeSet::new();
        let distinct = containers
            .iter()
            .filter(|it| counted.insert(Arc::as_ptr(&it.image)));
        distinct.map(|it| it.image.weight()).sum()
    }

    /// For the containers of a pod that have been judged so far. The error says why no more are.
    pub fn check_budget(containers: &[Self]) -> Result<(), &'static str> {
        if Self::weight(containers) > MAX_JUDGE_BYTES {
            return Err(
                "The pod is too large to be judged: its GPU containers are too intricate together",
            );
        }
        Ok(())
    }
}

#[derive(Debug)]
pub struct ImageJudge {
    /// For each architecture that the image is built for. `None` if that build was not read.
    builds: BTreeMap<String, Option<Judge>>,
    refuses_degraded: bool,
    pub(super) likely: Likely,
    pub(super) minds_health: bool,
    hopeless: OnceLock<Hopeless>,
    universal_failure: OnceLock<Option<Judgement>>,
}

/// What can never work, whatever else a node has.
#[derive(Debug, Default)]
pub(super) struct Hopeless {
    pub(super) capabilities: BTreeSet<Capability>,
    pub(super) cuda: BTreeSet<CudaVersion>,
}

impl ImageJudge {
    pub fn new<'a>(
        reports: impl IntoIterator<Item = (&'a str, Option<&'a Report>)>,
        start: &Container,
        policy: &Policy,
    ) -> Self {
        let mut builds = BTreeMap::new();
        for (architecture, report) in reports {
            let judge =
                report.map(|report| Judge::with_severities(report, start, &policy.severities));
            builds.insert(architecture.to_owned(), judge);
        }
        let ignores_health = start.ignore.contains(&Code::NodeUnhealthy)
            || policy.severities.get(&Code::NodeUnhealthy) == Some(&Severity::Note);
        Self {
            builds,
            refuses_degraded: policy.refuse_degraded,
            likely: policy.likely,
            minds_health: !ignores_health,
            hopeless: OnceLock::new(),
            universal_failure: OnceLock::new(),
        }
    }

    /// `None` if the image has no build for that processor.
    pub fn on(&self, profile: &Profile) -> Option<Judgement> {
        match self.builds.get(&profile.architecture)? {
            Some(judge) => Some(judge.on(&profile.node)),
            None => Some(Judgement::unknown()),
        }
    }

    /// Roughly its size in memory.
    pub fn weight(&self) -> usize {
        size_of::<Self>() + self.judges().map(Judge::approximate_bytes).sum::<usize>()
    }

    pub(super) fn has_read(&self, architecture: &str) -> bool {
        matches!(self.builds.get(architecture), Some(Some(_)))
    }

    /// Those of its first build that was read.
    pub fn grounds(&self) -> Grounds {
        self.judges().next().map(Judge::grounds).unwrap_or_default()
    }

    /// Whether a new pod may go where it is judged so.
    pub fn accepts(&self, judgement: &Judgement) -> bool {
        match Grade::of(judgement) {
            Grade::Compatible | Grade::Unknown => true,
            Grade::Warned => !self.refuses_degraded,
            Grade::LikelyToFail => !self.refuses_degraded && self.likely != Likely::Refuse,
            Grade::Incompatible => false,
        }
    }

    /// By the judge's own rules as well as by the policy, so that a stricter policy evicts nothing.
    pub(super) fn is_proven_to_fail(&self, profile: &Profile) -> bool {
        match self.builds.get(&profile.architecture) {
            Some(Some(judge)) => judge.is_proven_to_fail(&profile.node),
            _ => false,
        }
    }

    /// The names in `uses` that match nothing, each with its note.
    pub(super) fn unmatched_uses(&self) -> Vec<(String, Finding)> {
        self.judges()
            .next()
            .map(Judge::unmatched_uses)
            .unwrap_or_default()
    }

    /// Why it runs on no GPU at all, as with a missing symbol.
    pub(super) fn universal_failure(&self) -> Option<&Judgement> {
        let failure = self.universal_failure.get_or_init(|| {
            let of_each_build: Vec<Judgement> = self
                .judges()
                .map(Judge::fails_everywhere)
                .collect::<Option<_>>()?;
            of_each_build.into_iter().next()
        });
        failure.as_ref()
    }

    pub(super) fn hopeless(&self) -> &Hopeless {
        self.hopeless.get_or_init(|| self.find_hopeless())
    }

    fn find_hopeless(&self) -> Hopeless {
        let mut hopeless = Hopeless::default();
        if self.judges().next().is_none() {
            return hopeless;
        }
        for architecture in ARCHITECTURES {
            if self
                .judges()
                .all(|judge| judge.never_runs_on(architecture.capability))
            {
                hopeless.capabilities.insert(architecture.capability);
            }
        }
        for release in RELEASES {
            if self
                .judges()
                .all(|judge| judge.never_runs_under(release.cuda))
            {
                hopeless.cuda.insert(release.cuda);
            }
        }
        hopeless
    }

    /// Of the builds that were read.
    fn judges(&self) -> impl Iterator<Item = &Judge> {
        self.builds.values().flatten()
    }
}
