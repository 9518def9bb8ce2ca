//! The webhook for Deployments and their kin. It starts the scan early, and tells whoever applies one what its pods face.

use super::review::{Response, Review};
use cudafit_cluster::{
    plan::admission::{Question, Workload},
    pod::{Template, controller_of},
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
    let template = template_of(kind, object, situation.policy)?;
    let workload = Workload {
        kind,
        has_controller: controller_of(&object.metadata).is_some(),
        request: template.request,
        pod: &template.traits,
    };
    let old = review
        .old_object()
        .and_then(|old| template_of(kind, old, situation.policy))
        .map(|old| old.request);
    let mut question =
        Question::of_workload(workload, old.as_ref(), situation.policy, situation.mode)?;
    // The update may be what repairs it.
    question.may_reject &= !review.is_update() || review.old_object().is_some();
    let mut response = review.validate(&question, &situation, false).await;
    response.warnings.extend(review.mistakes(&question.request));
    Some(response)
}

/// Each of these kinds has one template.
fn template_of(kind: &str, workload: &DynamicObject, policy: &Policy) -> Option<Template> {
    Template::all_in(kind, &workload.data, policy).ok()?.pop()
}
