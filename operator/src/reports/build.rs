//! Names one build of an image, together with the access by which it can be read.

use cudafit_cluster::crd::ImageReport;
use cudafit_image::{Digest, Reference, RemoteImage};
use std::sync::Arc;

/// An image that a registry has confirmed.
pub(crate) struct Remote {
    pub(crate) reference: Reference,
    pub(crate) repository: String,
    pub(crate) image: RemoteImage,
}

#[derive(Clone)]
pub(crate) struct Build {
    pub(crate) remote: Arc<Remote>,
    pub(crate) digest: Digest,
    /// Of its ImageReport.
    pub(crate) name: Arc<str>,
}

impl Build {
    pub(crate) fn new(remote: &Arc<Remote>, digest: &Digest) -> Self {
        Self {
            remote: remote.clone(),
            digest: digest.clone(),
            name: ImageReport::name_for(&remote.repository, &digest.to_string()).into(),
        }
    }

    pub(crate) fn registry(&self) -> &str {
        &self.remote.reference.registry
    }
}
