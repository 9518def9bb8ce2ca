//! The names that cudafit puts into a cluster, and those of others that it reads.

pub const MANAGER: &str = "cudafit";
pub const PREFIX: &str = "cudafit.dev/";

// Node labels.
pub const COMPUTE_CAPABILITY: &str = "cudafit.dev/compute-capability";
pub const DRIVER: &str = "cudafit.dev/driver";
pub const CUDA: &str = "cudafit.dev/cuda";
pub const HEALTH: &str = "cudafit.dev/health";
pub const PROFILE: &str = "cudafit.dev/profile";
pub const NODE_LABELS: [&str; 5] = [COMPUTE_CAPABILITY, DRIVER, CUDA, HEALTH, PROFILE];

/// The node annotation that holds the facts behind the profile.
pub const FACTS: &str = "cudafit.dev/facts";

/// The node condition, and the optional taint.
pub const HEALTHY: &str = "cudafit.dev/Healthy";
pub const UNHEALTHY_TAINT: &str = "cudafit.dev/unhealthy";

/// Its stand-in under Cluster Autoscaler, which leaves a taint with this prefix out of its model of a new node.
pub const UNHEALTHY_STATUS_TAINT: &str =
    "status-taint.cluster-autoscaler.kubernetes.io/cudafit-unhealthy";
pub const UNHEALTHY_TAINTS: [&str; 2] = [UNHEALTHY_TAINT, UNHEALTHY_STATUS_TAINT];

/// Pods in these are what repairs a node or a cluster.
pub const EXEMPT_NAMESPACES: [&str; 5] = [
    "kube-system",
    "kube-public",
    "kube-node-lease",
    "gpu-operator",
    "nvidia-gpu-operator",
];

/// A namespace label.
pub const MODE: &str = "cudafit.dev/mode";

/// A namespace label, and a pod annotation.
pub const DEADLINE: &str = "cudafit.dev/deadline";

// Pod annotations.
pub const SKIP: &str = "cudafit.dev/skip";
pub const IGNORE: &str = "cudafit.dev/ignore";
pub const USES: &str = "cudafit.dev/uses";

/// No node has this label. In the affinity of one of Kueue's Workloads it marks where our exclusions start.
pub(crate) const FLAVORS: &str = "cudafit.dev/flavors";

/// The annotation that we give a held pod.
pub const HELD_FOR: &str = "cudafit.dev/held-for";

pub const GATE: &str = "cudafit.dev/inspection";
pub const COMPATIBLE: &str = "cudafit.dev/Compatible";

/// The condition of a pod that an `ImageException` affects.
pub const EXCEPTED: &str = "cudafit.dev/Excepted";

/// The annotation by which unused reports are found.
pub const LAST_USED: &str = "cudafit.dev/last-used";

/// The label of a `WorkloadReport` with crashes that count against its image.
pub const HAS_CRASHES: &str = "cudafit.dev/has-crashes";

/// The label of one that tells of nothing but steering.
pub const ONLY_STEERED: &str = "cudafit.dev/only-steered";

/// The annotation of a `GpuNode` whose change makes the probe test again.
pub const PROBE_AGAIN: &str = "cudafit.dev/probe-again";

pub const ARCHITECTURE: &str = "kubernetes.io/arch";

/// Of a node or pool without that label.
pub const DEFAULT_ARCHITECTURE: &str = "amd64";

/// GPU Feature Discovery's label for a node's model.
pub(crate) const GPU_PRODUCT: &str = "nvidia.com/gpu.product";

/// GPU Operator's progress in replacing a node's driver.
pub const UPGRADE_STATE: &str = "nvidia.com/gpu-driver-upgrade-state";

/// GPU Operator runs its driver's and its toolkit's pods where these are `true`.
pub const DEPLOY_DRIVER: &str = "nvidia.com/gpu.deploy.driver";
pub const DEPLOY_TOOLKIT: &str = "nvidia.com/gpu.deploy.container-toolkit";

pub(crate) const WHOLE_GPU: &str = "nvidia.com/gpu";
pub(crate) const SHARED_GPU: &str = "nvidia.com/gpu.shared";

