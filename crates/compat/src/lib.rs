//! Decides whether the CUDA code in an image runs on a node. No I/O happens here.
//!
//! A [`Report`] holds an image's facts, a [`Container`] says how it is started and a [`Node`] where.
//! [`Judge`] turns the three into a [`Judgement`].
//!
//! The items listed here are stable. Modules hidden from the documentation are shared between
//! cudafit's own crates and may change in any release.

// What goes in and comes out.
mod container;
mod finding;
mod node;

// What the stages hand to each other.
mod budget;
mod doubt;
mod evidence;
mod issue;
mod problem;
mod trail;

// The stages. `judge` says in which order they run.
mod cuda;
mod follow;
mod index;
mod judge;
mod load;
mod weigh;
mod wording;
mod workload;

#[doc(hidden)]
pub mod tables;
mod thresholds;

pub use container::Container;
#[doc(hidden)]
pub use cuda::CommonBuild;
pub use cudafit_facts::{
    Capability, CudaVersion, DriverVersion, ParseError, PtxVersion, Report, ReportError,
};
pub use finding::{Certainty, Code, Finding, Judgement, Severity, Verdict};
pub use judge::Judge;
#[doc(hidden)]
pub use judge::{
    grounds::Grounds,
    needs::{Need, RootNeeds},
};
pub use node::{Gpu, Node, RuntimeMode};
#[doc(hidden)]
pub use weigh::Severities;
