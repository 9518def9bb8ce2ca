//! What a pod asks for: its GPU containers, and the nodes that it allows itself.

use super::{
    annotations::Annotations,
    budget::{self, Cost, TOO_LARGE},
    fields::container_statuses,
    selector::Selector,
    start,
    ways::{Claims, Ways},
};
use crate::{
    names,
    outcome::Ending,
    policy::{Mode, Policy},
};
use cudafit_compat::Container;
use cudafit_facts::relevance::is_judged_variable;
use k8s_openapi::api::core::v1::{self as core, ContainerStatus, PodSpec};
use kube::api::ObjectMeta;
use std::time::Duration;

const NEVER_PULLS: &str = "with imagePullPolicy Never and no digest, a node may run another image than the registry has, so this pod only gets warnings";

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct GpuContainer {
    pub name: String,
    pub image: String,
    /// Its node has the image already, from wherever.
    never_pulls: bool,
    /// The digest in `image` is what its node has reported, and not part of the pod's spec.
    is_digest_reported: bool,
    pub start: Container,
    /// If there are any, it gets a GPU only if one of them is for a GPU.
    pub claims: Claims,
}

/// The replicas of a workload have equal requests, unless they differ in a variable, so one decision serves them all.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct GpuRequest {
    pub containers: Vec<GpuContainer>,
    pub selector: Selector,
    pub pull_secrets: Vec<String>,
    /// For a pod template that names no pull secrets: its pods will get this account's.
    pub service_account: Option<String>,
    /// How long it is willing to be gated.
    pub(crate) deadline: Option<Duration>,
    /// What is wrong with its annotations, and what else its author should know.
    pub mistakes: Vec<String>,
    /// Why it cannot be judged, whatever its images are. It then lists no containers.
    pub refusal: Option<String>,
}

impl GpuContainer {
    /// Roughly its size in memory.
    pub fn weight(&self) -> usize {
        let claims = self.claims.names().map(budget::weight);
        self.name.len() + self.image.len() + claims.sum::<usize>() + start::weight(&self.start)
    }

    /// A tag may stand for one image in the registry and for another on a node.
    pub(crate) fn names_digest(&self) -> bool {
        self.image.contains('@')
    }

    pub fn digest(&self) -> Option<&str> {
        self.image.split_once('@').map(|(_, digest)| digest)
    }

    pub fn image_as_written(&self) -> &str {
        match self.image.split_once('@') {
            Some((written, _)) if self.is_digest_reported => written,
            _ => &self.image,
        }
    }

    /// What tells one start of an image from another, where crashes are counted. A template and its pods agree in it.
    pub(crate) fn start_hash(&self) -> String {
        let Container {
            command, args, env, ..
        } = &self.start;
        let judged = Vec::from_iter(env.iter().filter(|(name, _)| is_judged_variable(name)));
        names::hash_of(serde_json::json!([command, args, judged]).to_string())
    }

    /// Whether its start has a `$(NAME)` that a controller may give its pods a value for.
    fn has_references(&self) -> bool {
        let Container {
            command, args, env, ..
        } = &self.start;
        let mut texts = command.iter().chain(args).chain(env.values().flatten());
        texts.any(|text| text.contains("$("))
    }

    /// Whether the registry's image may have nothing to do with the one that it runs.
    fn is_unverifiable(&self) -> bool {
        self.never_pulls && !self.image_as_written().contains('@')
    }

    fn take_digest_from(&mut self, status: &ContainerStatus) {
        // An ID with no repository names a configuration, which no registry can resolve.
        if let Some((_, digest)) = status.image_id.split_once('@')
            && !self.names_digest()
            && !is_of_another(status, &self.image)
        {
            self.image = format!("{}@{digest}", self.image);
            self.is_digest_reported = true;
        }
    }

    /// Without its user, and without the variables that matter only if a script reads them.
    fn essentials(&self) -> Self {
        let mut essentials = self.clone();
        essentials.start.user = None;
        essentials
            .start
            .env
            .retain(|name, _| is_judged_variable(name));
        essentials
    }
}

impl GpuRequest {
    pub(super) fn refused(reason: String) -> Self {
        Self {
            refusal: Some(reason),
            ..Self::default()
        }
    }

    /// How far cudafit goes with it in a namespace of this mode.
    pub fn limit(&self, mode: Mode) -> Mode {
        if self.containers.iter().any(GpuContainer::is_unverifiable) {
            mode.min(Mode::Audit)
        } else {
            mode
        }
    }

    /// Roughly its size in memory.
    pub fn weight(&self) -> usize {
        let starts = self.containers.iter().map(GpuContainer::weight);
        let secrets = self.pull_secrets.iter().map(budget::weight);
        starts.chain(secrets).sum::<usize>() + self.selector.weight()
    }

    /// For a pod's: whether it has the template's images, starts them alike, and asks for no other nodes.
    pub fn may_be_made_from(&self, template: &Self) -> bool {
        let mut pairs = self.containers.iter().zip(&template.containers);
        self.containers.len() == template.containers.len()
            && self.selector.extends(&template.selector)
            && pairs.all(|(own, model)| {
                own.image_as_written() == model.image_as_written()
                    && (model.has_references() || own.start_hash() == model.start_hash())
            })
    }

    /// Whether they differ at most in settings such as a log level.
    pub(crate) fn runs_the_same_as(&self, other: &Self) -> bool {
        let own = self.containers.iter().map(GpuContainer::essentials);
        own.eq(other.containers.iter().map(GpuContainer::essentials))
    }

