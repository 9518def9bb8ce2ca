//! The controllers that are known to recreate an evicted pod, and what an eviction costs each.

use super::notice::Spared;
use k8s_openapi::{
    api::{
        apps::v1::{ReplicaSet, StatefulSet},
        batch::v1::{Job, JobStatus, PodFailurePolicy, PodFailurePolicyRule},
        core::v1::{Pod, PodSpec, PodTemplateSpec, ReplicationController},
    },
    apimachinery::pkg::apis::meta::v1::OwnerReference,
};
use kube::{
    ResourceExt,
    api::{ApiResource, DynamicObject},
};
use serde::Deserialize;

/// The API server's own, for a Job that sets none.
const DEFAULT_BACKOFF_LIMIT: i32 = 6;

const INDEX_FAILURES: &str = "batch.kubernetes.io/job-index-failure-count";

#[derive(Debug)]
pub struct Owner {
    reference: OwnerReference,
    template: PodTemplateSpec,
    job: Option<Job>,
}

impl Owner {
    /// Where to get the object that [`Owner::new`] needs.
    pub fn resource(reference: &OwnerReference) -> Result<ApiResource, Spared> {
        let known = [
            ApiResource::erase::<ReplicaSet>(&()),
            ApiResource::erase::<StatefulSet>(&()),
            ApiResource::erase::<Job>(&()),
            ApiResource::erase::<ReplicationController>(&()),
        ];
        let found = known
            .into_iter()
            .find(|it| it.api_version == reference.api_version && it.kind == reference.kind);
        found.ok_or(Spared::UnknownController)
    }

    /// `object` is what has the reference's name now.
    pub fn new(reference: &OwnerReference, object: Option<DynamicObject>) -> Result<Self, Spared> {
        let object = object.ok_or(Spared::ControllerGone)?;
        if object.uid().as_ref() != Some(&reference.uid)
            || object.metadata.deletion_timestamp.is_some()
        {
            return Err(Spared::ControllerGone);
        }
        let template = PodTemplateSpec::deserialize(&object.data["spec"]["template"]);
        let mut owner = Self {
            // Setting that would need a right on the owner.
            reference: OwnerReference {
                block_owner_deletion: None,
                ..reference.clone()
            },
            template: template.map_err(|_| Spared::ControllerUnreadable)?,
            job: None,
        };
        if reference.kind == "Job" {
            owner.job = Some(
                object
                    .try_parse()
                    .map_err(|_| Spared::ControllerUnreadable)?,
            );
        }
        Ok(owner)
    }

    pub(super) fn uid(&self) -> &str {
        &self.reference.uid
    }

    /// The pod that it would create next.
    pub(super) fn replacement(&self, evicted: &Pod) -> Pod {
        let PodTemplateSpec { metadata, mut spec } = self.template.clone();
        let mut metadata = metadata.unwrap_or_default();
        metadata.name = None;
        metadata.generate_name = Some(format!("{}-", self.reference.name));
        metadata.owner_references = Some(vec![self.reference.clone()]);
        if let (Some(spec), Some(evicted)) = (&mut spec, &evicted.spec) {
            add_claimed_volumes(spec, evicted);
        }
        Pod {
            metadata,
            spec,
            status: None,
        }
    }

    /// `recent` evictions may not be in its status yet.
    pub(super) fn survives_eviction(&self, pod: &Pod, recent: usize) -> bool {
        self.job
            .as_ref()
            .is_none_or(|job| job_survives(job, pod, recent))
    }
}

/// A StatefulSet adds a volume for each of its claim templates.
fn add_claimed_volumes(spec: &mut PodSpec, evicted: &PodSpec) {
    let volumes = spec.volumes.get_or_insert_default();
    for volume in evicted.volumes.iter().flatten() {
        if volume.persistent_volume_claim.is_some()
            && volumes.iter().all(|own| own.name != volume.name)
        {
            volumes.push(volume.clone());
        }
    }
}

/// What a Job's failure policy makes of an evicted pod.
enum Cost {
    Ignored,
    Counted,
    MayFailJob,
}

fn job_survives(job: &Job, pod: &Pod, recent: usize) -> bool {
    let spec = job.spec.clone().unwrap_or_default();
    let status = job.status.clone().unwrap_or_default();
    // A work queue starts no more pods once one has succeeded.
    if spec.completions.is_none() && status.succeeded > Some(0) {
        return false;
    }
    match spec
        .pod_failure_policy
        .as_ref()
        .map_or(Cost::Counted, cost_under)
    {
        Cost::Ignored => true,
        Cost::MayFailJob => false,
        Cost::Counted => {
            let of_index = pod
                .annotations()
                .get(INDEX_FAILURES)
                .and_then(|count| count.parse().ok());
            let index_may_fail = spec
                .backoff_limit_per_index
                .is_none_or(|limit| of_index.unwrap_or(0) < limit);
            let limit = spec.backoff_limit.unwrap_or(DEFAULT_BACKOFF_LIMIT);
            index_may_fail && failures(&status) + (recent as i64) < limit.into()
        }
    }
}

/// The first rule that matches decides, and any rule on exit codes may match a pod that is killed.
fn cost_under(policy: &PodFailurePolicy) -> Cost {
    let mut may_be_counted = false;
    for rule in &policy.rules {
        match rule.action.as_str() {
            "Ignore" if is_about_disruption(rule) && !may_be_counted => return Cost::Ignored,
            "Ignore" => {}
            "Count" => may_be_counted = true,
            _ => return Cost::MayFailJob,
        }
        if is_about_disruption(rule) {
            break;
        }
    }
    Cost::Counted
}

fn is_about_disruption(rule: &PodFailurePolicyRule) -> bool {
    let mut patterns = rule.on_pod_conditions.iter().flatten();
    patterns.any(|pattern| pattern.type_ == "DisruptionTarget" && pattern.status != "False")
}

/// With those that are yet to be counted.
fn failures(status: &JobStatus) -> i64 {
    let uncounted = status
        .uncounted_terminated_pods
        .as_ref()
        .and_then(|pods| pods.failed.as_ref());
    i64::from(status.failed.unwrap_or(0))
        + i64::from(status.terminating.unwrap_or(0))
        + uncounted.map_or(0, Vec::len) as i64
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
                job_survives(&job, &Pod::default(), recent),
                survives,
                "{spec} {status} {recent}"
            );
        }
    }
}
