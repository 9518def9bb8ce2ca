//! Turns bytes into facts: layers, directories and files in, a report out.
//!
//! Every input is read once, front to back, in bounded memory. Nothing is run or written to disk.
//! This crate serves cudafit's own programs and has no stable interface.

#![doc(hidden)]

mod archive;
mod digest;
mod effects;
mod elf;
mod error;
mod fatbin;
mod file;
mod layer;
mod ldso;
mod limits;
mod memory;
mod names;
mod packages;
mod ptx;
mod report;
mod script;
mod sources;
mod tar;
mod tree;
mod versions;
mod window;

pub use digest::{Digest, DigestError};
pub use error::Error;
pub use layer::Layer;
pub use memory::{Memory, return_free_memory};
pub use report::{Origin, report, report_weight};
pub use sources::{Archive, Cores, decompress, scan_blob, scan_dir, scan_file, scan_layer};
pub use tree::Tree;
pub use versions::{LAYER_VERSION, REPORT_VERSION};
