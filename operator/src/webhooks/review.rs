//! One admission request: what is gathered for its plan, and how the answer is written.

use crate::{
    images::Patience,
    judging::{Judges, Placement, judged},
    metrics::Metrics,
    turns::Priority,
    watch::{Snapshot, Snapshots},
};
use cudafit_cluster::{
    names,
    plan::{
        Situation, Unread,
        admission::{Question, Validation},
    },
    pod::GpuRequest,
    policy::{Mode, Policy},
};
use cudafit_text as text;
use kube::{
    Resource,
    core::{
        DynamicObject,
        admission::{AdmissionRequest, AdmissionResponse, AdmissionReview},
    },
};
use std::{sync::Arc, time::Duration};
use tokio::time::Instant;

/// The longest that a request waits for registries.
pub(super) const WAIT: Duration = Duration::from_secs(2);

/// The API server cuts warnings short beyond 4096 characters in all.
const MAX_WARNINGS: usize = 12;
const MAX_WARNING_BYTES: usize = 320;

pub(crate) struct Webhooks {
    pub(crate) policy: Arc<Policy>,
    pub(crate) snapshots: Snapshots,
    pub(crate) judges: Arc<Judges>,
    pub(crate) metrics: Arc<Metrics>,
}

#[derive(Default)]
pub(super) struct Response {
    pub(super) outcome: Outcome,
    pub(super) warnings: Vec<String>,
}

#[derive(Default)]
pub(super) enum Outcome {
    #[default]
    Allowed,
    Steered(json_patch::Patch),
    Gated(json_patch::Patch),
    Rejected(String),
}

pub(super) struct Review<'a, K: Resource> {
    webhooks: &'a Webhooks,
    pub(super) request: AdmissionRequest<K>,
    snapshot: Arc<Snapshot>,
    arrived: Instant,
}

impl<'a, K: Resource> Review<'a, K> {
    pub(super) fn new(webhooks: &'a Webhooks, body: AdmissionReview<K>) -> Option<Self> {
        Some(Self {
            webhooks,
            request: body.try_into().ok()?,
            snapshot: webhooks.snapshots.borrow().clone(),
            arrived: Instant::now(),
        })
    }

    fn namespace(&self) -> &str {
        self.request.namespace.as_deref().unwrap_or_default()
    }

    /// `None` in a namespace where cudafit is off.
    pub(super) fn situation(&self, node: Option<&str>) -> Option<Situation<'_>> {
        let situation = self
            .snapshot
            .situation(&self.webhooks.policy, self.namespace(), node);
        if situation.mode == Mode::Off {
            None
        } else {
            Some(situation)
        }
    }

    /// A placement that `would_reject` rests on what the registry says after the request arrived: a tag or an attached
    /// report may just have been fixed.
    pub(super) async fn place(
        &self,
        request: &GpuRequest,
        wait: Duration,
        would_reject: impl Fn(&Placement) -> bool,
    ) -> Result<Arc<Placement>, Unread> {
        let judges = &self.webhooks.judges;
        let mut patience = Patience {
            until: self.arrived + wait,
            asked_after: None,
            may_scan: !self.request.dry_run,
            priority: Priority::Admission,
        };
        let placement = judges
            .place(self.namespace(), request, &self.snapshot, patience)
            .await?;
        if !would_reject(&placement) {
            return Ok(placement);
        }
        patience.asked_after = Some(self.arrived);
        judges
            .place(self.namespace(), request, &self.snapshot, patience)
            .await
    }

    pub(super) async fn validate(
        &self,
        question: &Question,
        situation: &Situation<'_>,
        wait: Duration,
    ) -> Response {
        let placement = self.place(&question.request, wait, |placement| {
            question.may_reject
                && matches!(
                    question.answer(Ok(&placement.judged), situation),
                    Validation::Reject(_)
                )
        });
        let mut response = Response::default();
        match question.answer(judged(&placement.await), situation) {
            Validation::Allow => {}
            Validation::Warn(objection) => response.warnings.push(objection.to_string()),
            Validation::Reject(objection) => {
                response.outcome = Outcome::Rejected(objection.to_string())
            }
        }
        response
    }

    /// What is wrong with the annotations, and with the namespace's label.
    pub(super) fn mistakes(&self, request: &GpuRequest) -> Vec<String> {
        let mut mistakes = request.mistakes.clone();
        if let Some(label) = self.snapshot.mode_label(self.namespace())
            && label.parse::<Mode>().is_err()
        {
            let key = names::MODE;
            mistakes.push(format!(
                "the namespace's label {key}={label} is no mode, so pods are at most audited"
            ));
        }
        mistakes
    }

    pub(super) fn answer(
        &self,
        webhook: &'static str,
        response: Response,
    ) -> AdmissionReview<DynamicObject> {
        let allowed = AdmissionResponse::from(&self.request);
        let (label, mut answer) = match response.outcome {
            Outcome::Allowed if response.warnings.is_empty() => ("allowed", allowed),
            Outcome::Allowed => ("warned", allowed),
            Outcome::Steered(patch) => ("steered", patched(allowed, patch)),
            Outcome::Gated(patch) => ("gated", patched(allowed, patch)),
            Outcome::Rejected(reason) => {
                tracing::info!(
                    namespace = self.namespace(),
                    name = self.request.name,
                    reason,
                    "rejected"
                );
                ("rejected", forbidden(allowed, reason))
            }
        };
        if !response.warnings.is_empty() {
            answer.warnings = Some(warning_lines(&response.warnings));
        }
        let metrics = &self.webhooks.metrics;
        metrics
            .admissions
            .get_or_create(&[("webhook", webhook), ("outcome", label)])
            .inc();
        metrics
            .admission_seconds
            .observe(self.arrived.elapsed().as_secs_f64());
        answer.into_review()
    }
}

fn patched(allowed: AdmissionResponse, patch: json_patch::Patch) -> AdmissionResponse {
    allowed.clone().with_patch(patch).unwrap_or(allowed)
}

fn forbidden(allowed: AdmissionResponse, reason: String) -> AdmissionResponse {
    let mut denied = allowed.deny(reason);
    denied.result.code = 403;
    denied.result.reason = "Forbidden".to_owned();
    denied
}

/// To the API server, a warning is one line.
fn warning_lines(messages: &[String]) -> Vec<String> {
    let mut lines: Vec<&str> = messages
        .iter()
        .flat_map(|message| message.lines())
        .collect();
    // The last line says what will happen, so it always stays.
    if lines.len() > MAX_WARNINGS {
        lines.drain(MAX_WARNINGS - 1..lines.len() - 1);
    }
    let lines = lines
        .iter()
        .map(|line| format!("cudafit: {}", text::printable(line)));
    lines
        .map(|line| text::shorten(&line, MAX_WARNING_BYTES).into_owned())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_warning_keeps_its_conclusion() {
        let lines = warning_lines(&["cause\n".repeat(20) + "conclusion"]);
        assert_eq!(lines.len(), MAX_WARNINGS);
        assert_eq!(lines.last().unwrap(), "cudafit: conclusion");
    }
}
