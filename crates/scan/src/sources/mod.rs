//! The things that a layer's entries can be read from.

mod archive;
mod blob;
mod compression;
mod cores;
mod dir;
mod expansion;
mod pipe;
mod saved;
mod single;
mod zstd_frames;

pub use blob::{scan_blob, scan_layer};
pub use compression::decompress;
pub use cores::Cores;
pub use dir::scan_dir;
pub use saved::Archive;
pub use single::scan_file;
