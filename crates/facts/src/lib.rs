//! What a scan found in an image. The scanner writes these types and the judge reads them.
//!
//! `cudafit-compat` exports the stable ones. The rest serves cudafit's own crates, and may change in any release.

pub mod libraries;
pub mod path;
pub mod relevance;
pub mod software;

mod effect;
mod kernels;
mod report;
mod version;

pub use effect::{Effect, words};
pub use kernels::{Compression, Entry, EntryKind, KernelSet, Section, Suffix, Target};
pub use report::{
    Binary, BinaryKind, CompatNote, CompilerCall, ConfDir, Config, LoaderConfig, Package, Report,
    ReportError, Runtime, SCHEMA_VERSION, driver_version_in, package_name,
};
pub use version::{Capability, CudaVersion, DriverVersion, ParseError, PtxVersion, number};

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
