//! The labels by which autoscalers choose what to buy.
//!
//! Sources: Karpenter's well-known labels and instance types, and Cluster Autoscaler's cloud providers.

/// Each label with the values that its cloud uses.
const MODEL_LABELS: &[(&str, &[&str])] = &[
    (
        "karpenter.k8s.aws/instance-gpu-name",
        &[
            "k80", "m60", "v100", "t4", "t4g", "a100", "a10g", "l4", "l40s", "h100", "h200",
            "b200", "b300",
        ],
    ),
    (
        "cloud.google.com/gke-accelerator",
        &[
            "nvidia-tesla-k80",
            "nvidia-tesla-p100",
            "nvidia-tesla-p4",
            "nvidia-tesla-v100",
            "nvidia-tesla-t4",
            "nvidia-tesla-a100",
            "nvidia-a100-80gb",
            "nvidia-l4",
            "nvidia-h100-80gb",
            "nvidia-h100-mega-80gb",
            "nvidia-h200-141gb",
            "nvidia-b200",
            "nvidia-gb200",
            "nvidia-rtx-pro-6000",
        ],
    ),
    (
        "k8s.amazonaws.com/accelerator",
        &[
            "nvidia-tesla-k80",
            "nvidia-tesla-p100",
            "nvidia-tesla-v100",
            "nvidia-tesla-t4",
            "nvidia-tesla-a100",
            "nvidia-a10g",
        ],
    ),
    ("kubernetes.azure.com/accelerator", &[]),
];

/// The labels that name a pool.
pub(crate) const POOL_LABELS: [&str; 5] = [
    "karpenter.sh/nodepool",
    "cloud.google.com/gke-nodepool",
    "eks.amazonaws.com/nodegroup",
    "kubernetes.azure.com/agentpool",
    "node.kubernetes.io/instance-type",
];

pub(crate) fn model_labels() -> impl Iterator<Item = &'static str> {
    MODEL_LABELS.iter().map(|(key, _)| *key)
}

pub(crate) fn is_model_label(key: &str) -> bool {
    model_labels().any(|known| known == key)
}

pub(crate) fn known_models(key: &str) -> impl Iterator<Item = &'static str> {
    MODEL_LABELS
        .iter()
        .filter(move |(known, _)| *known == key)
        .flat_map(|(_, values)| values.iter().copied())
}

/// Whether a new node gets this label from its kubelet, cloud or an add-on, so that a pool need not declare it.
pub(crate) fn is_automatic(key: &str) -> bool {
    const DOMAINS: [&str; 8] = [
        "kubernetes.io",
        "k8s.io",
        "nvidia.com",
        "cudafit.dev",
        "karpenter.sh",
        "k8s.aws",
        "google.com",
        "amazonaws.com",
    ];
    key.split_once('/')
        .is_some_and(|(domain, _)| DOMAINS.iter().any(|known| domain.ends_with(known)))
}
