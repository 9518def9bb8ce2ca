//! Why a scan stopped.

use crate::Digest;
use std::{
    io,
    path::{Path, PathBuf},
};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}", path.display())]
    Open { path: PathBuf, source: io::Error },
    #[error("reading failed")]
    Read(#[source] io::Error),
    #[error("the archive is truncated or corrupt")]
    Corrupt(#[source] io::Error),
    #[error("its content has the digest {actual}, and not {expected}")]
    DigestMismatch { expected: Digest, actual: Digest },
    #[error("it goes over the limit of {limit} {what}")]
    Limit { what: &'static str, limit: u64 },
    #[error(
        "it unpacks to over {} times its size, which no real layer does",
        crate::limits::EXPANSION_RATIO
    )]
    Bomb,
    #[error("it is compressed with {0}, and only gzip and zstd can be read")]
    Compression(&'static str),
    #[error(
        "its zstd window goes over the limit of {} MiB; compress it without a larger --long",
        .0 >> 20
    )]
    Window(u64),
    #[error("{} is not a wheel, an ELF file, a fatbin or PTX", .0.display())]
    UnknownFormat(PathBuf),
    #[error("the scan was cancelled")]
    Cancelled,
}

impl Error {
    pub(crate) fn open(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Open {
            path: path.to_owned(),
            source,
        }
    }

    /// Wrapped so that it can pass through `io::Read`.
    pub(crate) fn limit_in_stream(what: &'static str, limit: u64) -> io::Error {
        io::Error::other(Self::Limit { what, limit })
    }

    /// Recovers one of our errors after it has passed through `io::Read`. Any other came from a decoder.
    pub(crate) fn from_stream(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(Self::Corrupt)
    }
}
