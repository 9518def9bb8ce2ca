//! A report in memory.

use crate::weighed::Weighed;
use cudafit_compat::Report;
use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

pub(crate) struct Loaded {
    pub(crate) report: Report,
    /// Of its content, so that what was decided from another report is not used.
    pub(crate) fingerprint: u128,
    /// It came from the registry, where it may be replaced.
    pub(crate) is_attached: bool,
    bytes: usize,
    /// To be stored in the cluster, as an attempt has shown.
    is_too_large: AtomicBool,
}

impl Loaded {
    pub(super) fn scanned(report: Report) -> Arc<Self> {
        Self::new(report, false)
    }

    pub(super) fn attached(report: Report) -> Arc<Self> {
        Self::new(report, true)
    }

    pub(super) fn new(report: Report, is_attached: bool) -> Arc<Self> {
        let json = serde_json::to_vec(&report).unwrap_or_default();
        Arc::new(Self {
            bytes: size_of::<Self>() + cudafit_image::report_weight(&report),
            report,
            fingerprint: xxhash_rust::xxh3::xxh3_128(&json),
            is_attached,
            is_too_large: AtomicBool::new(false),
        })
    }

    pub(super) fn is_too_large(&self) -> bool {
        self.is_too_large.load(Relaxed)
    }

    pub(super) fn note_too_large(&self) {
        self.is_too_large.store(true, Relaxed);
    }
}

impl Weighed for Loaded {
    fn bytes(&self) -> usize {
        self.bytes
    }
}
