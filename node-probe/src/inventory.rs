//! What a node has, from NVML and from the kernel, and what is amiss with it. It is taken in a child.

use crate::{
    bus::Bus,
    device_files::{self, CONTROL},
    nvml,
    trouble::Trouble,
};
use cudafit_cluster::crd::GpuNodeSpec;
use nvml_wrapper::{Nvml, error::NvmlError};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeSet, io::ErrorKind};

/// Values of `nvmlReturn_t` that nvml-wrapper has no name for.
const NOT_READY: u32 = 27;
const GPU_NOT_FOUND: u32 = 28;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Inventory {
    /// The driver and the GPUs, with no states yet.
    pub(crate) found: GpuNodeSpec,
    pub(crate) trouble: Option<Trouble>,
    /// The UUIDs of the GPUs and MIG devices that no job is using.
    pub(crate) free: BTreeSet<String>,
    pub(crate) is_confidential: bool,
}

impl Inventory {
    pub(crate) fn troubled(trouble: Trouble) -> Self {
        Self {
            trouble: Some(trouble),
            ..Self::default()
        }
    }

    pub(crate) fn take() -> Self {
        // It stays open to the end, or each look at a device file would start that GPU anew.
        let nvml = match Nvml::init() {
            Ok(nvml) => nvml,
            Err(error) => return Self::troubled(explain(error)),
        };
        let mut inventory = Self::default();
        let trouble = match nvml::read(&nvml, &mut inventory) {
            Ok(()) => {
                let excluded = nvml.excluded_device_count().unwrap_or(0) as usize;
                compare_with_bus(inventory.found.gpus.len(), excluded)
            }
            Err(error) => Some(explain(error)),
        };
        if let Some(trouble) = trouble
            && (inventory.trouble.is_none() || !trouble.allows_tests())
        {
            inventory.trouble = Some(trouble);
        }
        inventory
    }
}

fn explain(error: NvmlError) -> Trouble {
    match error {
        NvmlError::LibloadingError(_) | NvmlError::LibraryNotFound => without_library(),
        NvmlError::LibRmVersionMismatch => Trouble::DriverMismatch,
        NvmlError::NoPermission | NvmlError::OperatingSystem => Trouble::NotAllowed,
        NvmlError::NotSupported
        | NvmlError::FunctionNotFound
        | NvmlError::FailedToLoadSymbol(_) => Trouble::NotSupported,
        NvmlError::UnexpectedVariant(NOT_READY) => Trouble::NotReady,
        NvmlError::UnexpectedVariant(GPU_NOT_FOUND) => {
            compare_with_bus(0, 0).unwrap_or(Trouble::DriverFindsNoGpu)
        }
        _ if CONTROL.is_module_loaded() && CONTROL.is_withheld() => {
            Trouble::Withheld(CONTROL.path.to_owned())
        }
        NvmlError::DriverNotLoaded if Bus::read().is_passed_through() => Trouble::PassedThrough,
        NvmlError::DriverNotLoaded => Trouble::DriverNotLoaded,
        other => Trouble::NvmlFails(other.to_string()),
    }
}

/// The kernel still tells a node that has no GPU from one that has no driver.
fn without_library() -> Trouble {
    let bus = Bus::read();
    if bus.is_passed_through() {
        Trouble::PassedThrough
    } else if CONTROL.is_module_loaded() {
        Trouble::NoLibraries
    } else if bus.for_containers() > 0 {
        Trouble::GpuWithoutDriver
    } else {
        Trouble::NoGpuOrDriver
    }
}

/// NVML leaves out a GPU that failed to start, and just as silently one that this container may not open.
/// `excluded` are those that the module was told to leave alone.
fn compare_with_bus(counted: usize, excluded: usize) -> Option<Trouble> {
    let bus = Bus::read();
    // Beside GPUs that work, one with no driver may be an old card for the display.
    let on_bus = if counted == 0 {
        bus.for_containers()
    } else {
        bus.with_driver
    };
    let on_bus = on_bus.saturating_sub(excluded);
    if counted < on_bus && !asks_for_only_some_gpus() {
        Some(explain_shortfall(counted, on_bus))
    } else if counted > 0 {
        None
    } else if bus.is_passed_through() {
        Some(Trouble::PassedThrough)
    } else {
        Some(Trouble::DriverFindsNoGpu)
    }
}

fn explain_shortfall(counted: usize, on_bus: usize) -> Trouble {
    let (denied, broken): (Vec<_>, Vec<_>) = device_files::gpus_that_do_not_open()
        .into_iter()
        .partition(|(_, error)| error.kind() == ErrorKind::PermissionDenied);
    if let Some((file, error)) = broken.first() {
        return Trouble::GpuDoesNotOpen {
            file: file.clone(),
            error: error.to_string(),
        };
    }
    if counted > 0 {
        return Trouble::Uncounted { counted, on_bus };
    }
    match denied.first() {
        Some((file, _)) => Trouble::Withheld(file.clone()),
        None => Trouble::AllUncounted { on_bus },
    }
}

/// It may be `none`, or a list. NVIDIA's runtime leaves `void` there once it has done its work.
fn asks_for_only_some_gpus() -> bool {
    let visible = std::env::var("NVIDIA_VISIBLE_DEVICES").unwrap_or_default();
    !matches!(visible.as_str(), "" | "void") && !visible.ends_with("all")
}
