//! Finds which components build on which, from their requirements and from what they link.

use super::{ComponentId, Components, FileId, Files};
use std::collections::{BTreeSet, HashMap};

/// A pair is kept here, and in both of its components.
const PAIR_BYTES: usize = 64;

/// How many copies of one library a file depends on, if nothing says which it loads. The others
/// are only spared its findings, so the bound needs no doubt.
const MAX_COPIES: usize = 32;

/// The copy that a file's own search path picks for a name, if it picks one.
pub(crate) type PinnedCopy<'a> = dyn Fn(FileId, &str) -> Option<FileId> + 'a;

/// The files that go by one name.
#[derive(Default)]
struct Providers<'a> {
    owners: BTreeSet<ComponentId>,
    /// The owners that have kernels.
    with_kernels: BTreeSet<ComponentId>,
    /// The same, by the environment of their copy. That of a copy outside any package is `None`.
    by_environment: HashMap<Option<&'a str>, BTreeSet<ComponentId>>,
}

impl<'a> Providers<'a> {
    /// A package does not load a package of another environment.
    fn in_reach_of(&self, environment: Option<&'a str>) -> Vec<ComponentId> {
        if environment.is_none() {
            return self.with_kernels.iter().copied().take(MAX_COPIES).collect();
        }
        let nobody = BTreeSet::new();
        let neighbours = self.by_environment.get(&environment).unwrap_or(&nobody);
        let loose = self.by_environment.get(&None).unwrap_or(&nobody);
        neighbours.union(loose).copied().take(MAX_COPIES).collect()
    }
}

/// Each component, paired with each other one that has kernels and that it depends on.
pub(super) fn find(
    files: &Files,
    components: &Components,
    pinned_copy: &PinnedCopy,
) -> BTreeSet<(ComponentId, ComponentId)> {
    let providers = providers_by_name(files, components);
    let mut pairs = BTreeSet::new();
    for (id, component) in files.budget.limit(components.all()) {
        let required = files.required_by(component.members[0]).into_iter();
        let declared = required.filter_map(|file| components.owner_of(file));
        let linked = linked(files, components, &providers, pinned_copy, id);
        for other in declared.chain(linked) {
            if other != id && components.get(other).has_kernels() && pairs.insert((id, other)) {
                files.budget.keep(PAIR_BYTES);
            }
        }
    }
    pairs
}

/// For each name that some file needs.
fn providers_by_name<'a>(
    files: &Files<'a>,
    components: &Components,
) -> HashMap<&'a str, Providers<'a>> {
    let mut by_name = HashMap::new();
    for name in files.all().flat_map(|(_, binary)| &binary.needed) {
        by_name
            .entry(name.as_str())
            .or_insert_with(|| providers_of(files, components, name));
    }
    by_name
}

fn providers_of<'a>(files: &Files<'a>, components: &Components, name: &str) -> Providers<'a> {
    let mut providers = Providers::default();
    for &file in files.named(name) {
        if let Some(owner) = components.owner_of(file) {
            providers.owners.insert(owner);
            if components.get(owner).has_kernels() {
                providers.with_kernels.insert(owner);
                let alike = providers.by_environment.entry(files.environment(file));
                alike.or_default().insert(owner);
            }
        }
    }
    providers
}

fn linked(
    files: &Files,
    components: &Components,
    providers_by_name: &HashMap<&str, Providers>,
    pinned_copy: &PinnedCopy,
    id: ComponentId,
) -> BTreeSet<ComponentId> {
    let mut linked = BTreeSet::new();
    for &member in &components.get(id).members {
        for name in files.budget.limit(&files.get(member).needed) {
            let providers = &providers_by_name[name.as_str()];
            // A component that has its own copy needs nobody else's.
            if providers.with_kernels.is_empty() || providers.owners.contains(&id) {
                continue;
            }
            match pinned_copy(member, name) {
                Some(copy) => linked.extend(components.owner_of(copy)),
                None => {
                    let in_reach = providers.in_reach_of(files.environment(member));
                    files.budget.spend(in_reach.len());
                    linked.extend(in_reach);
                }
            }
        }
    }
    linked
}
