//! Works out what a container is there to run, and on what evidence.

mod archives;
mod back_ends;
mod bare_kernels;
mod candidates;
mod cpu_only;
mod doubts;
mod env;
mod libraries;
mod owners;
mod path_editors;
mod plug_ins;
mod pools;
mod programs;
mod reached;
mod roots;
mod start;
mod uses;

pub(crate) use candidates::{Candidate, RootKind};
pub(crate) use libraries::top_of;
pub(crate) use roots::Workload;
pub(crate) use start::Start;
