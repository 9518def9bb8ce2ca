//! Reads shell and Python source into facts, and runs none of it.
//!
//! The scanner reads an image's files with it, and the judge a container's `sh -c` and `python -c`.
//! This crate serves cudafit's own programs and has no stable interface.

#![doc(hidden)]

pub mod python;
pub mod shell;
