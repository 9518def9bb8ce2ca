//! Whether a library's kernels load on one GPU under one driver.

use super::{Driver, JitSettings, Kernels};
use crate::{
    Capability, CudaVersion, PtxVersion,
    doubt::Doubt,
    issue::Issue,
    problem::{KernelProblem, Problem},
    tables::{gpus, releases},
};
use cudafit_facts::{Compression, Entry, EntryKind, Suffix};
use std::{collections::BTreeSet, sync::Arc};

/// How well an entry or a container loads, the best first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Native,
    Compiled,
    /// In a concatenated group, on a driver that is not known to read those.
    Concatenated,
    PtxTooNew(PtxVersion),
    Compressed,
    Nothing,
}

impl Fit {
    fn may_load(self) -> bool {
        self <= Self::Concatenated
    }
}

/// One GPU as a container sees it: through one driver, and with the container's settings.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Device {
    pub(crate) gpu: Capability,
    pub(crate) driver: Driver,
    pub(crate) jit: JitSettings,
}

impl Device {
    pub(crate) fn check_kernels(&self, kernels: &Arc<Kernels>) -> Option<Issue> {
        let fit = self.fit_of_library(kernels);
        let is_forced = self.jit.is_forced;
        let problem = match fit {
            Fit::Native => return None,
            // It has no other way to run, and is small.
            Fit::Compiled if kernels.is_text => return None,
            Fit::Compiled => KernelProblem::PtxJit { is_forced },
            Fit::Concatenated => KernelProblem::Concatenated,
            Fit::PtxTooNew(version) if kernels.is_text => KernelProblem::TextTooNew(version),
            Fit::PtxTooNew(version) => KernelProblem::PtxTooNew { version, is_forced },
            Fit::Compressed => KernelProblem::Compressed,
            Fit::Nothing if !self.blames_settings(kernels, fit) => {
                KernelProblem::NoneForGpu(Arc::clone(kernels))
            }
            Fit::Nothing if self.unforced().fit_of_library(kernels).may_load() => {
                KernelProblem::CubinsRuledOut
            }
            Fit::Nothing => KernelProblem::PtxRuledOut,
        };
        Some(self.issue(problem).doubted_by(&self.doubts(kernels, fit)))
    }

    /// For kernels that have a cubin for this GPU.
    pub(crate) fn check_toolkit(&self, kernels: &Kernels) -> Option<Issue> {
        let major = kernels.toolkit?;
        let is_too_new = self.driver.is_before(CudaVersion::new(major, 0))
            && self.fit_of_library(kernels) == Fit::Native;
        is_too_new.then(|| self.issue(KernelProblem::CubinTooNew { major }))
    }

    fn issue(&self, problem: KernelProblem) -> Issue {
        Issue::new(Problem::Kernels {
            gpu: self.gpu,
            driver: self.driver,
            problem,
        })
    }

    fn doubts(&self, kernels: &Kernels, fit: Fit) -> Vec<Doubt> {
        let mut doubts = Vec::new();
        let mut entries = kernels.entries();
        if entries.any(|entry| matches!(entry.kind, EntryKind::Unknown(_))) {
            doubts.push(Doubt::UnknownDeviceCode);
        }
        // Linking anew compiles PTX too, so it is no way round that.
        if fit != Fit::Compiled && self.fit_of_container(&kernels.relocatable) == Fit::Compiled {
            doubts.push(Doubt::MayRelink);
        }
        let dissenting = kernels.dissenting.iter();
        match dissenting.map(|it| self.fit_of_container(it)).min() {
            Some(Fit::Native) => doubts.push(Doubt::SomeKernelsFit),
            Some(Fit::Compiled) if !fit.may_load() => doubts.push(Doubt::SomeKernelsCompile),
            _ => {}
        }
        if kernels.is_text && !kernels.is_bare {
            doubts.push(Doubt::MayNotLoadText);
        }
        if self.jit.may_change && self.blames_settings(kernels, fit) {
            doubts.push(Doubt::JitVariablesMayChange);
        }
        if !fit.may_load() && self.may_load_bare_cubin(kernels) {
            doubts.push(Doubt::MayBeBareCubin);
        }
        if !fit.may_load() && self.may_load_from_cache(kernels) {
            doubts.push(Doubt::MayBeCached);
        }
        doubts
    }

    fn unforced(mut self) -> Self {
        self.jit.is_forced = false;
        self
    }

