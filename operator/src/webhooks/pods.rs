//! The two webhooks for pods. `None` lets the pod through as it is.

use super::{
    rehearsal::Reception,
    review::{Outcome, Response, Review, WAIT},
};
use crate::judging::judged;
use cudafit_cluster::{
    placement::restoring_patch,
    plan::{
        Notice,
        admission::{self, Mutation, Question},
    },
    pod::{self, GpuRequest, HeldFor, PodTraits},
};
use k8s_openapi::api::core::v1::Pod;

pub(super) async fn mutate(review: &Review<'_, Pod>) -> Option<Response> {
    let pod = review.object()?;
    let situation = review.situation(None)?;
    if let Some(stored) = review.old_object() {
        let patch = restoring_patch(stored, pod, situation.policy.pin_digests);
        return (!patch.is_empty()).then(|| Outcome::Restored(patch).into());
    }
    let traits = PodTraits::of(pod);
    let request = GpuRequest::of_pod(pod, situation.policy)?;
    if review.is_update() || !admission::may_mutate(&traits, &request, situation.mode) {
        return None;
    }
    let placement = review.place(&request, None, WAIT, |placement| {
        admission::mutation(&traits, Ok(&placement.judged), &situation)
            == Mutation::GateToBeRejected
    });
    let placement = placement.await.placement;

    let mut mutation = admission::mutation(&traits, judged(&placement), &situation);
    if !review.may_gate() {
        mutation = mutation.without_gate(placement.is_ok());
    }
    match mutation {
        Mutation::Leave => None,
        Mutation::Gate | Mutation::GateToBeRejected => {
            let patch = match &placement {
                Ok(placement) => pod::patch::hold(pod, &HeldFor::of(&placement.judged, &request)),
                Err(_) => pod::patch::gate(pod),
            };
            Some(gate(review, pod, patch).await)
        }
        Mutation::Steer => match placement.ok()?.patch(pod, situation.policy) {
            Ok(patch) if patch.is_empty() => None,
            Ok(patch) => Some(steer(review, pod, patch).await),
            Err(too_many) => Some(leave_to_controller(review, pod, &too_many.to_string()).await),
        },
    }
}

async fn steer(review: &Review<'_, Pod>, pod: &Pod, patch: json_patch::Patch) -> Response {
    match review.rehearse(pod, &patch).await {
        Reception::Accepted => Outcome::Steered(patch).into(),
        Reception::Refused(refusal) => leave_to_controller(review, pod, &refusal).await,
        Reception::Unknown => {
            leave_to_controller(review, pod, "a dry run of it was not answered in time").await
        }
    }
}

/// The controller can try the steering at no risk to the pod, and leaves a condition if it is refused.
async fn leave_to_controller(review: &Review<'_, Pod>, pod: &Pod, obstacle: &str) -> Response {
    tracing::info!(
        name = review.request.name,
        obstacle,
        "cannot steer a pod at admission"
    );
    if review.may_gate() {
        return gate(review, pod, pod::patch::gate(pod)).await;
    }
    Response::warning(Notice::NotSteered(obstacle.to_owned()))
}

/// Unless the gate is refused. A refusal that the unchanged pod meets too says nothing about the gate.
async fn gate(review: &Review<'_, Pod>, pod: &Pod, patch: json_patch::Patch) -> Response {
    if let Reception::Refused(refusal) = review.rehearse(pod, &patch).await {
        let unchanged = review.rehearse(pod, &json_patch::Patch::default()).await;
        if !matches!(unchanged, Reception::Refused(_)) {
            return Response::warning(Notice::NotSteered(refusal.to_string()));
        }
    }
    Outcome::Gated(patch).into()
}

pub(super) async fn validate(review: &Review<'_, Pod>) -> Option<Response> {
    let node = review.object().and_then(pod::node_of);
    let situation = review.situation(node)?;
    let Some(pod) = review.object() else {
        return review.warning_of_unreadable();
    };
    let old = review.old_object();
    if review.is_update() && old.is_none() {
        return None;
    }
    let question = Question::of_pod(pod, old, situation.policy, situation.mode)?;
    let mut response = review
        .validate(&question, &situation, pod::is_gated(pod))
        .await;
    if old.is_none() {
        response.warnings.extend(review.mistakes(&question.request));
    }
    Some(response)
}
