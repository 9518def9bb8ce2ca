//! Gathers the libraries that each root uses, and the role of each.

use super::{
    builds::Builder,
    fast_paths,
    ld_so::{Cache, Loader},
    linking::{EntryPoints, Linker},
    root::{MainFile, Root, UsedLibrary},
    support,
};
use crate::{
    cuda::{Author, Compilers, RuntimeCompiler},
    doubt::Doubt,
    evidence::{Basis, Evidence, Role},
    index::{Component, ComponentId, Components, FileId, Files, Library},
    tables::packages,
    trail::Trail,
    workload::{Candidate, RootKind, Start, Workload},
};
use cudafit_facts::{BinaryKind, libraries};
use std::{collections::BTreeSet, sync::Arc};

/// They only give notes, so leaving the others out needs no doubt. Without it the tests of a build tree could use up
/// the budget, and leave the one program that the pod runs unjudged.
const MAX_BYSTANDERS: usize = 64;

pub(crate) fn assemble<'a>(
    loader: &'a Loader<'a>,
    components: &'a Components<'a>,
    workload: &Workload,
) -> Vec<Root> {
    let mut assembler = Assembler {
        files: loader.files,
        start: loader.start,
        components,
        linker: Linker::new(loader),
        compilers: Compilers::new(loader.files, loader.start),
        builder: Builder::new(loader),
    };
    let mut roots = Vec::new();
    let budget = loader.files.budget;
    let mut bystanders = 0;
    for candidate in budget.limit(&workload.candidates) {
        if !candidate.basis.evidence.may_be_meant() {
            bystanders += 1;
            if bystanders > MAX_BYSTANDERS {
                continue;
            }
        }
        roots.push(assembler.root(candidate, workload.doubt.clone()));
    }
    let has_code = roots
        .iter()
        .any(|it| it.basis.evidence.may_be_meant() && !it.is_empty());
    if workload.may_use_support && !has_code && workload.cpu_only.is_empty() {
        roots.push(assembler.support_alone());
    }
    roots
}

pub(super) struct Assembler<'a> {
    pub(super) files: &'a Files<'a>,
    start: &'a Start<'a>,
    components: &'a Components<'a>,
    pub(super) linker: Linker<'a>,
    pub(super) builder: Builder<'a>,
    pub(super) compilers: Compilers<'a>,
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
pub(super) struct Gathered {
    pub(super) libraries: Vec<UsedLibrary>,
    /// The files among which its support libraries and compilers are.
    auxiliaries: BTreeSet<FileId>,
    /// Those that its own files are seen to call.
    pub(super) compilers: Vec<RuntimeCompiler>,
}

