//! Reads the driver and its GPUs through NVML. It runs in a child.

use crate::{
    inventory::Inventory,
    nvml_names,
    trouble::Trouble,
    usage::{self, Kind},
};
use cudafit_cluster::crd::{GpuInfo, State};
use cudafit_compat::CudaVersion;
use nvml_wrapper::{
    Device, Nvml,
    error::{NvmlError, nvml_sym, nvml_try},
};

/// What was read before an error stays in the inventory.
pub(crate) fn read(nvml: &Nvml, inventory: &mut Inventory) -> Result<(), NvmlError> {
    inventory.found.driver = Some(nvml.sys_driver_version()?);
    inventory.found.cuda = cuda_version(nvml).map(|cuda| cuda.to_string());
    // One GPU that has fallen off the bus does not hide the others.
    let mut errors = Vec::new();
    for index in 0..nvml.device_count()? {
        let device = nvml.device_by_index(index);
        errors.extend(device.and_then(|it| add_gpu(nvml, &it, inventory)).err());
    }
    let gravest = errors
        .into_iter()
        .min_by_key(|it| !matches!(it, NvmlError::GpuLost));
    gravest.map_or(Ok(()), Err)
}

fn cuda_version(nvml: &Nvml) -> Option<CudaVersion> {
    let packed = nvml.sys_cuda_driver_version().ok()?;
    CudaVersion::from_packed(packed.try_into().ok()?)
}

fn add_gpu(nvml: &Nvml, device: &Device, inventory: &mut Inventory) -> Result<(), NvmlError> {
    let capability = device.cuda_compute_capability()?;
    let memory = total_memory(nvml, device);
    let brand = device.brand().map(nvml_names::brand);
    let compute_mode = device.compute_mode().map(nvml_names::compute_mode);
    let mut gpu = GpuInfo {
        uuid: device.uuid()?,
        model: device.name()?,
        brand: brand.ok().map(str::to_owned),
        compute_capability: format!("{}.{}", capability.major, capability.minor),
        memory_bytes: memory.as_ref().ok().and_then(|&it| it.try_into().ok()),
        compute_mode: compute_mode.ok().map(str::to_owned),
        state: State::NotProbed,
        mig_devices: None,
    };
    if has_mig_on(device) {
        let devices = add_mig_devices(nvml, device, inventory)?;
        // Only a caller who may see all of them is told the whole GPU's memory.
        if devices.is_empty() && matches!(memory, Err(NvmlError::NoPermission)) {
            inventory.trouble = Some(Trouble::MigIsHidden);
        }
        gpu.mig_devices = Some(devices);
    } else if usage::is_free(nvml, device, Kind::Gpu) {
        inventory.free.insert(gpu.uuid.clone());
    }
    inventory.is_confidential = is_confidential(nvml, device);
    if inventory.is_confidential && matches!(device.get_confidential_compute_state(), Ok(false)) {
        inventory.trouble = Some(Trouble::NotAttested);
    }
    inventory.found.gpus.push(gpu);
    Ok(())
}

fn has_mig_on(gpu: &Device) -> bool {
    const ENABLED: u32 = 1;
    gpu.mig_mode().is_ok_and(|mode| mode.current == ENABLED)
}

/// It returns their UUIDs.
fn add_mig_devices(
    nvml: &Nvml,
    gpu: &Device,
    inventory: &mut Inventory,
) -> Result<Vec<String>, NvmlError> {
    let mut uuids = Vec::new();
    for slot in 0..gpu.mig_device_count().unwrap_or(0) {
        let device = gpu.mig_device_by_index(slot);
        match device.and_then(|device| Ok((device.uuid()?, device))) {
            Ok((uuid, device)) => {
                if usage::is_free(nvml, &device, Kind::Mig) {
                    inventory.free.insert(uuid.clone());
                }
                uuids.push(uuid);
            }
            Err(NvmlError::NoPermission) => inventory.trouble = Some(Trouble::MigIsHidden),
            // The slot is empty.
            Err(NvmlError::NotFound | NvmlError::InvalidArg) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(uuids)
}

/// nvml-wrapper knows only the second version of this call, which came with driver 510.
#[expect(unsafe_code)]
fn total_memory(nvml: &Nvml, device: &Device) -> Result<u64, NvmlError> {
    let call = nvml_sym(nvml.lib().nvmlDeviceGetMemoryInfo.as_ref())?;
    // SAFETY: the handle is live, and the structure is three integers that NVML fills in.
    unsafe {
        let mut memory = std::mem::zeroed();
        nvml_try(call(device.handle(), &raw mut memory))?;
        Ok(memory.total)
    }
}

/// With several GPUs it is another mode, in which the driver calls the feature itself off.
fn is_confidential(nvml: &Nvml, gpu: &Device) -> bool {
    has_confidential_feature(nvml) || gpu.is_multi_gpu_protected_pcie_enabled().unwrap_or(false)
}

/// nvml-wrapper asks this through a call that driver 535 lacks.
#[expect(unsafe_code)]
fn has_confidential_feature(nvml: &Nvml) -> bool {
    const ENABLED: u32 = 1;
    let Ok(call) = &nvml.lib().nvmlSystemGetConfComputeState else {
        return false;
    };
    // SAFETY: the structure is three integers that NVML fills in.
    unsafe {
        let mut state = std::mem::zeroed();
        call(&raw mut state) == 0 && state.ccFeature == ENABLED
    }
}
