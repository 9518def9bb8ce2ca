//! Picks the fatbin containers that show where a library runs.

use crate::{PtxVersion, thresholds};
use cudafit_facts::{
    Binary, BinaryKind, Entry, EntryKind, KernelSet, Section, Suffix, Target, libraries,
};
use std::collections::{BTreeMap, BTreeSet};

/// Entries that do not load are gone through again, for the cause and for the doubts.
const STEPS_PER_ENTRY: usize = 3;

/// NVIDIA's libraries pick kernels by GPU, so most of their containers are narrow on purpose.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Author {
    Nvidia,
    Other,
}

impl Author {
    pub(crate) fn of(binary: &Binary) -> Self {
        if libraries::is_cuda(binary.link_name()) {
            Self::Nvidia
        } else {
            Self::Other
        }
    }
}

/// The containers that speak for a library.
#[derive(Debug)]
pub(crate) struct Kernels {
    /// The library runs if any of these loads.
    pub(super) deciding: Vec<BTreeSet<Entry>>,
    /// Containers that do not decide, but may be the library's own beside a wider one linked in.
    pub(super) dissenting: Vec<BTreeSet<Entry>>,
    /// PTX from which the driver can link the library anew.
    pub(super) relocatable: BTreeSet<Entry>,
    /// How many GPU generations the deciding containers were built for.
    pub(crate) generations: usize,
    pub(crate) bytes: u64,
    /// They are files of their own, and not part of a library or program.
    pub(super) is_bare: bool,
    /// They are PTX as plain text, which the file's own code hands to the driver.
    pub(crate) is_text: bool,
    /// The major version of CUDA that the cubins come from, or the least that it can be.
    pub(super) toolkit: Option<u16>,
}

impl Kernels {
    /// `None` if the file says nothing about where it runs.
    pub(crate) fn of(binary: &Binary, author: Author) -> Option<Self> {
        let in_fatbins = Self::in_fatbins(binary, author);
        match author {
            Author::Nvidia => in_fatbins,
            Author::Other => in_fatbins.or_else(|| Self::as_text(binary)),
        }
    }

    /// The file picks among its modules, so it runs if any of them loads.
    pub(crate) fn as_text(binary: &Binary) -> Option<Self> {
        if binary.text_ptx.is_empty() {
            return None;
        }
        Some(Self {
            deciding: vec![binary.text_ptx.clone()],
            dissenting: Vec::new(),
            relocatable: BTreeSet::new(),
            generations: 1,
            bytes: 0,
            is_bare: binary.kind == BinaryKind::Kernels,
            is_text: true,
            toolkit: None,
        })
    }

    fn in_fatbins(binary: &Binary, author: Author) -> Option<Self> {
        let mut all = in_section(binary, Section::Main);
        all.retain(|set| generations(set) > 0);
        let widest = all.iter().map(|set| generations(set)).max()?;
        let (wide, narrow): (Vec<&KernelSet>, Vec<&KernelSet>) = all
            .iter()
            .partition(|set| thresholds::is_wide(generations(set), widest));

        let deciding = match (binary.kind, author) {
            // The program picks among bare files.
            (BinaryKind::Kernels, _) => all.clone(),
            (_, Author::Nvidia) => with_generations(&wide, widest),
            (_, Author::Other) => majority(&wide),
        };
        let dissenting = match author {
            Author::Nvidia => Vec::new(),
            Author::Other => dissenting(&wide, &narrow),
        };
        let mut containers = Vec::from_iter(deciding.iter().map(|set| set.entries.clone()));
        if binary.kind == BinaryKind::Kernels && !binary.text_ptx.is_empty() {
            containers.push(binary.text_ptx.clone());
        }
        Some(Self {
            generations: deciding.iter().map(|set| generations(set)).max()?,
            bytes: all.iter().map(|set| set.bytes).fold(0, u64::saturating_add),
            relocatable: relocatable_ptx(binary, &deciding),
            deciding: containers,
            dissenting,
            is_bare: binary.kind == BinaryKind::Kernels,
            is_text: false,
            toolkit: binary.cubin_toolkit,
        })
    }

    /// What checking them on one device takes, in the budget's steps.
    pub(crate) fn effort(&self) -> usize {
        let containers = self.deciding.iter().chain(&self.dissenting);
        let entries: usize = containers.map(|entries| 1 + entries.len()).sum();
        STEPS_PER_ENTRY * (entries + self.relocatable.len())
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.deciding.iter().flatten()
    }

