//! One reconcile of one pod: gather, plan, apply.

use super::{
    apply::PodWriter,
    eviction::{Attempt, Evictor, Ground},
    watch::WatchedPod,
};
use crate::{
    images::Patience,
    judging::{Judges, Subject, judged},
    metrics::Metrics,
    watch::Snapshots,
};
use cudafit_cluster::{
    condition::EventReason,
    placement::{JudgedContainer, Risk},
    plan::{
        Action, Fate, Notice, OnNode, Plan, ScanFailure, Situation, Spared,
        bound::{self, BoundPlan},
        gated, stranded,
        waiting::{self, WaitingPlan},
    },
    pod::{GpuRequest, Stage},
    policy::Policy,
};
use k8s_openapi::api::core::v1::Pod;
use kube::Client;
use std::{
    sync::Arc,
    time::{Duration, Instant},
};

pub(in crate::controllers) struct Reconciler {
    pub(super) client: Client,
    pub(super) policy: Arc<Policy>,
    pub(super) snapshots: Snapshots,
    pub(super) metrics: Arc<Metrics>,
    judges: Arc<Judges>,
    evictor: Evictor,
    leading_since: Instant,
}

impl Reconciler {
    pub(in crate::controllers) fn new(
        client: Client,
        policy: Arc<Policy>,
        snapshots: Snapshots,
        judges: Arc<Judges>,
        metrics: Arc<Metrics>,
    ) -> Self {
        Self {
            evictor: Evictor::new(client.clone()),
            client,
            policy,
            snapshots,
            metrics,
            judges,
            leading_since: Instant::now(),
        }
    }

    /// Returns when to look at the pod again, if nothing changes before.
    pub(super) async fn reconcile(&self, watched: &WatchedPod) -> kube::Result<Option<Duration>> {
        let pod = &watched.summary;
        let namespace = watched.namespace();
        let node = pod.traits.node.as_deref();
        let snapshot = self.snapshots.borrow().clone();
        let situation = snapshot.situation(&self.policy, namespace, node);
        watched.history.note_plan(&situation);
        let writer = PodWriter::new(&self.client, watched, &situation);

        let Some(request) = situation.request_to_judge(pod) else {
            return writer.apply(Plan::unjudged(pod), None).await;
        };
        let subject = Subject {
            namespace,
            request,
            node,
            snapshot: &snapshot,
            patience: Patience::for_pod(pod),
        };
        if pod.stage() != Stage::Bound {
            let placement = self.judges.place(subject).await;
            if pod.stage() == Stage::Gated {
                let leading_for = self.leading_since.elapsed();
                let plan = gated::plan(pod, request, judged(&placement), &situation, leading_for);
                if is_past_deadline(&plan) {
                    // The pod may be gone before the scan has ended, and the next one would start it again.
                    self.judges.scan_ahead(
                        namespace,
                        request,
                        &snapshot,
                        self.policy.scans.deadline,
                    );
                }
                return writer.apply(plan, placement.as_deref().ok()).await;
            }
            return match waiting::plan(pod, judged(&placement), &situation) {
                WaitingPlan::Stay(plan) => writer.apply(plan, None).await,
                WaitingPlan::Recreate { risk, containers } => {
                    self.recreate(&writer, risk, containers, &situation).await
                }
            };
        }

        let containers = self.judges.containers(subject).await;
        match bound::plan(pod, containers.as_deref(), &situation) {
            BoundPlan::Stay(plan) => writer.apply(plan, None).await,
            BoundPlan::Evict {
                on_node,
                containers,
            } => self.evict(&writer, on_node, containers, &situation).await,
        }
    }

    async fn evict(
        &self,
        writer: &PodWriter<'_>,
        on_node: OnNode,
        containers: &[JudgedContainer],
        situation: &Situation<'_>,
    ) -> kube::Result<Option<Duration>> {
        match self
            .evictor
            .attempt(Ground::ProvenToFail, writer, containers, situation)
            .await?
        {
            Attempt::Evicted => {
                self.metrics.evictions.inc();
                writer
                    .record(EventReason::Evicted, &on_node.to_string())
                    .await;
                Ok(None)
            }
            Attempt::Spared(spared) => writer.apply(bound::spare(on_node, spared), None).await,
            Attempt::ReplacementGated(replacement) => {
                self.have_scanned(writer, &replacement);
                let plan = bound::spare(on_node, Spared::ReplacementNotSteered);
                writer.apply(plan, None).await
            }
            Attempt::PutOff => Ok(Some(bound::RETRY_EVICTION)),
        }
    }

    /// A dry run starts no scan, and the replacement's tag may have moved to an image that nothing has asked about.
    fn have_scanned(&self, writer: &PodWriter<'_>, replacement: &Pod) {
        if let Some(request) = GpuRequest::of_pod(replacement, &self.policy) {
            let snapshot = self.snapshots.borrow().clone();
            let wanted_for = self.policy.scans.deadline;
            self.judges
                .scan_ahead(writer.pod.namespace(), &request, &snapshot, wanted_for);
        }
    }

    async fn recreate(
        &self,
        writer: &PodWriter<'_>,
        risk: Risk,
        containers: &[JudgedContainer],
        situation: &Situation<'_>,
    ) -> kube::Result<Option<Duration>> {
        match self
            .evictor
            .attempt(Ground::Stranded, writer, containers, situation)
            .await?
        {
            Attempt::Evicted => {
                self.metrics.recreations.inc();
                let fate = Fate::Recreated;
                let message = Notice::Stranded { risk, fate }.to_string();
                writer.record(EventReason::Recreated, &message).await;
                Ok(None)
            }
            Attempt::Spared(spared) => writer.apply(stranded::spare(risk, spared), None).await,
            Attempt::ReplacementGated(replacement) => {
                self.have_scanned(writer, &replacement);
                let plan = stranded::spare(risk, Spared::ReplacementNotFree);
                writer.apply(plan, None).await
            }
            Attempt::PutOff => Ok(Some(bound::RETRY_EVICTION)),
        }
    }
}

fn is_past_deadline(plan: &Plan) -> bool {
    matches!(
        plan.action,
        Action::Release(Notice::ScanFailed {
            failure: ScanFailure::PastDeadline { .. },
            ..
        })
    )
}
