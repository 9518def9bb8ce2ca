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
mod version;

#[doc(hidden)]
pub mod facts;
#[doc(hidden)]
pub mod path;
#[doc(hidden)]
pub mod tables;
#[doc(hidden)]
pub mod text;

pub use container::Container;
pub use facts::{Report, ReportError};
pub use finding::{Code, Finding, Judgement, Severity, Verdict};
pub use judge::Judge;
#[doc(hidden)]
pub use judge::needs::{Need, RootNeeds};
pub use node::{Gpu, Node, RuntimeMode};
pub use version::{Capability, CudaVersion, DriverVersion, ParseError, PtxVersion};
