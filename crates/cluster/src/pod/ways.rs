//! The ways by which a container gets a GPU.

use super::claim::Claim;
use crate::{
    dra::{ClaimSpec, GpuClasses},
    names,
    policy::Policy,
};
use k8s_openapi::api::core::v1::{Container, PodSpec};
use kube::api::ObjectMeta;
use std::sync::Arc;

/// What a container's GPU depends on, if it is not sure to get one.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Claims {
    /// Those that have to be read.
    pub named: Vec<Claim>,
    /// Of the resources that stand for a device class.
    pub classes: Vec<String>,
}

impl Claims {
    /// Those that are for a GPU, or `None` if the container gets none. `found` are those of the named ones that exist.
    pub fn for_gpus(
        &self,
        mut found: Vec<Arc<ClaimSpec>>,
        classes: &GpuClasses,
    ) -> Option<Vec<Arc<ClaimSpec>>> {
        found.extend(self.classes.iter().map(|it| ClaimSpec::of_class(it).into()));
        found.retain(|claim| claim.is_for_gpu(classes));
        (self.is_empty() || !found.is_empty()).then_some(found)
    }

    fn is_empty(&self) -> bool {
        self.named.is_empty() && self.classes.is_empty()
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        let named = self.named.iter().map(Claim::name);
        named.chain(self.classes.iter().map(String::as_str))
    }
}

/// Of one pod.
pub(super) struct Ways<'a> {
    spec: &'a PodSpec,
    policy: &'a Policy,
    /// The name of the container that gets a fraction of a GPU.
    with_fraction: Option<&'a str>,
}

impl<'a> Ways<'a> {
    pub(super) fn of(metadata: &'a ObjectMeta, spec: &'a PodSpec, policy: &'a Policy) -> Self {
        Self {
            spec,
            policy,
            with_fraction: container_with_fraction(metadata, spec),
        }
    }

    /// It takes no time, so it can come before the pod's cost is known.
    pub(super) fn may_give_gpu(&self, container: &Container) -> bool {
        let claims = container.resources.iter().flat_map(|it| &it.claims);
        self.surely_give_gpu(container)
            || claims.flatten().next().is_some()
            || classes_of(container).next().is_some()
    }

    /// They are empty if it is sure to get a GPU, and `None` if it is sure not to.
    pub(super) fn claims_of(&self, container: &Container) -> Option<Claims> {
        if self.surely_give_gpu(container) {
            return Some(Claims::default());
        }
        let mut claims = Claims {
            named: named_claims(self.spec, container),
            classes: classes_of(container).map(str::to_owned).collect(),
        };
        // It may be both a limit and a request.
        claims.classes.sort();
        claims.classes.dedup();
        (!claims.is_empty()).then_some(claims)
    }

    fn surely_give_gpu(&self, container: &Container) -> bool {
        resources_of(container).any(|name| self.policy.is_gpu_resource(name))
            || self.with_fraction == Some(&container.name)
            || gets_gpus_from_runtime(self.spec, container)
    }
}

fn container_with_fraction<'a>(metadata: &'a ObjectMeta, spec: &'a PodSpec) -> Option<&'a str> {
    let annotations = metadata.annotations.as_ref()?;
    // Anybody might use the second name, and the default scheduler gives no GPU for it.
    let has_own_scheduler = !matches!(
        spec.scheduler_name.as_deref(),
        None | Some("" | "default-scheduler")
    );
    let asks_for_memory = has_own_scheduler && annotations.contains_key(names::KAI_MEMORY);
    if !annotations.contains_key(names::KAI_FRACTION) && !asks_for_memory {
        return None;
    }
    match annotations.get(names::KAI_CONTAINER) {
        Some(name) if !name.is_empty() => Some(name),
        _ => Some(&spec.containers.first()?.name),
    }
}

/// Those that it asks for some of.
fn resources_of(container: &Container) -> impl Iterator<Item = &str> {
    let resources = container.resources.iter();
    let amounts = resources.flat_map(|it| it.limits.iter().chain(&it.requests).flatten());
    let asked = amounts.filter(|(_, quantity)| quantity.0 != "0");
    asked.map(|(name, _)| name.as_str())
}

fn classes_of(container: &Container) -> impl Iterator<Item = &str> {
    resources_of(container).filter_map(names::class_of_resource)
}

fn gets_gpus_from_runtime(spec: &PodSpec, container: &Container) -> bool {
    let has_runtime = spec
        .runtime_class_name
        .as_ref()
        .is_some_and(|class| class.starts_with("nvidia"));
    let variable = container
        .env
        .iter()
        .flatten()
        .rfind(|variable| variable.name == "NVIDIA_VISIBLE_DEVICES");
    let devices = variable.and_then(|variable| variable.value.as_deref());
    has_runtime && !matches!(devices, None | Some("" | "none" | "void"))
}

fn named_claims(spec: &PodSpec, container: &Container) -> Vec<Claim> {
    let mut claims = Vec::new();
    for used in container
        .resources
        .iter()
        .flat_map(|resources| resources.claims.iter().flatten())
    {
        let declared = spec
            .resource_claims
            .iter()
            .flatten()
            .find(|claim| claim.name == used.name);
        let claim = declared.and_then(Claim::of);
        claims.extend(claim.filter(|it| names::is_object_name(it.name())));
    }
    claims
}
