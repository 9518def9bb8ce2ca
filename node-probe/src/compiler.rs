//! The driver's PTX compiler, asked directly. It is the library that libcuda compiles with, and it needs no GPU.

#![expect(unsafe_code)]

use libloading::Library;
use std::{
    ffi::{CString, c_char, c_int, c_void},
    mem::ManuallyDrop,
};

type Handle = *mut c_void;
type Create = unsafe extern "C" fn(*mut Handle, usize, *const c_char) -> c_int;
type Compile = unsafe extern "C" fn(Handle, c_int, *const *const c_char) -> c_int;

/// Values of `nvPTXCompileResult`.
const SUCCESS: c_int = 0;
const UNSUPPORTED_PTX_VERSION: c_int = 7;

pub(crate) struct Compiler(ManuallyDrop<Library>);

impl Compiler {
    pub(crate) fn open() -> Option<Self> {
        // SAFETY: this is the node's own driver, and it is never unloaded.
        let library = unsafe { Library::new("libnvidia-ptxjitcompiler.so.1") }.ok()?;
        Some(Self(ManuallyDrop::new(library)))
    }

    /// `None` if it fails for any other reason than the version of the PTX.
    pub(crate) fn compiles(&self, ptx: &str, (major, minor): (i32, i32)) -> Option<bool> {
        let ptx = CString::new(ptx).ok()?;
        let target = CString::new(format!("--gpu-name=sm_{major}{minor}")).ok()?;
        let mut handle = std::ptr::null_mut();
        // SAFETY: the types are those of nvPTXCompiler.h, and both strings outlive the calls.
        let result = unsafe {
            let create = self.0.get::<Create>(b"nvPTXCompilerCreate").ok()?;
            let compile = self.0.get::<Compile>(b"nvPTXCompilerCompile").ok()?;
            if create(&raw mut handle, ptx.as_bytes().len(), ptx.as_ptr()) != SUCCESS {
                return None;
            }
            compile(handle, 1, &target.as_ptr())
        };
        match result {
            SUCCESS => Some(true),
            UNSUPPORTED_PTX_VERSION => Some(false),
            _ => None,
        }
    }
}
