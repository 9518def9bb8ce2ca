//! Reads the driver and its GPUs through NVML. It runs in a child.

use crate::nvml_names;
use cudafit_cluster::crd::{GpuInfo, GpuNodeSpec, State};
use cudafit_compat::CudaVersion;
use nvml_wrapper::{Device, Nvml, error::NvmlError};
use std::{fs, path::Path};

/// The GPUs' states are left for the test kernel, and so is the node's unless something is already wrong.
pub(crate) fn inventory() -> GpuNodeSpec {
    let mut found = GpuNodeSpec::default();
    (found.state, found.message) = match read(&mut found) {
        Ok(()) if found.gpus.is_empty() => {
            (State::NoGpu, "The NVIDIA driver finds no GPU.".to_owned())
        }
        Ok(()) => (State::Healthy, String::new()),
        Err(NvmlError::LibloadingError(_) | NvmlError::LibraryNotFound) => {
            without_library(Path::new("/"))
        }
        Err(NvmlError::DriverNotLoaded) => (
            State::DriverNotLoaded,
            "The NVIDIA driver is not loaded.".to_owned(),
        ),
        Err(NvmlError::LibRmVersionMismatch) => (
            State::DriverMismatch,
            "The NVIDIA kernel module and its libraries are of different versions.".to_owned(),
        ),
        Err(NvmlError::NoPermission | NvmlError::OperatingSystem) => (
            State::NotProbed,
            "The probe is not allowed to open the GPUs.".to_owned(),
        ),
        Err(error) => (
            State::Failed,
            format!("NVML cannot read the GPUs: {error}."),
        ),
    };
    found
}

fn read(found: &mut GpuNodeSpec) -> Result<(), NvmlError> {
    let nvml = Nvml::init()?;
    found.driver = Some(nvml.sys_driver_version()?);
    let packed = nvml
        .sys_cuda_driver_version()
        .ok()
        .and_then(|packed| u32::try_from(packed).ok());
    found.cuda = packed
        .and_then(CudaVersion::from_packed)
        .map(|cuda| cuda.to_string());
    // One GPU that has fallen off the bus does not hide the others.
    let mut first_error = None;
    for index in 0..nvml.device_count()? {
        let device = nvml.device_by_index(index);
        match device.and_then(|device| gpu(&nvml, &device)) {
            Ok(gpu) => found.gpus.push(gpu),
            Err(error) => first_error = first_error.or(Some(error)),
        }
    }
    first_error.map_or(Ok(()), Err)
}

fn gpu(nvml: &Nvml, device: &Device) -> Result<GpuInfo, NvmlError> {
    let capability = device.cuda_compute_capability()?;
    let mig_devices = mig_devices(device);
    Ok(GpuInfo {
        uuid: device.uuid()?,
        model: device.name()?,
        brand: device
            .brand()
            .ok()
            .map(|brand| nvml_names::brand(brand).to_owned()),
        compute_capability: format!("{}.{}", capability.major, capability.minor),
        memory_bytes: total_memory(nvml, device).and_then(|bytes| bytes.try_into().ok()),
        compute_mode: device
            .compute_mode()
            .ok()
            .map(|mode| nvml_names::compute_mode(mode).to_owned()),
        state: State::NotProbed,
        mig_devices,
    })
}

/// The UUIDs of a GPU's MIG devices, or `None` if MIG is off.
fn mig_devices(gpu: &Device) -> Option<Vec<String>> {
    const ENABLED: u32 = 1;
    if gpu.mig_mode().ok()?.current != ENABLED {
        return None;
    }
    let slots = 0..gpu.mig_device_count().unwrap_or(0);
    let uuids = slots.filter_map(|slot| gpu.mig_device_by_index(slot).ok()?.uuid().ok());
    Some(uuids.collect())
}

/// nvml-wrapper knows only the second version of this call, which came with driver 510.
#[expect(unsafe_code)]
fn total_memory(nvml: &Nvml, device: &Device) -> Option<u64> {
    let call = nvml.lib().nvmlDeviceGetMemoryInfo.as_ref().ok()?;
    // SAFETY: the handle is live, and the structure is three integers that NVML fills in.
    unsafe {
        let mut memory = std::mem::zeroed();
        if call(device.handle(), &raw mut memory) != 0 {
            return None;
        }
        Some(memory.total)
    }
}

/// With no library, the kernel still tells a node that has no GPU from one that has no driver.
fn without_library(root: &Path) -> (State, String) {
    let (state, message) = if root.join("proc/driver/nvidia/version").exists() {
        (
            State::NotProbed,
            "The NVIDIA driver is loaded, but the probe was not given its libraries.",
        )
    } else if has_gpu_on_bus(root) {
        (
            State::DriverNotLoaded,
            "There is an NVIDIA GPU, but no driver is loaded.",
        )
    } else {
        (State::NoGpu, "There is no NVIDIA driver and no NVIDIA GPU.")
    };
    (state, message.to_owned())
}

fn has_gpu_on_bus(root: &Path) -> bool {
    const NVIDIA: &str = "0x10de";
    const DISPLAY_CONTROLLER: &str = "0x03";
    let Ok(devices) = fs::read_dir(root.join("sys/bus/pci/devices")) else {
        return false;
    };
    devices.flatten().any(|device| {
        file_starts_with(&device.path().join("vendor"), NVIDIA)
            && file_starts_with(&device.path().join("class"), DISPLAY_CONTROLLER)
    })
}

fn file_starts_with(file: &Path, start: &str) -> bool {
    fs::read_to_string(file).is_ok_and(|text| text.starts_with(start))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_library_is_a_fault_only_where_a_gpu_has_no_driver() {
        let root = tempfile::tempdir().unwrap();
        let write = |path: &str, text: &str| {
            fs::create_dir_all(root.path().join(path).parent().unwrap()).unwrap();
            fs::write(root.path().join(path), text).unwrap();
            without_library(root.path()).0
        };
        write("sys/bus/pci/devices/1/vendor", "0x10de\n");
        assert_eq!(
            write("sys/bus/pci/devices/1/class", "0x068000\n"),
            State::NoGpu,
            "a bridge is no GPU"
        );
        assert_eq!(
            write("sys/bus/pci/devices/1/class", "0x030200\n"),
            State::DriverNotLoaded
        );
        assert_eq!(
            write("proc/driver/nvidia/version", "NVRM"),
            State::NotProbed
        );
    }
}
