//! What is known about CUDA releases, GPUs, libraries and packages, as data with its sources.

pub(crate) mod commands;
pub(crate) mod compilers;
pub mod driver_functions;
pub mod errors;
pub(crate) mod frameworks;
pub mod gpus;
pub(crate) mod libraries;
pub(crate) mod models;
pub(crate) mod packages;
pub(crate) mod python;
pub mod releases;
pub(crate) mod standard_library;
