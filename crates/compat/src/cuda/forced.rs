//! Finds a copy of `libcuda` that the image itself puts ahead of the node's.

use super::compat::Libcuda;
use crate::{
    index::FileId,
    load::{Cache, Loader, Object, Root, Via},
};
use cudafit_facts::path;

const SONAME: &str = "libcuda.so.1";

/// Besides the system's directories, the node's driver may be mounted into these. With no hooks it is only there.
pub(super) const DRIVER_MOUNTS: [&str; 2] = ["/usr/local/nvidia/lib", "/usr/local/nvidia/lib64"];

/// In CDI mode the node's libraries are listed in this part of `ld.so.conf`, so only earlier parts are sure to win.
/// In legacy mode they are given on ldconfig's command line, ahead of all parts.
const RUNTIME_CONF: &str = "00-nvcr";

#[derive(Debug)]
pub(super) struct Forced {
    pub(super) library: Libcuda,
    pub(super) via: Via,
    /// Whether the node's may come first after all.
    pub(super) is_unsure: bool,
}

impl Forced {
    /// NVIDIA's hooks rebuild the cache. Where it stays as it was shipped, none ran.
    pub(super) fn find(loader: &Loader, roots: &[Root], cache: Cache) -> Option<Self> {
        let node_dirs = node_dirs(loader);
        let mut opened = Vec::new();
        for entry in loader.files.budget.limit(entries(roots)) {
            let object = loader.open(entry, SONAME, cache);
            opened.push(object.filter(|it| is_ahead_of_node(it, loader, &node_dirs, cache)));
        }
        let first = opened.iter().flatten().next()?;
        let via = first.via.clone()?;
        let library = Libcuda::new(loader.files.get(first.file));

        let mut files = opened.iter().map(|it| it.as_ref().map(|it| it.file));
        let roots_differ = files.any(|file| file != Some(first.file));
        let is_in_late_conf = matches!(&via, Via::Conf(file) if path::name(file) >= RUNTIME_CONF);
        let follows_node_dir = !matches!(via, Via::Preload | Via::Rpath)
            && is_node_dir_listed_before(first.file, loader, &node_dirs);
        let is_unsure = roots_differ
            || is_in_late_conf
            || follows_node_dir
            || loader.start.is_mounted(library.path())
            || !loader.start.doubts.library_path.is_empty();
        Some(Self {
            library,
            via,
            is_unsure,
        })
    }
}

/// The files from which the driver may be opened. `None` is a program that is not known.
fn entries(roots: &[Root]) -> Vec<Option<FileId>> {
    let meant = roots
        .iter()
        .filter(|root| root.basis.evidence.may_be_meant());
    let mut entries: Vec<_> = meant.map(|root| Some(root.main.as_ref()?.id)).collect();
    if entries.is_empty() {
        entries.push(None);
    }
    entries
}

/// The runtime mounts the node's driver into these, over or beside what the image has there.
fn node_dirs(loader: &Loader) -> Vec<String> {
    let mut dirs = loader.system_dirs();
    dirs.extend(DRIVER_MOUNTS.map(str::to_owned));
    dirs
}

fn is_ahead_of_node(object: &Object, loader: &Loader, node_dirs: &[String], cache: Cache) -> bool {
    let is_found_last = matches!(object.via, Some(Via::Cache | Via::Default));
    if is_found_last && cache == Cache::AsShipped {
        let list = loader.start.env.get("LD_LIBRARY_PATH");
        loader.files.budget.spend(list.map_or(0, str::len));
        let mut listed = loader.library_path().into_iter();
        return !listed.any(|dir| DRIVER_MOUNTS.contains(&path::clean(dir).as_str()));
    }
    let dir = path::parent(&loader.files.get(object.file).path);
    !is_found_last && !node_dirs.iter().any(|it| it == dir)
}

fn is_node_dir_listed_before(copy: FileId, loader: &Loader, node_dirs: &[String]) -> bool {
    loader
        .library_path()
        .into_iter()
        .take_while(|dir| loader.files.at(&format!("{dir}/{SONAME}")) != Some(copy))
        .any(|dir| node_dirs.contains(&path::clean(dir)))
}
