//! The custom resources. Both are cluster-scoped, and for administrators only.

mod gpu_node;
mod image_report;

pub use gpu_node::{GpuInfo, GpuNode, GpuNodeSpec, State};
pub use image_report::{ImageReport, ImageReportSpec};

use kube::CustomResourceExt;

/// The contents of `manifests/crds.yaml`.
pub fn manifest() -> Result<String, crate::yaml::Error> {
    let documents = [crate::yaml::to_string(&GpuNode::crd())?, crate::yaml::to_string(&ImageReport::crd())?];
    Ok(format!("# Generated from the Rust types by `make generate`.\n{}", documents.join("---\n")))
}
