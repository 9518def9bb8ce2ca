//! Lends out the memory for large buffers.
//!
//! A layer has one loan at most, and waits only while it has none. So layers cannot wait for each other for ever.

use crate::limits;
use std::sync::{Arc, Condvar, Mutex, PoisonError};

#[derive(Debug)]
pub(super) struct Pool {
    free: Mutex<u64>,
    returned: Condvar,
}

/// It is paid back when it is dropped.
pub(crate) struct Loan {
    pool: Arc<Pool>,
    bytes: u64,
}

/// Where the files of one layer borrow.
#[derive(Clone)]
pub(crate) struct Lender {
    pool: Arc<Pool>,
    most: u64,
    _for_the_layer: Option<Arc<Loan>>,
}

impl Pool {
    pub(super) fn new(bytes: u64) -> Self {
        Self {
            free: Mutex::new(bytes),
            returned: Condvar::new(),
        }
    }

    fn lend(self: &Arc<Self>, bytes: u64) -> Loan {
        let free = self.free.lock().unwrap_or_else(PoisonError::into_inner);
        let enough = self.returned.wait_while(free, |free| *free < bytes);
        *enough.unwrap_or_else(PoisonError::into_inner) -= bytes;
        Loan {
            pool: self.clone(),
            bytes,
        }
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let free = self.pool.free.lock();
        *free.unwrap_or_else(PoisonError::into_inner) += self.bytes;
        self.pool.returned.notify_all();
    }
}

impl Lender {
    /// A layer that needs extra bytes from start to end takes a whole share at once. Its files get the rest of that.
    pub(super) fn new(pool: &Arc<Pool>, extra_bytes: u64) -> Self {
        if extra_bytes == 0 {
            return Self {
                pool: pool.clone(),
                most: limits::BUFFER_BYTES,
                _for_the_layer: None,
            };
        }
        let rest = limits::BUFFER_BYTES.saturating_sub(extra_bytes);
        Self {
            pool: Arc::new(Pool::new(rest)),
            most: rest,
            _for_the_layer: Some(Arc::new(pool.lend(limits::BUFFER_BYTES))),
        }
    }

    /// What one file can borrow. It depends on the layer alone, so the layer's facts do too.
    pub(crate) fn most(&self) -> u64 {
        self.most
    }

    /// Waits until this much is free, or [`Self::most`] if that is less.
    pub(crate) fn lend(&self, bytes: u64) -> Loan {
        self.pool.lend(bytes.min(self.most))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::{
        sync::atomic::{AtomicU64, Ordering::SeqCst},
        thread,
    };

    #[test]
    fn layers_never_hold_more_than_the_pool_and_all_finish() {
        let pool = Arc::new(Pool::new(limits::BUFFER_BYTES));
        let held = AtomicU64::new(0);
        let read_layer = |extra_bytes| {
            let lender = Lender::new(&pool, extra_bytes);
            for _ in 0..200 {
                let loan = lender.lend(limits::BUFFER_BYTES * 2 / 3);
                let own = loan.bytes + extra_bytes;
                assert!(held.fetch_add(own, SeqCst) + own <= limits::BUFFER_BYTES);
                thread::yield_now();
                held.fetch_sub(own, SeqCst);
            }
        };
        thread::scope(|scope| {
            for extra_bytes in [0, 0, limits::BUFFER_BYTES / 2, 0, 1] {
                scope.spawn(move || read_layer(extra_bytes));
            }
        });
        assert_eq!(*pool.free.lock().unwrap(), limits::BUFFER_BYTES);
    }
}
