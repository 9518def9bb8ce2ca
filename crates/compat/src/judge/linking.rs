//! `UndefinedSymbol` and `MissingLibrary`: what goes wrong before any CUDA call is made.

use super::{
    files::Id,
    loader::{Binding, Cache, Loader, Process},
};
use crate::{Code, Finding, Severity};
use cudafit_facts::libraries;

/// How a library loads, from the entry point under which it fares best.
pub(super) struct Linked<'a> {
    pub(super) process: Process<'a>,
    pub(super) findings: Vec<Finding>,
}

/// Loads `library` on its own if no entry point is given.
pub(super) fn link<'a>(
    loader: &Loader<'a>,
    library: Id,
    entries: &[Id],
    package: &str,
) -> Linked<'a> {
    let from = |entry: Id| from_entry(loader, entry, package);
    let attempts = entries
        .iter()
        .map(|&entry| from(entry))
        .filter(|linked| linked.process.has(library));
    attempts
        .min_by_key(|linked| linked.findings.iter().map(|finding| finding.severity).max())
        .unwrap_or_else(|| from(library))
}

fn from_entry<'a>(loader: &Loader<'a>, entry: Id, package: &str) -> Linked<'a> {
    let with = |cache| {
        let process = loader.load(entry, cache);
        let findings: Vec<Finding> = process
            .bindings
            .iter()
            .filter_map(|binding| check(loader, &process, binding, package))
            .collect();
        Linked { process, findings }
    };
    let fails = |linked: &Linked| linked.findings.iter().any(Finding::is_error);
    let shipped = with(Cache::AsShipped);
    if loader.files.report.loader.cache.is_empty() {
        return shipped;
    }
    let rebuilt = with(Cache::Rebuilt);
    if fails(&shipped) == fails(&rebuilt) {
        return shipped;
    }
    let failing = if fails(&shipped) { shipped } else { rebuilt };
    let doubt = Some("it depends on whether the container runtime rebuilds /etc/ld.so.cache");
    Linked {
        findings: failing
            .findings
            .into_iter()
            .map(|finding| finding.doubted(doubt))
            .collect(),
        ..failing
    }
}

fn check(loader: &Loader, process: &Process, binding: &Binding, package: &str) -> Option<Finding> {
    let (files, launch) = (loader.files, loader.launch);
    let importer = files.get(binding.importer);
    let (who, name) = (importer.file_name(), binding.name);
    let mut involved = vec![importer.path.as_str()];

    let finding = if let Some(object) = binding.provider.map(|at| &process.objects[at]) {
        let provider = files.get(object.id);
        let symbols = importer.missing_symbols.get(&provider.path)?;
        let (symbol, wanted) = (symbols.last()?, cudafit_text::list(symbols));
        // A preloaded library is searched first, and could supply anything.
        let supplies = |id: Id| {
            files.named(name).contains(&id)
                && !importer.missing_symbols.contains_key(&files.get(id).path)
        };
        if process.ids().any(supplies) {
            return None;
        }
        involved.push(&provider.path);
        let through = object
            .via
            .as_ref()
            .map(|via| format!(" through {}", via.describe()))
            .unwrap_or_default();
        let message = format!(
            "{package} mixes CUDA libraries: {who} gets {}{through}, which lacks {wanted}",
            provider.path
        );
        let remedy = match files.named(name).iter().find(|&&id| supplies(id)) {
            Some(&good) => format!(
                "Put {} first on the library path, or remove the other copy",
                cudafit_facts::path::parent(&files.get(good).path)
            ),
            None => format!("Install the version of {name} that {who} was built with"),
        };
        Finding::new(Code::UndefinedSymbol, Severity::Error, &message, &remedy)
            .seen_as(&format!("{who}: undefined symbol: {symbol}"))
    } else {
        if !libraries::is_cuda(name) || files.report.partial {
            return None;
        }
        let (severity, place, remedy) = match files
            .named(name)
            .first()
            .map(|&id| cudafit_facts::path::parent(&files.get(id).path))
        {
            Some(dir) => (
                Severity::Warning,
                "not on the search path",
                format!("Add {dir} to LD_LIBRARY_PATH"),
            ),
            None => (
                Severity::Error,
                "nowhere in the image",
                format!("Install the CUDA package that holds {name}"),
            ),
        };
        let message = format!("{package} needs {name}, which is {place}");
        Finding::new(Code::MissingLibrary, severity, &message, &remedy)
            .seen_as(&format!("{name}: cannot open shared object file"))
    };

    // A volume over a directory that the loader searches could hold the right library.
    let searched = loader
        .files
        .report
        .loader
        .conf
        .iter()
        .map(|entry| entry.dir.clone())
        .chain(loader.searched_by(process));
    let mut places = involved.into_iter().map(str::to_owned).chain(searched);
    let volume = places
        .find(|place| launch.is_mounted(place))
        .map(|place| format!("a volume covers {place}"));
    Some(
        finding
            .about(package, &importer.path)
            .doubted(volume.as_deref().or(launch.doubts.library_path.as_deref())),
    )
}
