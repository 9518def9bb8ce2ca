//! CUDA releases and their drivers. A new release is one new row.
//!
//! Sources: the toolkit's release notes (drivers), the PTX ISA release history (ISA versions), each
//! release's `ptxas --help` (oldest target) and the CUDA compatibility guide (floors).

use crate::{Capability, CudaVersion, DriverVersion, PtxVersion};

#[derive(Debug)]
pub struct Release {
    pub cuda: CudaVersion,
    /// The first driver for it. Read backwards, a row gives a branch's newest CUDA and PTX.
    pub driver: DriverVersion,
    pub ptx: PtxVersion,
    /// The oldest GPU that it compiles for.
    pub oldest: Capability,
}

const fn driver(parts: &[u16]) -> DriverVersion {
    match *parts {
        [branch, minor, patch] => DriverVersion::new(branch, Some(minor), Some(patch)),
        [branch, minor] => DriverVersion::new(branch, Some(minor), None),
        _ => DriverVersion::new(parts[0], None, None),
    }
}

const fn row(cuda: (u16, u16), first_driver: &[u16], ptx: (u16, u16), oldest_sm: u16) -> Release {
    Release {
        cuda: CudaVersion::new(cuda.0, cuda.1),
        driver: driver(first_driver),
        ptx: PtxVersion::new(ptx.0, ptx.1),
        oldest: Capability::from_sm(oldest_sm),
    }
}

pub const RELEASES: &[Release] = &[
    row((9, 0), &[384, 81], (6, 0), 30),
    row((9, 1), &[387, 26], (6, 1), 30),
    row((9, 1), &[390, 46], (6, 1), 30),
    row((9, 2), &[396, 26], (6, 2), 30),
    row((10, 0), &[410, 48], (6, 3), 30),
    row((10, 1), &[418, 39], (6, 4), 30),
    row((10, 2), &[440, 33], (6, 5), 30),
    row((11, 0), &[450, 36, 6], (7, 0), 35),
    row((11, 1), &[455, 23], (7, 1), 35),
    row((11, 2), &[460, 27, 3], (7, 2), 35),
    row((11, 3), &[465, 19, 1], (7, 3), 35),
    row((11, 4), &[470, 42, 1], (7, 4), 35),
    row((11, 5), &[495, 29, 5], (7, 5), 35),
    row((11, 6), &[510, 39, 1], (7, 6), 35),
    row((11, 7), &[515, 43, 4], (7, 7), 35),
    row((11, 8), &[520, 61, 5], (7, 8), 35),
    row((12, 0), &[525, 60, 13], (8, 0), 50),
    row((12, 1), &[530, 30, 2], (8, 1), 50),
    row((12, 2), &[535, 54, 3], (8, 2), 50),
    row((12, 3), &[545, 23, 6], (8, 3), 50),
    row((12, 4), &[550, 54, 14], (8, 4), 50),
    row((12, 5), &[555, 42, 2], (8, 5), 50),
    row((12, 6), &[560, 28, 3], (8, 5), 50),
    row((12, 7), &[565], (8, 6), 50),
    row((12, 8), &[570, 26], (8, 7), 50),
    row((12, 9), &[575, 51, 3], (8, 8), 50),
    row((13, 0), &[580, 65, 6], (9, 0), 75),
    row((13, 1), &[590, 44, 1], (9, 1), 75),
    row((13, 2), &[595, 45, 4], (9, 2), 75),
    row((13, 3), &[610, 43, 2], (9, 3), 75),
    row((13, 4), &[615], (9, 4), 75),
    row((13, 5), &[620], (9, 5), 75),
];

/// Under minor version compatibility, every runtime of a major version runs from this driver on.
const FLOORS: &[(u16, DriverVersion)] = &[
    (11, driver(&[450, 80, 2])),
    (12, driver(&[525, 60, 13])),
    (13, driver(&[580])),
];

/// Every listed driver at which a verdict can change, the oldest first.
pub fn milestones() -> std::collections::BTreeSet<DriverVersion> {
    RELEASES
        .iter()
        .map(|release| release.driver)
        .chain(FLOORS.iter().map(|(_, floor)| *floor))
        .collect()
}

/// Drivers older than this cannot unpack zstd entries (nvcc manual, `--compress-mode`).
pub(crate) const ZSTD_SINCE: CudaVersion = CudaVersion::new(12, 4);

/// The oldest libcuda that was seen to load a cubin from a concatenated group. On the same H200, 580's passed over it.
pub(crate) const GROUPS_SINCE: CudaVersion = CudaVersion::new(13, 2);

/// The first release at or after `cuda`. `None` if it is newer than the table.
pub fn of_cuda(cuda: CudaVersion) -> Option<&'static Release> {
    RELEASES.iter().find(|release| release.cuda >= cuda)
}

/// The first release that writes this PTX version.
pub(crate) fn of_ptx(ptx: PtxVersion) -> Option<&'static Release> {
    RELEASES.iter().find(|release| release.ptx >= ptx)
}

/// The listed releases at or below and at or above a branch. They are the same if it is listed.
pub fn around(branch: u16) -> (Option<&'static Release>, Option<&'static Release>) {
    let below = RELEASES
        .iter()
        .rfind(|release| release.driver.branch() <= branch);
    (
        below,
        RELEASES
            .iter()
            .find(|release| release.driver.branch() >= branch),
    )
}

/// The oldest driver that runs this runtime.
pub(crate) fn least_driver(runtime: CudaVersion) -> Option<DriverVersion> {
    // 11.0 came before minor version compatibility, and runs on its own, older driver.
    let floor = FLOORS
        .iter()
        .find(|(major, _)| *major == runtime.major && runtime != CudaVersion::new(11, 0));
    if let Some((_, floor)) = floor {
        return Some(*floor);
    }
    let release = RELEASES.iter().find(|release| release.cuda == runtime)?;
    Some(release.driver)
}

/// Whether any driver of the runtime's major version runs it.
pub(crate) fn has_minor_version_compatibility(runtime: CudaVersion) -> bool {
    runtime.major >= FLOORS[0].0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_are_in_order_in_every_column() {
        assert!(RELEASES.is_sorted_by(|a, b| a.cuda <= b.cuda
            && a.driver < b.driver
            && a.ptx <= b.ptx
            && a.oldest <= b.oldest));
    }

    #[test]
    fn every_major_version_from_11_has_a_floor() {
        for release in RELEASES.iter().filter(|release| release.cuda.major >= 11) {
            assert!(
                FLOORS.iter().any(|(major, _)| *major == release.cuda.major),
                "{}",
                release.cuda
            );
        }
    }
}
