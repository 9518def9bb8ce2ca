//! Finds the kind of object that a word such as `deploy` or `pytorchjobs.kubeflow.org` stands for.

use crate::{cluster::Cluster, workloads};
use anyhow::Context;
use k8s_openapi::api::core::v1::Pod;
use kube::{Discovery, api::ApiResource};

pub(super) async fn named(cluster: &Cluster, word: &str) -> anyhow::Result<ApiResource> {
    let word = word.to_lowercase();
    let mut built_in = workloads::built_in_kinds()
        .into_iter()
        .chain([ApiResource::erase::<Pod>(&())]);
    if let Some(kind) = built_in.find(|kind| goes_by(kind, &word)) {
        return Ok(kind);
    }
    let discovery = Discovery::new(cluster.client.clone())
        .run_aggregated()
        .await?;
    let mut served = discovery
        .groups()
        .flat_map(|group| group.recommended_resources())
        .map(|(kind, _)| kind);
    served
        .find(|kind| goes_by(kind, &word))
        .with_context(|| format!("the cluster has no kind named {word}"))
}

fn goes_by(kind: &ApiResource, word: &str) -> bool {
    let (name, group) = word.split_once('.').unwrap_or((word, &kind.group));
    let name = spelled_out(name);
    group == kind.group && (kind.plural == name || kind.kind.eq_ignore_ascii_case(name))
}

fn spelled_out(name: &str) -> &str {
    match name {
        "po" => "pods",
        "deploy" => "deployments",
        "rs" => "replicasets",
        "sts" => "statefulsets",
        "ds" => "daemonsets",
        "cj" => "cronjobs",
        other => other,
    }
}
