//! Turns the packages that a library's package requires into the top-level names that it may import.

use cudafit_facts::Package;
use std::collections::{BTreeSet, HashMap};

/// Packages that all require each other would take quadratic time. vLLM with all its dependencies takes a few thousand.
const MAX_STEPS: usize = 1_000_000;

pub(super) struct Requirements<'a> {
    /// By their site and by each of their top-level names.
    packages: HashMap<(&'a str, &'a str), Vec<&'a Package>>,
    /// The top-level names of each package's name.
    modules: HashMap<&'a str, BTreeSet<&'a str>>,
    steps_left: usize,
}

impl<'a> Requirements<'a> {
    pub(super) fn of(packages: &'a [Package]) -> Self {
        let mut requirements = Self {
            packages: HashMap::new(),
            modules: HashMap::new(),
            steps_left: MAX_STEPS,
        };
        for package in packages {
            for top in &package.modules {
                let owners = requirements.packages.entry((&package.location, top));
                owners.or_default().push(package);
                let modules = requirements.modules.entry(&package.name);
                modules.or_default().insert(top);
            }
        }
        requirements
    }

    /// `None` once the steps are spent.
    pub(super) fn modules_for(&mut self, site: &'a str, top: &'a str) -> Option<BTreeSet<&'a str>> {
        let mut required = BTreeSet::new();
        let owners = self.packages.get(&(site, top)).into_iter().flatten();
        for name in owners.flat_map(|package| &package.requires) {
            let modules = self.modules.get(name.as_str());
            self.steps_left = self
                .steps_left
                .checked_sub(modules.map_or(1, BTreeSet::len))?;
            required.extend(modules.into_iter().flatten());
        }
        Some(required)
    }
}
