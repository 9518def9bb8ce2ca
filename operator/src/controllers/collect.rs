//! Deletes reports that nobody has used for a while, and the leases of killed replicas.

use crate::operator::Operator;
use cudafit_cluster::crd::ImageReport;
use k8s_openapi::jiff::Timestamp;
use kube::{
    Api, ResourceExt,
    api::{DeleteParams, ListParams, Preconditions},
};
use std::{sync::Arc, time::Duration};

const MAX_PERIOD: Duration = Duration::from_secs(3600);

pub(super) async fn run(operator: Arc<Operator>) {
    loop {
        tokio::time::sleep((operator.config.scans.keep_reports / 4).min(MAX_PERIOD)).await;
        if let Err(error) = reports(&operator)
            .await
            .and(operator.leases.collect(false).await)
        {
            tracing::warn!(%error, "cannot collect unused reports and leases");
        }
    }
}

async fn reports(operator: &Operator) -> kube::Result<()> {
    let api: Api<ImageReport> = Api::all(operator.client.clone());
    let oldest = Timestamp::now() - operator.config.scans.keep_reports;
    for report in api.list_metadata(&ListParams::default()).await? {
        if ImageReport::last_used(&report.metadata) < oldest {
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
