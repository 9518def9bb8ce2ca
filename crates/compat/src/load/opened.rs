//! Finds the libraries that the files of a process open by name as they run.

use super::{
    ld_so::{Cache, Loader},
    process::{Object, Process},
};
use crate::{
    doubt::Doubt,
    index::{FileId, Files},
    tables::libraries::{self as known, Demand},
};
use cudafit_facts::{Binary, BinaryKind, libraries};

/// The sonames of older toolkits cannot be told from their major versions.
const PLAIN_SONAMES_SINCE: u16 = 11;

/// One library that a file opens.
pub(super) struct Opened {
    pub(super) opener: FileId,
    /// Of the names that it tries, the one that is found, or else the one to show.
    pub(super) name: String,
    pub(super) copy: Option<Object>,
    /// Why it may do without. `None` if it is known to.
    pub(super) doubt: Option<Doubt>,
}

/// `entry` is what started the process.
pub(super) fn find(loader: &Loader, entry: FileId, process: &Process, cache: Cache) -> Vec<Opened> {
    let files = loader.files;
    let mut found = Vec::new();
    for opener in files.budget.limit(process.files()) {
        for (stem, doubt) in wanted_by(files, opener, entry) {
            let names = names_tried(files, opener, stem);
            let opened = files.budget.limit(&names).find_map(|name| {
                let copy = loader.open_within(process, entry, opener, name, cache)?;
                Some((name.clone(), Some(copy)))
            });
            let (name, copy) = opened.unwrap_or_else(|| (name_to_show(files, names), None));
            found.push(Opened {
                opener,
                name,
                copy,
                doubt,
            });
        }
    }
    found
}

/// The stems of the libraries that are worth looking for, each with its doubt.
fn wanted_by<'a>(
    files: &Files<'a>,
    opener: FileId,
    entry: FileId,
) -> Vec<(&'a str, Option<Doubt>)> {
    let binary = files.get(opener);
    let package = files.package(opener).map_or("", |it| &it.name);
    files.budget.spend(binary.opens.len());
    let mut stems = Vec::from_iter(binary.opens.iter().map(|name| libraries::stem(name)));
    if !binary.kernels.is_empty() {
        files.budget.spend(binary.needed.len());
        let composed = known::composed_by(package).iter().copied();
        stems.extend(composed.filter(|stem| !links(binary, stem)));
    }
    stems.sort_unstable();
    stems.dedup();

    let is_cudnn = libraries::stem(binary.link_name()) == "cudnn";
    let is_engine = !files.is_support(opener)
        && (binary.has_device_code() || binary.kind == BinaryKind::Program);
    let calls_compiler = !files.is_support(opener) && !binary.compiler_calls.is_empty();
    let mut wanted = Vec::new();
    for stem in stems {
        let doubt = match known::demand_for(stem) {
            _ if stem == "cudart" && binary.runtime.is_some() => continue,
            Some(Demand::Usual) if is_engine => Some(Doubt::OpenedOnDemand),
            Some(Demand::Occasional) if is_engine => Some(Doubt::OpenedForSomeWork),
            _ if is_cudnn && known::is_core_of_cudnn(stem) => Some(Doubt::OpenedForSomeWork),
            _ if calls_compiler && libraries::is_compiler(&format!("lib{stem}")) => {
                doubt_about_compiler(binary, stem, opener == entry)
            }
            _ => continue,
        };
        wanted.push((stem, doubt));
    }
    wanted
}

/// `is_alone` says that no other file has brought it in. One that names no particular release of the compiler has that
/// as one of several back ends.
fn doubt_about_compiler(caller: &Binary, stem: &str, is_alone: bool) -> Option<Doubt> {
    if !is_alone || caller.has_device_code() {
        return None;
    }
    let mut names = caller.opens.iter().filter(|it| libraries::stem(it) == stem);
    if names.any(|it| known::major_in(it).is_some()) {
        Some(Doubt::OpenedOnDemand)
    } else {
        Some(Doubt::OpenedForSomeWork)
    }
}

fn links(binary: &Binary, stem: &str) -> bool {
    binary.needed.iter().any(|it| libraries::stem(it) == stem)
}

/// Never empty. A file that names the libraries of several toolkits picks that of its own.
fn names_tried(files: &Files, opener: FileId, stem: &str) -> Vec<String> {
    let binary = files.get(opener);
    let unversioned = format!("lib{stem}.so");
    let toolkit = files.toolkit_of(opener);
    let written = binary.opens.iter().filter(|it| libraries::stem(it) == stem);
    let mut names = Vec::from_iter(written.cloned());
    if names.iter().any(|it| is_of_toolkit(it, toolkit)) {
        names.retain(|it| is_of_toolkit(it, toolkit) || *it == unversioned);
    }
    if names.iter().any(|it| *it != unversioned) {
        return names;
    }

    // It adds a version as it runs.
    let major = if known::is_core_of_cudnn(stem) {
        known::major_in(binary.link_name())
    } else {
        toolkit.filter(|it| *it >= PLAIN_SONAMES_SINCE && known::is_numbered_like_toolkit(stem))
    };
    let copies = files
        .with_stem(stem)
        .iter()
        .map(|&id| files.get(id).link_name());
    let fitting = copies.filter(|name| major.is_none() || known::major_in(name) == major);
    let mut names = Vec::from_iter(files.budget.limit(fitting).map(str::to_owned));
    names.extend(major.map(|major| format!("{unversioned}.{major}")));
    names.push(unversioned);
    names.dedup();
    names
}

fn is_of_toolkit(name: &str, toolkit: Option<u16>) -> bool {
    toolkit.is_some() && known::toolkit_of(name) == toolkit
}

/// One that the image has, or else the one that tells most.
fn name_to_show(files: &Files, names: Vec<String>) -> String {
    let telling = |name: &String| (!files.named(name).is_empty(), known::major_in(name));
    names.into_iter().max_by_key(telling).unwrap_or_default()
}
