//! NVIDIA's real driver libraries, from `.tools/drivers`.

use crate::tool;
use std::{
    ffi::{CString, c_char, c_int, c_void},
    path::PathBuf,
};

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
#[expect(unsafe_code)]
pub fn compiles(driver: &RealDriver, ptx: &str, sm: u32) -> bool {
    type Handle = *mut c_void;
    static ONE_AT_A_TIME: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
    // The driver compiles for the GPU with all its features, which is the `a` target.
    let target = CString::new(format!(
        "--gpu-name=sm_{sm}{}",
        if sm >= 90 { "a" } else { "" }
    ))
    .unwrap();
    let ptx = CString::new(ptx).unwrap();
    // SAFETY: the types are those of nvPTXCompiler.h, and the library is never unloaded.
    unsafe {
        let library =
            std::mem::ManuallyDrop::new(libloading::Library::new(driver.compiler()).unwrap());
        let create = library
            .get::<unsafe extern "C" fn(*mut Handle, usize, *const c_char) -> c_int>(
                b"nvPTXCompilerCreate",
            )
            .unwrap();
        let compile = library
            .get::<unsafe extern "C" fn(Handle, c_int, *const *const c_char) -> c_int>(
                b"nvPTXCompilerCompile",
            )
            .unwrap();
        let mut compiler = std::ptr::null_mut();
        assert_eq!(create(&mut compiler, ptx.as_bytes().len(), ptx.as_ptr()), 0);
        compile(compiler, 1, &target.as_ptr()) == 0
    }
}
