//! Says which major version of CUDA a file is built for, and which ones an image has libraries of.

use super::{FileId, Files};
use crate::{budget::Budget, tables::libraries as known};
use cudafit_facts::Binary;
use std::collections::BTreeSet;

impl Files<'_> {
    /// That of the file, or else of the rest of its package.
    pub(crate) fn toolkit_of(&self, id: FileId) -> Option<u16> {
        let own_first = [&id].into_iter().chain(self.in_package_of(id));
        let mut files = self.budget.limit(own_first);
        files.find_map(|&it| toolkit_of(self.get(it), self.budget))
    }

    /// The major versions of CUDA of which the image has a runtime or cuBLAS.
    pub(crate) fn toolkits(&self) -> BTreeSet<u16> {
        let copies = self
            .with_stem("cudart")
            .iter()
            .chain(self.with_stem("cublas"));
        let names = self
            .budget
            .limit(copies)
            .map(|&id| self.get(id).link_name());
        names.filter_map(known::toolkit_of).collect()
    }
}

fn toolkit_of(binary: &Binary, budget: &Budget) -> Option<u16> {
    let mut needed = budget.limit(&binary.needed);
    let of_runtime = binary.runtime.map(|it| it.version.major);
    of_runtime
        .or_else(|| needed.find_map(|name| known::toolkit_of(name)))
        .or(binary.cubin_toolkit)
}
