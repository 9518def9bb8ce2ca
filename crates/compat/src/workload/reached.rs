//! Adds the roots that a start comes to by name: its programs, and what its Python imports.

use super::{
    candidates::RootKind,
    libraries::{Reached, top_of},
    programs,
    roots::Picker,
};
use crate::{
    doubt::Doubt,
    evidence::{Basis, Evidence},
    follow::{PythonRun, Reach, Target},
    load::Cache,
    tables::python,
    trail::{Link, Trail},
};

/// The name of Python code that opens the driver itself.
pub(super) const APPLICATION: &str = "the application";

impl<'a> Picker<'a> {
    pub(super) fn add_followed(&mut self) {
        let launches = self.course.launches.iter().enumerate();
        for (at, launch) in self.loader.files.budget.limit(launches) {
            let mut basis = Basis::new(Evidence::Started, &launch.trail);
            basis.surely_loads = self.course.always_needs(at);
            let is_firm = match &launch.target {
                Target::Program(id) => {
                    let builds = programs::builds_of(*id, self.course, self.loader.files);
                    programs::add(
                        &mut self.candidates,
                        &builds,
                        &basis,
                        self.loader,
                        &self.libraries,
                    )
                }
                Target::Plain(path) => self.add_plug_ins(path, &launch.trail),
                Target::OtherEngine(name) => {
                    self.add_plug_ins(name, &launch.trail);
                    self.add_driver_user(name, basis);
                    true
                }
                Target::Python(run) => self.add_imported(run, basis.surely_loads, &launch.trail),
                Target::Opaque { .. } | Target::Contents { .. } => false,
            };
            if is_firm {
                self.firm = self.firm.with(at);
            }
        }
    }

    /// For a program that links no CUDA code. Gives whether it has any.
    fn add_plug_ins(&mut self, program: &str, trail: &Trail) -> bool {
        programs::add_plug_ins(
            &mut self.candidates,
            program,
            &[],
            true,
            trail,
            &self.libraries,
        )
    }

    /// A program that has plug-ins opens the driver only to choose among them.
    fn add_driver_user(&mut self, name: &str, basis: Basis) {
        if !self.candidates.any(|it| it == Evidence::PlugIn) {
            self.candidates.add(RootKind::Other(name.into()), basis);
        }
    }

    /// Gives whether it surely imports an engine, or a library that builds on one.
    fn add_imported(&mut self, run: &'a PythonRun, is_needed: bool, trail: &Trail) -> bool {
        let mut found = self.libraries.follow(&run.imports, &run.sys_path);
        found.engines.extend(self.natives(run));
        if run.uses_driver {
            found
                .other_engines
                .push((APPLICATION.to_owned(), Reach::Conditional, trail.clone()));
        }
        let mut surest = Reach::Optional;
        for engine in self.loader.files.budget.limit(found.engines) {
            surest = surest.max(engine.reach);
            let mut basis = basis_of_import(engine.reach, &engine.trail);
            basis.is_surely_imported =
                is_needed && engine.reach == Reach::Sure && found.path_editor.is_none();
            basis.surely_loads = basis.is_surely_imported && self.loads_main_library(&engine);
            if let Some(editor) = &found.path_editor {
                basis.doubt = Some(Doubt::EditsSysPath(editor.as_str().into()));
            }
            let added = self.candidates.add(RootKind::Component(engine.id), basis);
            added.has_extensions |= engine.is_plug_in;
        }
        for (name, reach, trail) in found.nvvm_front_ends {
            found.other_engines.retain(|(other, ..)| *other != name);
            let kind = RootKind::NvvmFrontEnd(name.into());
            self.may_use_support |= reach > Reach::Optional;
            self.candidates.add(kind, basis_of_import(reach, &trail));
        }
        let bare = found.bare_kernels.into_iter();
        let imported = bare.filter(|(_, reach, _)| *reach >= Reach::Conditional);
        self.bare_kernels
            .extend(imported.map(|(id, _, trail)| (id, trail)));
        for (name, reach, trail) in found.other_engines {
            self.may_use_support |= reach > Reach::Optional;
            self.candidates
                .add(RootKind::Other(name.into()), basis_of_import(reach, &trail));
        }
        self.add_graphics(run);
        self.add_named_frameworks(run, &found.frameworks);
        let frameworks = found
            .frameworks
            .into_iter()
            .filter(|it| it.reach > Reach::Optional);
        self.candidates
            .frameworks
            .extend(frameworks.map(|it| (it.id, it.trail)));
        let opaque = found
            .is_cut_short
            .then(|| trail.clone())
            .or(found.opaque_entry);
        if let Some(trail) = opaque
            && (surest < Reach::Usual || found.is_cut_short)
        {
            self.opaque_entries.push((&run.sys_path, trail));
        }
        surest >= Reach::Usual && !found.is_cut_short && found.path_editor.is_none()
    }

    /// Libraries use CPU-only builds as helpers, so only those count that the application imports by their own names.
    fn add_named_frameworks(&mut self, run: &PythonRun, frameworks: &[Reached]) {
        let budget = self.loader.files.budget;
        for reached in frameworks {
            let Some((_, framework)) = self.libraries.components.get(reached.id).cpu_build else {
                continue;
            };
            let mut imports = budget.limit(&run.imports);
            if imports
                .any(|it| it.reach == Reach::Sure && framework.is_imported_as(top_of(&it.name)))
            {
                let named = (reached.id, reached.trail.clone());
                self.candidates.named_frameworks.push(named);
            }
        }
    }

    /// Only the application's own imports count. Many libraries need these to show a picture or to decode sound.
    fn add_graphics(&mut self, run: &PythonRun) {
        for import in &run.imports {
            let top = top_of(&import.name);
            if python::is_graphics(top) {
                let basis = basis_of_import(import.reach, &import.trail.then(Link::Imports, top));
                self.candidates.add(RootKind::Other(top.into()), basis);
            }
        }
    }

    /// The components of the binaries that the application loads itself.
    fn natives(&self, run: &PythonRun) -> Vec<Reached> {
        let components = self.libraries.components;
        let budget = self.loader.files.budget;
        let mut reached = Vec::new();
        for (file, reach, trail) in budget.limit(&run.natives) {
            let Some(owner) = components.owner_of(*file) else {
                continue;
            };
            let component = components.get(owner);
            budget.keep(size_of::<Reached>() * (1 + component.dependencies.len()));
            let own = component.has_kernels().then_some(&owner);
            reached.extend(
                own.into_iter()
                    .chain(&component.dependencies)
                    .map(|&id| Reached {
                        id,
                        reach: *reach,
                        trail: trail.clone(),
                        loads: [*file].into(),
                        is_plug_in: false,
                    }),
            );
        }
        reached
    }

    fn loads_main_library(&self, engine: &Reached) -> bool {
        let loads_it = |&file| {
            let process = self.loader.load(file, Cache::AsShipped);
            self.libraries
                .components
                .loaded_with(process.files())
                .contains(&engine.id)
        };
        let mut loads = self.loader.files.budget.limit(engine.loads.iter());
        loads.any(loads_it)
    }
}

fn basis_of_import(reach: Reach, trail: &Trail) -> Basis {
    match reach {
        Reach::Sure | Reach::Usual => Basis::new(Evidence::Imported, trail),
        Reach::Conditional => Basis {
            doubt: Some(Doubt::ConditionalImport),
            ..Basis::new(Evidence::ImportedSometimes, trail)
        },
        Reach::Optional => Basis::new(Evidence::Optional, trail),
    }
}
