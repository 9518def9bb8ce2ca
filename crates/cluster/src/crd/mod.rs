//! The custom resources. All are cluster-scoped, and all but `Fleet` are for administrators only.

mod fleet;
mod gpu_node;
mod image_report;

pub use fleet::{FleetSpec, ProfileCount, PublishedFleet};
pub use gpu_node::{GpuInfo, GpuNode, GpuNodeSpec, State};
pub use image_report::{ImageReport, ImageReportSpec};

use kube::{CustomResourceExt, ResourceExt};

/// The contents of `charts/cudafit/files/crds.yaml`.
pub fn manifest() -> Result<String, crate::yaml::Error> {
    let documents = [GpuNode::crd(), ImageReport::crd(), PublishedFleet::crd()].map(|mut crd| {
        // Deleting a definition deletes what is stored under it.
        crd.annotations_mut()
            .insert("helm.sh/resource-policy".to_owned(), "keep".to_owned());
        crate::yaml::to_string(&crd)
    });
    let documents = documents.into_iter().collect::<Result<Vec<_>, _>>()?;
    Ok(format!(
        "# Generated from the Rust types by `make generate`.\n{}",
        documents.join("---\n")
    ))
}

/// Atomic, so that the API server does not track an owner for each of its keys.
pub(crate) fn any_object(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({
        "type": "object",
        "x-kubernetes-preserve-unknown-fields": true,
        "x-kubernetes-map-type": "atomic",
    })
}
