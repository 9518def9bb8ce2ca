//! The custom resources. Both are cluster-scoped, and for administrators only.

mod gpu_node;
mod image_report;

pub use gpu_node::{GpuInfo, GpuNode, GpuNodeSpec, State};
pub use image_report::{ImageReport, ImageReportSpec};

use kube::{CustomResourceExt, ResourceExt};

/// The contents of `charts/cudafit/files/crds.yaml`.
pub fn manifest() -> Result<String, crate::yaml::Error> {
    let documents = [GpuNode::crd(), ImageReport::crd()].map(|mut crd| {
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