    /// A report does not tell a bare cubin from a bare fatbin that holds just one.
    pub(super) fn possible_bare_cubins(&self) -> impl Iterator<Item = &BTreeSet<Entry>> {
        let containers = self.deciding.iter();
        containers.filter(|it| self.is_bare && it.len() == 1 && it.iter().all(is_cubin))
    }

    /// Built for single architectures or families.
    pub(crate) fn is_specialised(&self) -> bool {
        self.entries()
            .all(|entry| entry.target.suffix != Suffix::None)
    }

    pub(crate) fn cubin_targets(&self) -> BTreeSet<Target> {
        let cubins = self.entries().filter(|entry| is_cubin(entry));
        cubins.map(|entry| entry.target).collect()
    }

    pub(crate) fn ptx_targets(&self) -> BTreeSet<Target> {
        let ptx = self.entries().filter(|entry| is_ptx(entry));
        ptx.map(|entry| entry.target).collect()
    }

    /// It dates the library's compiler.
    pub(crate) fn oldest_ptx(&self) -> Option<PtxVersion> {
        let versions = self.entries().filter_map(|entry| match entry.kind {
            EntryKind::Ptx(version) => Some(version),
            _ => None,
        });
        versions.min()
    }
}

fn is_cubin(entry: &Entry) -> bool {
    entry.kind == EntryKind::Cubin
}

fn is_ptx(entry: &Entry) -> bool {
    matches!(entry.kind, EntryKind::Ptx(_))
}

fn in_section(binary: &Binary, section: Section) -> Vec<&KernelSet> {
    let sets = binary.kernels.iter();
    sets.filter(|set| set.section == section && !set.empty)
        .collect()
}

/// The number of GPU generations that a container has cubins for, or else PTX.
fn generations(set: &KernelSet) -> usize {
    let counts: fn(&Entry) -> bool = if set.entries.iter().any(is_cubin) {
        is_cubin
    } else {
        is_ptx
    };
    let counted = set.entries.iter().filter(|entry| counts(entry));
    let majors: BTreeSet<u16> = counted.map(|it| it.target.capability().major).collect();
    majors.len()
}

fn with_generations<'a>(sets: &[&'a KernelSet], wanted: usize) -> Vec<&'a KernelSet> {
    let sets = sets.iter().copied();
    sets.filter(|set| generations(set) == wanted).collect()
}

fn count_containers(sets: &[&KernelSet]) -> u64 {
    let counts = sets.iter().map(|set| set.containers);
    counts.fold(0, u64::saturating_add)
}

/// The sets with the most common list of targets. A wider NVIDIA library may be linked in, but it is outnumbered.
fn majority<'a>(sets: &[&'a KernelSet]) -> Vec<&'a KernelSet> {
    let mut by_targets: BTreeMap<BTreeSet<(EntryKind, Target)>, Vec<&KernelSet>> = BTreeMap::new();
    for &set in sets {
        let targets = set.entries.iter().map(|it| (it.kind, it.target)).collect();
        by_targets.entry(targets).or_default().push(set);
    }
    let most = by_targets.values().map(|it| count_containers(it)).max();
    by_targets
        .into_values()
        .filter(|alike| Some(count_containers(alike)) == most)
        .flatten()
        .collect()
}

fn dissenting(wide: &[&KernelSet], narrow: &[&KernelSet]) -> Vec<BTreeSet<Entry>> {
    let all = count_containers(wide);
    let mut dissenting = Vec::new();
    for set in wide {
        if thresholds::is_sizeable_minority(set.containers, all) {
            dissenting.push(set.entries.clone());
        }
    }
    // A cubin for one exact architecture is a fast path, and says nothing of the rest.
    let entries = narrow.iter().flat_map(|set| &set.entries).copied();
    let plain_cubins = entries.filter(|it| is_cubin(it) && it.target.suffix != Suffix::Exact);
    dissenting.push(plain_cubins.collect());
    dissenting
}

fn relocatable_ptx(binary: &Binary, deciding: &[&KernelSet]) -> BTreeSet<Entry> {
    let objects = in_section(binary, Section::Relocatable);
    if !thresholds::may_relink(count_containers(&objects), count_containers(deciding)) {
        return BTreeSet::new();
    }
    let entries = objects.into_iter().flat_map(|set| &set.entries);
    entries.copied().filter(is_ptx).collect()
}
