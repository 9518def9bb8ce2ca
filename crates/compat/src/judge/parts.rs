//! Gathers what each root uses, and how much each part weighs.

use super::{
    compilers,
    files::Id,
    kernels::Kernels,
    linking,
    loader::{Cache, Loader, Process},
    root::{Build, Part, Root, Standing},
    selection::{self, Selection, Subject},
    units::{self, Library, Unit},
};
use crate::{CudaVersion, Severity, tables::packages, tables::releases};
use cudafit_facts::{BinaryKind, Runtime, libraries, path};
use std::collections::{BTreeMap, BTreeSet};

pub(super) fn assemble(loader: &Loader, units: &[Unit], selection: &Selection) -> Vec<Root> {
    let assembler = Assembler { loader, units };
    let mut roots: Vec<Root> = selection
        .roots
        .iter()
        .map(|&(subject, standing)| assembler.root(subject, standing))
        .collect();
    if roots.is_empty() && selection.cpu_only.is_empty() {
        roots.push(assembler.support_alone());
    }
    roots
}

struct Assembler<'a> {
    loader: &'a Loader<'a>,
    units: &'a [Unit<'a>],
}

/// A root while it is being put together.
#[derive(Default)]
struct Draft {
    parts: Vec<Part>,
    /// Everything that its deciding parts load.
    loaded: BTreeSet<Id>,
}