    /// Forcing PTX rules out only the cubins in a fatbin.
    fn may_load_bare_cubin(&self, kernels: &Kernels) -> bool {
        let mut cubins = kernels.possible_bare_cubins();
        cubins.any(|entries| self.unforced().fit_of_container(entries) == Fit::Native)
    }

    fn may_load_from_cache(&self, kernels: &Kernels) -> bool {
        let mut enabled = *self;
        enabled.jit.is_disabled = false;
        self.jit.may_have_cache && enabled.fit_of_library(kernels).may_load()
    }

    /// Whether the problem would be gone without the container's JIT variables.
    fn blames_settings(&self, kernels: &Kernels, fit: Fit) -> bool {
        let plain = Self {
            jit: JitSettings::default(),
            ..*self
        };
        let otherwise = plain.fit_of_library(kernels);
        if fit.may_load() {
            otherwise == Fit::Native
        } else {
            otherwise.may_load()
        }
    }

    fn fit_of_library(&self, kernels: &Kernels) -> Fit {
        let fits = kernels.deciding.iter().map(|it| self.fit_of_container(it));
        fits.min().unwrap_or(Fit::Nothing)
    }

    fn fit_of_container(&self, entries: &BTreeSet<Entry>) -> Fit {
        let mut best = Fit::Nothing;
        let mut has_packed_cubin = false;
        for entry in entries.iter().filter(|it| is_built_for(it, self.gpu)) {
            let fit = self.fit_of_entry(entry);
            has_packed_cubin |= entry.kind == EntryKind::Cubin && fit == Fit::Compressed;
            best = best.min(fit);
        }
        // With a cubin that cannot be unpacked, too new a PTX is not the cause to name.
        if has_packed_cubin && !best.may_load() {
            Fit::Compressed
        } else {
            best
        }
    }

    fn fit_of_entry(&self, entry: &Entry) -> Fit {
        let driver = &self.driver;
        let is_zstd = entry.compression == Compression::Zstd;
        match entry.kind {
            EntryKind::Cubin if self.jit.is_forced => Fit::Nothing,
            EntryKind::Ptx(_) if self.jit.is_disabled => Fit::Nothing,
            EntryKind::Ptx(version) if !driver.compiles(version) => Fit::PtxTooNew(version),
            _ if is_zstd && driver.is_before(releases::ZSTD_SINCE) => Fit::Compressed,
            _ if entry.grouped && driver.is_before(releases::GROUPS_SINCE) => Fit::Concatenated,
            EntryKind::Cubin => Fit::Native,
            _ => Fit::Compiled,
        }
    }
}

fn is_built_for(entry: &Entry, gpu: Capability) -> bool {
    let built = entry.target.capability();
    match (entry.kind, entry.target.suffix) {
        (EntryKind::Lto | EntryKind::Unknown(_), _) => false,
        (_, Suffix::Exact) => is_same(built, gpu),
        (EntryKind::Cubin, _) if gpus::is_sealed(built) || gpus::is_sealed(gpu) => {
            is_same(built, gpu)
        }
        (EntryKind::Cubin, _) | (EntryKind::Ptx(_), Suffix::Family) => is_in_family(built, gpu),
        (EntryKind::Ptx(_), Suffix::None) => built <= gpu,
    }
}

fn is_same(built: Capability, gpu: Capability) -> bool {
    gpus::current_number(built) == gpus::current_number(gpu)
}

fn is_in_family(built: Capability, gpu: Capability) -> bool {
    let built = gpus::current_number(built);
    let gpu = gpus::current_number(gpu);
    built.major == gpu.major && built.minor <= gpu.minor
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_is_for_the_gpus_that_its_kind_and_suffix_allow() {
        for (entry, gpu, expected) in [
            ("sm_80", "8.9", true),
            ("sm_86", "8.0", false),
            ("sm_86", "9.0", false),
            ("compute_86@8.0", "9.0", true),
            ("compute_86@8.0", "8.0", false),
            ("sm_100a", "10.3", false),
            ("compute_90a@8.0", "10.0", false),
            ("compute_100f@8.8", "10.3", true),
            ("compute_100f@8.8", "12.0", false),
            ("lto_80", "8.0", false),
            ("sm_70", "7.2", false),
            ("sm_72", "7.5", false),
            ("sm_80", "8.7", true),
            ("sm_101", "11.0", true),
            ("sm_101", "10.3", false),
        ] {
            let answer = is_built_for(&entry.parse().unwrap(), gpu.parse().unwrap());
            assert_eq!(answer, expected, "{entry} on {gpu}");
        }
    }
}
