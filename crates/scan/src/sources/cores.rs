//! Counts the layers that are being read, to tell whether a core is left to inflate ahead.

use std::{
    num::NonZero,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    thread,
};

/// The cores that some scans share. By default they are all that the process may use.
#[derive(Debug)]
pub struct Cores {
    count: usize,
    layers: AtomicUsize,
}

impl Default for Cores {
    fn default() -> Self {
        Self::new(thread::available_parallelism().map_or(1, NonZero::get))
    }
}

impl Cores {
    pub(super) fn new(count: usize) -> Self {
        Self {
            count,
            layers: AtomicUsize::new(0),
        }
    }

    pub(super) fn share(&self) -> Share<'_> {
        self.layers.fetch_add(1, Relaxed);
        Share(self)
    }
}

/// What one layer has of the cores, until this is dropped.
pub(super) struct Share<'a>(&'a Cores);

impl Share<'_> {
    /// Inflating ahead takes more processor time in all, so it only slows layers that already fill the cores.
    pub(super) fn has_second_core(&self) -> bool {
        2 * self.0.layers.load(Relaxed) <= self.0.count
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        self.0.layers.fetch_sub(1, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_layer_has_a_second_core_only_if_every_layer_can_have_one() {
        let cases = [
            (1, 1, false),
            (2, 1, true),
            (2, 2, false),
            (3, 2, false),
            (8, 4, true),
            (8, 5, false),
        ];
        for (count, layers, expected) in cases {
            let cores = Cores::new(count);
            let shares = Vec::from_iter((0..layers).map(|_| cores.share()));
            let actual = shares[0].has_second_core();
            assert_eq!(actual, expected, "{layers} layers on {count} cores");
        }
    }

    #[test]
    fn the_last_layer_gets_the_core_that_another_leaves() {
        let cores = Cores::new(2);
        let large = cores.share();
        let small = cores.share();
        assert!(!large.has_second_core());
        drop(small);
        assert!(large.has_second_core());
    }
}
