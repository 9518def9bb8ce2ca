//! The one budget for unpacking all the archives of a layer, at any depth.

use crate::limits;
use std::{
    cell::Cell,
    io::{self, Read},
};

/// It is a layer's and not an image's, so that a layer's facts depend on that layer alone.
#[derive(Default)]
pub(crate) struct Allowance {
    stored: Cell<u64>,
    unpacked: Cell<u64>,
}

/// Pays for what is read through it.
pub(super) struct Metered<'a, R> {
    reader: R,
    allowance: &'a Allowance,
}

impl Allowance {
    pub(super) fn add_stored(&self, bytes: u64) {
        self.stored.update(|it| it.saturating_add(bytes));
    }

    /// For unpacking this much, or for work that takes as long.
    pub(super) fn spend(&self, bytes: u64) -> io::Result<()> {
        let earned = self.stored.get().saturating_mul(limits::ARCHIVE_RATIO);
        let allowed = earned.saturating_add(limits::FREE_ARCHIVE_BYTES);
        let unpacked = self.unpacked.get() + bytes;
        if unpacked > allowed.min(limits::ARCHIVE_BYTES) {
            return Err(io::Error::other(
                "the archives of its layer unpack to more than the limit",
            ));
        }
        self.unpacked.set(unpacked);
        Ok(())
    }

    pub(super) fn meter<R: Read>(&self, reader: R) -> Metered<'_, R> {
        Metered {
            reader,
            allowance: self,
        }
    }
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.read(buffer)?;
        self.allowance.spend(count as u64)?;
        Ok(count)
    }
}
