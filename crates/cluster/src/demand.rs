//! What a pod asks for: its GPU containers, and how each is started.

use crate::{Claim, Selector, names};
use cudafit_compat::Container;
use cudafit_facts::{self as facts};
use k8s_openapi::api::core::v1::{self as core, PodSpec};
use std::collections::BTreeMap;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct GpuContainer {
    pub name: String,
    pub image: String,
    pub settings: Container,
    /// If there are any, it gets a GPU only if one of them is for a GPU.
    pub claims: Vec<Claim>,
}

/// The replicas of a workload have equal demands, so one decision serves them all.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Demand {
    pub containers: Vec<GpuContainer>,
    pub selector: Selector,
    pub pull_secrets: Vec<String>,
    /// For a pod template that names no pull secrets: its pods will get this account's.
    pub service_account: Option<String>,
    /// What is wrong with its annotations.
    pub mistakes: Vec<String>,
}

impl Demand {
    /// `None` if no container may get a GPU, or the pod asks to be skipped.
    /// Pass no annotations where pods may not use them.
    pub fn of_pod(spec: &PodSpec, annotations: Option<&BTreeMap<String, String>>) -> Option<Self> {
        let annotation = |name| {
            annotations
                .and_then(|all| all.get(name))
                .map_or("", |value| value.trim())
        };
        let list = |name| {
            annotation(name)
                .split([',', ' ', '\n'])
                .map(str::trim)
                .filter(|item| !item.is_empty())
        };
        let mut mistakes = Vec::new();
        match annotation(names::SKIP).to_ascii_lowercase().as_str() {
            "true" => return None,
            "" | "false" => {}
            _ => mistakes.push(format!("{} must be \"true\" or \"false\"", names::SKIP)),
        }
        let mut common = Container::default();
        common.uses = list(names::USES).map(str::to_owned).collect();
        for code in list(names::IGNORE) {
            match code.parse() {
                Ok(code) => drop(common.ignore.insert(code)),
                Err(error) => mistakes.push(format!("{}: {error}", names::IGNORE)),
            }
        }

        let all = spec
            .init_containers
            .iter()
            .flatten()
            .chain(&spec.containers);
        let containers: Vec<GpuContainer> = all
            .filter_map(|container| gpu_container(spec, container, &common))
            .collect();
        (!containers.is_empty()).then(|| Self {
            containers,
            selector: Selector::of(spec),
            pull_secrets: spec
                .image_pull_secrets
                .iter()
                .flatten()
                .map(|secret| secret.name.clone())
                .collect(),
            service_account: None,
            mistakes,
        })
    }

    /// With the images that its node really pulled, and without the containers that have finished.
    pub fn as_running(pod: &core::Pod, allow_annotations: bool) -> Option<Self> {
        let annotations = pod
            .metadata
            .annotations
            .as_ref()
            .filter(|_| allow_annotations);
        let mut demand = Self::of_pod(pod.spec.as_ref()?, annotations)?;
        let statuses = pod.status.iter().flat_map(|it| {
            it.init_container_statuses
                .iter()
                .chain(&it.container_statuses)
        });
        for status in statuses.flatten() {
            let ended = status
                .state
                .as_ref()
                .and_then(|state| state.terminated.as_ref());
            demand.containers.retain(|it| {
                it.name != status.name || ended.is_none_or(|ended| ended.exit_code != 0)
            });
            // An ID with no repository names a configuration, which no registry can resolve.
            let pulled = status.image_id.split_once('@').map(|(_, digest)| digest);
            let container = demand
                .containers
                .iter_mut()
                .find(|container| container.name == status.name);
            if let Some((container, digest)) = container
                .zip(pulled)
                .filter(|(it, _)| !it.image.contains('@'))
            {
                container.image = format!("{}@{digest}", container.image);
            }
        }
        Some(demand).filter(|demand| !demand.containers.is_empty())
    }

    pub fn of_template(template: &core::PodTemplateSpec, allow_annotations: bool) -> Option<Self> {
        let spec = template.spec.as_ref()?;
        let annotations = template
            .metadata
            .as_ref()
            .and_then(|metadata| metadata.annotations.as_ref());
        let demand = Self::of_pod(spec, annotations.filter(|_| allow_annotations))?;
        let account = spec
            .service_account_name
            .clone()
            .unwrap_or_else(|| "default".to_owned());
        Some(Self {
            service_account: demand.pull_secrets.is_empty().then_some(account),
            ..demand
        })
    }
}

fn gpu_container(
    spec: &PodSpec,
    container: &core::Container,
    common: &Container,
) -> Option<GpuContainer> {
    let resources = container.resources.as_ref();
    let mut quantities = resources
        .into_iter()
        .flat_map(|resources| resources.limits.iter().chain(&resources.requests))
        .flatten();
    let by_resource =
        quantities.any(|(name, quantity)| names::is_gpu_resource(name) && quantity.0 != "0");
    let visible = container
        .env
        .iter()
        .flatten()
        .rfind(|variable| variable.name == "NVIDIA_VISIBLE_DEVICES");
    let by_runtime = spec
        .runtime_class_name
        .as_ref()
        .is_some_and(|class| class.starts_with("nvidia"))
        && visible.is_some_and(|variable| {
            !matches!(variable.value.as_deref(), None | Some("" | "none" | "void"))
        });

    let mut claims = Vec::new();
    if !by_resource && !by_runtime {
        let used = resources
            .into_iter()
            .flat_map(|resources| resources.claims.iter().flatten());
        let declared = used.filter_map(|used| {
            spec.resource_claims
                .iter()
                .flatten()
                .find(|claim| claim.name == used.name)
        });
        claims.extend(declared.filter_map(|claim| {
            claim
                .resource_claim_name
                .clone()
                .map(Claim::Named)
                .or_else(|| {
                    claim
                        .resource_claim_template_name
                        .clone()
                        .map(Claim::Template)
                })
        }));
        claims.first()?;
    }
    Some(GpuContainer {
        name: container.name.clone(),
        image: container.image.clone()?,
        settings: settings(container, common),
        claims,
    })
}

