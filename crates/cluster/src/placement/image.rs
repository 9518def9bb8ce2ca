//! One container's image with all its builds, ready to be judged under the cluster's policy.

use super::{
    amendments::{Amendments, Exception},
    grade::Grade,
};
use crate::{
    condition::{Condition, ExceptedReason, Status},
    dra::ClaimSpec,
    fleet::Profile,
    policy::{Likely, Policy},
};
use cudafit_compat::{
    Capability, Certainty, Code, Container, CudaVersion, Finding, Grounds, Judge, Judgement,
    Report, Severity,
    tables::{
        errors::CudaError,
        gpus::{ARCHITECTURES, capability_of},
        releases::RELEASES,
    },
};
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, OnceLock},
};

/// A container that gets a GPU, and whose image has been read or is exempt.
#[derive(Debug, Clone)]
pub struct JudgedContainer {
    pub name: String,
    /// As the pod names it.
    pub image_name: String,
    /// What its image's name stood for, if a registry was asked.
    pub digest: Option<String>,
    pub image: Arc<ImageJudge>,
    /// Those that give it its GPU.
    pub claims: Vec<Arc<ClaimSpec>>,
}

/// Of one pod's judges together. It is above the most that one can take, and a hundred times what real images do.
const MAX_JUDGE_BYTES: usize = 48 << 20;

impl JudgedContainer {
    /// Roughly the memory of their judges and claims. Containers that are alike share a judge.
    pub fn weight(containers: &[Self]) -> usize {
        let mut counted = BTreeSet::new();
        let distinct = containers
            .iter()
            .filter(|it| counted.insert(Arc::as_ptr(&it.image)));
        let claims = containers.iter().flat_map(|it| &it.claims);
        let of_claims: usize = claims.map(|it| it.weight()).sum();
        distinct.map(|it| it.image.weight()).sum::<usize>() + of_claims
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

    /// Whether one of them can never run on that GPU, whatever the driver.
    pub(crate) fn any_is_hopeless_with(containers: &[Self], gpu: Capability) -> bool {
        let mut images = containers.iter().map(|it| &it.image);
        images.any(|image| image.hopeless().capabilities.contains(&gpu))
    }

    /// The same for a model as a label spells it.
    pub(crate) fn any_is_hopeless_with_model(containers: &[Self], model: &str) -> bool {
        capability_of(model).is_some_and(|gpu| Self::any_is_hopeless_with(containers, gpu))
    }

    /// The same for all the GPUs of a profile.
    pub(super) fn any_is_hopeless_on(containers: &[Self], profile: &Profile) -> bool {
        let mut gpus = profile.capabilities();
        gpus.all(|gpu| Self::any_is_hopeless_with(containers, gpu))
    }

    /// Whether one of them can never run under the profile's driver, whatever the GPU.
    pub(super) fn any_is_hopeless_under(containers: &[Self], profile: &Profile) -> bool {
        let Some(cuda) = profile.cuda() else {
            return false;
        };
        let mut images = containers.iter().map(|it| &it.image);
        images.any(|image| image.hopeless().cuda.contains(&cuda))
    }

    /// The notes on names in `uses` that match nothing in any of their images.
    pub fn unmatched_uses(containers: &[Self]) -> Vec<Finding> {
        let mut of_each = containers.iter().map(|it| it.image.unmatched_uses());
        let mut unmatched = of_each.next().unwrap_or_default();
        for others in of_each {
            unmatched.retain(|(name, _)| others.iter().any(|(other, _)| other == name));
        }
        unmatched.into_iter().map(|(_, note)| note).collect()
    }

    /// The condition that names the exceptions which apply to them, if any do.
    pub fn excepted(containers: &[Self]) -> Option<Condition<ExceptedReason>> {
        let all = containers.iter().flat_map(|it| it.image.exceptions());
        let lines = BTreeSet::from_iter(all.map(ToString::to_string));
        if lines.is_empty() {
            return None;
        }
        Some(Condition {
            status: Status::True,
            reason: ExceptedReason::ImageException,
            message: Vec::from_iter(lines).join("\n"),
        })
    }
}

#[derive(Debug)]
pub struct ImageJudge {
    /// For each architecture that the image is built for. `None` if that build was not read.
    builds: BTreeMap<String, Option<Judge>>,
    amendments: Amendments,
    refuses_degraded: bool,
    pub(super) likely: Likely,
    pub(super) minds_health: bool,
    pub(crate) minds_crashes: bool,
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
    /// The reports of an image that is exempt are not looked at.
    pub fn new<'a>(
        reports: impl IntoIterator<Item = (&'a str, Option<&'a Report>)>,
        start: &Container,
        mut amendments: Amendments,
        policy: &Policy,
    ) -> Self {
        let start = amendments.applied_to(start);
        let is_exempt = amendments.exempt();
        let mut builds = BTreeMap::new();
        if !is_exempt {
            for (architecture, report) in reports {
                let judge = report.map(|it| Judge::with_severities(it, &start, &policy.severities));
                builds.insert(architecture.to_owned(), judge);
            }
        }
        let minds_crashes = !is_exempt && minds(Code::ObservedCrash, &start, policy);
        if !minds_crashes {
            amendments.crashes.clear();
        }
        Self {
            builds,
            amendments,
            refuses_degraded: policy.refuse_degraded,
            likely: policy.likely,
            minds_health: !is_exempt && minds(Code::NodeUnhealthy, &start, policy),
            minds_crashes,
            hopeless: OnceLock::new(),
            universal_failure: OnceLock::new(),
        }
    }

