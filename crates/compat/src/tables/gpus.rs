//! GPU architectures.
//!
//! Sources: NVIDIA's lists of compute capabilities, the data-centre architecture matrix (last
//! branches) and each toolkit's `ptxas --help` (first toolkit).

pub use super::models::capability_of;
use crate::{Capability, CudaVersion};

#[derive(Debug)]
pub struct Architecture {
    pub capability: Capability,
    /// The first of the listed toolkits that compiles for it.
    pub since: CudaVersion,
    /// The last driver branch that supports it.
    pub last_branch: Option<u16>,
    /// Well-known models, for people. Empty for Jetson parts, and where no product is well known.
    pub examples: &'static str,
}

impl Architecture {
    /// The driver branches that support it.
    pub fn branches(&self) -> std::ops::RangeInclusive<u16> {
        self.first_branch().unwrap_or(0)..=self.last_branch.unwrap_or(u16::MAX)
    }

    fn first_branch(&self) -> Option<u16> {
        if self.capability < FIRST_WITH_KNOWN_START {
            return None;
        }
        Some(super::releases::of_cuda(self.since)?.driver.branch())
    }
}

/// The table of releases starts with CUDA 9.0, which brought Volta. Older GPUs had drivers before it.
const FIRST_WITH_KNOWN_START: Capability = Capability::from_sm(70);

const fn row(
    sm: u16,
    since: (u16, u16),
    last_branch: Option<u16>,
    examples: &'static str,
) -> Architecture {
    Architecture {
        capability: Capability::from_sm(sm),
        since: CudaVersion::new(since.0, since.1),
        last_branch,
        examples,
    }
}

pub const ARCHITECTURES: &[Architecture] = &[
    row(30, (9, 0), Some(470), "K10"),
    row(35, (9, 0), Some(470), "K40"),
    row(37, (9, 0), Some(470), "K80"),
    row(50, (9, 0), Some(580), "M10"),
    row(52, (9, 0), Some(580), "M60"),
    row(53, (9, 0), Some(580), ""),
    row(60, (9, 0), Some(580), "P100"),
    row(61, (9, 0), Some(580), "P40"),
    row(62, (9, 0), Some(580), ""),
    row(70, (9, 0), Some(580), "V100"),
    row(72, (9, 1), Some(580), ""),
    row(75, (10, 0), None, "T4"),
    row(80, (11, 0), None, "A100"),
    row(86, (11, 1), None, "A10"),
    row(87, (11, 4), None, ""),
    row(88, (13, 0), None, ""),
    row(89, (11, 8), None, "L4"),
    row(90, (11, 8), None, "H100"),
    row(100, (12, 8), None, "B200"),
    row(101, (12, 8), None, ""),
    row(103, (12, 9), None, "B300"),
    row(107, (13, 4), None, ""),
    row(110, (13, 0), None, ""),
    row(120, (12, 8), None, "RTX 5090"),
    row(121, (12, 9), None, "GB10"),
];

pub(crate) const ORIN: Capability = Capability::from_sm(87);
const THOR: Capability = Capability::from_sm(110);

/// Jetson parts that run only cubins built for them, and whose cubins run nowhere else.
const SEALED: &[Capability] = &[
    Capability::from_sm(53),
    Capability::from_sm(62),
    Capability::from_sm(72),
    Capability::from_sm(101),
];

/// Old and new numbers of one architecture. Thor was 10.1 before CUDA 13.
const RENUMBERED: &[(Capability, Capability)] = &[(Capability::from_sm(101), THOR)];

/// Its driver comes with JetPack, and the table of releases does not describe it: 540.4.0 has CUDA 12.6.
pub(crate) fn is_jetson(capability: Capability) -> bool {
    is_sealed(capability) || capability == ORIN || capability == THOR
}

pub(crate) fn is_sealed(capability: Capability) -> bool {
    SEALED.contains(&capability)
}

pub(crate) fn current_number(capability: Capability) -> Capability {
    let row = RENUMBERED.iter().find(|(old, _)| *old == capability);
    row.map_or(capability, |(_, new)| *new)
}

pub(crate) fn architecture(capability: Capability) -> Option<&'static Architecture> {
    ARCHITECTURES
        .iter()
        .find(|architecture| architecture.capability == capability)
}
