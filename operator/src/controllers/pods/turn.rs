//! One turn for one pod: what it may look at, and the ways in which it writes.

use super::view::{Condition, PodView};
use crate::{
    controllers::events,
    decide::Decision,
    images::{Patience, Unread},
    inventory::Snapshot,
    operator::Operator,
};
use cudafit_cluster::{Demand, Mode, names};
use k8s_openapi::{
    api::core::v1::{ObjectReference, Pod},
    jiff::Timestamp,
};
use kube::{
    Api,
    api::{Patch, PatchParams},
};
use serde_json::json;
use std::{sync::Arc, time::Duration};

/// The turns of a pod that nobody is waiting for: while its image is read, and after that has failed.
pub(super) const POLL: Duration = Duration::from_secs(1);
pub(super) const AFTER_FAILURE: Duration = Duration::from_secs(600);

pub(super) struct Turn<'a> {
    pub(super) operator: &'a Operator,
    pub(super) namespace: &'a str,
    pub(super) name: &'a str,
    pub(super) view: &'a PodView,
    pub(super) mode: Mode,
    pub(super) snapshot: Arc<Snapshot>,
}

impl<'a> Turn<'a> {
    pub(super) fn new(operator: &'a Operator, key: &'a str, view: &'a PodView) -> Self {
        let (namespace, name) = key.split_once('/').unwrap_or_default();
        Self {
            operator,
            namespace,
            name,
            view,
            mode: operator.mode_in(namespace),
            snapshot: operator.inventory.snapshot(),
        }
    }

    pub(super) fn api(&self) -> Api<Pod> {
        Api::namespaced(self.operator.client.clone(), self.namespace)
    }

    /// `None` if the pod is not to be judged.
    pub(super) fn demand(&self) -> Option<&Demand> {
        self.view
            .demand
            .as_deref()
            .filter(|_| self.mode > Mode::Off)
    }

    pub(super) async fn decide(&self, demand: &Demand) -> Result<Arc<Decision>, Unread> {
        self.operator
            .decider
            .decide(self.namespace, demand, &self.snapshot, Patience::none())
            .await
    }

    /// The whole pod, unless it has changed since the view was taken. The watch then brings another turn.
    pub(super) async fn whole(&self) -> kube::Result<Option<Pod>> {
        let is_unchanged = |pod: &Pod| {
            PodView::of(pod, self.operator.config.allow_annotations).as_ref() == Some(self.view)
        };
        Ok(self.api().get_opt(self.name).await?.filter(is_unchanged))
    }

    /// Sets the condition, with an event, unless the pod has it already.
    pub(super) async fn mark(
        &self,
        fits: Option<bool>,
        reason: &str,
        message: &str,
    ) -> kube::Result<()> {
        let wanted = Condition {
            fits,
            reason: reason.to_owned(),
            message: message.to_owned(),
        };
        if self.view.condition.as_ref() != Some(&wanted) && self.whole().await?.is_some() {
            self.write_condition(&wanted).await?;
            // A message counts nodes, so it changes more often than anyone wants to be told.
            if self
                .view
                .condition
                .as_ref()
                .is_none_or(|before| before.reason != reason)
            {
                self.event(
                    fits == Some(false) || reason == "ScanFailed",
                    reason,
                    message,
                )
                .await;
            }
        }
        Ok(())
    }

    /// Takes back an earlier objection.
    pub(super) async fn clear(&self) -> kube::Result<()> {
        match &self.view.condition {
            Some(condition) if condition.fits != Some(true) => {
                self.mark(Some(true), "Fits", "Nothing stands against it now.")
                    .await
            }
            _ => Ok(()),
        }
    }

    pub(super) async fn write_condition(
        &self,
        Condition {
            fits,
            reason,
            message,
        }: &Condition,
    ) -> kube::Result<()> {
        let status = fits.map_or("Unknown", |fits| if fits { "True" } else { "False" });
        let mut condition = json!({ "type": names::COMPATIBLE, "status": status, "reason": reason, "message": message });
        if self
            .view
            .condition
            .as_ref()
            .is_none_or(|before| before.fits != *fits)
        {
            condition["lastTransitionTime"] =
                json!(Timestamp::now().strftime("%FT%TZ").to_string());
        }
        // With the UID, it cannot land on a new pod of the same name.
        let patch = json!({ "metadata": { "uid": self.view.uid }, "status": { "conditions": [condition] } });
        self.api()
            .patch_status(self.name, &PatchParams::default(), &Patch::Strategic(patch))
            .await
            .map(drop)
    }

    pub(super) async fn event(&self, is_warning: bool, reason: &str, message: &str) {
        let about = ObjectReference {
            api_version: Some("v1".to_owned()),
            kind: Some("Pod".to_owned()),
            namespace: Some(self.namespace.to_owned()),
            name: Some(self.name.to_owned()),
            uid: Some(self.view.uid.clone()),
            ..ObjectReference::default()
        };
        events::record(&self.operator.client, about, is_warning, reason, message).await;
    }
}
