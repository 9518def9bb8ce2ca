//! A *neighbour* is a copy of a library in the same Python environment, and on no search path.
//!
//! The loader never finds one. It serves only if something has loaded it by then.

use super::ld_so::Loader;
use crate::{
    doubt::Doubt, index::FileId, problem::LinkProblem, tables::libraries::preloads_only_on_request,
};
use cudafit_facts::{libraries, path};

/// `None` if it may well be loaded by the time that `entry` asks for it as `name`.
pub(super) fn problem(
    loader: &Loader,
    entry: FileId,
    name: &str,
    copy: FileId,
) -> Option<(LinkProblem, Option<Doubt>)> {
    let start = loader.start;
    if !libraries::is_cuda(name)
        || !start.disk.lists_software()
        || start.changes.preloader.is_some()
        || start.env.is_unsettled("LD_LIBRARY_PATH")
        || is_required(loader, entry, copy)
    {
        return None;
    }
    let needed = name.to_owned();
    let dir = path::parent(&loader.files.get(copy).path).to_owned();
    if start.shows_all_imports() {
        let problem = LinkProblem::NotLoadedFirst { needed, dir };
        let is_loaded = loader.head_starts().has(name);
        (!is_loaded).then_some((problem, Some(Doubt::MayOpenByPath)))
    } else {
        let problem = LinkProblem::OffSearchPath { needed, dir };
        (!may_be_loaded_by_another(loader, entry, name)).then_some((problem, None))
    }
}

/// A package that asks for a wheel to be installed has a way to find it, even one that cannot be seen.
fn is_required(loader: &Loader, entry: FileId, copy: FileId) -> bool {
    let (Some(own), Some(other)) = (loader.files.package(entry), loader.files.package(copy)) else {
        return false;
    };
    own.name == other.name
        || (own.requires.contains(&other.name) && !preloads_only_on_request(&own.name))
}

/// Where the imports are not known, any installed package may come first.
fn may_be_loaded_by_another(loader: &Loader, entry: FileId, name: &str) -> bool {
    let files = loader.files;
    let stem = libraries::stem(name);
    let sites = loader.start.disk.software.sites.values();
    for (top, library) in files.budget.limit(sites.flat_map(|site| &site.libraries)) {
        let names_it = library.opens.contains(stem) || library.may_open.contains(stem);
        if names_it && !preloads_only_on_request(top) {
            return true;
        }
    }
    files.budget.limit(files.all()).any(|(id, binary)| {
        (binary.rpath.is_some() || binary.runpath.is_some())
            && files.environment(id) == files.environment(entry)
            && files.package_id(id) != files.package_id(entry)
            && !files.is_support(id)
            && files.budget.limit(&binary.needed).any(|it| it == name)
    })
}
