//! Collects what may be a root, each thing once and with its strongest evidence.

use crate::{
    evidence::{Basis, Evidence},
    index::{ComponentId, Components, FileId},
    trail::Trail,
};
use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum RootKind {
    Component(ComponentId),
    /// A component as a program loads it.
    LinkedComponent {
        component: ComponentId,
        program: FileId,
    },
    /// One program, or several that are its builds for different GPUs.
    Program(Vec<FileId>),
    /// An engine with no kernels to judge, such as a JIT front end or a video encoder.
    Other(Arc<str>),
    /// Python that compiles every kernel with NVVM.
    NvvmFrontEnd(Arc<str>),
    /// The path of an archive that could not be read.
    Unopened(Arc<str>),
}

/// A root, before it is known what it loads.
#[derive(Debug, Clone)]
pub(crate) struct Candidate {
    pub(crate) kind: RootKind,
    pub(crate) basis: Basis,
    /// Whether the packages that build on it may be used with it. Where imports are followed, they show which are.
    pub(crate) has_extensions: bool,
}

#[derive(Debug, Default)]
pub(super) struct Candidates {
    pub(super) all: Vec<Candidate>,
    places: HashMap<RootKind, usize>,
    /// The frameworks with no kernels of their own that the start may use.
    pub(super) frameworks: Vec<(ComponentId, Trail)>,
    /// Those of them that `uses` names, or that the application itself surely imports.
    pub(super) named_frameworks: Vec<(ComponentId, Trail)>,
}

impl Candidates {
    pub(super) fn add(&mut self, kind: RootKind, basis: Basis) -> &mut Candidate {
        let next = self.all.len();
        let at = *self.places.entry(kind.clone()).or_insert(next);
        let has_extensions = !basis.evidence.is_from_import();
        if at == next {
            self.all.push(Candidate {
                kind,
                basis,
                has_extensions,
            });
            return &mut self.all[at];
        }
        let known = &mut self.all[at];
        let surely_loads = known.basis.surely_loads || basis.surely_loads;
        let is_surely_imported = known.basis.is_surely_imported || basis.is_surely_imported;
        known.has_extensions |= has_extensions && basis.evidence.decides();
        if basis.evidence < known.basis.evidence {
            known.basis = basis;
        }
        known.basis.surely_loads = surely_loads;
        known.basis.is_surely_imported = is_surely_imported;
        known
    }

    pub(super) fn any(&self, test: impl Fn(Evidence) -> bool) -> bool {
        self.all.iter().any(|it| test(it.basis.evidence))
    }

    /// The components that are judged already, as a part of what something points at.
    pub(super) fn covered(&self, components: &Components) -> BTreeSet<ComponentId> {
        let mut covered = BTreeSet::new();
        let mut expanded = BTreeSet::new();
        for candidate in self
            .all
            .iter()
            .filter(|it| it.basis.evidence.is_pointed_at())
        {
            match &candidate.kind {
                RootKind::Component(component) | RootKind::LinkedComponent { component, .. } => {
                    covered.insert(*component);
                    // Each of many programs may link the same component.
                    if expanded.insert(*component) {
                        covered.extend(&components.get(*component).dependencies);
                    }
                }
                RootKind::Program(builds) => {
                    covered.extend(builds.iter().filter_map(|&it| components.owner_of(it)));
                }
                RootKind::Other(_) | RootKind::NvvmFrontEnd(_) | RootKind::Unopened(_) => {}
            }
        }
        covered
    }
}

/// It has kernels and builds on nothing else that has. A framework stays a root whatever it requires.
pub(super) fn can_be_root(id: ComponentId, components: &Components) -> bool {
    let component = components.get(id);
    // Of two that depend on each other, neither is an extension of the other.
    let mut dependencies = component.dependencies.iter();
    let stands_alone = dependencies.all(|&other| components.get(other).dependencies.contains(&id));
    component.has_kernels() && (component.framework.is_some() || stands_alone)
}
