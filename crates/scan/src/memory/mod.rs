//! The memory that the scan of one image may take. Its layers share it, however many are read or wait at a time.
//!
//! Facts are *spent*, and stay so until the scan ends. Buffers are *borrowed* before they are allocated, and a layer
//! waits while others have them. Images share nothing, so a slow one holds up no other.

mod allocator;
mod pool;
pub(crate) mod weight;

pub use allocator::return_free_memory;
pub(crate) use pool::{Lender, Loan};

use crate::{Error, limits};
use pool::Pool;
use std::sync::{
    Arc, Mutex, MutexGuard, PoisonError,
    atomic::{AtomicBool, Ordering::Relaxed},
};

#[derive(Debug, Clone)]
pub struct Memory {
    spent: Arc<Mutex<Spent>>,
    pool: Arc<Pool>,
    is_recalled: Arc<AtomicBool>,
}

/// In bytes of facts.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Spent {
    pub(crate) total: u64,
    /// The part that is for scripts, modules and programs.
    pub(crate) software: u64,
}

impl Default for Memory {
    fn default() -> Self {
        Self::for_layers_at_once(1)
    }
}

impl Memory {
    /// Each two layers get what the largest file may take, so that real ones seldom wait.
    pub fn for_layers_at_once(layers: usize) -> Self {
        let shares = layers.div_ceil(2).max(1) as u64;
        Self {
            spent: Arc::default(),
            pool: Arc::new(Pool::new(shares * limits::BUFFER_BYTES)),
            is_recalled: Arc::default(),
        }
    }

    /// For an image that is no longer wanted. The threads that work on it stop at their next file, and free what they
    /// hold.
    pub fn recall(&self) {
        self.is_recalled.store(true, Relaxed);
    }

    pub(crate) fn check_not_recalled(&self) -> Result<(), Error> {
        if self.is_recalled.load(Relaxed) {
            return Err(Error::Cancelled);
        }
        Ok(())
    }

    pub(crate) fn spend(&self, bytes: u64) -> Result<(), Error> {
        self.spent().add(bytes)
    }

    /// Returns whether there was room among the software. An image can be judged without that.
    pub(crate) fn spend_on_software(&self, bytes: u64) -> Result<bool, Error> {
        let mut spent = self.spent();
        if spent.software + bytes > limits::SOFTWARE_FACT_BYTES {
            return Ok(false);
        }
        spent.add(bytes)?;
        spent.software += bytes;
        Ok(true)
    }

    /// For facts that were dropped, and will be read again.
    pub(crate) fn refund(&self, part: Spent) {
        let mut spent = self.spent();
        spent.total -= part.total;
        spent.software -= part.software;
    }

    /// For a layer whose decoder needs this much more than an ordinary one.
    pub(crate) fn lender(&self, extra_bytes: u64) -> Lender {
        Lender::new(&self.pool, extra_bytes)
    }

    fn spent(&self) -> MutexGuard<'_, Spent> {
        self.spent.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Spent {
    fn add(&mut self, bytes: u64) -> Result<(), Error> {
        if self.total + bytes > limits::FACT_BYTES {
            return Err(Error::Limit {
                what: "bytes of facts",
                limit: limits::FACT_BYTES,
            });
        }
        self.total += bytes;
        Ok(())
    }
}
