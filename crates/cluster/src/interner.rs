//! Lets equal values share one allocation. Thousands of nodes and pods differ in little but their names.

use std::{collections::HashSet, hash::Hash, sync::Arc};

pub struct Interner<T> {
    values: HashSet<Arc<T>>,
    /// How many were left by the last sweep.
    in_use: usize,
}

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self {
            values: HashSet::new(),
            in_use: 0,
        }
    }
}

impl<T: Hash + Eq> Interner<T> {
    pub fn share(&mut self, value: T) -> Arc<T> {
        if let Some(known) = self.values.get(&value) {
            return known.clone();
        }
        // Sweeping only when the set has doubled keeps the cost of each call constant.
        if self.values.len() > 2 * self.in_use {
            self.values.retain(|value| Arc::strong_count(value) > 1);
            self.in_use = self.values.len();
        }
        let shared = Arc::new(value);
        self.values.insert(shared.clone());
        shared
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_in_use_are_shared_and_the_others_are_forgotten() {
        let mut interner = Interner::default();
        let kept = interner.share(0);
        for value in 1..1000 {
            interner.share(value);
        }
        assert!(Arc::ptr_eq(&kept, &interner.share(0)));
        assert!(interner.values.len() <= 3);
    }
}
