//! Works out what a container is there to run, and on what evidence.

mod command;
mod cpu_only;
mod doubts;
mod env;
mod named;
mod python;
mod roots;
mod start;
mod uses;

pub(crate) use roots::{Candidate, RootKind, Workload};
pub(crate) use start::Start;
