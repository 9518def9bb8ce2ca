//! CUDA's own rules: what loads on which GPU, under which driver.

mod compat;
mod compilers;
mod device;
mod driver;
mod forced;
mod functions;
mod gpu_support;
mod jit;
mod kernels;
mod libcuda;
mod offers;
mod requirements;
mod toolkits;

pub(crate) use compat::{Chooser, LoadedDriver};
pub(crate) use compilers::{Call, Compilers, RuntimeCompiler};
pub(crate) use device::Device;
pub(crate) use driver::Driver;
pub(crate) use functions::DriverImports;
pub(crate) use gpu_support::check_gpu_support;
pub(crate) use jit::JitSettings;
pub(crate) use kernels::{Author, Kernels};
pub(crate) use libcuda::Libcudas;
pub(crate) use requirements::{Requirement, Requirements};
pub use toolkits::CommonBuild;
pub(crate) use toolkits::Toolkits;
