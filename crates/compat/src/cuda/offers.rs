//! The copy of `libcuda` that NVIDIA's container runtime may put ahead of the node's.
//!
//! Source: the container toolkit's hook `enable-cuda-compat`, from 1.17.8 to 1.20.

use super::compat::Libcuda;
use crate::{DriverVersion, Gpu, RuntimeMode, load::Loader, tables::gpus};
use cudafit_facts::path;

pub(super) const COMPAT_DIR: &str = "/usr/local/cuda/compat";

/// On Orin the runtime looks here instead.
const ORIN_COMPAT_DIR: &str = "/usr/local/cuda/compat_orin";

/// What the image has in the directories where the runtime looks.
#[derive(Debug, Default)]
pub(super) struct Offers {
    usual: Option<Libcuda>,
    for_orin: Option<Libcuda>,
}

/// One that some version of the container toolkit takes.
pub(super) struct Offer<'a> {
    pub(super) library: &'a Libcuda,
    /// Whether every version does.
    pub(super) is_sure: bool,
}

impl Offers {
    pub(super) fn new(loader: &Loader, drivers: &[Libcuda], jetson_drivers: &[Libcuda]) -> Self {
        Self {
            usual: only_one_in(COMPAT_DIR, loader, drivers),
            for_orin: only_one_in(ORIN_COMPAT_DIR, loader, jetson_drivers),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.usual.is_none() && self.for_orin.is_none()
    }

    /// Whether this is the copy in [`COMPAT_DIR`].
    pub(super) fn is_usual(&self, library: &Libcuda) -> bool {
        self.usual.as_ref().map(Libcuda::path) == Some(library.path())
    }

    pub(super) fn taken(
        &self,
        mode: RuntimeMode,
        gpu: &Gpu,
        host: DriverVersion,
    ) -> Option<Offer<'_>> {
        if mode == RuntimeMode::None {
            return None;
        }
        if gpu.capability == gpus::ORIN {
            // Only from 1.19 on, and by a CUDA version that a report does not hold.
            return Some(Offer {
                library: self.for_orin.as_ref()?,
                is_sure: false,
            });
        }
        let library = self.usual.as_ref()?;
        let version = library.version?;
        let by_branch = version.branch() > host.branch();
        // Under CDI, 1.20 reads the library's note, where earlier toolkits compare branches.
        let by_newest_toolkit = match &library.note {
            Some(note) if mode == RuntimeMode::Cdi => {
                note.host_branches.contains(&host.branch()) && version.compare(host).is_gt()
            }
            _ => by_branch,
        };
        if !by_branch && !by_newest_toolkit {
            return None;
        }
        Some(Offer {
            library,
            is_sure: by_branch && by_newest_toolkit,
        })
    }
}

/// The runtime takes none if it finds several.
fn only_one_in(dir: &str, loader: &Loader, drivers: &[Libcuda]) -> Option<Libcuda> {
    let dir = loader.files.resolve(dir)?;
    if loader.start.is_mounted(&dir) {
        return None;
    }
    let mut in_dir = drivers.iter().filter(|it| path::parent(it.path()) == dir);
    match (in_dir.next(), in_dir.next()) {
        (Some(only), None) => Some(only.clone()),
        _ => None,
    }
}
