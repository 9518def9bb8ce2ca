//! What one pod may cost. Everything that its author can repeat is paid for from one budget, before any work is done.
//!
//! The unit is roughly a byte of memory. Work that is bounded but slow is priced so that a pod gets little of it.

use k8s_openapi::api::core::v1::{Container, NodeSelectorTerm, PodSpec};

const BUDGET: usize = 256 << 10;

/// A word, a variable, a mount or a value in a selector, besides its text.
const ITEM: usize = 32;

/// A volume, or any container. Each is a large struct.
const PART: usize = 256;

/// A pull secret or a claim, which takes a request to the API server.
const LOOKUP: usize = 4 << 10;

/// Judging one container, which has bounds of its own.
const JUDGEMENT: usize = 8 << 10;

pub(super) const TOO_LARGE: &str = "The pod is too large to be judged: it has too many GPU containers, words, variables, volumes or affinity terms";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Cost(usize);

impl Cost {
    /// `annotations` is the text of those that each GPU container gets.
    pub(super) fn of(spec: &PodSpec, gpu_containers: &[&Container], annotations: &[&str]) -> Self {
        let mut cost = Self(0);
        cost.add_pod(spec);
        for container in gpu_containers {
            cost.add_start(container);
            cost.add_texts(annotations);
            if cost.left().is_none() {
                break;
            }
        }
        cost
    }

    /// What remains for the values of variables, which count as unknown beyond it. `None` if the pod is over budget.
    pub(super) fn left(self) -> Option<usize> {
        BUDGET.checked_sub(self.0)
    }

    fn add_pod(&mut self, spec: &PodSpec) {
        let init_containers = spec.init_containers.iter().flatten();
        for container in init_containers.chain(&spec.containers) {
            self.0 += PART;
            if let Some(resources) = &container.resources {
                let amounts = resources.limits.iter().chain(&resources.requests).flatten();
                self.add_texts(amounts.map(|(name, _)| name));
            }
        }
        self.0 += PART * count(&spec.volumes);
        self.0 += LOOKUP * (count(&spec.image_pull_secrets) + count(&spec.resource_claims));
        for (key, value) in spec.node_selector.iter().flatten() {
            self.add_texts([key, value]);
        }
        for toleration in spec.tolerations.iter().flatten() {
            self.0 += ITEM;
            self.add_texts(toleration.key.iter().chain(&toleration.value));
        }
        let of_nodes = spec.affinity.iter().flat_map(|it| &it.node_affinity);
        for required in
            of_nodes.flat_map(|it| &it.required_during_scheduling_ignored_during_execution)
        {
            for term in &required.node_selector_terms {
                self.add_term(term);
            }
        }
    }

    fn add_term(&mut self, term: &NodeSelectorTerm) {
        self.0 += ITEM;
        let requirements = term.match_expressions.iter().chain(&term.match_fields);
        for requirement in requirements.flatten() {
            self.add_texts([&requirement.key]);
            self.add_texts(requirement.values.iter().flatten());
        }
    }

    fn add_start(&mut self, container: &Container) {
        self.0 += JUDGEMENT;
        self.add_texts([&container.name]);
        self.add_texts(container.image.iter().chain(&container.working_dir));
        self.add_texts(container.command.iter().chain(&container.args).flatten());
        self.add_texts(container.env.iter().flatten().map(|it| &it.name));
        for source in container.env_from.iter().flatten() {
            self.add_texts([source.prefix.as_deref().unwrap_or_default()]);
        }
        let mounts = container.volume_mounts.iter().flatten();
        self.add_texts(mounts.map(|mount| &mount.mount_path));
        let claims = container.resources.iter().flat_map(|it| &it.claims);
        self.add_texts(claims.flatten().map(|claim| &claim.name));
    }

    fn add_texts(&mut self, texts: impl IntoIterator<Item = impl AsRef<str>>) {
        for text in texts {
            self.0 += weight(text);
        }
    }
}

pub(super) fn weight(text: impl AsRef<str>) -> usize {
    ITEM + text.as_ref().len()
}

fn count<T>(list: &Option<Vec<T>>) -> usize {
    list.as_ref().map_or(0, Vec::len)
}

#[cfg(test)]
mod tests {
    use crate::{names, pod::GpuRequest, policy::Policy, testing::*};
    use serde_json::{Value, from_value, json};

    fn in_container(change: Value) -> Value {
        json!({ "spec": { "containers": [merged(container("main", TORCH), change)] } })
    }

    fn named(count: usize) -> Vec<Value> {
        Vec::from_iter((0..count).map(|at| json!({ "name": format!("N{at}") })))
    }

    fn containers(count: usize) -> Value {
        let all = (0..count).map(|at| container(&at.to_string(), TORCH));
        json!({ "spec": { "containers": Vec::from_iter(all) } })
    }

    fn terms(count: usize) -> Value {
        let term =
            json!({ "matchExpressions": [{ "key": "zone", "operator": "In", "values": ["a"] }] });
        json!({ "spec": { "affinity": affinity(json!(vec![term; count])) } })
    }

    fn request_with(changes: &[Value]) -> GpuRequest {
        let pod = from_value(pod(TORCH, changes)).unwrap();
        GpuRequest::as_running(&pod, &Policy::default()).unwrap()
    }

    #[test]
    fn much_of_anything_is_judged_and_far_more_is_not() {
        type Shape = fn(usize) -> Value;
        let shapes: [(Shape, usize); 9] = [
            (containers, 16),
            (terms, 1000),
            (|n| in_container(json!({ "args": vec!["word"; n] })), 4000),
            (
                |n| in_container(json!({ "args": ["a".repeat(n)] })),
                128 << 10,
            ),
            (|n| in_container(json!({ "env": named(n) })), 4000),
            (|n| json!({ "spec": { "volumes": named(n) } }), 500),
            (|n| json!({ "spec": { "imagePullSecrets": named(n) } }), 50),
            (
                |n| json!({ "spec": { "tolerations": vec![json!({}); n] } }),
                4000,
            ),
            (|n| annotated(names::USES, &"torch,".repeat(n)), 4000),
        ];
        for (at, (shape, much)) in shapes.into_iter().enumerate() {
            assert_eq!(request_with(&[shape(much)]).refusal, None, "{at}");
            let refused = request_with(&[shape(3 * much)]);
            assert!(
                refused.refusal.is_some() && refused.containers.is_empty(),
                "{at}"
            );
        }
    }

    #[test]
    fn what_fits_alone_need_not_fit_together() {
        assert!(
            request_with(&[containers(16), terms(1500)])
                .refusal
                .is_some()
        );
        assert_eq!(request_with(&[terms(1500)]).refusal, None);
    }

    #[test]
    fn all_containers_share_the_room_for_variables() {
        let env = json!([{ "name": "A", "value": "x".repeat(1024) }, { "name": "B", "value": "$(A)".repeat(3) }]);
        let greedy = merged(
            container("main", TORCH),
            json!({ "env": env, "args": vec!["$(B)"; 100] }),
        );
        let request = request_with(&[json!({ "spec": { "containers": vec![greedy; 12] } })]);
        let starts = request.containers.iter().map(|container| &container.start);
        let texts = starts.flat_map(|start| start.env.values().flatten().chain(&start.args));
        let bytes: usize = texts.map(String::len).sum();
        assert!((12 * 4096..super::BUDGET).contains(&bytes), "{bytes}");
    }
}
