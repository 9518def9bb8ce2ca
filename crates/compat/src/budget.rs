//! The time and memory that building one judge may take.
//!
//! Launches, roots, libraries and directories multiply, in more ways than a bound on each could cover. So the look-ups
//! that all stages are made of count as steps, and whatever can pile up counts as bytes. Once either is spent, the
//! stages stop early and their result is thrown away, so a stage need not keep it right.

use std::cell::Cell;

/// A step is about one look-up in a table, so these take some 0.7 seconds. They outlast the loader's own
/// bounds, beyond which kernels are still judged.
const STEPS: usize = 36_000_000;

/// Only the larger things are counted, and roughly, so the memory in use may reach twice this.
const BYTES: usize = 32 << 20;

/// Hashing or copying this much text takes a step.
const TEXT_BYTES_PER_STEP: usize = 32;

/// Making something that is kept, and freeing it in the end, takes a step for this many of its bytes.
const KEPT_BYTES_PER_STEP: usize = 16;

#[derive(Debug, Default)]
pub(crate) struct Budget {
    steps: Cell<usize>,
    bytes: Cell<usize>,
}

impl Budget {
    pub(crate) fn spend(&self, steps: usize) {
        self.steps.update(|spent| spent.saturating_add(steps));
    }

    /// For one look-up by a key of this length.
    pub(crate) fn look_up(&self, key_bytes: usize) {
        self.spend(2 + key_bytes / TEXT_BYTES_PER_STEP);
    }

    pub(crate) fn keep(&self, bytes: usize) {
        self.bytes.update(|kept| kept.saturating_add(bytes));
        self.spend(bytes / KEPT_BYTES_PER_STEP);
    }

    pub(crate) fn bytes_kept(&self) -> usize {
        self.bytes.get()
    }

    pub(crate) fn is_spent(&self) -> bool {
        self.steps.get() > STEPS || self.bytes.get() > BYTES
    }

    /// The items, for as long as the budget lasts. It is for every loop whose body may take long.
    pub(crate) fn limit<I: IntoIterator>(&self, items: I) -> impl Iterator<Item = I::Item> {
        items.into_iter().take_while(|_| {
            self.spend(1);
            !self.is_spent()
        })
    }
}

#[cfg(test)]
impl Budget {
    pub(crate) fn with_steps_left(steps: usize) -> Self {
        let budget = Self::default();
        budget.steps.set(STEPS - steps);
        budget
    }

    /// With one part in this many of both its steps and its bytes.
    pub(crate) fn with_share_left(parts: usize) -> Self {
        let budget = Self::with_steps_left(STEPS / parts);
        budget.bytes.set(BYTES - BYTES / parts);
        budget
    }

    pub(crate) fn steps_spent(&self) -> usize {
        self.steps.get()
    }
}
