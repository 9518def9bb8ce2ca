//! Whether a job is using a GPU or a MIG device.
//!
//! Recent drivers list only the processes in the caller's own PID namespace, so other pods show as allocated memory alone.

use nvml_wrapper::{Device, Nvml, error::NvmlError};

/// An idle GPU shows under 20 MiB, and even a bare CUDA context takes more than this.
const MOST_IDLE_BYTES: u64 = 64 << 20;

/// An idle MIG device shows up to a 370th of its memory: 107 of 40,192 MiB on an A100.
const IDLE_PARTS_OF_MIG: u64 = 200;

#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Gpu,
    Mig,
}

pub(crate) fn is_free(nvml: &Nvml, device: &Device, kind: Kind) -> bool {
    !may_hold_memory(device, kind) && !has_processes(nvml, device)
}

fn may_hold_memory(device: &Device, kind: Kind) -> bool {
    match device.memory_info() {
        Ok(memory) => memory.used > most_idle_bytes(kind, memory.total),
        // It shares the host's memory, as a Jetson or a GB10 does, and would otherwise never be tested.
        Err(NvmlError::NotSupported) => false,
        // The call came with driver 510. The older one counts what the driver reserves as used.
        Err(NvmlError::FunctionNotFound | NvmlError::FailedToLoadSymbol(_)) => false,
        Err(_) => true,
    }
}

fn most_idle_bytes(kind: Kind, total: u64) -> u64 {
    match kind {
        Kind::Gpu => MOST_IDLE_BYTES,
        Kind::Mig => MOST_IDLE_BYTES.max(total / IDLE_PARTS_OF_MIG),
    }
}

fn has_processes(nvml: &Nvml, device: &Device) -> bool {
    match device.running_compute_processes_count() {
        Ok(count) => count > 0,
        Err(_) => has_processes_by_oldest_call(nvml, device),
    }
}

/// nvml-wrapper has no method for the version that driver 450 has.
#[expect(unsafe_code)]
fn has_processes_by_oldest_call(nvml: &Nvml, device: &Device) -> bool {
    let Ok(call) = &nvml.lib().nvmlDeviceGetComputeRunningProcesses else {
        return false;
    };
    let mut room = 0;
    // SAFETY: the handle is live, and NVML writes to no list that has no room.
    let code = unsafe { call(device.handle(), &raw mut room, std::ptr::null_mut()) };
    matches!(NvmlError::from(code), NvmlError::InsufficientSize(_))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The figures are nvidia-smi's, in MiB.
    #[test]
    fn what_idle_devices_show_is_no_use_and_a_bare_context_is() {
        for (kind, used, total, is_in_use) in [
            (Kind::Gpu, 17, 143_771, false),
            (Kind::Gpu, 527, 143_771, true),
            (Kind::Mig, 13, 19_968, false),
            (Kind::Mig, 107, 40_192, false),
            (Kind::Mig, 33_134, 40_192, true),
        ] {
            let limit = most_idle_bytes(kind, total << 20);
            assert_eq!(used << 20 > limit, is_in_use, "{used} of {total}");
        }
    }
}
