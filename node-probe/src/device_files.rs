//! Opens the driver's device files, to tell a probe that is kept from them from a node that is broken.
//!
//! NVML and CUDA report a refusal by the device cgroup as an unknown error, and a missing file as a missing driver.

use std::{
    fs::{self, File},
    io::{self, ErrorKind},
    path::Path,
};

pub(crate) struct DeviceFile {
    pub(crate) path: &'static str,
    /// It exists while the module behind the file is loaded.
    sign_of_module: &'static str,
}

/// All that NVML needs to start.
pub(crate) const CONTROL: DeviceFile = DeviceFile {
    path: "/dev/nvidiactl",
    sign_of_module: "/proc/driver/nvidia/version",
};

/// What CUDA needs besides. The second is a Jetson's, and only the group `video` may open it.
pub(crate) const FOR_CUDA: [DeviceFile; 2] = [
    DeviceFile {
        path: "/dev/nvidia-uvm",
        sign_of_module: "/sys/module/nvidia_uvm",
    },
    DeviceFile {
        path: "/dev/nvmap",
        sign_of_module: "/sys/module/nvmap",
    },
];

impl DeviceFile {
    pub(crate) fn is_module_loaded(&self) -> bool {
        Path::new(self.sign_of_module).exists()
    }

    /// Whether the node has it and this container may not use it.
    pub(crate) fn is_withheld(&self) -> bool {
        match open(self.path).map_err(|error| error.kind()) {
            Err(ErrorKind::PermissionDenied) => true,
            Err(ErrorKind::NotFound) => self.is_module_loaded(),
            _ => false,
        }
    }
}

/// Those of `/dev/nvidia0`, `/dev/nvidia1` and so on that do not open, in order.
pub(crate) fn gpus_that_do_not_open() -> Vec<(String, io::Error)> {
    let entries = fs::read_dir("/dev").into_iter().flatten().flatten();
    let mut paths = Vec::from_iter(entries.map(|entry| entry.path().display().to_string()));
    paths.retain(|path| is_of_gpu(path));
    paths.sort();
    let mut failures = Vec::new();
    for path in paths {
        if let Err(error) = open(&path) {
            failures.push((path, error));
        }
    }
    failures
}

fn is_of_gpu(path: &str) -> bool {
    let number = path.strip_prefix("/dev/nvidia");
    number.is_some_and(|number| number.parse::<u8>().is_ok())
}

fn open(path: &str) -> io::Result<File> {
    File::options().read(true).write(true).open(path)
}