impl Assembler<'_> {
    fn root(&self, subject: Subject, standing: Standing) -> Root {
        let files = self.loader.files;
        let mut draft = Draft::default();
        let (name, main, members, related): (String, Id, Vec<Id>, Vec<usize>) = match subject {
            Subject::Unit(at, program) => {
                let unit = &self.units[at];
                self.add_unit(&mut draft, unit, program, Severity::Error);
                (
                    unit.name.clone(),
                    program.unwrap_or(unit.libraries[0].builds[0]),
                    unit.members.clone(),
                    unit.bases.clone(),
                )
            }
            Subject::Program(id) => {
                let name = files.label(id);
                let build = self.linked_build(&mut draft, id, &[], &name);
                draft.parts.push(Part {
                    package: name.clone(),
                    weight: Severity::Error,
                    builds: vec![build],
                });
                let linked =
                    selection::linked_units(self.units, &self.loader.load(id, Cache::AsShipped))
                        .collect();
                (name, id, vec![id], linked)
            }
        };
        // Nothing that builds on a framework runs without it. Other bases may be linked and never used.
        for base in related.iter().map(|&at| &self.units[at]) {
            let program = Some(main).filter(|&id| files.get(id).kind == BinaryKind::Program);
            self.add_unit(
                &mut draft,
                base,
                program,
                if base.framework.is_some() {
                    Severity::Error
                } else {
                    Severity::Warning
                },
            );
        }

        let mut used = draft.loaded.clone();
        used.extend(members.iter().copied().chain(self.required_by(members[0])));
        if let Subject::Unit(at, None) = subject {
            for extension in self
                .units
                .iter()
                .filter(|unit| unit.bases.contains(&at) && unit.framework.is_none())
            {
                self.add_unit(&mut draft, extension, None, Severity::Warning);
                // JAX keeps its kernels in one package, and its requirements in another.
                let required = self.required_by(extension.members[0]).into_iter();
                used.extend(required.filter(|&id| libraries::is_cuda(files.get(id).link_name())));
            }
        }
        draft.parts.extend(
            self.support(
                used.iter()
                    .copied()
                    .filter(|&id| files.is_support(id) && id != main),
            ),
        );

        let deciding_size = files.get(main).size;
        Root {
            is_damaged: members
                .iter()
                .map(|&id| files.get(id))
                .any(|file| file.damage.is_some() && file.size >= deciding_size),
            compilers: compilers::of_root(
                files,
                if members.contains(&main) {
                    main
                } else {
                    members[0]
                },
                &used,
            ),
            main: Some((main, files.get(main).path.clone())),
            parts: draft.parts,
            name,
            standing,
        }
    }

    /// With no root, whatever is started later will use these. That is worth a warning, and proves nothing.
    fn support_alone(&self) -> Root {
        let files = self.loader.files;
        let is_used = |id: Id| {
            let binary = files.get(id);
            let is_tool = packages::is_in_toolkit(&binary.path)
                && binary.kind == BinaryKind::Program
                && !packages::is_sample(&binary.path);
            binary.damage.is_none()
                && !is_tool
                && !binary.path.contains("nsight")
                && !libraries::is_driver(binary.link_name())
        };
        let used: BTreeSet<Id> = files
            .all()
            .map(|(id, _)| id)
            .filter(|&id| is_used(id))
            .collect();
        let mut parts = self.support(used.iter().copied());
        // Of several runtimes, the oldest may be the one that is used.
        let callers = used
            .iter()
            .filter_map(|&id| Some((self.own_runtime(id, None)?, id)));
        if let Some((_, id)) = callers.min_by_key(|&(runtime, id)| {
            (
                runtime.version.major,
                libraries::runtime_in(files.get(id).file_name()).is_none(),
            )
        }) {
            parts.push(Part {
                package: files.label(id),
                weight: Severity::Warning,
                builds: vec![self.build(id, None)],
            });
        }
        Root {
            name: "CUDA libraries".to_owned(),
            main: None,
            standing: Standing::Deciding,
            compilers: compilers::among(files, &used),
            is_damaged: files.all().any(|(id, binary)| {
                binary.damage.is_some() && !files.is_support(id) && selection::uses_cuda(files, id)
            }),
            parts,
        }
    }

    /// The main library weighs `weight`, and the others at most a warning.
    fn add_unit(&self, draft: &mut Draft, unit: &Unit, program: Option<Id>, weight: Severity) {
        let Some((main, others)) = unit.libraries.split_first() else {
            return;
        };
        let entries =
            program.map_or_else(|| self.entry_points(unit, main), |program| vec![program]);
        let rivals: Vec<Kernels> = unit
            .rivals
            .iter()
            .filter_map(|&id| Kernels::of(self.loader.files.get(id), false))
            .collect();
        let builds = main
            .builds
            .iter()
            .map(|&id| Build {
                rivals: rivals.clone(),
                ..self.linked_build(draft, id, &entries, &unit.name)
            })
            .collect();
        let weight = if weight == Severity::Error {
            weight
        } else {
            side_weight(main)
        };
        draft.parts.push(Part {
            package: unit.name.clone(),
            weight,
            builds,
        });
        // They are opened on demand, if at all, so what they link is not held against the package.
        for other in others
            .iter()
            .filter(|other| other.kind == BinaryKind::Library)
        {
            let builds = other
                .builds
                .iter()
                .map(|&id| self.build(id, None))
                .collect();
            draft.parts.push(Part {
                package: unit.name.clone(),
                weight: side_weight(other),
                builds,
            });
        }
    }

    /// The files through which a library may come to be loaded. Their RPATHs are inherited.
    fn entry_points(&self, unit: &Unit, main: &Library) -> Vec<Id> {
        let files = self.loader.files;
        let loads_it = |&id: &Id| {
            main.builds
                .iter()
                .any(|&build| id != build && self.loader.load(id, Cache::AsShipped).has(build))
        };
        let programs = files
            .all()
            .filter(|(_, binary)| binary.kind == BinaryKind::Program && binary.package.is_none());
        let programs: Vec<Id> = programs
            .filter(|_| unit.package.is_none())
            .map(|(id, _)| id)
            .filter(loads_it)
            .collect();
        if !programs.is_empty() {
            return programs;
        }
        let siblings = unit.members.iter().filter(|&&id| {
            files.get(id).kind == BinaryKind::Library && files.get(id).rpath.is_some()
        });
        main.builds.iter().chain(siblings).copied().collect()
    }

    fn linked_build(&self, draft: &mut Draft, id: Id, entries: &[Id], package: &str) -> Build {
        let linked = linking::link(self.loader, id, entries, package);
        draft.loaded.extend(linked.process.ids());
        let build = self.build(id, Some(&linked.process));
        Build {
            linking: linked.findings,
            ..build
        }
    }

    fn build(&self, id: Id, process: Option<&Process>) -> Build {
        let (files, launch) = (self.loader.files, self.loader.launch);
        let binary = files.get(id);
        let kernels = Kernels::of(binary, libraries::is_cuda(binary.link_name()));
        let own = self.own_runtime(id, process);
        // A program with no runtime of its own calls CUDA through what it links.
        let through = || {
            process?
                .ids()
                .filter_map(|id| self.own_runtime(id, process))
                .min()
        };
        let runtime = own
            .or_else(through)
            .map(|runtime| (runtime, None))
            .or_else(|| self.likely_runtime(kernels.as_ref()?));
        let volume = launch
            .is_mounted(&binary.path)
            .then(|| "a volume covers the file".to_owned());
        Build {
            path: binary.path.clone(),
            doubt: volume
                .or_else(|| launch.doubts.software.clone())
                .or_else(|| launch.doubts.unused.clone()),
            linking: Vec::new(),
            rivals: Vec::new(),
            kernels,
            runtime,
        }
    }

    /// The runtime that is inside a file, or that it links.
    fn own_runtime(&self, id: Id, process: Option<&Process>) -> Option<Runtime> {
        let binary = self.loader.files.get(id);
        binary.runtime.or_else(|| {
            let (name, by_name) = binary
                .needed
                .iter()
                .find_map(|name| Some((name, libraries::runtime_in(name)?)))?;
            let provider = process.and_then(|p| {
                Some(p.objects[p.bindings.iter().find(|b| b.name == name)?.provider?].id)
            });
            Some(
                provider
                    .and_then(|id| self.loader.files.get(id).runtime)
                    .unwrap_or(by_name),
            )
        })
    }

    /// For a library that opens its runtime by name, as TensorFlow does: the one of its compiler.
    fn likely_runtime(&self, kernels: &Kernels) -> Option<(Runtime, Option<&'static str>)> {
        let compiler = releases::of_ptx(kernels.ptx_version()?)?.cuda;
        let version = if compiler.major >= 11 {
            CudaVersion::new(compiler.major, 0)
        } else {
            compiler
        };
        let shared = self
            .loader
            .files
            .all()
            .filter_map(|(_, binary)| libraries::runtime_in(binary.link_name()));
        let is_confirmed = shared
            .map(|runtime| runtime.version)
            .min()
            .is_some_and(|oldest| oldest >= version);
        Some((
            Runtime {
                version,
                or_newer: compiler.major >= 11,
            },
            (!is_confirmed).then_some("only its compiler's version is known"),
        ))
    }

    /// The files of the packages that this file's package depends on.
    fn required_by(&self, id: Id) -> Vec<Id> {
        let files = self.loader.files;
        let requires = |other: Id| {
            files
                .package(id)
                .zip(files.package(other))
                .is_some_and(|(own, other)| own.requires.contains(&other.name))
        };
        files
            .all()
            .map(|(other, _)| other)
            .filter(|&other| requires(other) && files.share_environment(id, other))
            .collect()
    }

    /// Linked does not mean used, so support libraries that lack kernels give only warnings.
    fn support(&self, ids: impl Iterator<Item = Id>) -> Vec<Part> {
        let files = self.loader.files;
        let mut by_owner: BTreeMap<Option<usize>, Vec<Id>> = BTreeMap::new();
        for id in ids.filter(|&id| files.get(id).kind != BinaryKind::Kernels) {
            by_owner.entry(files.get(id).package).or_default().push(id);
        }
        let mut parts = Vec::new();
        for members in by_owner.values() {
            let mut found = units::libraries(files, members, true, |file| {
                libraries::stem(path::name(file)).to_owned()
            });
            found.sort_by_key(|library| std::cmp::Reverse(library.bytes));
            // A package's narrow libraries are engines for single generations, which it picks by GPU.
            let widest = found.iter().map(|library| library.width).max().unwrap_or(0);
            parts.extend(
                found
                    .iter()
                    .filter(|library| 2 * library.width > widest)
                    .map(|library| {
                        let is_optional =
                            packages::is_optional_library(files.get(library.builds[0]).link_name());
                        Part {
                            package: files.label(library.builds[0]),
                            weight: if is_optional {
                                Severity::Note
                            } else {
                                side_weight(library)
                            },
                            builds: library
                                .builds
                                .iter()
                                .map(|&id| self.build(id, None))
                                .collect(),
                        }
                    }),
            );
        }
        parts
    }
}

/// The weight of a library that does not decide.
fn side_weight(library: &Library) -> Severity {
    if library.is_specialised {
        Severity::Note
    } else {
        Severity::Warning
    }
}
