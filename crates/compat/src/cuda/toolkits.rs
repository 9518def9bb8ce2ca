//! Which CUDA versions a build must be for, to run on some GPUs under some drivers.

use super::Driver;
use crate::{
    Capability, CudaVersion, Node,
    tables::{
        gpus,
        releases::{self, RELEASES},
    },
};
use std::collections::BTreeSet;

/// An end that is `None` sets no limit.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Toolkits {
    pub(crate) oldest: Option<CudaVersion>,
    pub(crate) newest: Option<CudaVersion>,
}

impl Toolkits {
    /// Those that compile for it.
    pub(crate) fn for_gpu(gpu: Capability) -> Self {
        let last = RELEASES.iter().rfind(|release| release.oldest <= gpu);
        Self {
            oldest: gpus::architecture(gpu).map(|it| it.since),
            newest: last.and_then(|release| unless_newest(release.cuda)),
        }
    }

    /// Those whose cubins it runs. PTX must be no newer than the driver itself.
    pub(crate) fn for_driver(driver: &Driver) -> Self {
        let newest = driver.cuda.and_then(|cuda| {
            if !releases::has_minor_version_compatibility(cuda) {
                return Some(cuda);
            }
            let last = RELEASES.iter().rfind(|it| it.cuda.major == cuda.major)?;
            unless_newest(last.cuda)
        });
        Self {
            oldest: None,
            newest,
        }
    }

    pub(crate) fn and(self, other: Self) -> Self {
        Self {
            oldest: self.oldest.max(other.oldest),
            newest: self.newest.into_iter().chain(other.newest).min(),
        }
    }

    pub(crate) fn is_empty(self) -> bool {
        self.oldest.zip(self.newest).is_some_and(|(a, b)| a > b)
    }
}

/// The end of the table is not known to be the end of anything else.
fn unless_newest(cuda: CudaVersion) -> Option<CudaVersion> {
    (cuda < RELEASES.last()?.cuda).then_some(cuda)
}

/// What a build needs, to run on every one of some nodes. It prints as a sentence or two.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct CommonBuild {
    pub(crate) toolkits: Toolkits,
    pub(crate) gpus: BTreeSet<Capability>,
    /// That of the oldest driver.
    pub(crate) cuda: Option<CudaVersion>,
}

impl CommonBuild {
    pub fn of<'a>(nodes: impl IntoIterator<Item = &'a Node>) -> Self {
        let mut common = Self::default();
        for node in nodes {
            for gpu in &node.gpus {
                let driver = Driver::of(node, gpu);
                common.cuda = common.cuda.into_iter().chain(driver.cuda).min();
                let toolkits = Toolkits::for_driver(&driver).and(Toolkits::for_gpu(gpu.capability));
                common.toolkits = common.toolkits.and(toolkits);
                common.gpus.insert(gpu.capability);
            }
        }
        common
    }
}
