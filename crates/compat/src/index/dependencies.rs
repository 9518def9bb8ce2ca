//! Finds which components build on which, from their requirements and from what they link.

use super::{ComponentId, Components, FileId, Files};
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// How many copies of one library a file depends on, if nothing says which it loads. The others
/// are only spared its findings, so the bound needs no doubt.
const MAX_COPIES: usize = 32;

/// The copy that a file's own search path picks for a name, if it picks one.
pub(crate) type PinnedCopy<'a> = dyn Fn(FileId, &str) -> Option<FileId> + 'a;

/// The files that go by one name.
#[derive(Default)]
struct Providers {
    owners: BTreeSet<ComponentId>,
    /// The copies of each owner that has kernels.
    copies: BTreeMap<ComponentId, Vec<FileId>>,
}

/// Each component, paired with each other one that has kernels and that it depends on.
pub(super) fn find(
    files: &Files,
    components: &Components,
    pinned_copy: &PinnedCopy,
) -> BTreeSet<(ComponentId, ComponentId)> {
    let providers = providers_by_name(files, components);
    let mut pairs = BTreeSet::new();
    for (id, component) in components.all() {
        let required = files.required_by(component.members[0]).into_iter();
        let declared = required.filter_map(|file| components.owner_of(file));
        let linked = linked(files, components, &providers, pinned_copy, id);
        for other in declared.chain(linked) {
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
    let mut providers = Providers::default();
    for &file in files.named(name) {
        if let Some(owner) = components.owner_of(file) {
            providers.owners.insert(owner);
            if components.get(owner).has_kernels() {
                providers.copies.entry(owner).or_default().push(file);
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
) -> Vec<ComponentId> {
    let mut linked = Vec::new();
    for &member in &components.get(id).members {
        for name in &files.get(member).needed {
            let providers = &providers_by_name[name.as_str()];
            // A component that has its own copy needs nobody else's.
            if providers.copies.is_empty() || providers.owners.contains(&id) {
                continue;
            }
            match pinned_copy(member, name) {
                Some(copy) => linked.extend(components.owner_of(copy)),
                None => linked.extend(owners_in_reach(files, member, providers)),
            }
        }
    }
    linked
}

fn owners_in_reach(files: &Files, importer: FileId, providers: &Providers) -> Vec<ComponentId> {
    let mut owners = Vec::new();
    for (&owner, copies) in &providers.copies {
        if copies.iter().any(|&copy| can_reach(files, importer, copy)) {
            owners.push(owner);
        }
        if owners.len() == MAX_COPIES {
            break;
        }
    }
    owners
}

/// A package does not load a package of another environment.
fn can_reach(files: &Files, importer: FileId, provider: FileId) -> bool {
    files.package(importer).is_none()
        || files.package(provider).is_none()
        || files.share_environment(importer, provider)
}
