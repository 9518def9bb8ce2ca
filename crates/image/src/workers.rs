//! Shares out the right to decode a layer, which is what takes cores and memory.

use std::sync::Arc;
use tokio::sync::{AcquireError, OwnedSemaphorePermit, Semaphore, SemaphorePermit};

#[derive(Debug)]
pub(crate) struct Workers {
    per_image: usize,
    /// Those that an image has to itself.
    own: usize,
    shared: Arc<Semaphore>,
}

/// One image's claim on the workers.
pub(crate) struct Share {
    layers: Semaphore,
    own: Arc<Semaphore>,
    shared: Arc<Semaphore>,
}

impl Workers {
    /// So many in all, for any number of images.
    pub(crate) fn shared(count: usize) -> Self {
        Self::new(count.max(1), 0)
    }

    /// Every image has one worker to itself, so that slow images cannot stop it. The caller bounds their number.
    pub(crate) fn with_one_for_each_image(&self) -> Self {
        Self::new(self.per_image, 1)
    }

    fn new(per_image: usize, own: usize) -> Self {
        Self {
            per_image,
            own,
            shared: Arc::new(Semaphore::new(per_image - own)),
        }
    }

    pub(crate) fn share(&self) -> Share {
        Share {
            layers: Semaphore::new(self.per_image),
            own: Arc::new(Semaphore::new(self.own)),
            shared: self.shared.clone(),
        }
    }
}

impl Share {
    /// Waits until the image may start on one more layer.
    pub(crate) async fn layer(&self) -> Result<SemaphorePermit<'_>, AcquireError> {
        self.layers.acquire().await
    }

    pub(crate) async fn worker(&self) -> Result<OwnedSemaphorePermit, AcquireError> {
        tokio::select! {
            biased;
            own = self.own.clone().acquire_owned() => own,
            shared = self.shared.clone().acquire_owned() => shared,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures::FutureExt;

    fn take_all(share: &Share) -> Vec<OwnedSemaphorePermit> {
        std::iter::from_fn(|| share.worker().now_or_never()?.ok()).collect()
    }

    #[test]
    fn an_image_that_holds_all_it_can_leaves_every_other_one_worker() {
        let shared = Workers::shared(3);
        for (workers, left) in [(&shared.with_one_for_each_image(), 1), (&shared, 0)] {
            let held = take_all(&workers.share());
            assert_eq!(held.len(), 3);
            assert_eq!(take_all(&workers.share()).len(), left);
        }
    }
}
