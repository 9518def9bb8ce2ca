//! The driver's PTX compiler, asked directly. It is the library that libcuda compiles with, and it needs no GPU.

#![expect(unsafe_code)]

use libloading::Library;
use std::{
    ffi::{CString, OsStr, c_char, c_int, c_void},
    mem::ManuallyDrop,
};

type Handle = *mut c_void;
type Create = unsafe extern "C" fn(*mut Handle, usize, *const c_char) -> c_int;
type Compile = unsafe extern "C" fn(Handle, c_int, *const *const c_char) -> c_int;

/// Values of `nvPTXCompileResult`.
pub const SUCCESS: c_int = 0;
const UNSUPPORTED_PTX_VERSION: c_int = 7;

pub struct Compiler(ManuallyDrop<Library>);

impl Compiler {
    pub(crate) fn of_node() -> Option<Self> {
        Self::open("libnvidia-ptxjitcompiler.so.1")
    }

    pub fn open(library: impl AsRef<OsStr>) -> Option<Self> {
        // SAFETY: this is a driver's own compiler, and it is never unloaded.
        let library = unsafe { Library::new(library) }.ok()?;
        Some(Self(ManuallyDrop::new(library)))
    }

    /// `None` if it fails for any other reason than the version of the PTX.
    pub(crate) fn takes_version(&self, ptx: &str, (major, minor): (i32, i32)) -> Option<bool> {
        match self.compile(ptx, &format!("sm_{major}{minor}"))? {
            SUCCESS => Some(true),
            UNSUPPORTED_PTX_VERSION => Some(false),
            _ => None,
        }
    }

    /// Its `nvPTXCompileResult` for a target such as `sm_90a`, or `None` if it could not be asked.
    pub fn compile(&self, ptx: &str, target: &str) -> Option<c_int> {
        let ptx = CString::new(ptx).ok()?;
        let option = CString::new(format!("--gpu-name={target}")).ok()?;
        let mut handle = std::ptr::null_mut();
        // SAFETY: the types are those of nvPTXCompiler.h, and both strings outlive the calls.
        unsafe {
            let create = self.0.get::<Create>(b"nvPTXCompilerCreate").ok()?;
            let compile = self.0.get::<Compile>(b"nvPTXCompilerCompile").ok()?;
            if create(&raw mut handle, ptx.as_bytes().len(), ptx.as_ptr()) != SUCCESS {
                return None;
            }
            Some(compile(handle, 1, &option.as_ptr()))
        }
    }
}
