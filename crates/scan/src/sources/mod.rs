//! The things that a layer's entries can be read from.

mod archive;
mod blob;
mod compression;
mod cores;
mod dir;
mod pipe;
mod saved;
mod single;

pub use blob::scan_blob;
pub use compression::decompress;
pub use cores::Cores;
pub use dir::scan_dir;
pub use saved::Archive;
pub use single::scan_file;
