//! Adds to a root the compilers that its own files call.

use super::{
    assemble::{Assembler, Gathered},
    linking::{EntryPoints, Loaded},
    root::UsedLibrary,
};
use crate::{
    cuda::Author,
    doubt::Doubt,
    evidence::Role,
    index::{Component, FileId},
};

/// Of one root. Real ones have one to three.
const MAX_COMPILER_CALLERS: usize = 8;

impl Assembler<'_> {
    /// A component that compiles everything needs each of these files, with all that they load.
    pub(super) fn add_compiler_callers(
        &mut self,
        gathered: &mut Gathered,
        component: &Component,
        program: Option<FileId>,
    ) {
        let is_for_everything = component.compiles_everything();
        for &caller in component.compiler_callers.iter().take(MAX_COMPILER_CALLERS) {
            let linked = self
                .linker
                .link(caller, &EntryPoints::only(program.unwrap_or(caller)));
            let calls = self.files.budget.limit(&linked.loaded.compiler_calls);
            for &call in calls.filter(|it| it.caller == caller) {
                let called = if is_for_everything {
                    self.compilers
                        .for_everything(call.compiler, &component.compiler_callers)
                } else {
                    self.compilers.beside_kernels(call, component.main_file())
                };
                gathered.compilers.extend(called);
            }
            if is_for_everything {
                let mut build = self.builder.linked(caller, &component.name, &linked);
                build.doubts.push(Doubt::CompilesAsItRuns);
                gathered
                    .libraries
                    .push(UsedLibrary::new(Role::Compiler, vec![build]));
            }
        }
    }

    /// `stands_alone` says that it links no engine.
    pub(super) fn add_compilers_of_program(
        &self,
        gathered: &mut Gathered,
        program: FileId,
        loaded: &Loaded,
        stands_alone: bool,
    ) {
        let has_no_kernels = stands_alone && self.files.kernels(program, Author::Other).is_none();
        let calls = &loaded.compiler_calls[..loaded.compiler_calls.len().min(MAX_COMPILER_CALLERS)];
        let callers = Vec::from_iter(calls.iter().map(|it| it.caller));
        for &call in calls {
            let called = if has_no_kernels {
                self.compilers.for_everything(call.compiler, &callers)
            } else {
                self.compilers.beside_kernels(call, program)
            };
            gathered.compilers.extend(called);
        }
    }
}
