//! Finds which components build on which, from their requirements and from what they link.

use super::{Component, ComponentId, Components, FileId, Files};
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// The files that go by one name, by their owner.
type Providers = BTreeMap<ComponentId, Vec<FileId>>;

/// Each component, paired with each other one that has kernels and that it depends on.
pub(super) fn find(files: &Files, components: &Components) -> BTreeSet<(ComponentId, ComponentId)> {
    let providers = providers_by_name(files, components);
    let mut pairs = BTreeSet::new();
    for (id, component) in components.all() {
        let required = files.required_by(component.members[0]).into_iter();
        let declared = required.filter_map(|file| components.owner_of(file));
        for other in declared.chain(linked(files, &providers, id, component)) {
            if other != id && components.get(other).has_kernels() {
                pairs.insert((id, other));
            }
        }
    }
    pairs
}

/// For each name that some file needs.
fn providers_by_name<'a>(
    files: &Files<'a>,
    components: &Components,
) -> HashMap<&'a str, Providers> {
    let mut by_name = HashMap::new();
    for name in files.all().flat_map(|(_, binary)| &binary.needed) {
        by_name
            .entry(name.as_str())
            .or_insert_with(|| providers_of(files, components, name));
    }
    by_name
}

fn providers_of(files: &Files, components: &Components, name: &str) -> Providers {
    let mut providers = Providers::new();
    for &file in files.named(name) {
        if let Some(owner) = components.owner_of(file) {
            providers.entry(owner).or_default().push(file);
        }
    }
    providers
}

fn linked(
    files: &Files,
    providers_by_name: &HashMap<&str, Providers>,
    id: ComponentId,
    component: &Component,
) -> Vec<ComponentId> {
    let mut linked = Vec::new();
    for &member in &component.members {
        for name in &files.get(member).needed {
            let providers = &providers_by_name[name.as_str()];
            // A component that has its own copy needs nobody else's.
            if providers.contains_key(&id) {
                continue;
            }
            for (&owner, copies) in providers {
                if copies.iter().any(|&copy| can_reach(files, member, copy)) {
                    linked.push(owner);
                }
            }
        }
    }
    linked
}

/// A package does not load a package of another environment.
fn can_reach(files: &Files, importer: FileId, provider: FileId) -> bool {
    files.package(importer).is_none()
        || files.package(provider).is_none()
        || files.share_environment(importer, provider)
}
