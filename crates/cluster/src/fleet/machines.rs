//! The GPU of a node that has only its cloud's labels.
//!
//! Sources: the lists of instance types of Karpenter's AWS and Azure providers, and OCI's list of compute shapes.

use super::clouds::{self, HAND_WRITTEN_MODEL, INSTANCE_TYPE};
use cudafit_compat::tables::gpus;
use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;

/// By the part of an instance type before its dot.
const EC2_FAMILIES: &[(&[&str], &str)] = &[
    (&["p2"], "k80"),
    (&["g3", "g3s"], "m60"),
    (&["p3", "p3dn"], "v100"),
    (&["g4dn"], "t4"),
    (&["g5g"], "t4g"),
    (&["p4d", "p4de"], "a100"),
    (&["g5"], "a10g"),
    (&["g6", "g6f", "gr6", "gr6f"], "l4"),
    (&["g6e"], "l40s"),
    (&["p5"], "h100"),
    (&["p5e", "p5en"], "h200"),
    (&["p6-b200"], "b200"),
    (&["p6e-gb200"], "gb200"),
    (&["p6-b300"], "b300"),
    (&["g7"], "rtx-pro-4500"),
    (&["g7e"], "rtx-pro-server-6000"),
];

/// Azure's sizes that do not name their GPU, after `Standard_`.
const AZURE_SIZES: &[(&[&str], &str)] = &[
    (&["NC6", "NC12", "NC24", "NC24r"], "K80"),
    (&["NV6", "NV12", "NV24"], "M60"),
    (&["NV6s_v2", "NV12s_v2", "NV24s_v2"], "M60"),
    (&["NV12s_v3", "NV24s_v3", "NV48s_v3"], "M60"),
    (&["NC6s_v2", "NC12s_v2", "NC24s_v2", "NC24rs_v2"], "P100"),
    (&["ND6s", "ND12s", "ND24s", "ND24rs"], "P40"),
    (
        &["NC6s_v3", "NC12s_v3", "NC24s_v3", "NC24rs_v3", "ND40rs_v2"],
        "V100",
    ),
    (&["ND96asr_v4", "ND96ams_v4"], "A100"),
];

/// The series of OCI's shapes that do not name their GPU in full, as in `BM.GPU4.8` and `BM.GPU.B4.8`.
const OCI_SERIES: &[(&[&str], &str)] = &[
    (&["2"], "P100"),
    (&["3"], "V100"),
    (&["4", "B4", "GM4"], "A100"),
    (&["GU1"], "A10"),
    (&["RTXPRO"], "RTX PRO 6000"),
];

/// `None` unless it is an NVIDIA model that we know.
pub(super) fn model_of(node: &Node) -> Option<&str> {
    model_told_by_cloud(node).or_else(|| labelled_model(node, HAND_WRITTEN_MODEL))
}

pub(super) fn model_told_by_cloud(node: &Node) -> Option<&str> {
    let by_cloud = clouds::MODEL_LABELS
        .iter()
        .filter(|label| label.key != HAND_WRITTEN_MODEL)
        .find_map(|label| labelled_model(node, label.key));
    by_cloud.or_else(|| model_of_instance(node))
}

fn labelled_model<'a>(node: &'a Node, key: &str) -> Option<&'a str> {
    let model = node.labels().get(key)?;
    gpus::capability_of(model)?;
    Some(model)
}

fn model_of_instance(node: &Node) -> Option<&str> {
    let instance = node.labels().get(INSTANCE_TYPE)?;
    if let Some(size) = instance.strip_prefix("Standard_") {
        return model_of_azure_size(size);
    }
    if let Some(("BM" | "VM", shape)) = instance.split_once(".GPU") {
        return model_of_oci_shape(shape);
    }
    // Other clouds use the same names for other GPUs.
    if !is_on_aws(node) {
        return None;
    }
    let (family, _) = instance.split_once('.')?;
    listed_model(EC2_FAMILIES, family)
}

