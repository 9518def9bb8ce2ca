//! The two webhooks for pods. `None` lets the pod through as it is.

use super::review::{Outcome, Response, Review, WAIT};
use crate::judging::judged;
use cudafit_cluster::{
    plan::admission::{self, Mutation, Question},
    pod::{self, GpuRequest, PodTraits},
};
use k8s_openapi::api::core::v1::Pod;
use kube::core::admission::Operation;
use std::time::Duration;

pub(super) async fn mutate(review: &Review<'_, Pod>) -> Option<Response> {
    let pod = review.request.object.as_ref()?;
    let traits = PodTraits::of(pod);
    let situation = review.situation(None)?;
    if review.request.operation != Operation::Create
        || !admission::may_mutate(&traits, situation.mode)
    {
        return None;
    }
    let request = GpuRequest::of_pod(pod, situation.policy)?;
    let placement = review.place(&request, WAIT, |placement| {
        admission::mutation(&traits, Ok(&placement.judged), situation.mode)
            == Mutation::LeaveToBeRejected
    });
    let placement = placement.await;

    let outcome = match admission::mutation(&traits, judged(&placement), situation.mode) {
        Mutation::Leave | Mutation::LeaveToBeRejected => Outcome::Allowed,
        Mutation::Gate => Outcome::Gated(pod::patch::gate(pod)),
        Mutation::Steer => {
            let patch = placement.ok()?.patch(pod, situation.policy);
            if patch.is_empty() {
                Outcome::Allowed
            } else {
                Outcome::Steered(patch)
            }
        }
    };
    Some(Response {
        outcome,
        warnings: Vec::new(),
    })
}

pub(super) async fn validate(review: &Review<'_, Pod>) -> Option<Response> {
    let pod = review.request.object.as_ref()?;
    let old = review.request.old_object.as_ref();
    let situation = review.situation(pod::node_of(pod))?;
    let question = Question::of_pod(pod, old, situation.policy, situation.mode)?;
    // The mutating webhook has waited already for a pod that it gated.
    let wait = if pod::is_gated(pod) {
        Duration::ZERO
    } else {
        WAIT
    };
    let mut response = review.validate(&question, &situation, wait).await;
    if old.is_none() {
        response
            .warnings
            .splice(..0, review.mistakes(&question.request));
    }
    Some(response)
}
