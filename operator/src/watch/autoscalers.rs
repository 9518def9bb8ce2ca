//! Looks for signs that something can add nodes to this cluster.

use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, Client};
use std::time::Duration;

const PERIOD: Duration = Duration::from_secs(10);

/// Where it cannot tell it says yes, because then no pod is refused for want of a node.
pub(super) async fn follow(client: &Client, tell: impl Fn(bool)) {
    let mut known = None;
    loop {
        match tokio::time::timeout(PERIOD, is_present(client)).await {
            Ok(Ok(is_present)) => known = Some(is_present),
            Ok(Err(error)) => tracing::warn!(%error, "cannot tell whether there is an autoscaler"),
            Err(_) => {}
        }
        tell(known.unwrap_or(true));
        tokio::time::sleep(PERIOD).await;
    }
}

async fn is_present(client: &Client) -> kube::Result<bool> {
    let system: Api<ConfigMap> = Api::namespaced(client.clone(), "kube-system");
    Ok(system
        .get_metadata_opt("cluster-autoscaler-status")
        .await?
        .is_some()
        || client
            .list_api_groups()
            .await?
            .groups
            .iter()
            .any(|group| group.name == "karpenter.sh"))
}
