//! A pod or workload that is being written. The mutating webhook steers or gates. The validating ones see the final
//! object, and warn or reject.

use super::{
    consequence::Consequence,
    notice::OnNode,
    situation::{ReadFailure, Situation, Unread},
};
use crate::{
    placement::{Assessment, Fit, JudgedPod, Misfit, Risk},
    pod::{GpuRequest, PodTraits},
    policy::{Mode, Policy},
};
use cudafit_compat::{Finding, Verdict};
use k8s_openapi::api::core::v1::Pod;

/// The kinds that the workloads' webhook may reject. A DaemonSet may be what repairs a node.
const REJECTABLE_KINDS: [&str; 4] = ["Deployment", "StatefulSet", "Job", "CronJob"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mutation {
    Leave,
    /// The validating webhook will reject it. If that cannot confirm the verdict in time, the pod is held.
    GateToBeRejected,
    Gate,
    Steer,
}

/// Whether the mutating webhook has anything to do with a new pod.
pub fn may_mutate(pod: &PodTraits, request: &GpuRequest, mode: Mode) -> bool {
    // A pod that names its node cannot be gated, and its kubelet would fail it for an affinity that does not match.
    request.limit(mode) >= Mode::Steer
        && pod.node.is_none()
        && !pod.belongs_to_its_node
        && !pod.is_gated
}

/// For a pod that [`may_mutate`] accepts.
pub fn mutation(
    pod: &PodTraits,
    judged: Result<&JudgedPod, &Unread>,
    situation: &Situation,
) -> Mutation {
    match judged.map(|judged| &judged.fit) {
        // Also after a failure: the controller lets it go with an event, which lasts longer than a warning.
        Err(_) => Mutation::Gate,
        Ok(Fit::Nowhere(_)) if situation.mode < Mode::Enforce => Mutation::Leave,
        Ok(Fit::Nowhere(_)) if is_better_held(pod, situation.policy) => Mutation::Gate,
        Ok(Fit::Nowhere(_)) => Mutation::GateToBeRejected,
        Ok(_) => Mutation::Steer,
    }
}

/// A rejection puts most controllers into a long back-off.
pub(super) fn is_better_held(pod: &PodTraits, policy: &Policy) -> bool {
    pod.has_controller() && !policy.holds.wants_failure(pod)
}

impl Mutation {
    /// For when no leader could take a gate off. Steering holds a pod as well as that, and needs no leader to end.
    pub fn without_gate(self, is_judged: bool) -> Self {
        match self {
            Self::Gate if !is_judged => Self::Leave,
            Self::Gate | Self::GateToBeRejected => Self::Steer,
            Self::Leave | Self::Steer => self,
        }
    }
}

/// What a validating webhook has to judge, and how far it may go.
#[derive(Debug, Clone, PartialEq)]
pub struct Question {
    pub request: GpuRequest,
    /// The pod names its node, so the rest of the fleet does not matter.
    pub names_node: bool,
    pub may_reject: bool,
    /// Its pods may yet be given tolerations, by a runtime class or a policy.
    is_template: bool,
    /// What becomes of it if nothing fits, and it is not rejected here.
    unless_rejected: Consequence,
    /// It, or its pods, will be kept off the nodes that do not fit.
    is_steered: bool,
}

/// What a webhook tells whoever has written an object.
pub struct Statement<'a> {
    pub(crate) objection: &'a Objection,
    pub(crate) consequence: Consequence,
}

/// A workload with one pod template.
#[derive(Debug, Clone)]
pub struct Workload<'a> {
    pub kind: &'a str,
    pub has_controller: bool,
    pub request: GpuRequest,
    /// Of the pods that it makes.
    pub pod: &'a PodTraits,
}

impl Question {
    /// `old` is given for an update. `None` if there is nothing to judge.
    pub fn of_pod(pod: &Pod, old: Option<&Pod>, policy: &Policy, mode: Mode) -> Option<Self> {
        let request = GpuRequest::of_pod(pod, policy)?;
        let traits = PodTraits::of(pod);
        let Some(old) = old else {
            return Some(Self::of_new_pod(request, &traits, policy, mode));
        };
        // The controller judges a gated pod again.
        if crate::pod::is_gated(old) {
            return None;
        }
        // An unchanged image is never in the way of an update.
        let request = request.changed_since(&GpuRequest::of_pod(old, policy)?)?;
        Some(Self {
            names_node: traits.node.is_some(),
            may_reject: is_enforced(&traits, &request, mode),
            is_template: false,
            unless_rejected: Consequence::LetThrough,
            is_steered: has_steering(&traits, &request, mode),
            request,
        })
    }

    pub(super) fn of_new_pod(
        request: GpuRequest,
        pod: &PodTraits,
        policy: &Policy,
        mode: Mode,
    ) -> Self {
        Self {
            names_node: pod.node.is_some(),
            may_reject: is_enforced(pod, &request, mode) && !is_better_held(pod, policy),
            is_template: false,
            unless_rejected: Consequence::for_new_pod(pod, &request, policy, mode),
            is_steered: pod.is_gated || has_steering(pod, &request, mode),
            request,
        }
    }