    /// `None` if the image has no build for that processor.
    pub fn on(&self, profile: &Profile) -> Option<Judgement> {
        let mut judgement = match self.builds.get(&profile.architecture) {
            Some(Some(judge)) => judge.on(&profile.node),
            None if !self.is_exempt() => return None,
            _ => Judgement::unknown(),
        };
        self.amendments.amend(&mut judgement, profile);
        Some(judgement)
    }

    pub fn is_exempt(&self) -> bool {
        self.amendments.exempt()
    }

    fn exceptions(&self) -> &[Arc<Exception>] {
        &self.amendments.exceptions
    }

    /// Often enough to count.
    pub(crate) fn has_crashed_on(&self, profile: &Profile) -> bool {
        self.amendments.crash_on(profile).is_some()
    }

    /// Whether its report gives a warning there, or worse, that announces this error.
    pub(crate) fn foretells(&self, error: CudaError, profile: &Profile) -> bool {
        let mut findings = self.on(profile).into_iter().flat_map(|it| it.findings);
        findings.any(|it| it.severity > Severity::Note && error.is_foretold_by(it.code))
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

    /// Whether a new pod may go where it is judged so. No policy refuses a place for a crash, since a log is no proof.
    pub fn accepts(&self, judgement: &Judgement) -> bool {
        match Grade::of(judgement) {
            Grade::Compatible | Grade::Unknown => true,
            Grade::Warned | Grade::LikelyToFail => {
                let mut findings = judgement.findings.iter();
                !findings.any(|it| it.code != Code::ObservedCrash && self.refuses(it))
            }
            Grade::Incompatible => false,
        }
    }

    fn refuses(&self, finding: &Finding) -> bool {
        let is_warning = finding.severity > Severity::Note;
        let is_likely = finding.certainty >= Certainty::Likely;
        (self.refuses_degraded && is_warning) || (self.likely == Likely::Refuse && is_likely)
    }

    /// By the judge's own rules as well as by the policy, so that a stricter policy evicts nothing.
    pub(super) fn is_proven_to_fail(&self, profile: &Profile) -> bool {
        match self.builds.get(&profile.architecture) {
            Some(Some(judge)) => judge.is_proven_to_fail(&profile.node),
            _ => false,
        }
    }

    /// The names in `uses` that match nothing, each with its note.
    fn unmatched_uses(&self) -> Vec<(String, Finding)> {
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
        hopeless.capabilities.extend(self.amendments.avoided());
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

/// For the codes that are not found in a report.
fn minds(code: Code, start: &Container, policy: &Policy) -> bool {
    !start.ignore.contains(&code) && policy.severities.get(&code) != Some(&Severity::Note)
}
