//! The custom resources that hold facts. Both are cluster-scoped, and for administrators only.

mod gpu_node;
mod image_report;

pub use gpu_node::{GpuInfo, GpuNode, GpuNodeSpec, State};
pub use image_report::{ImageReport, ImageReportSpec};

/// Atomic, so that the API server does not track an owner for each of its keys.
pub(crate) fn any_object(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({
        "type": "object",
        "x-kubernetes-preserve-unknown-fields": true,
        "x-kubernetes-map-type": "atomic",
    })
}

pub(crate) fn any_objects(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({ "type": "array", "items": any_object(generator) })
}
