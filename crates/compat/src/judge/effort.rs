//! Bounds what a finished judge may be asked, by the effort that one GPU takes it.
//!
//! Effort is counted in the steps of [`crate::budget`], and is known before any node is.

use super::Judge;
use crate::{
    load::Root,
    tables::{gpus::ARCHITECTURES, releases::RELEASES},
};

/// Some 20 milliseconds. A judge is asked about every profile of the fleet.
const MAX_FOR_A_GPU: usize = 1_200_000;

/// For a probe that tries every architecture.
const MAX_FOR_ALL_GPUS: usize = 8_000_000;

/// For the probe that tries every architecture under every release. It is the only one that real images come near.
const MAX_FOR_ALL_DRIVERS: usize = 32_000_000;

impl Judge {
    pub(super) fn effort_for_a_gpu(&self) -> usize {
        let of_roots: usize = self.roots.iter().map(Root::effort).sum();
        of_roots * self.libcudas.most_drivers() + self.requirements.effort()
    }

    pub(super) fn is_too_slow(&self) -> bool {
        self.effort > MAX_FOR_A_GPU
    }

    /// A probe that may not proves nothing.
    pub(super) fn may_try_all_gpus(&self) -> bool {
        self.effort * ARCHITECTURES.len() <= MAX_FOR_ALL_GPUS
    }

    pub(super) fn may_try_all_drivers(&self) -> bool {
        self.effort * ARCHITECTURES.len() * RELEASES.len() <= MAX_FOR_ALL_DRIVERS
    }
}
