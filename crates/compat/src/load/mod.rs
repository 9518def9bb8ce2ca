//! Works out what each root loads, by playing glibc's loader on the report.

mod assemble;
mod builds;
mod compiler_callers;
mod fast_paths;
mod head_starts;
mod importers;
mod ld_so;
mod link_issues;
mod linking;
mod neighbours;
mod opened;
mod process;
mod root;
mod runtimes;
mod search;
mod search_paths;
mod support;

pub(crate) use assemble::assemble;
pub(crate) use ld_so::{Cache, Loader};
pub(crate) use process::{Object, Process, Via};
pub(crate) use root::Root;
