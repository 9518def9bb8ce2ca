//! Writes a plan to its pod: the condition, the steering, the removal of our gate, and events.

use super::watch::{WatchedPod, summary_of};
use crate::{controllers::events, judging::Placement};
use cudafit_cluster::{
    Interner,
    condition::{Condition, EventReason, PodReason},
    plan::{Action, Notice, Plan},
    pod,
    policy::Policy,
};
use k8s_openapi::{
    api::core::v1::{ObjectReference, Pod},
    jiff::Timestamp,
};
use kube::{
    Api, Client, Resource,
    api::{Patch, PatchParams},
};
use serde_json::json;
use std::time::Duration;

pub(super) struct PodWriter<'a> {
    client: &'a Client,
    policy: &'a Policy,
    pub(super) pod: &'a WatchedPod,
}

impl<'a> PodWriter<'a> {
    pub(super) fn new(client: &'a Client, policy: &'a Policy, pod: &'a WatchedPod) -> Self {
        Self {
            client,
            policy,
            pod,
        }
    }

    pub(super) fn api(&self) -> Api<Pod> {
        Api::namespaced(self.client.clone(), self.pod.namespace())
    }

    /// Returns when to plan again. `placement` is what the plan was made from, if the pod has one.
    pub(super) async fn apply(
        &self,
        plan: Plan,
        placement: Option<&Placement>,
    ) -> kube::Result<Option<Duration>> {
        match plan.action {
            Action::Nothing => {}
            Action::Mark(notice) => self.mark(&notice.condition()).await?,
            Action::Release(notice) => self.release(notice, None).await?,
            Action::SteerAndRelease(notice) => self.release(notice, placement).await?,
        }
        Ok(plan.again_after)
    }

    /// The whole pod, unless it has changed since it was planned for. The watch then brings another reconcile.
    pub(super) async fn get_unchanged(&self) -> kube::Result<Option<Pod>> {
        let Some(pod) = self.api().get_opt(self.pod.name()).await? else {
            return Ok(None);
        };
        let summary = summary_of(&pod, self.policy, &mut Interner::default());
        if summary.as_ref() == Some(&self.pod.summary) {
            Ok(Some(pod))
        } else {
            Ok(None)
        }
    }

    async fn mark(&self, condition: &Condition<PodReason>) -> kube::Result<()> {
        if self.pod.summary.condition.as_ref() == Some(condition)
            || self.get_unchanged().await?.is_none()
        {
            return Ok(());
        }
        self.write_condition(condition).await?;
        if condition.is_news_after(self.pod.summary.condition.as_ref()) {
            self.record(EventReason::Pod(condition.reason), &condition.message)
                .await;
        }
        Ok(())
    }

    async fn release(&self, planned: Notice, steering: Option<&Placement>) -> kube::Result<()> {
        let Some(pod) = self.get_unchanged().await? else {
            return Ok(());
        };
        let notice = match self.ungate(&pod, steering).await {
            Ok(()) => planned,
            // Some policy of the cluster forbids the change. The pod must not be left gated for that.
            Err(kube::Error::Api(status))
                if steering.is_some() && matches!(status.code, 400 | 403 | 422) =>
            {
                self.ungate(&pod, None).await?;
                Notice::NotSteered(status.message)
            }
            Err(error) => return Err(error),
        };
        let condition = notice.condition();
        self.record(EventReason::Pod(condition.reason), &condition.message)
            .await;
        self.write_condition(&condition).await
    }

    async fn ungate(&self, pod: &Pod, steering: Option<&Placement>) -> kube::Result<()> {
        let mut patch = pod::patch::ungate(pod);
        if let Some(placement) = steering {
            patch.0.extend(placement.patch(pod, self.policy).0);
        }
        self.api()
            .patch(
                self.pod.name(),
                &PatchParams::default(),
                &Patch::<()>::Json(patch),
            )
            .await?;
        Ok(())
    }

    async fn write_condition(&self, condition: &Condition<PodReason>) -> kube::Result<()> {
        let summary = &self.pod.summary;
        let mut patch = condition.patch_for_pod(summary.condition.as_ref(), Timestamp::now());
        // With the UID, it cannot land on a new pod of the same name.
        patch["metadata"] = json!({ "uid": summary.uid });
        self.api()
            .patch_status(
                self.pod.name(),
                &PatchParams::default(),
                &Patch::Strategic(patch),
            )
            .await?;
        Ok(())
    }

    pub(super) async fn record(&self, reason: EventReason, message: &str) {
        let about = ObjectReference {
            uid: Some(self.pod.summary.uid.clone()),
            ..self.pod.object_ref(&())
        };
        events::record(self.client, about, reason, message).await;
    }
}