    /// `None` if no container may get a GPU, or the pod asks to be skipped.
    pub fn of_pod(pod: &core::Pod, policy: &Policy) -> Option<Self> {
        Self::of(&pod.metadata, pod.spec.as_ref()?, policy)
    }

    /// With the images that its node really pulled. Until the pod has ended, the containers that have completed are left
    /// out.
    pub fn as_running(pod: &core::Pod, policy: &Policy) -> Option<Self> {
        let mut request = Self::of_pod(pod, policy)?;
        let has_ended = Ending::of(pod).is_some();
        for status in container_statuses(pod) {
            if has_completed(status) && !has_ended {
                request.containers.retain(|it| it.name != status.name);
            } else if let Some(own) = request
                .containers
                .iter_mut()
                .find(|it| it.name == status.name)
            {
                own.take_digest_from(status);
            }
        }
        request.unless_empty()
    }

    pub fn container(&self, name: &str) -> Option<&GpuContainer> {
        self.containers.iter().find(|it| it.name == name)
    }

    pub(crate) fn of_template(
        metadata: &ObjectMeta,
        spec: &PodSpec,
        policy: &Policy,
    ) -> Option<Self> {
        let mut request = Self::of(metadata, spec, policy)?;
        request.selector.needs.tolerate_own_resources();
        if request.pull_secrets.is_empty() {
            let account = spec.service_account_name.as_deref().unwrap_or("default");
            request.service_account =
                Some(account.to_owned()).filter(|it| names::is_object_name(it));
        }
        Some(request)
    }

    /// For a template, whose pods may be given tolerations that it does not show.
    pub fn tolerate_as(&mut self, pod: &Self) {
        self.selector.needs.tolerate_as(&pod.selector.needs);
    }

    /// Only the containers whose image differs from the one in `before`.
    pub fn changed_since(mut self, before: &Self) -> Option<Self> {
        self.containers.retain(|new| {
            !before
                .containers
                .iter()
                .any(|old| old.name == new.name && old.image == new.image)
        });
        self.refusal = None;
        self.unless_empty()
    }

    fn of(metadata: &ObjectMeta, spec: &PodSpec, policy: &Policy) -> Option<Self> {
        let annotations = if policy.allow_annotations {
            Annotations::of(metadata)
        } else {
            Annotations::default()
        };
        if annotations.skips {
            return None;
        }
        let all = spec
            .init_containers
            .iter()
            .flatten()
            .chain(&spec.containers);
        let ways = Ways::of(metadata, spec, policy);
        let with_gpus = Vec::from_iter(all.filter(|container| ways.may_give_gpu(container)));
        if with_gpus.is_empty() {
            return None;
        }
        let Some(left) = Cost::of(spec, &with_gpus, &annotations.uses).left() else {
            return Some(Self::refused(TOO_LARGE.to_owned()));
        };
        let room = left / with_gpus.len();
        let secrets = spec.image_pull_secrets.iter().flatten();
        let mut request = Self {
            containers: with_gpus
                .iter()
                .filter_map(|container| gpu_container(spec, container, &ways, &annotations, room))
                .collect(),
            selector: Selector::of(spec),
            // The API server takes any text for such a name.
            pull_secrets: secrets
                .filter(|secret| names::is_object_name(&secret.name))
                .map(|secret| secret.name.clone())
                .collect(),
            deadline: annotations.deadline,
            mistakes: annotations.mistakes,
            ..Self::default()
        };
        if request.containers.iter().any(GpuContainer::is_unverifiable) {
            request.mistakes.push(NEVER_PULLS.to_owned());
        }
        request.unless_empty()
    }

    fn unless_empty(self) -> Option<Self> {
        if self.containers.is_empty() && self.refusal.is_none() {
            None
        } else {
            Some(self)
        }
    }
}

fn has_completed(status: &ContainerStatus) -> bool {
    let ended = status.state.as_ref().and_then(|it| it.terminated.as_ref());
    ended.is_some_and(|ended| ended.exit_code == 0)
}

/// A pod's image can be changed in place, and its status tells of the old one until the container has been restarted.
///
/// A runtime may give any of an image's tags. So another tag counts only while the container is not ready, as it is
/// during the pull.
fn is_of_another(status: &ContainerStatus, image: &str) -> bool {
    if status.image.is_empty() || status.image.starts_with("sha256:") {
        return false;
    }
    let (name, tag) = short_name_and_tag(image);
    let (status_name, status_tag) = short_name_and_tag(&status.image);
    let has_other_tag = status_tag.is_some_and(|it| it != tag.unwrap_or("latest"));
    status_name != name || (has_other_tag && !status.ready)
}

/// Without the registry and the path, which a runtime fills in.
fn short_name_and_tag(image: &str) -> (&str, Option<&str>) {
    let last = image.rsplit('/').next().unwrap_or_default();
    let named = last.split('@').next().unwrap_or_default();
    match named.split_once(':') {
        Some((name, tag)) => (name, Some(tag)),
        None => (named, None),
    }
}

/// `room` is for the values of its variables.
fn gpu_container(
    spec: &PodSpec,
    container: &core::Container,
    ways: &Ways,
    annotations: &Annotations,
    room: usize,
) -> Option<GpuContainer> {
    let claims = ways.claims_of(container)?;
    let mut start = start::of(spec, container, room);
    start.uses = annotations.uses.iter().map(ToString::to_string).collect();
    start.ignore = annotations.ignore.clone();
    Some(GpuContainer {
        name: container.name.clone(),
        image: container.image.clone()?,
        never_pulls: container.image_pull_policy.as_deref() == Some("Never"),
        is_digest_reported: false,
        start,
        claims,
    })
}

#[cfg(test)]
mod tests;
