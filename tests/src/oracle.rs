//! NVIDIA's real driver libraries, from `.tools/drivers`.

use crate::tool;
use cudafit_node_probe::compiler::{Compiler, SUCCESS};
use std::path::PathBuf;

pub struct RealDriver {
    pub version: &'static str,
    pub dir: PathBuf,
    pub has_nvml: bool,
}

impl RealDriver {
    /// Its PTX compiler.
    pub fn compiler(&self) -> PathBuf {
        self.dir
            .join(format!("libnvidia-ptxjitcompiler.so.{}", self.version))
    }
}

/// The oldest first.
pub fn drivers() -> Vec<RealDriver> {
    vec![
        from_debian("470.256.02", "tesla-470"),
        from_debian("535.261.03", "current"),
        from_cuda_compat("575.57.08"),
        from_cuda_compat("590.48.01"),
        from_cuda_compat("595.45.04"),
    ]
}

fn from_debian(version: &'static str, flavour: &str) -> RealDriver {
    let branch = &version[..3];
    RealDriver {
        version,
        dir: tool(&format!(
            "drivers/{branch}/usr/lib/x86_64-linux-gnu/nvidia/{flavour}"
        )),
        has_nvml: true,
    }
}

fn from_cuda_compat(version: &'static str) -> RealDriver {
    let branch = &version[..3];
    RealDriver {
        version,
        dir: tool(&format!("drivers/{branch}/cuda-compat")),
        has_nvml: false,
    }
}

/// Whether the driver's PTX compiler takes this source for this GPU.
pub fn compiles(driver: &RealDriver, ptx: &str, sm: u32) -> bool {
    static ONE_AT_A_TIME: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
    // The driver compiles for the GPU with all its features, which is the `a` target.
    let target = format!("sm_{sm}{}", if sm >= 90 { "a" } else { "" });
    let compiler = Compiler::open(driver.compiler()).unwrap();
    compiler.compile(ptx, &target).unwrap() == SUCCESS
}
