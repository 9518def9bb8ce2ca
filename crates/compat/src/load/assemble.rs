//! Gathers the libraries that each root uses, and the role of each.

use super::{
    builds::Builder,
    ld_so::{Cache, Loader},
    linking::{EntryPoints, Linker},
    root::{MainFile, Root, UsedLibrary},
    support,
};
use crate::{
    cuda::{Author, Compilers},
    doubt::Doubt,
    evidence::{Evidence, Role},
    index::{Component, ComponentId, Components, FileId, Files, Library},
    tables::packages,
    workload::{Candidate, RootKind, Workload},
};
use cudafit_facts::{BinaryKind, libraries};
use std::{collections::BTreeSet, sync::Arc};

pub(crate) fn assemble<'a>(
    loader: &'a Loader<'a>,
    components: &'a Components<'a>,
    workload: &Workload,
) -> Vec<Root> {
    let mut assembler = Assembler {
        files: loader.files,
        components,
        linker: Linker::new(loader),
        compilers: Compilers::new(loader.files, loader.start),
        builder: Builder::new(loader),
    };
    if workload.candidates.is_empty() && workload.cpu_only.is_empty() {
        return vec![assembler.support_alone()];
    }
    let candidates = workload.candidates.iter();
    candidates
        .map(|&it| assembler.root(it, workload.doubt.clone()))
        .collect()
}

struct Assembler<'a> {
    files: &'a Files<'a>,
    components: &'a Components<'a>,
    linker: Linker<'a>,
    builder: Builder<'a>,
    compilers: Compilers<'a>,
}

/// What a root consists of, before its libraries are followed.
struct Outline {
    name: Arc<str>,
    main: FileId,
    /// Never empty.
    members: Vec<FileId>,
    dependencies: BTreeSet<ComponentId>,
}

/// The libraries that were gathered so far.
#[derive(Default)]
struct Gathered {
    libraries: Vec<UsedLibrary>,
    /// The files among which its support libraries and compilers are.
    auxiliaries: BTreeSet<FileId>,
}

