//! The GPUs and MIG devices that a kernel can run on, and what CUDA's refusal of one means.

use crate::{kernel::TestResult, nvml_names};
use cudafit_cluster::crd::{GpuInfo, State};
use nvml_wrapper::enum_wrappers::device::ComputeMode;

/// Values of `CUresult`.
const NO_DEVICE: i32 = 100;
const INVALID_DEVICE: i32 = 101;

#[derive(Clone)]
pub struct Device {
    pub(crate) uuid: String,
    /// For `CUDA_VISIBLE_DEVICES`.
    pub name_for_cuda: String,
    is_mig: bool,
    is_exclusive: bool,
}

impl Device {
    /// The GPU itself, or else its MIG devices. `index` is its place in NVML's list.
    pub fn all_of(gpu: &GpuInfo, index: usize) -> Vec<Self> {
        let uuids = gpu
            .mig_devices
            .as_deref()
            .unwrap_or(std::slice::from_ref(&gpu.uuid));
        let devices = uuids.iter().map(|uuid| Self {
            uuid: uuid.clone(),
            name_for_cuda: name_for_cuda(uuid, index),
            is_mig: gpu.mig_devices.is_some(),
            is_exclusive: !is_in_mode(gpu, ComputeMode::Default),
        });
        devices.collect()
    }

    /// Takes back a fault that has an innocent cause on this kind of device.
    pub(crate) fn interpret(&self, result: TestResult, is_confidential: bool) -> TestResult {
        let detail = &result.detail;
        match result.refusal {
            // Old drivers call a taken device invalid.
            Some(INVALID_DEVICE) if self.is_exclusive => TestResult::new(State::Busy, detail),
            // A MIG device is invisible without its capability files.
            Some(NO_DEVICE) if self.is_mig => TestResult::denied(detail),
            Some(_) if is_confidential && result.state == State::Failed => TestResult::new(
                State::NotProbed,
                format!("{detail}, perhaps for want of a library that confidential mode needs"),
            ),
            _ => result,
        }
    }
}

/// CUDA takes a UUID only with its prefix, and a Jetson's has none.
fn name_for_cuda(uuid: &str, index: usize) -> String {
    if uuid.starts_with("GPU-") || uuid.starts_with("MIG-") {
        uuid.to_owned()
    } else {
        index.to_string()
    }
}

/// A GPU whose mode is not known counts as in the default one.
pub(crate) fn is_in_mode(gpu: &GpuInfo, mode: ComputeMode) -> bool {
    let default = nvml_names::compute_mode(ComputeMode::Default);
    gpu.compute_mode.as_deref().unwrap_or(default) == nvml_names::compute_mode(mode)
}