/// One with a domain, as a device's has, unlike `cpu` and `memory`.
pub fn is_extended_resource(name: &str) -> bool {
    name.contains('/')
}

/// The device class that one of DRA's implicit extended resources stands for. No node lists those.
pub(crate) fn class_of_resource(resource: &str) -> Option<&str> {
    resource.strip_prefix("deviceclass.resource.kubernetes.io/")
}

/// Those that a node with such GPUs is sure to list: whole, MIG and shared ones, by NVIDIA's or Volcano's device plugin.
pub(crate) fn is_offered_gpu_resource(name: &str) -> bool {
    matches!(
        name,
        WHOLE_GPU | SHARED_GPU | "volcano.sh/vgpu-number" | "volcano.sh/gpu-number"
    ) || name.starts_with("nvidia.com/mig-")
}

/// Shares of a GPU's memory or cores, under HAMi and Volcano. Their schedulers count them, and nodes need not list them.
const GPU_SHARES: [&str; 7] = [
    "nvidia.com/gpumem",
    "nvidia.com/gpumem-percentage",
    "nvidia.com/gpucores",
    "volcano.sh/gpu-memory",
    "volcano.sh/vgpu-memory",
    "volcano.sh/vgpu-memory-percentage",
    "volcano.sh/vgpu-cores",
];

/// Those that need no configuration.
pub(crate) fn is_gpu_resource(name: &str) -> bool {
    is_offered_gpu_resource(name) || GPU_SHARES.contains(&name)
}

/// The pod annotations by which KAI's scheduler is asked for a part of a GPU, and told which container gets it.
pub(crate) const KAI_FRACTION: &str = "gpu-fraction";
pub(crate) const KAI_MEMORY: &str = "gpu-memory";
pub(crate) const KAI_CONTAINER: &str = "gpu-fraction-container-name";

/// Sixteen hexadecimal digits. They are stored, so they must be the same in every release.
pub fn hash_of(bytes: impl AsRef<[u8]>) -> String {
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(bytes.as_ref()))
}

/// Of an object, and of the prefix of a label.
pub(crate) const MAX_NAME_BYTES: usize = 253;

/// A name becomes part of a URL, and those in manifests and in pods under admission are not yet validated.
pub fn is_object_name(name: &str) -> bool {
    name.len() <= MAX_NAME_BYTES
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '.'))
}

/// Whether the API server takes this key and value in a selector.
pub fn is_label(key: &str, value: &str) -> bool {
    let (prefix, name) = key.split_once('/').unwrap_or(("a", key));
    let is_domain = prefix.len() <= MAX_NAME_BYTES
        && !prefix.contains(|c: char| c == '_' || c.is_ascii_uppercase())
        && prefix.split('.').all(is_label_word);
    is_domain && is_label_word(name) && (value.is_empty() || is_label_word(value))
}

fn is_label_word(word: &str) -> bool {
    const MAX_BYTES: usize = 63;
    let is_plain = |c: char| c.is_ascii_alphanumeric();
    word.len() <= MAX_BYTES
        && word.starts_with(is_plain)
        && word.ends_with(is_plain)
        && word.chars().all(|c| is_plain(c) || "-_.".contains(c))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_label_is_what_the_api_server_takes() {
        let long = "a".repeat(64);
        for (key, value, expected) in [
            ("karpenter.sh/nodepool", "gpu_a100.x-1", true),
            ("Pool", "", true),
            ("pool", "two words", false),
            ("pool", "-a", false),
            ("pool", &long, false),
            ("a/b/c", "x", false),
            ("Example.com/pool", "x", false),
            ("/pool", "x", false),
        ] {
            assert_eq!(super::is_label(key, value), expected, "{key}={value}");
        }
    }

    #[test]
    fn a_name_cannot_leave_its_namespace() {
        assert!(super::is_object_name("pull.team-1"));
        for name in [
            "",
            "..",
            "../../other/secrets/pull",
            "a?watch=true",
            "a%2Fb",
        ] {
            assert!(!super::is_object_name(name), "{name}");
        }
    }
}
