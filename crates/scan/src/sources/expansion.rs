//! Stops an input that unpacks to too much.

use crate::{Error, limits};
use std::{
    io,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

/// The bytes of one input so far. The threads of a scan count them together.
#[derive(Default)]
pub(super) struct Expansion {
    stored: AtomicU64,
    unpacked: AtomicU64,
}

impl Expansion {
    pub(super) fn of_stored(bytes: u64) -> Self {
        Self {
            stored: bytes.into(),
            unpacked: 0.into(),
        }
    }

    pub(super) fn add_stored(&self, bytes: u64) {
        self.stored.fetch_add(bytes, Relaxed);
    }

    /// The error comes wrapped, as [`Error::from_stream`] expects.
    pub(super) fn add_unpacked(&self, bytes: u64) -> io::Result<()> {
        let before = self.unpacked.fetch_add(bytes, Relaxed);
        let unpacked = before.saturating_add(bytes);
        if unpacked > limits::LAYER_BYTES {
            return Err(Error::limit_in_stream(
                "bytes in one layer",
                limits::LAYER_BYTES,
            ));
        }
        let stored = self.stored.load(Relaxed);
        let allowed = stored
            .saturating_mul(limits::EXPANSION_RATIO)
            .saturating_add(limits::FREE_EXPANSION);
        if unpacked > allowed {
            return Err(io::Error::other(Error::Bomb));
        }
        Ok(())
    }
}
