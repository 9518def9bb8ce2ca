//! Admission of pods. The mutating webhook steers or gates; the validating one sees the final pod, and warns or rejects.

use super::{Outcome, Review};
use crate::{
    controllers::steer,
    decide::{Decision, subjects},
    images::Unread,
};
use cudafit_cluster::{Assessment, Demand, Mode, describe, pod};
use cudafit_compat::{Severity, Verdict};
use k8s_openapi::api::core::v1::Pod;
use kube::core::admission::{AdmissionRequest, Operation};

fn demand_of(review: &Review, pod: &Pod) -> Option<Demand> {
    let annotations = pod
        .metadata
        .annotations
        .as_ref()
        .filter(|_| review.operator.config.allow_annotations);
    Demand::of_pod(pod.spec.as_ref()?, annotations)
}

pub(super) async fn mutate(
    review: &mut Review<'_>,
    request: &AdmissionRequest<Pod>,
) -> Option<Outcome> {
    let pod = request
        .object
        .as_ref()
        .filter(|_| request.operation == Operation::Create)?;
    // A pod that names its node cannot be gated, and its kubelet would fail it for an affinity that does not match.
    if review.mode < Mode::Steer
        || pod::node_of(pod).is_some()
        || pod::belongs_to_its_node(pod)
        || pod::is_gated(pod)
    {
        return None;
    }
    let demand = demand_of(review, pod)?;
    let (is_enforced, is_bare) = (
        review.mode == Mode::Enforce,
        pod::controller_of(pod).is_none(),
    );
    let would_reject =
        |decision: &Decision| is_enforced && is_bare && decision.placement.nothing_fits.is_some();
    let gated = || Some(Outcome::Gated(steer::gate(pod)));
    match review.decide(&demand, would_reject).await {
        Ok(decision) if decision.placement.nothing_fits.is_some() => {
            gated().filter(|_| is_enforced && !is_bare)
        }
        Ok(decision) => {
            let patch = steer::apply(pod, &decision, review.operator.config.pin_digests);
            (!patch.is_empty()).then_some(Outcome::Steered(patch))
        }
        // The controller lets it go with an event, which lasts longer than a warning.
        Err(_) => gated(),
    }
}

pub(super) async fn validate(
    review: &mut Review<'_>,
    request: &AdmissionRequest<Pod>,
) -> Option<Outcome> {
    let pod = request.object.as_ref()?;
    let mut demand = demand_of(review, pod)?;
    if let Some(old) = &request.old_object {
        // The controller judges a gated pod again, and an unchanged image is never in the way of an update.
        let before = demand_of(review, old).filter(|_| !pod::is_gated(old))?;
        demand.containers.retain(|new| {
            !before
                .containers
                .iter()
                .any(|old| (&old.name, &old.image) == (&new.name, &new.image))
        });
        demand.containers.first()?;
    } else {
        review.warn_of_mistakes(&demand);
        if pod::is_gated(pod) {
            // The mutating webhook has waited already.
            review.until = review.arrived;
        }
    }
    let may_reject = review.mode == Mode::Enforce
        && !pod::belongs_to_its_node(pod)
        && !pod::is_gated(pod)
        && (request.old_object.is_some() || pod::controller_of(pod).is_none());
    let snapshot = review.snapshot.clone();
    let objection = |decision: &Decision| match pod::node_of(pod) {
        None => Objection::in_fleet(decision),
        Some(name) => Objection::on_node(decision, name, snapshot.nodes.get(name)?),
    };
    let would_reject =
        |decision: &Decision| may_reject && objection(decision).is_some_and(|found| found.is_proof);
    match review.decide(&demand, would_reject).await {
        Ok(decision) => match objection(&decision)? {
            Objection {
                message,
                is_proof: true,
            } if may_reject => return Some(Outcome::Rejected(message)),
            Objection { message, .. } => review.warn(&message),
        },
        Err(Unread::Failed(failure)) => review.warn(&failure.message),
        Err(Unread::Pending) => {}
    }
    None
}

pub(super) struct Objection {
    pub(super) message: String,
    pub(super) is_proof: bool,
}

impl Objection {
    pub(super) fn in_fleet(decision: &Decision) -> Option<Self> {
        let placement = &decision.placement;
        let for_now = placement
            .nothing_fits_yet
            .as_ref()
            .map(|why| format!("{why}\nIt will wait for a node that fits"));
        let message = placement
            .nothing_fits
            .clone()
            .or(for_now)
            .or(placement.degraded.clone())?;
        Some(Self {
            message,
            is_proof: placement.nothing_fits.is_some(),
        })
    }

    fn on_node(
        decision: &Decision,
        name: &str,
        node: &crate::inventory::NodeState,
    ) -> Option<Self> {
        let (profile, _) = node.facts.as_ref()?;
        let Assessment {
            container,
            judgement,
            fits,
        } = Assessment::of(&subjects(&decision.containers), profile)?;
        let (verb, least) = match judgement.verdict {
            Verdict::Incompatible => ("cannot run", Severity::Error),
            Verdict::Degraded => ("is degraded", Severity::Warning),
            Verdict::Compatible | Verdict::Unknown => return None,
        };
        let message = describe(
            &format!("{container}: {verb} on node {name} with {profile}"),
            &judgement,
            least,
        );
        Some(Self {
            message,
            is_proof: !fits && node.is_certain,
        })
    }
}
