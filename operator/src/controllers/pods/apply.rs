//! Writes a plan to its pod: the condition and events.

use super::watch::WatchedPod;
use crate::{controllers::events, judging::Placement};
use cudafit_cluster::{
    Interner,
    condition::{Condition, EventReason, PodReason},
    decode::Decoded,
    names,
    plan::{Action, Plan, Situation},
    pod::{self, HeldFor, PodSummary},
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
    pub(super) policy: &'a Policy,
    pub(super) pod: &'a WatchedPod,
    /// It is older than its deadline.
    pub(super) is_overdue: bool,
}

impl<'a> PodWriter<'a> {
    pub(super) fn new(client: &'a Client, pod: &'a WatchedPod, situation: &Situation<'a>) -> Self {
        Self {
            client,
            policy: situation.policy,
            pod,
            is_overdue: pod.summary.age(situation.now) >= situation.deadline_of(&pod.summary),
        }
    }

    pub(super) fn api(&self) -> Api<Decoded<Pod>> {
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
            Action::Hold(notice, held_for) => {
                self.mark(&notice.condition()).await?;
                self.note_proof(&held_for).await;
            }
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
        let summary = PodSummary::of_stored(&pod, self.policy, &mut Interner::default());
        if !summary.is_some_and(|it| it.is_as(&self.pod.summary)) {
            return Ok(None);
        }
        Ok(Some(
            pod.0.unwrap_or_else(|unreadable| pod::outline(&unreadable)),
        ))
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

    /// If this fails the pod is still held, and the next plan asks for it again.
    async fn note_proof(&self, held_for: &HeldFor) {
        let summary = &self.pod.summary;
        if summary.held_for.as_deref() == Some(held_for) {
            return;
        }
        let annotations = json!({ names::HELD_FOR: held_for.text() });
        let patch = json!({ "metadata": { "uid": summary.uid, "annotations": annotations } });
        let api = self.api();
        if let Err(error) = api
            .patch(
                self.pod.name(),
                &PatchParams::default(),
                &Patch::Merge(patch),
            )
            .await
        {
            tracing::debug!(%error, "cannot note what the pod is held for");
        }
    }

    pub(super) async fn write_condition(
        &self,
        condition: &Condition<PodReason>,
    ) -> kube::Result<()> {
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
