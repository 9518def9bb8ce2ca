//! Finds the CUDA runtime that a file calls.

use super::process::Process;
use crate::{CudaVersion, cuda::Kernels, doubt::Doubt, index::Files, tables::releases};
use cudafit_facts::{Binary, Runtime, libraries};
use std::collections::HashMap;

/// The runtimes of one process. The default is that of a file whose process is not known.
#[derive(Default)]
pub(super) struct LoadedRuntimes<'a> {
    /// For each `libcudart` that is asked for, the version of the copy that answers.
    by_name: HashMap<&'a str, Option<Runtime>>,
    oldest: Option<Runtime>,
}

impl<'a> LoadedRuntimes<'a> {
    pub(super) fn of(files: &Files, process: &Process<'a>) -> Self {
        let mut runtimes = Self::default();
        for binding in &process.bindings {
            if libraries::runtime_in(binding.name).is_some() {
                let provider = process.provider_of(binding);
                let runtime = provider.and_then(|object| files.get(object.file).runtime);
                runtimes.by_name.entry(binding.name).or_insert(runtime);
            }
        }
        // The oldest may be among the files that were not followed.
        if process.is_cut_short {
            return runtimes;
        }
        files.budget.spend(2 * process.bindings.len());
        let each = process.files().filter_map(|id| runtimes.own(files.get(id)));
        runtimes.oldest = each.min();
        runtimes
    }

    /// The runtime that is inside a file, or that it links.
    pub(super) fn own(&self, binary: &Binary) -> Option<Runtime> {
        if binary.runtime.is_some() {
            return binary.runtime;
        }
        binary.needed.iter().find_map(|name| {
            let from_name = libraries::runtime_in(name)?;
            let loaded = self.by_name.get(name.as_str()).copied().flatten();
            Some(loaded.unwrap_or(from_name))
        })
    }

    /// A file with no runtime of its own calls CUDA through what it links.
    pub(super) fn called_by(&self, binary: &Binary) -> Option<Runtime> {
        self.own(binary).or(self.oldest)
    }
}

/// The oldest `libcudart` in the image.
pub(super) fn oldest_shared(files: &Files) -> Option<CudaVersion> {
    let shared = files
        .all()
        .filter_map(|(_, binary)| libraries::runtime_in(binary.link_name()));
    shared.map(|runtime| runtime.version).min()
}

/// For a library that opens its runtime by name, as TensorFlow does: the one of its compiler.
/// It is in doubt unless the image has shared runtimes, and none of them is older.
pub(super) fn guess(
    kernels: &Kernels,
    oldest_shared: Option<CudaVersion>,
) -> Option<(Runtime, Option<Doubt>)> {
    let compiler = releases::of_ptx(kernels.oldest_ptx()?)?.cuda;
    let or_newer = releases::has_minor_version_compatibility(compiler);
    let version = if or_newer {
        CudaVersion::new(compiler.major, 0)
    } else {
        compiler
    };
    let doubt = if oldest_shared.is_some_and(|oldest| oldest >= version) {
        None
    } else {
        Some(Doubt::RuntimeGuessed)
    };
    Some((Runtime { version, or_newer }, doubt))
}
