//! One admission request: what is gathered for its plan, and how the answer is written.

use super::rehearsal::{Reception, Rehearsals, is_rehearsal};
use crate::{
    gating::Gating,
    history::{History, Source},
    images::Patience,
    judging::{Judges, Placement, Subject, judged},
    metrics::Metrics,
    watch::{Snapshot, Snapshots},
};
use cudafit_cluster::{
    decode::Decoded,
    history::entries,
    kueue::Workload,
    names,
    plan::{
        Situation, Unread,
        admission::{Objection, Question, Validation},
    },
    pod::{Controller, GpuRequest},
    policy::{Mode, Policy, parse_deadline},
};
use cudafit_text as text;
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Resource,
    core::{
        DynamicObject,
        admission::{AdmissionRequest, AdmissionResponse, AdmissionReview, Operation},
    },
};
use std::{sync::Arc, time::Duration};
use tokio::time::{Instant, timeout_at};

/// The longest that a request waits for registries.
pub(super) const WAIT: Duration = Duration::from_secs(2);

/// The same for everything. The API server gives a webhook 5 s.
const WAIT_IN_ALL: Duration = Duration::from_secs(4);

/// Beyond 4096 characters in all, the API server cuts each warning to 256.
const MAX_WARNINGS: usize = 16;
const MAX_WARNINGS_PER_MESSAGE: usize = 12;
const MAX_WARNING_BYTES: usize = 600;

pub(crate) struct Webhooks {
    pub(crate) policy: Arc<Policy>,
    pub(crate) snapshots: Snapshots,
    pub(crate) judges: Arc<Judges>,
    pub(crate) gating: Arc<Gating>,
    pub(crate) rehearsals: Rehearsals,
    pub(crate) metrics: Arc<Metrics>,
    pub(crate) history: Arc<History>,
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
    Restored(json_patch::Patch),
    Rejected(String),
}

impl Response {
    pub(super) fn warning(text: impl ToString) -> Self {
        Self {
            outcome: Outcome::Allowed,
            warnings: vec![text.to_string()],
        }
    }
}

impl From<Outcome> for Response {
    fn from(outcome: Outcome) -> Self {
        Self {
            outcome,
            warnings: Vec::new(),
        }
    }
}

pub(super) struct Placed {
    pub(super) placement: Result<Arc<Placement>, Unread>,
    /// `false` for a rejection that rests on what the registry said up to `scans.rememberTags` ago.
    is_confirmed: bool,
}

impl Placed {
    fn current(placement: Result<Arc<Placement>, Unread>) -> Self {
        Self {
            placement,
            is_confirmed: true,
        }
    }

    /// A gated pod is held instead, which loses nothing. An attached report may have been corrected long ago.
    fn bears_rejection(&self, is_gated: bool) -> bool {
        let is_attached = self
            .placement
            .as_ref()
            .is_ok_and(|it| it.has_attached_report);
        self.is_confirmed || !(is_gated || is_attached)
    }
}

pub(super) struct Review<'a, K: Resource> {
    webhooks: &'a Webhooks,
    pub(super) request: AdmissionRequest<Decoded<K>>,
    snapshot: Arc<Snapshot>,
    arrived: Instant,
}

