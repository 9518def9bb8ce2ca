//! The controllers that are known to recreate an evicted pod, and what an eviction costs each.

use super::eviction::{Spared, require};
use k8s_openapi::{
    api::{
        apps::v1::{ReplicaSet, StatefulSet},
        batch::v1::{Job, PodFailurePolicyRule},
        core::v1::{Pod, PodTemplateSpec, ReplicationController},
    },
    apimachinery::pkg::apis::meta::v1::OwnerReference,
};
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, DynamicObject},
};
use serde::Deserialize;

pub(super) struct Owner {
    reference: OwnerReference,
    template: PodTemplateSpec,
    job: Option<Job>,
}

impl Owner {
    pub(super) async fn get(
        client: &Client,
        namespace: &str,
        reference: &OwnerReference,
    ) -> Result<Self, Spared> {
        let known = [
            ApiResource::erase::<ReplicaSet>(&()),
            ApiResource::erase::<StatefulSet>(&()),
            ApiResource::erase::<Job>(&()),
            ApiResource::erase::<ReplicationController>(&()),
        ];
        let kind = known
            .iter()
            .find(|kind| kind.api_version == reference.api_version && kind.kind == reference.kind);
        let kind = kind.ok_or("its kind of controller is not known to recreate pods")?;
        let is_gone = "its controller is gone";
        require(
            cudafit_cluster::names::is_object_name(&reference.name),
            is_gone,
        )?;
        let api: Api<DynamicObject> = Api::namespaced_with(client.clone(), namespace, kind);
        let owner = api.get_opt(&reference.name).await?.ok_or(is_gone)?;
        require(
            owner.uid().as_ref() == Some(&reference.uid)
                && owner.metadata.deletion_timestamp.is_none(),
            is_gone,
        )?;
        let unreadable = "its controller cannot be read";
        Ok(Self {
            reference: OwnerReference {
                block_owner_deletion: None,
                ..reference.clone()
            },
            template: Deserialize::deserialize(&owner.data["spec"]["template"])
                .map_err(|_| unreadable)?,
            job: (kind.kind == "Job")
                .then(|| owner.try_parse())
                .transpose()
                .map_err(|_| unreadable)?,
        })
    }

    /// The pod that it would create next.
    pub(super) fn replacement(&self, evicted: &Pod) -> Pod {
        let PodTemplateSpec { metadata, mut spec } = self.template.clone();
        let mut metadata = metadata.unwrap_or_default();
        (metadata.name, metadata.generate_name) = (None, Some(format!("{}-", self.reference.name)));
        metadata.owner_references = Some(vec![self.reference.clone()]);
        // A StatefulSet adds a volume for each of its claim templates.
        if let Some(volumes) = spec
            .as_mut()
            .map(|spec| spec.volumes.get_or_insert_default())
        {
            let claimed = evicted
                .spec
                .iter()
                .flat_map(|spec| spec.volumes.iter().flatten());
            let added = claimed.filter(|volume| volume.persistent_volume_claim.is_some());
            let added: Vec<_> = added
                .filter(|volume| volumes.iter().all(|own| own.name != volume.name))
                .cloned()
                .collect();
            volumes.extend(added);
        }
        Pod {
            metadata,
            spec,
            status: None,
        }
    }

    /// `recent` evictions may not be in its status yet.
    pub(super) fn can_spare(&self, pod: &Pod, recent: usize) -> Result<(), Spared> {
        let Some(job) = &self.job else { return Ok(()) };
        require(
            survives_eviction(job, pod, recent),
            "that could fail its Job",
        )
    }
}

fn survives_eviction(job: &Job, pod: &Pod, recent: usize) -> bool {
    let (spec, status) = (
        job.spec.clone().unwrap_or_default(),
        job.status.clone().unwrap_or_default(),
    );
    // A work queue starts no more pods once one has succeeded.
    if spec.completions.is_none() && status.succeeded > Some(0) {
        return false;
    }
    let is_about_disruption = |rule: &PodFailurePolicyRule| {
        let mut patterns = rule.on_pod_conditions.iter().flatten();
        patterns.any(|pattern| pattern.type_ == "DisruptionTarget" && pattern.status != "False")
    };
    // The first rule that matches decides, and any rule on exit codes may match a pod that is killed.
    let mut is_counted = false;
    for rule in spec
        .pod_failure_policy
        .iter()
        .flat_map(|policy| &policy.rules)
    {
        match rule.action.as_str() {
            "Ignore" if is_about_disruption(rule) && !is_counted => return true,
            "Ignore" => {}
            "Count" => is_counted = true,
            _ => return false,
        }
        if is_about_disruption(rule) {
            break;
        }
    }
    let of_index = pod
        .annotations()
        .get("batch.kubernetes.io/job-index-failure-count")
        .and_then(|n| n.parse().ok());
    let uncounted = status
        .uncounted_terminated_pods
        .and_then(|pods| pods.failed)
        .map_or(0, |failed| failed.len());
    let failures =
        i64::from(status.failed.unwrap_or(0)) + i64::from(status.terminating.unwrap_or(0));
    spec.backoff_limit_per_index
        .is_none_or(|limit| of_index.unwrap_or(0) < limit)
        && failures + ((uncounted + recent) as i64) < spec.backoff_limit.unwrap_or(6).into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{from_value, json};

    #[test]
    fn a_job_is_spared_if_one_more_failure_could_end_it() {
        let ignore = json!({ "action": "Ignore", "onPodConditions": [{ "type": "DisruptionTarget", "status": "True" }] });
        let fail =
            json!({ "action": "FailJob", "onExitCodes": { "operator": "NotIn", "values": [0] } });
        let policy = |rules| json!({ "backoffLimit": 0, "podFailurePolicy": { "rules": rules } });
        for (mut spec, status, recent, survives) in [
            (json!({}), json!({}), 0, true),
            (json!({ "backoffLimit": 0 }), json!({}), 0, false),
            (
                json!({ "backoffLimit": 2 }),
                json!({ "failed": 1 }),
                0,
                true,
            ),
            (
                json!({ "backoffLimit": 2 }),
                json!({ "failed": 1 }),
                1,
                false,
            ),
            (
                json!({ "backoffLimit": 2 }),
                json!({ "failed": 1, "terminating": 1 }),
                0,
                false,
            ),
            (
                json!({ "backoffLimit": 9, "backoffLimitPerIndex": 0 }),
                json!({}),
                0,
                false,
            ),
            (json!({}), json!({ "succeeded": 1 }), 0, false),
            (policy(json!([ignore, fail])), json!({}), 0, true),
            (policy(json!([fail, ignore])), json!({}), 0, false),
        ] {
            spec["template"] = json!({});
            let job = from_value(json!({ "spec": spec, "status": status })).unwrap();
            assert_eq!(
                survives_eviction(&job, &Pod::default(), recent),
                survives,
                "{spec} {status} {recent}"
            );
        }
    }
}