impl Assembler<'_> {
    fn root(&mut self, candidate: Candidate, doubt: Option<Doubt>) -> Root {
        let files = self.files;
        let mut gathered = Gathered::default();
        let outline = match candidate.kind {
            RootKind::Component(id) => self.add_own_component(&mut gathered, id, None),
            RootKind::LinkedComponent { component, program } => {
                self.add_own_component(&mut gathered, component, Some(program))
            }
            RootKind::Program(program) => self.add_own_program(&mut gathered, program),
        };
        self.add_dependencies(&mut gathered, &outline);
        gathered.auxiliaries.extend(&outline.members);
        gathered
            .auxiliaries
            .extend(files.required_by(outline.members[0]));
        if let RootKind::Component(id) = candidate.kind {
            self.add_extensions(&mut gathered, id);
        }

        let auxiliaries = gathered.auxiliaries.iter().copied();
        let support = auxiliaries.filter(|&id| files.is_support(id) && id != outline.main);
        gathered.libraries.extend(self.support_libraries(support));
        let owner = if outline.members.contains(&outline.main) {
            outline.main
        } else {
            outline.members[0]
        };
        Root {
            is_damaged: is_damaged(files, &outline),
            doubt,
            name: outline.name,
            evidence: candidate.evidence,
            main: Some(MainFile {
                id: outline.main,
                path: files.get(outline.main).path.clone(),
            }),
            libraries: gathered.libraries,
            compilers: self.compilers.of_root(owner, gathered.auxiliaries),
        }
    }

    fn add_own_component(
        &mut self,
        gathered: &mut Gathered,
        id: ComponentId,
        program: Option<FileId>,
    ) -> Outline {
        let component = self.components.get(id);
        self.add_component(gathered, component, program, Role::Main);
        Outline {
            name: component.name.clone(),
            main: program.unwrap_or(component.libraries[0].builds[0]),
            members: component.members.clone(),
            dependencies: component.dependencies.clone(),
        }
    }

    fn add_own_program(&mut self, gathered: &mut Gathered, program: FileId) -> Outline {
        let name = self.files.label(program);
        let linked = self.linker.link(program, &EntryPoints::only(program));
        gathered.auxiliaries.extend(&linked.loaded.auxiliaries);
        gathered.libraries.push(UsedLibrary {
            role: Role::Main,
            builds: vec![self.builder.linked(program, &name, &linked)],
        });
        let loaded = self.linker.load(program, Cache::AsShipped);
        Outline {
            name,
            main: program,
            members: vec![program],
            dependencies: self.components.loaded_with(loaded.files.iter().copied()),
        }
    }

    fn add_dependencies(&mut self, gathered: &mut Gathered, outline: &Outline) {
        let is_program = self.files.get(outline.main).kind == BinaryKind::Program;
        let program = is_program.then_some(outline.main);
        for &id in &outline.dependencies {
            let dependency = self.components.get(id);
            let role = match dependency.framework {
                Some(_) => Role::Framework,
                None => Role::Dependency,
            };
            self.add_component(gathered, dependency, program, role);
        }
    }

    fn add_extensions(&mut self, gathered: &mut Gathered, root: ComponentId) {
        let files = self.files;
        for &id in &self.components.get(root).dependents {
            let extension = self.components.get(id);
            if extension.framework.is_some() {
                continue;
            }
            self.add_component(gathered, extension, None, Role::Extension);
            // A plug-in may declare the CUDA libraries for the package with the kernels, as JAX's does.
            let required = files.required_by(extension.members[0]).into_iter();
            let cuda = required.filter(|&id| libraries::is_cuda(files.get(id).link_name()));
            gathered.auxiliaries.extend(cuda);
        }
    }

    /// `role` is that of its main library. `program` is what loads it, where that is known.
    fn add_component(
        &mut self,
        gathered: &mut Gathered,
        component: &Component,
        program: Option<FileId>,
        role: Role,
    ) {
        let Some((main, others)) = component.libraries.split_first() else {
            return;
        };
        let entries = match program {
            Some(program) => EntryPoints::only(program),
            None => self.linker.entry_points(component, main),
        };
        let mut rivals = Vec::new();
        for &id in &component.rivals {
            rivals.extend(self.files.kernels(id, Author::Other));
        }
        let mut builds = Vec::new();
        for &id in &main.builds {
            let linked = self.linker.link(id, &entries);
            // What an extension links is not held against the root.
            if role != Role::Extension {
                gathered.auxiliaries.extend(&linked.loaded.auxiliaries);
            }
            let mut build = self.builder.linked(id, &component.name, &linked);
            build.rivals.clone_from(&rivals);
            builds.push(build);
        }
        let role = unless_specialised(role, main);
        gathered.libraries.push(UsedLibrary { role, builds });

        for other in others.iter().filter(|it| it.kind == BinaryKind::Library) {
            let role = unless_specialised(Role::Side, other);
            let library = self.builder.unlinked(&other.builds, &component.name, role);
            gathered.libraries.push(library);
        }
    }

    fn support_libraries(&self, used: impl Iterator<Item = FileId>) -> Vec<UsedLibrary> {
        let mut libraries = Vec::new();
        for library in support::libraries_among(self.files, used) {
            let first = library.builds[0];
            let role = if packages::is_optional_library(self.files.get(first).link_name()) {
                Role::Optional
            } else {
                unless_specialised(Role::Support, &library)
            };
            let package = self.files.label(first);
            libraries.push(self.builder.unlinked(&library.builds, &package, role));
        }
        libraries
    }

    /// With no root, whatever is started later will use these. That is worth a warning, and proves nothing.
    fn support_alone(&self) -> Root {
        let files = self.files;
        let usable = support::usable_files(files);
        let mut libraries = self.support_libraries(usable.iter().copied());
        if let Some(id) = support::holder_of_oldest_runtime(files, &usable) {
            libraries.push(
                self.builder
                    .unlinked(&[id], &files.label(id), Role::Support),
            );
        }
        let is_damaged = files.all().any(|(id, binary)| {
            binary.damage.is_some() && !files.is_support(id) && files.uses_cuda(id)
        });
        Root {
            name: "CUDA libraries".into(),
            evidence: Evidence::SupportOnly,
            main: None,
            libraries,
            compilers: self.compilers.among(&usable, Role::Support),
            is_damaged,
            doubt: None,
        }
    }
}

/// A root needs its essential libraries however they were built.
fn unless_specialised(role: Role, library: &Library) -> Role {
    if library.is_specialised && !role.is_essential() {
        Role::Specialised
    } else {
        role
    }
}

/// A damaged file that is as large as the main one may be the real main one.
fn is_damaged(files: &Files, outline: &Outline) -> bool {
    let main_size = files.get(outline.main).size;
    let mut members = outline.members.iter().map(|&id| files.get(id));
    members.any(|member| member.damage.is_some() && member.size >= main_size)
}
