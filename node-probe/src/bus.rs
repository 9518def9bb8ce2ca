//! The NVIDIA GPUs on the PCI bus, by who drives them. The kernel shows these to every container.

use std::{fs, path::Path};

const NVIDIA: &str = "0x10de";
const DISPLAY_CONTROLLER: &str = "0x03";

/// They take any GPU that NVIDIA's driver has not, and give no CUDA.
const FALLBACK_DRIVERS: [&str; 3] = ["nouveau", "NovaCore", "nova-core"];

#[derive(Default)]
pub(crate) struct Bus {
    pub(crate) with_driver: usize,
    pub(crate) without_driver: usize,
    /// Bound to something else, such as `vfio-pci`.
    passed_through: usize,
}

impl Bus {
    pub(crate) fn read() -> Self {
        let mut bus = Self::default();
        let Ok(devices) = fs::read_dir("/sys/bus/pci/devices") else {
            return bus;
        };
        for device in devices.flatten() {
            if !is_gpu(&device.path()) {
                continue;
            }
            match driver_of(&device.path()).as_deref() {
                Some("nvidia") => bus.with_driver += 1,
                Some(other) if !FALLBACK_DRIVERS.contains(&other) => bus.passed_through += 1,
                _ => bus.without_driver += 1,
            }
        }
        bus
    }

    /// Whether it has GPUs, and all are kept for virtual machines.
    pub(crate) fn is_passed_through(&self) -> bool {
        self.passed_through > 0 && self.for_containers() == 0
    }

    pub(crate) fn for_containers(&self) -> usize {
        self.with_driver + self.without_driver
    }
}

/// A virtual function is a part of a GPU, which NVML does not count.
fn is_gpu(device: &Path) -> bool {
    file_starts_with(&device.join("vendor"), NVIDIA)
        && file_starts_with(&device.join("class"), DISPLAY_CONTROLLER)
        && !device.join("physfn").is_symlink()
}

fn driver_of(device: &Path) -> Option<String> {
    let link = fs::read_link(device.join("driver")).ok()?;
    Some(link.file_name()?.to_string_lossy().into_owned())
}

fn file_starts_with(file: &Path, start: &str) -> bool {
    fs::read_to_string(file).is_ok_and(|text| text.starts_with(start))
}
