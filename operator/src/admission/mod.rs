//! The webhooks. Whatever goes wrong here, the API server lets the object through.

mod pods;
mod workloads;

use crate::{
    decide::Decision,
    images::{Patience, Unread},
    inventory::Snapshot,
    operator::Operator,
};
use axum::{Json, extract::State};
use cudafit_cluster::{Demand, Mode, names};
use cudafit_text as text;
use k8s_openapi::api::core::v1::Pod;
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
const WAIT: Duration = Duration::from_secs(2);

/// The API server cuts warnings short beyond 4096 characters in all.
const MAX_WARNINGS: usize = 12;
const MAX_WARNING_BYTES: usize = 320;

enum Outcome {
    Allowed,
    Steered(json_patch::Patch),
    Gated(json_patch::Patch),
    Rejected(String),
}

/// One request, as the steps that decide it see it.
struct Review<'a> {
    operator: &'a Operator,
    namespace: &'a str,
    mode: Mode,
    snapshot: Arc<Snapshot>,
    arrived: Instant,
    until: Instant,
    is_dry_run: bool,
    warnings: Vec<String>,
}

impl<'a> Review<'a> {
    fn new<K: Resource>(operator: &'a Operator, request: &'a AdmissionRequest<K>) -> Self {
        let namespace = request.namespace.as_deref().unwrap_or_default();
        Self {
            mode: operator.mode_in(namespace),
            snapshot: operator.inventory.snapshot(),
            arrived: Instant::now(),
            until: Instant::now() + WAIT,
            is_dry_run: request.dry_run,
            warnings: Vec::new(),
            operator,
            namespace,
        }
    }

    /// An answer that `would_reject` rests on names resolved after the request arrived: a tag may just have been fixed.
    async fn decide(
        &self,
        demand: &Demand,
        would_reject: impl Fn(&Decision) -> bool,
    ) -> Result<Arc<Decision>, Unread> {
        let decide = |resolved_after| {
            let patience = Patience {
                until: self.until,
                resolved_after,
                may_scan: !self.is_dry_run,
            };
            self.operator
                .decider
                .decide(self.namespace, demand, &self.snapshot, patience)
        };
        match decide(None).await? {
            decision if would_reject(&decision) => decide(Some(self.arrived)).await,
            decision => Ok(decision),
        }
    }

    /// A warning is one line.
    fn warn(&mut self, message: &str) {
        let lines = message
            .lines()
            .map(|line| format!("cudafit: {}", text::printable(line)));
        self.warnings
            .extend(lines.map(|line| text::shorten(&line, MAX_WARNING_BYTES).into_owned()));
    }

    fn warn_of_mistakes(&mut self, demand: &Demand) {
        demand
            .mistakes
            .iter()
            .for_each(|mistake| self.warn(mistake));
        if let Some(label) = self
            .snapshot
            .modes
            .get(self.namespace)
            .filter(|label| label.parse::<Mode>().is_err())
        {
            self.warn(&format!(
                "the namespace's label {}={label} is no mode, so pods are at most audited",
                names::MODE
            ));
        }
    }

    fn answer<K: Resource>(
        mut self,
        webhook: &'static str,
        request: &AdmissionRequest<K>,
        outcome: Outcome,
    ) -> Answer {
        let allowed = AdmissionResponse::from(request);
        let patched = |patch| {
            allowed
                .clone()
                .with_patch(patch)
                .unwrap_or_else(|_| allowed.clone())
        };
        let (label, mut response) = match outcome {
            Outcome::Allowed => (
                if self.warnings.is_empty() {
                    "allowed"
                } else {
                    "warned"
                },
                allowed,
            ),
            Outcome::Steered(patch) => ("steered", patched(patch)),
            Outcome::Gated(patch) => ("gated", patched(patch)),
            Outcome::Rejected(reason) => {
                tracing::info!(
                    namespace = self.namespace,
                    name = request.name,
                    reason,
                    "rejected"
                );
                let mut response = allowed.deny(reason);
                (response.result.code, response.result.reason) = (403, "Forbidden".to_owned());
                ("rejected", response)
            }
        };
        self.warnings.truncate(MAX_WARNINGS);
        response.warnings = Some(self.warnings).filter(|warnings| !warnings.is_empty());
        let metrics = &self.operator.metrics;
        metrics
            .admissions
            .get_or_create(&[("webhook", webhook), ("outcome", label)])
            .inc();
        metrics
            .admission_seconds
            .observe(self.arrived.elapsed().as_secs_f64());
        Json(response.into_review())
    }
}

type Answer = Json<AdmissionReview<DynamicObject>>;

macro_rules! webhook {
    ($handler:ident, $label:literal, $kind:ty, $decide:path) => {
        pub(crate) async fn $handler(
            State(operator): State<Arc<Operator>>,
            Json(review): Json<AdmissionReview<$kind>>,
        ) -> Answer {
            let Ok::<AdmissionRequest<$kind>, _>(request) = review.try_into() else {
                return Json(
                    AdmissionResponse::invalid("the review holds no request").into_review(),
                );
            };
            let mut review = Review::new(&operator, &request);
            let outcome = if review.mode == Mode::Off {
                None
            } else {
                $decide(&mut review, &request).await
            };
            review.answer($label, &request, outcome.unwrap_or(Outcome::Allowed))
        }
    };
}

webhook!(mutate_pod, "mutate", Pod, pods::mutate);
webhook!(validate_pod, "validate", Pod, pods::validate);
webhook!(
    validate_workload,
    "workload",
    DynamicObject,
    workloads::validate
);
