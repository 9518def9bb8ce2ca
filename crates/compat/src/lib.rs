//! Decides whether the CUDA code in an image runs on a node. No I/O happens here.
//!
//! A [`Report`] holds an image's facts, a [`Container`] says how it is started and a [`Node`] where.
//! [`Judge`] turns the three into a [`Judgement`].
//!
//! The items listed here are stable. Modules hidden from the documentation are shared between
//! cudafit's own crates and may change in any release.

mod container;
mod finding;
mod judge;
mod node;

#[doc(hidden)]
pub mod tables;

pub use container::Container;
pub use cudafit_facts::{
    Capability, CudaVersion, DriverVersion, ParseError, PtxVersion, Report, ReportError,
};
pub use finding::{Code, Finding, Judgement, Severity, Verdict};
pub use judge::Judge;
#[doc(hidden)]
pub use judge::needs::{Need, RootNeeds};
pub use node::{Gpu, Node, RuntimeMode};
