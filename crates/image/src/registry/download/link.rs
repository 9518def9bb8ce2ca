//! What the downloads of one image's layers share.

use super::pace::Pace;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use tokio::sync::Mutex;

pub(crate) struct Link<'a> {
    pub(super) traffic: &'a Traffic,
    /// Locked by the one layer that is read in parts, which bounds an image's connections and buffers.
    pub(super) pace: Mutex<Pace>,
}

impl<'a> Link<'a> {
    pub(crate) fn new(traffic: &'a Traffic) -> Self {
        Self {
            traffic,
            pace: Mutex::default(),
        }
    }
}

/// What a scan has taken from the network, for whoever watches its rate.
#[derive(Debug, Default)]
pub struct Traffic {
    bytes: AtomicU64,
    downloads: AtomicUsize,
}

impl Traffic {
    pub fn bytes(&self) -> u64 {
        self.bytes.load(Relaxed)
    }

    /// A scan also spends time on cached layers, on layers that another scan is reading, and on its report.
    pub fn is_downloading(&self) -> bool {
        self.downloads.load(Relaxed) > 0
    }

    pub(super) fn count(&self, bytes: usize) {
        self.bytes.fetch_add(bytes as u64, Relaxed);
    }

    pub(super) fn open(&self) -> OpenDownload<'_> {
        self.downloads.fetch_add(1, Relaxed);
        OpenDownload(self)
    }
}

pub(super) struct OpenDownload<'a>(&'a Traffic);

impl Drop for OpenDownload<'_> {
    fn drop(&mut self) {
        self.0.downloads.fetch_sub(1, Relaxed);
    }
}
