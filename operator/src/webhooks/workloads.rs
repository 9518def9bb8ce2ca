//! The webhook for Deployments and their kin. It starts the scan early, and tells whoever applies one what its pods face.

use super::review::{Response, Review};
use cudafit_cluster::{
    plan::admission::{Question, Workload},
    pod::{GpuRequest, Template, controller_of},
    policy::Policy,
};
use kube::core::DynamicObject;

/// `None` lets the workload through with nothing said.
pub(super) async fn validate(review: &Review<'_, DynamicObject>) -> Option<Response> {
    let situation = review.situation(None)?;
    let Some(object) = review.object() else {
        return review.warning_of_unreadable();
    };
    if object.metadata.deletion_timestamp.is_some() {
        return None;
    }
    let kind = &review.request.kind.kind;
    let workload = Workload {
        kind,
        has_controller: controller_of(&object.metadata).is_some(),
        request: request_of(kind, object, situation.policy)?,
    };
    let old = review
        .old_object()
        .and_then(|old| request_of(kind, old, situation.policy));
    let mut question =
        Question::of_workload(workload, old.as_ref(), situation.policy, situation.mode)?;
    // The update may be what repairs it.
    question.may_reject &= !review.is_update() || review.old_object().is_some();
    let mut response = review.validate(&question, &situation, false).await;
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