impl<'a, K: Resource> Review<'a, K> {
    pub(super) fn new(webhooks: &'a Webhooks, body: AdmissionReview<Decoded<K>>) -> Option<Self> {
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

    /// `None` if it cannot be read.
    pub(super) fn object(&self) -> Option<&K> {
        self.request.object.as_ref()?.ok()
    }

    pub(super) fn old_object(&self) -> Option<&K> {
        self.request.old_object.as_ref()?.ok()
    }

    pub(super) fn is_update(&self) -> bool {
        self.request.operation == Operation::Update
    }

    pub(super) fn warning_of_unreadable(&self) -> Option<Response> {
        let unreadable = self.request.object.as_ref()?.0.as_ref().err()?;
        Some(Response::warning(format!(
            "it is neither judged nor steered, because it cannot be read: {}",
            unreadable.problem
        )))
    }

    pub(super) fn may_gate(&self) -> bool {
        self.webhooks.gating.is_on_in(self.namespace())
    }

    pub(super) async fn rehearse(&self, pod: &Pod, patch: &json_patch::Patch) -> Reception {
        let rehearsals = &self.webhooks.rehearsals;
        let until = self.arrived + WAIT_IN_ALL;
        rehearsals
            .reception(self.namespace(), pod, patch, until)
            .await
    }

    /// The leader asks for the scans that pods need, and stops them when the pods are gone. A workload's scan is started
    /// here, so that it may be done before its first pod comes. So is a pod's while there is no able leader.
    fn scan_ahead(&self, request: &GpuRequest) {
        let is_left_to_leader = self.request.kind.kind == "Pod" && self.may_gate();
        if self.request.dry_run || is_left_to_leader {
            return;
        }
        let Webhooks { judges, policy, .. } = self.webhooks;
        judges.scan_ahead(
            self.namespace(),
            request,
            &self.snapshot,
            policy.scans.deadline,
        );
    }

    /// `None` in a namespace where cudafit is off, and for our own rehearsals.
    pub(super) fn situation(&self, node: Option<&str>) -> Option<Situation<'_>> {
        let situation = self
            .snapshot
            .situation(&self.webhooks.policy, self.namespace(), node);
        if situation.mode == Mode::Off || is_rehearsal(&self.request) {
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
        node: Option<&str>,
        wait: Duration,
        would_reject: impl Fn(&Placement) -> bool,
    ) -> Placed {
        let mut subject = Subject {
            namespace: self.namespace(),
            request,
            node,
            snapshot: &self.snapshot,
            patience: Patience::at_admission(self.arrived + wait),
        };
        let remembered = match self.webhooks.judges.place(subject).await {
            Ok(placement) if would_reject(&placement) => placement,
            other => return Placed::current(other),
        };
        subject.patience.asked_after = Some(self.arrived);
        match self.webhooks.judges.place(subject).await {
            // Unless the name now stands for another image, the registry has said nothing against the proof.
            Err(unread) if unread.digest().is_none() => Placed {
                placement: Ok(remembered),
                is_confirmed: false,
            },
            other => Placed::current(other),
        }
    }

    /// What is not known in time is left to the leader.
    pub(super) async fn steer_workload(&self, workload: &Workload) -> json_patch::Patch {
        let Webhooks { judges, policy, .. } = self.webhooks;
        let patience = Patience::at_admission(self.arrived + WAIT);
        let steering = judges.steer_workload(workload, &self.snapshot, policy, patience);
        let until = self.arrived + WAIT_IN_ALL;
        let (patch, _) = timeout_at(until, steering).await.unwrap_or_default();
        patch
    }

    pub(super) async fn validate(
        &self,
        question: &Question,
        situation: &Situation<'_>,
        is_gated: bool,
    ) -> Response {
        // The mutating webhook has waited already for a pod that it gated, but perhaps on another replica.
        let wait = if is_gated && !question.may_reject {
            Duration::ZERO
        } else {
            WAIT
        };
        let node = situation.node.map(|node| node.place.name.as_str());
        let placed = self.place(&question.request, node, wait, |placement| {
            question.may_reject
                && matches!(
                    question.answer(Ok(&placement.judged), situation),
                    Validation::Reject(_)
                )
        });
        let placed = placed.await;
        if placed.placement.is_err() {
            self.scan_ahead(&question.request);
        }
        let mut response = Response::default();
        match question.answer(judged(&placed.placement), situation) {
            Validation::Allow => {}
            Validation::Reject(objection) if placed.bears_rejection(is_gated) => {
                self.note_rejection(&objection, &placed, &question.request);
                response.outcome = Outcome::Rejected(objection.rejection().to_string())
            }
            Validation::Warn(objection) | Validation::Reject(objection) => response
                .warnings
                .push(question.warning(&objection).to_string()),
        }
        response
    }

    fn note_rejection(&self, objection: &Objection, placed: &Placed, request: &GpuRequest) {
        let (Ok(placement), Some(object)) = (&placed.placement, self.object()) else {
            return;
        };
        if self.request.dry_run {
            return;
        }
        let metadata = object.meta();
        let controller = Controller::of(metadata);
        // Each attempt has another generated name.
        let name = metadata.generate_name.as_ref().or(metadata.name.as_ref());
        let source = Source {
            namespace: self.namespace(),
            kind: &self.request.kind.kind,
            name: name.map_or("", String::as_str),
            controller: controller.as_ref(),
            request,
        };
        if let Some(entry) = entries::of_rejection(objection, &placement.judged) {
            self.webhooks.history.note(source, entry);
        }
    }

    /// What is wrong with the annotations, and with the namespace's labels.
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
        if let Some(label) = self.snapshot.deadline_label(self.namespace())
            && parse_deadline(label).is_none()
        {
            let key = names::DEADLINE;
            mistakes.push(format!(
                "the namespace's label {key}={label} is no time such as 30s or 5m, so it does not count"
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
            Outcome::Restored(patch) => ("restored", patched(allowed, patch)),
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
        if is_rehearsal(&self.request) {
            return answer.into_review();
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
    let lines = messages
        .iter()
        .flat_map(|message| message.lines().take(MAX_WARNINGS_PER_MESSAGE))
        .take(MAX_WARNINGS)
        .map(|line| format!("cudafit: {}", text::printable(line)));
    lines
        .map(|line| text::shorten(&line, MAX_WARNING_BYTES).into_owned())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_warning_keeps_what_will_happen_and_leaves_room_for_the_next() {
        let long = "It is held".to_owned() + &"\ncause".repeat(20);
        let lines = warning_lines(&[long, "a mistake".to_owned()]);
        assert_eq!(lines[0], "cudafit: It is held");
        assert_eq!(lines[MAX_WARNINGS_PER_MESSAGE..], ["cudafit: a mistake"]);
    }
}
