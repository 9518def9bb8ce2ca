//! Admission of Deployments and their kin: it starts the scan early, and tells whoever applies them what their pods face.

use super::{Outcome, Review, pods::Objection};
use crate::{decide::Decision, images::Unread};
use cudafit_cluster::{Demand, Mode};
use kube::{
    ResourceExt,
    core::{DynamicObject, admission::AdmissionRequest},
};
use serde::Deserialize;

fn demand_of(review: &Review, workload: &DynamicObject) -> Option<Demand> {
    let template = ["/spec/template", "/spec/jobTemplate/spec/template"]
        .iter()
        .find_map(|at| workload.data.pointer(at))?;
    Demand::of_template(
        &Deserialize::deserialize(template).ok()?,
        review.operator.config.allow_annotations,
    )
}

pub(super) async fn validate(
    review: &mut Review<'_>,
    request: &AdmissionRequest<DynamicObject>,
) -> Option<Outcome> {
    let workload = request
        .object
        .as_ref()
        .filter(|workload| workload.metadata.deletion_timestamp.is_none())?;
    let demand = demand_of(review, workload)?;
    let before = request
        .old_object
        .as_ref()
        .and_then(|old| demand_of(review, old));
    if before.as_ref() == Some(&demand) {
        return None;
    }
    review.warn_of_mistakes(&demand);
    let may_reject = review.operator.config.reject_workloads
        && review.mode == Mode::Enforce
        && request.kind.kind != "DaemonSet"
        // Neither a CronJob's Job, nor the node selector that a queue adds when it resumes one.
        && workload.owner_references().iter().all(|owner| owner.controller != Some(true))
        && before.is_none_or(|before| before.containers != demand.containers);
    let would_reject =
        |decision: &Decision| may_reject && decision.placement.nothing_fits.is_some();
    match review.decide(&demand, would_reject).await {
        Ok(decision) => match Objection::in_fleet(&decision)? {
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