impl Assembler<'_> {
    fn root(&mut self, candidate: &Candidate, doubt: Option<Doubt>) -> Root {
        let files = self.files;
        let mut gathered = Gathered::default();
        let outline = match candidate.kind {
            RootKind::Other(ref name) => return Root::empty(name.clone(), candidate.basis.clone()),
            RootKind::NvvmFrontEnd(ref name) => {
                let mut root = Root::empty(name.clone(), candidate.basis.clone());
                root.compilers.extend(self.compilers.of_nvvm_front_end());
                return root;
            }
            RootKind::Unopened(ref path) => {
                let mut root = Root::empty(path.clone(), candidate.basis.clone());
                root.is_unopened = true;
                return root;
            }
            RootKind::Component(id) => self.add_own_component(&mut gathered, id, None),
            RootKind::LinkedComponent { component, program } => {
                self.add_own_component(&mut gathered, component, Some(program))
            }
            RootKind::Program(ref builds) => self.add_own_program(&mut gathered, builds),
        };
        self.add_dependencies(&mut gathered, &outline);
        gathered.auxiliaries.extend(&outline.members);
        gathered
            .auxiliaries
            .extend(files.required_by(outline.members[0]));
        if let RootKind::Component(id) = candidate.kind
            && candidate.has_extensions
        {
            self.add_extensions(&mut gathered, id, &candidate.basis);
        }

        let auxiliaries = gathered.auxiliaries.iter().copied();
        let support = auxiliaries.filter(|&id| files.is_support(id) && id != outline.main);
        gathered.libraries.extend(self.support_libraries(support));
        gathered.libraries.shrink_to_fit();
        files.budget.keep(size_of::<Root>() + outline.name.len());
        let owner = if outline.members.contains(&outline.main) {
            outline.main
        } else {
            outline.members[0]
        };
        let mut compilers = gathered.compilers;
        compilers.extend(self.compilers.of_root(owner, gathered.auxiliaries));
        Root {
            is_damaged: is_damaged(files, &outline),
            is_unopened: false,
            doubt,
            name: outline.name,
            basis: candidate.basis.clone(),
            main: Some(MainFile {
                id: outline.main,
                path: files.get(outline.main).path.clone(),
            }),
            libraries: gathered.libraries,
            compilers,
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
        self.add_compiler_callers(gathered, component, program);
        Outline {
            name: component.name.clone(),
            main: program.unwrap_or(component.main_file()),
            members: component.members.clone(),
            dependencies: component.dependencies.clone(),
        }
    }

    fn add_own_program(&mut self, gathered: &mut Gathered, programs: &[FileId]) -> Outline {
        let mut builds = Vec::new();
        for &program in self.files.budget.limit(programs) {
            let linked = self.linker.link(program, &EntryPoints::only(program));
            gathered.auxiliaries.extend(&linked.loaded.auxiliaries);
            builds.push(
                self.builder
                    .linked(program, &self.files.label(program), &linked),
            );
        }
        gathered
            .libraries
            .push(UsedLibrary::new(Role::Main, builds));
        let program = programs[0];
        let name = self.files.label(program);
        let loaded = self.linker.load(program, Cache::AsShipped);
        let dependencies = self.components.loaded_with(loaded.files.iter().copied());
        self.add_compilers_of_program(gathered, program, &loaded, dependencies.is_empty());
        Outline {
            name,
            main: program,
            members: programs.to_vec(),
            dependencies,
        }
    }

    fn add_dependencies(&mut self, gathered: &mut Gathered, outline: &Outline) {
        let is_program = self.files.get(outline.main).kind == BinaryKind::Program;
        let program = is_program.then_some(outline.main);
        for &id in self.files.budget.limit(&outline.dependencies) {
            let dependency = self.components.get(id);
            let role = match dependency.framework {
                Some(_) => Role::Framework,
                None => Role::Dependency,
            };
            self.add_component(gathered, dependency, program, role);
        }
    }

    fn add_extensions(&mut self, gathered: &mut Gathered, root: ComponentId, basis: &Basis) {
        let files = self.files;
        for &id in files.budget.limit(&self.components.get(root).dependents) {
            let extension = self.components.get(id);
            if extension.framework.is_some() {
                continue;
            }
            let first_own = gathered.libraries.len();
            self.add_component(gathered, extension, None, Role::Extension);
            if matches!(basis.evidence, Evidence::Installed) {
                let main = &files.get(extension.main_file()).path;
                let needed_by = self.start.disk.library_that_needs(main).map(Arc::from);
                for library in &mut gathered.libraries[first_own..] {
                    library.needed_by.clone_from(&needed_by);
                }
            }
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
        self.files.budget.keep(size_of_val(&rivals[..]));
        let rivals = Arc::from(rivals);
        let mut builds = Vec::new();
        for &id in self.files.budget.limit(&main.builds) {
            let linked = self.linker.link(id, &entries);
            self.files.budget.spend(linked.loaded.auxiliaries.len());
            // What an extension links is not held against the root.
            if role != Role::Extension {
                gathered.auxiliaries.extend(&linked.loaded.auxiliaries);
            }
            let mut build = self.builder.linked(id, &component.name, &linked);
            build.rivals = Arc::clone(&rivals);
            builds.push(build);
        }
        let role = unless_specialised(role, main);
        gathered.libraries.push(UsedLibrary::new(role, builds));

        let sides = Vec::from_iter(others.iter().filter(|it| {
            it.kind == BinaryKind::Library || (it.kind == BinaryKind::Kernels && it.is_text)
        }));
        for (side, fast_path) in sides
            .iter()
            .zip(fast_paths::among(self.files, main, &sides))
        {
            let side_role = unless_specialised(Role::Side, side);
            let mut library = self
                .builder
                .unlinked(&side.builds, &component.name, side_role);
            if self
                .files
                .loads_with_library_of(side.builds[0], main.builds[0])
            {
                library.role_in_loading = Some(if role == Role::Main {
                    Role::Imported
                } else {
                    role
                });
            }
            library.fast_path = fast_path;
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
        let mut usable = support::usable_files(files);
        let components = self.components;
        usable.retain(|&id| {
            !components
                .owner_of(id)
                .is_some_and(|it| components.get(it).has_kernels())
        });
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
            name: "the CUDA installation".into(),
            basis: Basis::new(Evidence::SupportOnly, &Trail::default()),
            main: None,
            libraries,
            compilers: self.compilers.among(&usable, Role::Support),
            is_damaged,
            is_unopened: false,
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
