//! Garbage collection: deletes reports that nobody has used for a while, and the leases of killed replicas.

use crate::lease::Leases;
use cudafit_cluster::{crd::ImageReport, decode::Decoded};
use k8s_openapi::jiff::Timestamp;
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{DeleteParams, ListParams, Preconditions},
    core::{ObjectList, PartialObjectMeta, Request},
};
use std::time::Duration;

const PASSES_IN_A_REPORTS_LIFE: u32 = 4;
const MAX_PERIOD: Duration = Duration::from_secs(3600);

pub(super) async fn run(client: Client, keep_reports: Duration, leases: Leases) {
    loop {
        tokio::time::sleep((keep_reports / PASSES_IN_A_REPORTS_LIFE).min(MAX_PERIOD)).await;
        if let Err(error) = delete_unused(&client, Timestamp::now() - keep_reports).await {
            tracing::warn!(%error, "cannot delete unused reports");
        }
        if let Err(error) = leases.delete_abandoned().await {
            tracing::warn!(%error, "cannot delete abandoned leases");
        }
    }
}

async fn delete_unused(client: &Client, since: Timestamp) -> kube::Result<()> {
    let api: Api<ImageReport> = Api::all(client.clone());
    let request = Request::new(ImageReport::url_path(&(), None))
        .list_metadata(&ListParams::default())
        .map_err(kube::Error::BuildRequest)?;
    let reports: ObjectList<Decoded<PartialObjectMeta<ImageReport>>> =
        client.request(request).await?;
    for report in reports {
        let report = match report.0 {
            Ok(report) => report,
            Err(error) => {
                tracing::warn!(kind = "ImageReport", %error, "skipping an object");
                continue;
            }
        };
        if ImageReport::last_used(&report.metadata) < since {
            let unchanged = Preconditions {
                resource_version: report.resource_version(),
                uid: None,
            };
            api.delete(
                &report.name_any(),
                &DeleteParams::default().preconditions(unchanged),
            )
            .await?;
            tracing::info!(report = report.name_any(), "deleted an unused report");
        }
    }
    Ok(())
}
