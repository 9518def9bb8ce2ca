//! Why an image could not be read.

use cudafit_scan::Digest;
use std::{io, path::PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{text:?} is not an image reference: {reason}")]
    Reference { text: String, reason: String },
    #[error("{0}")]
    Source(String),
    #[error("{0} is not among the allowed registries")]
    NotAllowed(String),
    #[error("refusing to connect to {0}")]
    Forbidden(String),
    #[error("cannot reach {host}")]
    Unreachable {
        host: String,
        source: reqwest::Error,
    },
    #[error("{host} denied access{detail}; check the image's name and the credentials for it")]
    Denied { host: String, detail: String },
    #[error("{host} does not have it{detail}")]
    NotFound { host: String, detail: String },
    #[error("{host} answered {status}{detail}")]
    Status {
        host: String,
        status: reqwest::StatusCode,
        detail: String,
    },
    #[error("{host} {problem}")]
    Protocol { host: String, problem: &'static str },
    #[error("{what} is not valid: {reason}")]
    Malformed { what: &'static str, reason: String },
    #[error("{0} does not have the content that its digest names")]
    DigestMismatch(Digest),
    #[error("it has no image for linux/{wanted}, only for: {found}")]
    Platform { wanted: String, found: String },
    #[error("cannot get credentials from {from}: {reason}")]
    Credentials { from: String, reason: String },
    #[error("cannot read {}", path.display())]
    File { path: PathBuf, source: io::Error },
    #[error("cannot set up TLS")]
    Tls(#[source] reqwest::Error),
    #[error("layer {digest}")]
    Layer {
        digest: Digest,
        source: cudafit_scan::Error,
    },
    #[error(transparent)]
    Scan(#[from] cudafit_scan::Error),
    #[error(transparent)]
    Report(#[from] cudafit_facts::ReportError),
    #[error("the scan stopped unexpectedly")]
    Interrupted(#[from] tokio::task::JoinError),
}

impl Error {
    pub(crate) fn malformed(what: &'static str, reason: impl ToString) -> Self {
        Self::Malformed {
            what,
            reason: cudafit_text::shorten(&reason.to_string(), 200).into_owned(),
        }
    }

    pub(crate) fn credentials(from: &str, reason: impl ToString) -> Self {
        Self::Credentials {
            from: from.to_owned(),
            reason: reason.to_string(),
        }
    }

    pub(crate) fn file(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::File {
            path: path.into(),
            source,
        }
    }

    /// Whether the same request might work a moment later.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Unreachable { .. } => true,
            Self::Status { status, .. } => {
                status.is_server_error() || *status == reqwest::StatusCode::TOO_MANY_REQUESTS
            }
            _ => false,
        }
    }
}
