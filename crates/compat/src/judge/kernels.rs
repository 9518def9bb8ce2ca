//! Whether one library's kernels load on a GPU: `NoKernelImage`, `PtxTooNew` and `PtxJit`.

use super::{driver::Driver, launch::Launch, root::Machine};
use crate::{Capability, Code, Finding, PtxVersion, Severity, tables::releases};
use cudafit_facts::{
    Binary, BinaryKind, Compression, Effect, Entry, EntryKind, KernelSet, Section, Suffix, Target,
};
use cudafit_text as text;
use std::collections::{BTreeMap, BTreeSet};

/// `CUDA_FORCE_PTX_JIT` and `CUDA_DISABLE_PTX_JIT`.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct JitSettings {
    forced: bool,
    disabled: bool,
    may_change: bool,
}

impl JitSettings {
    pub(super) fn new(launch: &Launch) -> Self {
        const FORCE: [&str; 2] = ["CUDA_FORCE_PTX_JIT", "CUDA_FORCE_JIT"];
        const DISABLE: [&str; 2] = ["CUDA_DISABLE_PTX_JIT", "CUDA_DISABLE_JIT"];
        let is_on = |names: [&str; 2]| {
            names
                .iter()
                .find_map(|name| launch.env.get(name))
                .is_some_and(|value| *value == "1")
        };
        let hidden = FORCE
            .iter()
            .chain(&DISABLE)
            .any(|name| launch.is_hidden(name));
        Self {
            forced: is_on(FORCE),
            disabled: is_on(DISABLE),
            may_change: hidden || launch.effects.contains(&Effect::SetsCudaVariables),
        }
    }
}

/// Jetson parts that run only cubins built for them.
const SEALED: [u32; 4] = [53, 62, 72, 101];

/// Thor was 10.1 before CUDA 13 renumbered it.
fn renumbered(capability: Capability) -> Capability {
    if capability.sm() == 101 {
        Capability::new(11, 0)
    } else {
        capability
    }
}

fn targets(entry: &Entry, gpu: Capability) -> bool {
    let built = entry.target.capability();
    let (own, device) = (renumbered(built), renumbered(gpu));
    let in_family = own.major == device.major && own.minor <= device.minor;
    match (entry.kind, entry.target.suffix) {
        (EntryKind::Lto | EntryKind::Unknown(_), _) => false,
        (_, Suffix::Exact) => own == device,
        (EntryKind::Cubin, _) if SEALED.contains(&built.sm()) || SEALED.contains(&gpu.sm()) => {
            own == device
        }
        (EntryKind::Cubin, _) | (EntryKind::Ptx(_), Suffix::Family) => in_family,
        (EntryKind::Ptx(_), Suffix::None) => built <= device,
    }
}

/// How well a container loads, the best first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Native,
    Compiled,
    /// In a concatenated group, on a driver older than they are.
    Grouped,
    PtxTooNew(PtxVersion),
    Compressed,
    Nothing,
}

fn fit(entries: &BTreeSet<Entry>, gpu: Capability, driver: &Driver, jit: JitSettings) -> Fit {
    let of_entry = |entry: &Entry| match entry.kind {
        EntryKind::Cubin if jit.forced => Fit::Nothing,
        EntryKind::Ptx(_) if jit.disabled => Fit::Nothing,
        EntryKind::Ptx(version) if driver.ptx.is_some_and(|limit| version > limit) => {
            Fit::PtxTooNew(version)
        }
        _ if entry.compression == Compression::Zstd && driver.is_before(releases::ZSTD_SINCE) => {
            Fit::Compressed
        }
        _ if entry.grouped && driver.is_before(releases::GROUPS_SINCE) => Fit::Grouped,
        EntryKind::Cubin => Fit::Native,
        _ => Fit::Compiled,
    };
    let fits = || {
        entries
            .iter()
            .filter(|entry| targets(entry, gpu))
            .map(|entry| (entry.kind, of_entry(entry)))
    };
    let best = fits().map(|(_, fit)| fit).min().unwrap_or(Fit::Nothing);
    // With a cubin that cannot be unpacked, too new a PTX is not the cause to name.
    let packed_cubin = fits().any(|found| found == (EntryKind::Cubin, Fit::Compressed));
    if packed_cubin && best > Fit::Grouped {
        Fit::Compressed
    } else {
        best
    }
}