    /// `old` is what an update replaces. `None` if the update changes nothing that is judged.
    pub fn of_workload(
        workload: Workload,
        old: Option<&GpuRequest>,
        policy: &Policy,
        mode: Mode,
    ) -> Option<Self> {
        if old == Some(&workload.request) {
            return None;
        }
        let may_reject = policy.reject_workloads
            && workload.request.limit(mode) == Mode::Enforce
            && REJECTABLE_KINDS.contains(&workload.kind)
            // Neither a CronJob's Job, nor the node selector that a queue adds when it resumes one.
            && !workload.has_controller
            && old.is_none_or(|old| !old.runs_the_same_as(&workload.request));
        Some(Self {
            unless_rejected: Consequence::for_template(&workload, policy, mode),
            is_steered: may_mutate(workload.pod, &workload.request, mode),
            request: workload.request,
            names_node: false,
            may_reject,
            is_template: true,
        })
    }

    pub fn answer(&self, judged: Result<&JudgedPod, &Unread>, situation: &Situation) -> Validation {
        let judged = match judged {
            Ok(judged) => judged,
            Err(Unread::Pending | Unread::Scanning { .. }) => return Validation::Allow,
            Err(Unread::Failed(failure)) => {
                return Validation::Warn(Objection::Unreadable(failure.clone()));
            }
        };
        let objection = if self.names_node {
            Objection::on_node(judged, situation)
        } else {
            Objection::in_fleet(&judged.fit)
        };
        match objection.or_else(|| Objection::to_uses(judged)) {
            Some(objection) if self.may_reject && self.is_proof(&objection, situation) => {
                Validation::Reject(objection)
            }
            Some(objection) => Validation::Warn(objection),
            None => Validation::Allow,
        }
    }

    pub fn warning<'a>(&self, objection: &'a Objection) -> Statement<'a> {
        let may_yet_fit = matches!(
            objection,
            Objection::NothingFitsYet(_) | Objection::Unproven(_)
        );
        let consequence = if may_yet_fit {
            Consequence::unless_stopped(self.is_template, self.is_steered)
        } else {
            self.unless_rejected
        };
        Statement {
            objection,
            consequence,
        }
    }

    fn is_proof(&self, objection: &Objection, situation: &Situation) -> bool {
        match objection {
            Objection::NothingFits(misfit) => !(self.is_template && misfit.rests_on_taint()),
            Objection::OnNode(on_node) => {
                !on_node.assessment.fits && situation.node.is_some_and(|node| node.is_certain)
            }
            Objection::Unreadable(_)
            | Objection::NothingFitsYet(_)
            | Objection::Unproven(_)
            | Objection::Degraded(_)
            | Objection::LikelyToFail(_)
            | Objection::UnmatchedUses(_) => false,
        }
    }
}

pub(super) fn has_steering(pod: &PodTraits, request: &GpuRequest, mode: Mode) -> bool {
    request.limit(mode) >= Mode::Steer
        && pod.node.is_none()
        && !request.selector.steering().is_empty()
}

pub(super) fn is_enforced(pod: &PodTraits, request: &GpuRequest, mode: Mode) -> bool {
    request.limit(mode) == Mode::Enforce && !pod.belongs_to_its_node
}

#[derive(Debug, Clone, PartialEq)]
pub enum Validation {
    Allow,
    Warn(Objection),
    Reject(Objection),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Objection {
    Unreadable(ReadFailure),
    NothingFits(Misfit),
    NothingFitsYet(Misfit),
    Unproven(Misfit),
    Degraded(Assessment),
    LikelyToFail(Vec<Risk>),
    OnNode(OnNode),
    UnmatchedUses(Vec<Finding>),
}

impl Objection {
    pub fn rejection(&self) -> Statement<'_> {
        Statement {
            objection: self,
            consequence: Consequence::Rejected,
        }
    }

    fn in_fleet(fit: &Fit) -> Option<Self> {
        match fit {
            Fit::Compatible | Fit::Unknown => None,
            Fit::Degraded(assessment) => Some(Self::Degraded(assessment.clone())),
            Fit::LikelyToFail(risks) => Some(Self::LikelyToFail(risks.clone())),
            Fit::Unproven(misfit) => Some(Self::Unproven(misfit.clone())),
            Fit::NotYet(misfit) => Some(Self::NothingFitsYet(misfit.clone())),
            Fit::Nowhere(misfit) => Some(Self::NothingFits(misfit.clone())),
        }
    }

    fn on_node(judged: &JudgedPod, situation: &Situation) -> Option<Self> {
        let on_node = OnNode::of(&judged.containers, situation.node)?;
        match on_node.assessment.judgement.verdict {
            Verdict::Compatible | Verdict::Unknown => None,
            Verdict::Degraded | Verdict::Incompatible => Some(Self::OnNode(on_node)),
        }
    }

    /// The other objections carry these notes among their findings.
    fn to_uses(judged: &JudgedPod) -> Option<Self> {
        let notes = judged.unmatched_uses();
        if notes.is_empty() {
            None
        } else {
            Some(Self::UnmatchedUses(notes))
        }
    }
}
