//! The things that a layer's entries can be read from.

mod archive;
mod blob;
mod dir;
mod pipe;
mod saved;
mod single;

pub use blob::{decompress, scan_blob};
pub use dir::scan_dir;
pub use saved::Archive;
pub use single::scan_file;