fn model_of_azure_size(size: &str) -> Option<&str> {
    // Only the N series have GPUs, and the first word of another may read like one, as in `A10`.
    let (series, rest) = size.split_once('_').unwrap_or((size, ""));
    if !series.starts_with('N') {
        return None;
    }
    let named = rest
        .split('_')
        .find(|word| gpus::capability_of(word).is_some());
    named.or_else(|| listed_model(AZURE_SIZES, size.trim_end_matches("_Promo")))
}

/// `shape` is what follows `GPU`.
fn model_of_oci_shape(shape: &str) -> Option<&str> {
    let series = shape.trim_start_matches('.').split(['.', '-']).next()?;
    if gpus::capability_of(series).is_some() {
        return Some(series);
    }
    listed_model(OCI_SERIES, series)
}

fn listed_model(table: &[(&[&str], &'static str)], name: &str) -> Option<&'static str> {
    let (_, model) = table.iter().find(|(names, _)| names.contains(&name))?;
    Some(model)
}

fn is_on_aws(node: &Node) -> bool {
    let provider = node.spec.as_ref().and_then(|it| it.provider_id.as_ref());
    let mut keys = node.labels().keys();
    provider.is_some_and(|id| id.starts_with("aws://"))
        || keys.any(|key| key.starts_with("eks.amazonaws.com/"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{from_value, json};

    #[test]
    fn a_clouds_label_or_else_the_instance_type_gives_the_model() {
        let karpenter = "karpenter.k8s.aws/instance-gpu-name";
        let instance = |name| json!({ INSTANCE_TYPE: name });
        for (cloud, labels, expected) in [
            ("aws", json!({ karpenter: "h100" }), Some("h100")),
            ("aws", json!({ karpenter: "radeon-pro-v520" }), None),
            ("aws", json!({ karpenter: "8273645091" }), None),
            ("aws", instance("g6e.xlarge"), Some("l40s")),
            ("aws", instance("g4ad.xlarge"), None),
            ("aws", instance("m5.large"), None),
            ("openstack", instance("g3.large"), None),
            (
                "aws",
                json!({ INSTANCE_TYPE: "g5.xlarge", HAND_WRITTEN_MODEL: "nvidia-tesla-t4" }),
                Some("a10g"),
            ),
            ("azure", instance("Standard_NC24ads_A100_v4"), Some("A100")),
            ("azure", instance("Standard_NV6ads_A10_v5"), Some("A10")),
            ("azure", instance("Standard_NC6s_v3"), Some("V100")),
            ("azure", instance("Standard_NV8as_v4"), None),
            ("azure", instance("Standard_NV8ads_V710_v5"), None),
            ("azure", instance("Standard_A2_v2"), None),
            ("azure", instance("Standard_L4s"), None),
            ("azure", instance("Standard_NC6s_v2"), Some("P100")),
            ("azure", instance("Standard_NV6_Promo"), Some("M60")),
            ("oci", instance("VM.GPU.A10.1"), Some("A10")),
            ("oci", instance("BM.GPU.A100-v2.8"), Some("A100")),
            ("oci", instance("BM.GPU4.8"), Some("A100")),
            ("oci", instance("BM.GPU.B4.8"), Some("A100")),
            ("oci", instance("VM.GPU3.1"), Some("V100")),
            ("oci", instance("BM.GPU.RTXPRO.8"), Some("RTX PRO 6000")),
            ("oci", instance("BM.GPU.MI300X.8"), None),
            ("oci", instance("VM.Standard.A2.Flex"), None),
        ] {
            let spec = json!({ "providerID": format!("{cloud}:///id") });
            let node = from_value(json!({ "metadata": { "labels": labels }, "spec": spec }));
            assert_eq!(model_of(&node.unwrap()), expected, "{labels}");
        }
    }

    #[test]
    fn every_listed_model_has_a_capability() {
        for (_, model) in EC2_FAMILIES.iter().chain(AZURE_SIZES).chain(OCI_SERIES) {
            assert!(gpus::capability_of(model).is_some(), "{model}");
        }
    }
}
