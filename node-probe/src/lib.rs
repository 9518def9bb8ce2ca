//! The node probe. This library serves cudafit's own programs and has no stable interface.
//!
//! The long-lived process never loads the driver. Children do, each for one question and under a deadline, so a hung
//! driver cannot hang the probe and nothing stays open to block an upgrade.

#![doc(hidden)]

pub mod compiler;
pub mod cuda;
pub mod devices;
pub mod kernel;

mod bus;
mod child;
mod cli;
mod daemon;
mod device_files;
mod features;
mod history;
mod inventory;
mod measure;
mod mounts;
mod nvml;
mod nvml_names;
mod prober;
mod publish;
mod requests;
mod results;
mod round;
mod trouble;
mod usage;

pub use cli::Cli;
