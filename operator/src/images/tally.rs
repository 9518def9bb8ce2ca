//! Counts the reports that are held for one pod, which may name many images.

use crate::{
    reports::{LOADED_MIB, Loaded},
    weighed::Weighed,
};
use cudafit_cluster::plan::{ReadFailure, Unread};
use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
};

/// More could never be in the cache together.
const MOST_BYTES: usize = (LOADED_MIB as usize) << 20;

/// The bytes of each report, by its fingerprint.
#[derive(Default)]
pub(crate) struct Tally(Mutex<HashMap<u128, usize>>);

impl Tally {
    /// One report is taken whatever its size, which has a limit of its own.
    pub(super) fn add(&self, loaded: &Loaded) -> Result<(), Unread> {
        let mut held = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        held.insert(loaded.fingerprint, loaded.bytes());
        if held.len() > 1 && held.values().sum::<usize>() > MOST_BYTES {
            let problem = "its report is too large together with the pod's others";
            return Err(Unread::Failed(ReadFailure::lasting(problem)));
        }
        Ok(())
    }
}
