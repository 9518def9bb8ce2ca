//! Finds the pod templates in any kind of object, also in one that no API server has checked yet.
//!
//! Whatever has a list of containers is taken for a pod spec. Some controllers put their pods together from other
//! fields, and each has a module that drafts those pods. Any other request for a GPU gives a template that is refused,
//! so that none goes unnoticed.

mod argo;
mod draft;
mod kserve;
mod reading;
mod runtimes;
mod strays;
mod trainer;

pub use reading::{KeyPath, Malformed, typed};
pub use runtimes::Runtimes;

use super::{annotations::Annotations, fields::PodTraits, request::GpuRequest};
use crate::{kueue, policy::Policy};
use draft::Draft;
use k8s_openapi::api::core::v1::PodSpec;
use kube::api::ObjectMeta;
use reading::{metadata_of, tidied};
use serde_json::Value;
use std::collections::HashSet;

/// They hold schemas and patterns of pods, and make none.
const KINDS_WITHOUT_PODS: [&str; 3] = ["CustomResourceDefinition", "ClusterPolicy", "Policy"];

const NO_IMAGE: &str = "It asks for a GPU and names no image. If a runtime or a base gives it one, add that to the manifests";
const NO_CONTAINER: &str =
    "It asks for a GPU, but not in a container that cudafit can find in this kind of object";

/// What the pods that an object makes will ask for. A Pod is its own template.
#[derive(Debug, Clone)]
pub struct Template {
    /// To its pod spec, or to what stands for that.
    pub path: KeyPath,
    pub request: GpuRequest,
    pub traits: PodTraits,
}

impl Template {
    /// Only those that may get a GPU are returned.
    pub fn all_in(kind: &str, object: &Value, policy: &Policy) -> Result<Vec<Self>, Malformed> {
        Self::all_with(&Runtimes::default(), kind, object, policy)
    }

    /// The same for an object that may build on one of these.
    pub fn all_with(
        runtimes: &Runtimes,
        kind: &str,
        object: &Value,
        policy: &Policy,
    ) -> Result<Vec<Self>, Malformed> {
        let metadata = metadata_of(&object["metadata"]);
        let mut search = Search {
            kind,
            policy,
            runtimes,
            is_queued: kueue::is_queued(object),
            is_skipped: policy.allow_annotations && Annotations::of(&metadata).skips,
            path: KeyPath::new(),
            drafted: HashSet::new(),
            found: Vec::new(),
        };
        if !KINDS_WITHOUT_PODS.contains(&kind) {
            search.add_drafts(kind, object)?;
            search.visit(object, &ObjectMeta::default())?;
        }
        Ok(search.found)
    }
}

struct Search<'a> {
    kind: &'a str,
    policy: &'a Policy,
    runtimes: &'a Runtimes,
    is_queued: bool,
    /// The object itself has the annotation, which is the way to say that what cannot be judged need not be.
    is_skipped: bool,
    path: KeyPath,
    /// The values that drafts have dealt with.
    drafted: HashSet<KeyPath>,
    found: Vec<Template>,
}

impl Search<'_> {
    /// `metadata` is what stands beside `value`.
    fn visit(&mut self, value: &Value, metadata: &ObjectMeta) -> Result<(), Malformed> {
        if self.drafted.contains(&self.path) {
            return Ok(());
        }
        if self.is_pod_spec(value) {
            return self.add(self.path.clone(), value, metadata);
        }
        if strays::is_gpu_request(&self.path, value, self.policy) {
            self.refuse(self.path.clone(), NO_CONTAINER);
            return Ok(());
        }
        // One object may hold another, as a Sensor holds a Workflow.
        if let Some(kind) = value["kind"].as_str()
            && !self.path.is_empty()
        {
            self.add_drafts(kind, value)?;
        }
        let own = value.get("metadata").map(metadata_of).unwrap_or_default();
        for (key, field) in value.as_object().into_iter().flatten() {
            if key != "status" && key != "metadata" {
                self.descend(key.clone(), field, &own)?;
            }
        }
        for (at, item) in value.as_array().into_iter().flatten().enumerate() {
            self.descend(at.to_string(), item, &own)?;
        }
        Ok(())
    }

    fn descend(
        &mut self,
        key: String,
        value: &Value,
        metadata: &ObjectMeta,
    ) -> Result<(), Malformed> {
        self.path.push(key);
        self.visit(value, metadata)?;
        self.path.pop();
        Ok(())
    }

    /// Under `spec`, containers that are no list are a mistake to report.
    fn is_pod_spec(&self, value: &Value) -> bool {
        let is_under_spec = self.path.last().is_some_and(|key| key == "spec");
        let containers = &value["containers"];
        containers.is_array() || (is_under_spec && !containers.is_null())
    }

    fn add_drafts(&mut self, kind: &str, object: &Value) -> Result<(), Malformed> {
        let drafts = match kind {
            "Workflow" | "WorkflowTemplate" | "ClusterWorkflowTemplate" => {
                argo::drafts(object, &["spec"])
            }
            "CronWorkflow" => argo::drafts(object, &["spec", "workflowSpec"]),
            "InferenceService" => kserve::drafts(object, self.runtimes),
            "TrainJob" => trainer::drafts(object, self.runtimes),
            _ => return Ok(()),
        };
        for draft in drafts {
            self.add_draft(draft)?;
        }
        Ok(())
    }

    fn add_draft(&mut self, draft: Draft) -> Result<(), Malformed> {
        for source in &draft.sources {
            self.drafted.insert([&self.path[..], source].concat());
        }
        let path = [&self.path[..], &draft.path].concat();
        self.add(
            path,
            &draft.pod["spec"],
            &metadata_of(&draft.pod["metadata"]),
        )
    }

    fn add(
        &mut self,
        path: KeyPath,
        written: &Value,
        metadata: &ObjectMeta,
    ) -> Result<(), Malformed> {
        let spec: PodSpec = typed(&tidied(written.clone()), &path)?;
        let is_skipped = self.policy.allow_annotations && Annotations::of(metadata).skips;
        if self.lacks_an_image(written) && !is_skipped {
            self.refuse(path.clone(), NO_IMAGE);
        }
        if let Some(mut request) = GpuRequest::of_template(metadata, &spec, self.policy) {
            if self.is_queued {
                request.selector.needs.await_queue();
            }
            let traits = PodTraits::of_template(self.kind, metadata, &spec);
            self.found.push(Template {
                path,
                request,
                traits,
            });
        }
        Ok(())
    }

    fn lacks_an_image(&self, spec: &Value) -> bool {
        let lists = ["initContainers", "containers"].map(|list| spec[list].as_array());
        let mut containers = lists.into_iter().flatten().flatten();
        containers
            .any(|it| it["image"].is_null() && strays::asks_for_gpu(&it["resources"], self.policy))
    }

    fn refuse(&mut self, path: KeyPath, reason: &str) {
        if !self.is_skipped {
            self.found.push(Template {
                path,
                request: GpuRequest::refused(reason.to_owned()),
                traits: PodTraits::of_template(
                    self.kind,
                    &ObjectMeta::default(),
                    &PodSpec::default(),
                ),
            });
        }
    }
}

#[cfg(test)]
mod tests;
