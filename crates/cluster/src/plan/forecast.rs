//! What becomes of a template that is applied now. It asks the plans that the operator would, in their order.

use super::{
    action::Action,
    admission::{self, Mutation, Question, Validation, Workload},
    gated::{self, Hold},
    situation::{Situation, Unread},
};
use crate::{
    placement::JudgedPod,
    pod::{GpuRequest, PodTraits},
    policy::Mode,
};
use serde::Serialize;
use std::time::Duration;

/// From the mildest to the gravest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Forecast {
    /// Its pods are let through as they are.
    Admit,
    /// They get the node affinity that keeps them off nodes that do not fit.
    Steer,
    /// They stay behind the gate until something fits.
    Hold,
    Reject,
}

/// A template, and the way in which it comes to the operator.
pub struct Arrival<'a> {
    /// The kind of its object, unless that exists already.
    pub applied: Option<&'a str>,
    pub request: &'a GpuRequest,
    /// Of the pods that it makes.
    pub pod: &'a PodTraits,
    /// The operator has no report yet for one of its images, and so cannot judge it at admission.
    pub needs_scan: bool,
}

pub fn of(arrival: &Arrival, judged: &JudgedPod, situation: &Situation) -> Forecast {
    let Arrival {
        applied,
        request,
        pod,
        needs_scan,
    } = *arrival;
    let Situation { policy, mode, .. } = *situation;
    if mode == Mode::Off {
        return Forecast::Admit;
    }
    let at_admission = if needs_scan {
        Err(&Unread::Pending)
    } else {
        Ok(judged)
    };
    let mut questions = vec![Question::of_new_pod(request.clone(), pod, policy, mode)];
    if let Some(kind) = applied {
        let workload = Workload {
            kind,
            has_controller: false,
            request: request.clone(),
            pod,
        };
        questions.extend(Question::of_workload(workload, None, policy, mode));
    }
    if questions.iter().any(|question| {
        matches!(
            question.answer(at_admission, situation),
            Validation::Reject(_)
        )
    }) {
        return Forecast::Reject;
    }
    if !admission::may_mutate(pod, request, mode) {
        return Forecast::Admit;
    }
    match admission::mutation(pod, at_admission, situation) {
        Mutation::Leave => Forecast::Admit,
        Mutation::GateToBeRejected => Forecast::Reject,
        Mutation::Steer => Forecast::Steer,
        Mutation::Gate => of_gated(judged, arrival, situation),
    }
}

fn of_gated(judged: &JudgedPod, arrival: &Arrival, situation: &Situation) -> Forecast {
    let hold = Hold::of(arrival.pod, Duration::ZERO, situation.policy);
    match gated::settle(judged, arrival.request, &hold, situation.mode).action {
        Action::Release(_) => Forecast::Admit,
        Action::SteerAndRelease(_) => Forecast::Steer,
        Action::Nothing | Action::Mark(_) | Action::Hold(..) => Forecast::Hold,
    }
}
