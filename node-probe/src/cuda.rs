//! The CUDA driver API, loaded at run time. Every call here exists since CUDA 7.

#![expect(unsafe_code)]

use libloading::Library;
use std::{
    ffi::{CStr, c_char, c_int, c_uint, c_void},
    mem::ManuallyDrop,
    ptr,
};

type Handle = *mut c_void;

#[derive(Debug, Clone, PartialEq)]
pub enum Error {
    NoLibrary,
    /// The function, and its `CUresult`.
    Call(&'static str, c_int),
}

/// `CUDA_ERROR_NOT_FOUND`, which stands for a function that the library lacks.
const NOT_FOUND: c_int = 500;

/// Calls a function of the library with arguments of the given C types.
macro_rules! call {
    ($library:expr, $name:ident($($value:expr => $kind:ty),*)) => {{
        let name = stringify!($name);
        // SAFETY: the types are those of cuda.h, and each caller passes live handles and pointers.
        let code = unsafe {
            let function = $library.get::<unsafe extern "C" fn($($kind),*) -> c_int>(name.as_bytes());
            function.map_or(NOT_FOUND, |function| function($($value),*))
        };
        if code == 0 { Ok(()) } else { Err(Error::Call(name, code)) }
    }};
}

fn load_library() -> Result<ManuallyDrop<Library>, Error> {
    // SAFETY: this is the node's own driver. It is never unloaded, because it starts threads.
    let library = unsafe { Library::new("libcuda.so.1") };
    library.map(ManuallyDrop::new).map_err(|_| Error::NoLibrary)
}

/// The functions of libcuda. Looking at them touches no device.
pub(crate) struct Exports(ManuallyDrop<Library>);

impl Exports {
    pub(crate) fn open() -> Result<Self, Error> {
        load_library().map(Self)
    }

    pub(crate) fn has(&self, function: &str) -> bool {
        // SAFETY: the address is not used.
        unsafe { self.0.get::<*const c_void>(function.as_bytes()) }.is_ok()
    }
}

/// A context on the first visible device, current on this thread. It lasts until the process ends.
pub struct Context {
    library: ManuallyDrop<Library>,
    /// Major and minor.
    pub capability: (c_int, c_int),
    not_send: std::marker::PhantomData<Handle>,
}

pub struct Module<'a> {
    context: &'a Context,
    handle: Handle,
    /// The driver may go on reading it.
    _image: Vec<u64>,
}

impl Context {
    pub fn open() -> Result<Self, Error> {
        const CAPABILITY_MAJOR: c_int = 75;
        const CAPABILITY_MINOR: c_int = 76;
        let library = load_library()?;
        let mut device = 0;
        let mut context = ptr::null_mut();
        let mut major = 0;
        let mut minor = 0;
        call!(library, cuInit(0 => c_uint))?;
        call!(library, cuDeviceGet(&mut device => *mut c_int, 0 => c_int))?;
        call!(library, cuDeviceGetAttribute(&mut major => *mut c_int, CAPABILITY_MAJOR => c_int, device => c_int))?;
        call!(library, cuDeviceGetAttribute(&mut minor => *mut c_int, CAPABILITY_MINOR => c_int, device => c_int))?;
        call!(library, cuDevicePrimaryCtxRetain(&mut context => *mut Handle, device => c_int))?;
        call!(library, cuCtxSetCurrent(context => Handle))?;
        Ok(Self {
            library,
            capability: (major, minor),
            not_send: std::marker::PhantomData,
        })
    }

    /// Loads PTX, a cubin or a fatbin. The driver trusts the sizes in it, so it must be our own.
    pub fn load(&self, image: &[u8]) -> Result<Module<'_>, Error> {
        // Fatbins must be aligned, and PTX must end in a zero.
        let mut words = vec![0u64; image.len() / 8 + 1];
        for (word, bytes) in words.iter_mut().zip(image.chunks(8)) {
            let mut padded = [0; 8];
            padded[..bytes.len()].copy_from_slice(bytes);
            *word = u64::from_ne_bytes(padded);
        }
        let mut handle = ptr::null_mut();
        call!(self.library, cuModuleLoadData(&mut handle => *mut Handle, words.as_ptr() => *const u64))?;
        Ok(Module {
            context: self,
            handle,
            _image: words,
        })
    }
}

impl Module<'_> {
    /// Runs `kernel(values, parameter, count)` with one thread for each value, in blocks of 128.
    pub fn run(&self, kernel: &CStr, values: &mut [u32], mut parameter: u32) -> Result<(), Error> {
        const BLOCK: c_uint = 128;
        let library = &self.context.library;
        let bytes = size_of_val(values);
        let mut function = ptr::null_mut();
        let mut memory = 0u64;
        let mut count = values.len() as c_uint;
        call!(library, cuModuleGetFunction(&mut function => *mut Handle, self.handle => Handle, kernel.as_ptr() => *const c_char))?;
        call!(library, cuMemAlloc_v2(&mut memory => *mut u64, bytes => usize))?;
        call!(library, cuMemcpyHtoD_v2(memory => u64, values.as_ptr() => *const u32, bytes => usize))?;
        let blocks = count.div_ceil(BLOCK);
        let mut arguments: [Handle; 3] = [
            (&raw mut memory).cast(),
            (&raw mut parameter).cast(),
            (&raw mut count).cast(),
        ];
        call!(library, cuLaunchKernel(
            function => Handle,
            blocks => c_uint, 1 => c_uint, 1 => c_uint,
            BLOCK => c_uint, 1 => c_uint, 1 => c_uint,
            0 => c_uint, ptr::null_mut() => Handle,
            arguments.as_mut_ptr() => *mut Handle, ptr::null_mut() => *mut Handle
        ))?;
        call!(library, cuCtxSynchronize())?;
        call!(library, cuMemcpyDtoH_v2(values.as_mut_ptr() => *mut u32, memory => u64, bytes => usize))?;
        call!(library, cuMemFree_v2(memory => u64))
    }
}

impl Drop for Module<'_> {
    fn drop(&mut self) {
        let _ = call!(self.context.library, cuModuleUnload(self.handle => Handle));
    }
}
