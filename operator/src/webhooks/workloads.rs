//! The webhook for Deployments and their kin. It starts the scan early, and tells whoever applies one what its pods face.

use super::review::{Response, Review, WAIT};
use cudafit_cluster::{
    plan::admission::{Question, Workload},
    pod::{GpuRequest, Template, controller_of},
    policy::Policy,
};
use kube::core::DynamicObject;

/// `None` lets the workload through with nothing said.
pub(super) async fn validate(review: &Review<'_, DynamicObject>) -> Option<Response> {
    let object = review.request.object.as_ref()?;
    if object.metadata.deletion_timestamp.is_some() {
        return None;
    }
    let situation = review.situation(None)?;
    let kind = &review.request.kind.kind;
    let workload = Workload {
        kind,
        has_controller: controller_of(&object.metadata).is_some(),
        request: request_of(kind, object, situation.policy)?,
    };
    let old = review
        .request
        .old_object
        .as_ref()
        .and_then(|old| request_of(kind, old, situation.policy));
    let question = Question::of_workload(workload, old.as_ref(), situation.policy, situation.mode)?;
    let mut response = review.validate(&question, &situation, WAIT).await;
    response
        .warnings
        .splice(..0, review.mistakes(&question.request));
    Some(response)
}

/// Each of these kinds has one template.
fn request_of(kind: &str, workload: &DynamicObject, policy: &Policy) -> Option<GpuRequest> {
    Some(
        Template::all_in(kind, &workload.data, policy)
            .ok()?
            .pop()?
            .request,
    )
}
