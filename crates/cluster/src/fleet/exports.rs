//! Gives all probed nodes of one driver version the same exports.
//!
//! A profile's label leaves the usual exports out. Nodes that share it must still get one verdict, even while only some
//! of their probes have measured.

use super::profile::Profile;
use cudafit_compat::{DriverVersion, tables::driver_functions::FunctionSet};
use std::collections::HashMap;

/// For each driver, the functions that all who measured found missing.
pub(super) struct UsualExports(HashMap<DriverVersion, FunctionSet>);

impl UsualExports {
    pub(super) fn of<'a>(probed: impl Iterator<Item = &'a Profile>) -> Self {
        let mut by_driver = HashMap::new();
        for profile in probed.filter(|it| !it.has_odd_exports()) {
            if let Some(missing) = profile.node.missing_functions {
                let known = by_driver.entry(profile.node.driver).or_insert(missing);
                *known = missing.shared_with(*known);
            }
        }
        Self(by_driver)
    }

    pub(super) fn apply_to(&self, profile: &mut Profile) {
        if !profile.has_odd_exports()
            && let Some(&missing) = self.0.get(&profile.node.driver)
        {
            profile.set_missing_functions(Some(missing));
        }
    }
}