/// The number of GPU generations that a container was built for.
fn width(set: &KernelSet) -> usize {
    let majors = |cubin: bool| {
        let entries = set.entries.iter().filter(|e| {
            if cubin {
                e.kind == EntryKind::Cubin
            } else {
                matches!(e.kind, EntryKind::Ptx(_))
            }
        });
        entries
            .map(|entry| entry.target.capability().major)
            .collect::<BTreeSet<_>>()
            .len()
    };
    Some(majors(true))
        .filter(|&n| n > 0)
        .unwrap_or_else(|| majors(false))
}

/// The containers that speak for a library.
#[derive(Debug, Clone)]
pub(super) struct Kernels {
    /// The library runs if any of these loads.
    deciding: Vec<BTreeSet<Entry>>,
    /// Cubins in containers too narrow to decide. They may be the library's own, beside a wider one linked in.
    narrow: BTreeSet<Entry>,
    /// The wide containers that were outvoted, where they are too many to be one linked-in library.
    dissenting: Vec<BTreeSet<Entry>>,
    /// PTX from which the driver can link the library anew.
    relocatable: BTreeSet<Entry>,
    pub(super) width: usize,
    pub(super) bytes: u64,
}

impl Kernels {
    /// `None` if the file says nothing about where it runs.
    pub(super) fn of(binary: &Binary, is_nvidias: bool) -> Option<Self> {
        let in_section = |section| {
            binary
                .kernels
                .iter()
                .filter(move |set| set.section == section && !set.empty)
        };
        let sets: Vec<&KernelSet> = in_section(Section::Main)
            .filter(|set| width(set) > 0)
            .collect();
        let widest = sets.iter().map(|set| width(set)).max()?;
        let (wide, narrow): (Vec<&KernelSet>, Vec<&KernelSet>) =
            sets.iter().partition(|set| 2 * width(set) > widest);
        let deciding: Vec<&KernelSet> = if binary.kind == BinaryKind::Kernels {
            // The program picks among bare files.
            sets.clone()
        } else if is_nvidias {
            // They pick kernels by GPU, so most of their containers are narrow on purpose.
            wide.iter()
                .copied()
                .filter(|set| width(set) == widest)
                .collect()
        } else {
            // A wider NVIDIA library may be linked in, but it is outnumbered.
            let signature = |set: &KernelSet| {
                set.entries
                    .iter()
                    .map(|entry| (entry.kind, entry.target))
                    .collect::<BTreeSet<_>>()
            };
            let mut votes = BTreeMap::new();
            for set in &wide {
                let count: &mut u64 = votes.entry(signature(set)).or_default();
                *count = count.saturating_add(set.containers);
            }
            let most = votes.values().max().copied();
            wide.iter()
                .copied()
                .filter(|set| votes.get(&signature(set)).copied() == most)
                .collect()
        };
        let count = |sets: &[&KernelSet]| {
            sets.iter()
                .fold(0, |sum: u64, set| sum.saturating_add(set.containers))
        };
        let all = count(&wide);
        let is_sizeable =
            |set: &&&KernelSet| !is_nvidias && set.containers >= 3 && set.containers >= all / 6;
        let is_plain_cubin =
            |entry: &&Entry| entry.kind == EntryKind::Cubin && entry.target.suffix != Suffix::Exact;
        let is_ptx = |entry: &&Entry| matches!(entry.kind, EntryKind::Ptx(_));
        // A link makes one container of its objects, so a few objects cannot stand behind hundreds of containers.
        let may_relink =
            count(&in_section(Section::Relocatable).collect::<Vec<_>>()) >= count(&deciding);
        Some(Self {
            width: deciding.iter().map(|set| width(set)).max()?,
            bytes: sets
                .iter()
                .fold(0, |sum, set| sum.saturating_add(set.bytes)),
            narrow: narrow
                .iter()
                .filter(|_| !is_nvidias)
                .flat_map(|set| &set.entries)
                .filter(is_plain_cubin)
                .copied()
                .collect(),
            dissenting: wide
                .iter()
                .filter(is_sizeable)
                .map(|set| set.entries.clone())
                .collect(),
            relocatable: in_section(Section::Relocatable)
                .filter(|_| may_relink)
                .flat_map(|set| &set.entries)
                .filter(is_ptx)
                .copied()
                .collect(),
            deciding: deciding
                .into_iter()
                .map(|set| set.entries.clone())
                .collect(),
        })
    }

    fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.deciding.iter().flatten()
    }

    /// Built for single architectures, so that its users must already choose by GPU.
    pub(super) fn is_specialised(&self) -> bool {
        self.entries()
            .all(|entry| entry.target.suffix != Suffix::None)
    }

    /// The oldest of its PTX versions, which dates its compiler.
    pub(super) fn ptx_version(&self) -> Option<PtxVersion> {
        self.entries()
            .filter_map(|entry| {
                if let EntryKind::Ptx(version) = entry.kind {
                    Some(version)
                } else {
                    None
                }
            })
            .min()
    }

    pub(super) fn check(&self, machine: &Machine, subject: &str) -> Option<Finding> {
        let Machine {
            gpu, driver, jit, ..
        } = *machine;
        let with = |jit| {
            self.deciding
                .iter()
                .map(|entries| fit(entries, gpu, driver, jit))
                .min()
                .unwrap_or(Fit::Nothing)
        };
        let best = with(jit);
        let only_settings = best > Fit::Grouped && with(JitSettings::default()) <= Fit::Grouped;
        let finding = self.describe(best, machine, subject, only_settings)?;

        let doubt = if self
            .entries()
            .any(|entry| matches!(entry.kind, EntryKind::Unknown(_)))
        {
            Some("it also holds a kind of device code that cudafit does not know")
        } else if fit(&self.relocatable, gpu, driver, jit) <= Fit::Compiled {
            Some("the driver may link it anew from its relocatable PTX")
        } else if self
            .dissenting
            .iter()
            .chain([&self.narrow])
            .any(|entries| fit(entries, gpu, driver, jit) == Fit::Native)
        {
            Some("some of its kernels are built for this GPU")
        } else {
            (only_settings && jit.may_change).then_some("the CUDA variables may change at start")
        };
        Some(finding.doubted(doubt))
    }

    fn describe(
        &self,
        fit: Fit,
        machine: &Machine,
        subject: &str,
        only_settings: bool,
    ) -> Option<Finding> {
        let Machine {
            gpu, driver, jit, ..
        } = *machine;
        let rebuild = format!("se a build with sm_{} kernels", gpu.sm());
        let no_cubin = if jit.forced {
            "runs under CUDA_FORCE_PTX_JIT".to_owned()
        } else {
            format!("has no kernels for {gpu}")
        };
        let error = |code, message: String, remedy: String| {
            Finding::new(code, Severity::Error, &message, &remedy)
        };
        Some(match fit {
            Fit::Native => return None,
            Fit::Compiled => {
                let message = format!(
                    "{subject} {no_cubin}, so the driver compiles its PTX at start, which can take minutes"
                );
                let remedy = format!("U{rebuild}, or keep CUDA_CACHE_PATH on a volume");
                Finding::new(Code::PtxJit, Severity::Warning, &message, &remedy)
            }
            Fit::Grouped => {
                let message = format!(
                    "{subject} has concatenated kernels, which are newer than {}",
                    driver.describe()
                );
                let remedy = format!(
                    "Build without --concat, or use a CUDA {} driver",
                    releases::GROUPS_SINCE
                );
                error(Code::DriverTooOld, message, remedy)
                    .at_most(Severity::Warning)
                    .seen_as("device kernel image is invalid")
            }
            Fit::PtxTooNew(version) => {
                let release = releases::of_ptx(version);
                let from = release
                    .map(|release| format!(", from CUDA {},", release.cuda))
                    .unwrap_or_default();
                let limit = driver
                    .ptx
                    .map(|limit| format!(", which compiles up to {limit}"))
                    .unwrap_or_default();
                let message = format!(
                    "{subject} {no_cubin}, and its PTX {version}{from} is too new for {}{limit}",
                    driver.describe()
                );
                let least = release.map_or("a newer driver".to_owned(), |release| {
                    format!("driver {} or newer", release.driver.branch())
                });
                error(
                    Code::PtxTooNew,
                    message,
                    format!("Upgrade to {least}, or u{rebuild}"),
                )
                .seen_as("the provided PTX was compiled with an unsupported toolchain")
            }
            Fit::Compressed => {
                let message = format!(
                    "{subject} has zstd-compressed kernels, which {} cannot unpack",
                    driver.describe()
                );
                let remedy = format!(
                    "Upgrade to a CUDA {} driver, or build with --compress-mode=speed",
                    releases::ZSTD_SINCE
                );
                error(Code::DriverTooOld, message, remedy).seen_as("device kernel image is invalid")
            }
            Fit::Nothing if only_settings => {
                let (variable, lacks, symptom) = if jit.forced {
                    ("CUDA_FORCE_PTX_JIT", "PTX", NO_KERNEL_IMAGE)
                } else {
                    (
                        "CUDA_DISABLE_PTX_JIT",
                        "kernels",
                        "PTX JIT compilation was disabled",
                    )
                };
                let message = format!(
                    "{subject} has no {lacks} for {gpu}, and {variable} rules out what it has"
                );
                error(Code::NoKernelImage, message, format!("Unset {variable}")).seen_as(symptom)
            }
            Fit::Nothing => error(
                Code::NoKernelImage,
                format!("{subject} has {}", self.inventory(gpu)),
                format!("U{rebuild}"),
            )
            .seen_as(NO_KERNEL_IMAGE),
        })
    }

    /// "kernels for 7.0 to 12.0 and no PTX; a 6.0 GPU is too old for it"
    fn inventory(&self, gpu: Capability) -> String {
        let of_kind = |cubin: bool| -> BTreeSet<Target> {
            let entries = self.entries().filter(|e| {
                if cubin {
                    e.kind == EntryKind::Cubin
                } else {
                    matches!(e.kind, EntryKind::Ptx(_))
                }
            });
            entries.map(|entry| entry.target).collect()
        };
        let (cubins, ptx) = (of_kind(true), of_kind(false));
        let all = || cubins.iter().chain(&ptx).map(|target| target.capability());
        let relation = if all().all(|built| gpu < built) {
            Some("too old for it")
        } else {
            all().all(|built| built < gpu).then_some("too new for it")
        };
        let spell = |targets: &BTreeSet<Target>| {
            let names: Vec<String> = targets
                .iter()
                .map(|target| format!("{}{}", target.capability(), target.suffix.letter()))
                .collect();
            match names.as_slice() {
                [first, _, .., last] if relation.is_some() => format!("{first} to {last}"),
                _ => text::list(&names),
            }
        };
        let has = match (cubins.is_empty(), ptx.is_empty()) {
            (true, _) => format!("only PTX for {}", spell(&ptx)),
            (false, true) => format!("kernels for {} and no PTX", spell(&cubins)),
            (false, false) => format!("kernels for {} and PTX for {}", spell(&cubins), spell(&ptx)),
        };
        format!("{has}; {gpu} is {}", relation.unwrap_or("not among them"))
    }
}

const NO_KERNEL_IMAGE: &str = "no kernel image is available for execution on the device";
