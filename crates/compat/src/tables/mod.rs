//! What is known about CUDA releases, GPUs, libraries and packages, as data with its sources.

pub mod gpus;
pub mod packages;
pub mod releases;