fn settings(container: &core::Container, common: &Container) -> Container {
    let mut settings = common.clone();
    settings.hidden_env_prefixes = container
        .env_from
        .iter()
        .flatten()
        .map(|source| source.prefix.clone().unwrap_or_default())
        .collect();
    let has_hidden = !settings.hidden_env_prefixes.is_empty();
    let mut env: BTreeMap<&str, Option<String>> = BTreeMap::new();
    for variable in container.env.iter().flatten() {
        let value = variable.value_from.is_none().then(|| {
            expand(
                variable.value.as_deref().unwrap_or_default(),
                &env,
                has_hidden,
            )
        });
        env.insert(&variable.name, value.flatten());
    }
    let words = |words: &Option<Vec<String>>| {
        words
            .iter()
            .flatten()
            .map(|word| expand(word, &env, false).unwrap_or_else(|| word.clone()))
            .collect()
    };
    (settings.command, settings.args) = (words(&container.command), words(&container.args));
    settings.env = env
        .into_iter()
        .filter(|(name, _)| facts::relevance::is_judged_variable(name))
        .map(|(name, value)| (name.to_owned(), value))
        .collect();
    settings.working_dir = container.working_dir.clone().filter(|dir| !dir.is_empty());
    settings.mounts = container
        .volume_mounts
        .iter()
        .flatten()
        .map(|mount| mount.mount_path.clone())
        .collect();
    settings
}

/// Replaces `$(NAME)` as the kubelet does. `None` if the result depends on a value that cannot be seen.
fn expand(text: &str, env: &BTreeMap<&str, Option<String>>, has_hidden: bool) -> Option<String> {
    // Each variable can double the one before it.
    const MAX_BYTES: usize = 128 << 10;
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once('$') {
        expanded.push_str(before);
        rest = match after
            .strip_prefix('(')
            .and_then(|after| after.split_once(')'))
        {
            Some((name, tail)) => {
                match env.get(name) {
                    Some(value) => expanded.push_str(
                        value
                            .as_ref()
                            .filter(|value| expanded.len() + value.len() <= MAX_BYTES)?,
                    ),
                    None if has_hidden => return None,
                    None => expanded.push_str(&format!("$({name})")),
                }
                tail
            }
            None => {
                expanded.push('$');
                after.strip_prefix('$').unwrap_or(after)
            }
        };
    }
    Some(expanded + rest)
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

    fn demand(spec: Value) -> Option<Demand> {
        Demand::of_pod(&serde_json::from_value(spec).unwrap(), None)
    }

    #[test]
    fn only_containers_that_get_a_gpu_are_listed() {
        let limited = |name: &str, resource: &str, count: &str| json!({"name": name, "image": "i", "resources": {"limits": {resource: count}}});
        let visible = |name: &str, value: &str| json!({"name": name, "image": "i", "env": [{"name": "NVIDIA_VISIBLE_DEVICES", "value": value}]});
        let spec = json!({
            "runtimeClassName": "nvidia",
            "resourceClaims": [{"name": "c", "resourceClaimTemplateName": "t"}],
            "initContainers": [limited("init", "nvidia.com/mig-1g.5gb.shared", "1")],
            "containers": [
                limited("whole", "nvidia.com/gpu", "1"), limited("zero", "nvidia.com/gpu", "0"), limited("nic", "nvidia.com/hostdev", "1"),
                visible("all", "all"), visible("void", "void"), {"name": "claimed", "image": "i", "resources": {"claims": [{"name": "c"}]}},
            ],
        });
        let found: Vec<_> = demand(spec)
            .unwrap()
            .containers
            .into_iter()
            .map(|container| (container.name, container.claims.len()))
            .collect();
        assert_eq!(
            found,
            [("init", 0), ("whole", 0), ("all", 0), ("claimed", 1)]
                .map(|(name, claims)| (name.to_owned(), claims))
        );
        assert_eq!(
            demand(json!({"containers": [visible("no-runtime-class", "all")]})),
            None
        );
    }

    #[test]
    fn a_variable_built_from_a_secret_is_hidden_too() {
        let env = json!([
            {"name": "A", "value": "/a"}, {"name": "S", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}, {"name": "TOKEN", "value": "x"},
            {"name": "PATH", "value": "$(A)/bin:$$(A):$(LATER)"}, {"name": "LD_LIBRARY_PATH", "value": "$(S)/lib"},
        ]);
        let spec = json!({"containers": [{"name": "c", "image": "i", "env": env, "resources": {"limits": {"nvidia.com/gpu": "1"}}}]});
        let expected = [
            ("LD_LIBRARY_PATH".to_owned(), None),
            ("PATH".to_owned(), Some("/a/bin:$(A):$(LATER)".to_owned())),
        ];
        assert_eq!(
            demand(spec).unwrap().containers[0].settings.env,
            expected.into()
        );
    }
}
