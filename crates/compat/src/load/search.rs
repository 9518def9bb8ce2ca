//! A model of where glibc looks for one shared library.

use super::{
    ld_so::{Cache, Loader},
    process::{Object, ObjectId, Process, Via},
};
use crate::index::FileId;
use cudafit_facts::{BinaryKind, path};

/// What a search takes besides its look-ups, with adding what it finds to the process.
const SEARCH_STEPS: usize = 16;

const RPATH_SEPARATORS: &[char] = &[':'];
pub(super) const LIBRARY_PATH_SEPARATORS: &[char] = &[':', ';'];

impl Loader<'_> {
    pub(super) fn search(
        &self,
        process: &Process,
        requester: ObjectId,
        name: &str,
        cache: Cache,
    ) -> Option<Object> {
        self.files.budget.spend(SEARCH_STEPS);
        let origin = origin_of(process, requester);
        if name.contains('/') {
            let mut places = self.expand(name, origin).into_iter();
            return places.find_map(|place| self.at(&place, Via::Default));
        }
        if !self.may_find(name) {
            return None;
        }
        let runpath = process
            .object(requester)
            .and_then(|object| self.files.get(object.file).runpath.as_deref());
        // A RUNPATH switches off all inherited RPATHs, for that file's own needs.
        if runpath.is_none()
            && let Some(found) = self.in_rpaths(process, requester, name)
        {
            return Some(found);
        }
        self.in_library_path(process, name)
            .or_else(|| self.in_list(runpath?, origin, name, Via::Runpath))
            .or_else(|| self.in_loader_cache(name, cache))
            .or_else(|| self.in_dirs(&self.search_paths.system, name, &Via::Default))
    }

    /// A quick test that passes every name without a slash that a search could find.
    pub(super) fn may_find(&self, name: &str) -> bool {
        !self.files.named(name).is_empty() || self.files.report.loader.cache.contains_key(name)
    }

    /// The requester's own, then that of each object that led to it, then the program's.
    fn in_rpaths(&self, process: &Process, requester: ObjectId, name: &str) -> Option<Object> {
        let ancestry = std::iter::successors(Some(requester), |&id| process.object(id)?.parent);
        let objects = ancestry
            .chain([ObjectId::FIRST])
            .filter_map(|id| process.object(id));
        let mut last_searched = None;
        for object in self.files.budget.limit(objects) {
            let binary = self.files.get(object.file);
            // A RUNPATH switches off its own file's RPATH.
            let (Some(rpath), None) = (&binary.rpath, &binary.runpath) else {
                continue;
            };
            // The libraries of one build mostly repeat one list, however long their chain is.
            self.files.budget.look_up(rpath.len());
            if last_searched == Some((rpath, &object.origin)) {
                continue;
            }
            last_searched = Some((rpath, &object.origin));
            if let Some(found) = self.in_list(rpath, &object.origin, name, Via::Rpath) {
                return Some(found);
            }
        }
        None
    }

    fn in_library_path(&self, process: &Process, name: &str) -> Option<Object> {
        let list = self.start.env.get("LD_LIBRARY_PATH")?;
        let origin = origin_of(process, ObjectId::FIRST);
        let dirs = self.dirs_in(list, LIBRARY_PATH_SEPARATORS, origin);
        self.in_dirs(&dirs, name, &Via::LibraryPath)
    }

    fn in_list(&self, list: &str, origin: &str, name: &str, via: Via) -> Option<Object> {
        self.in_dirs(&self.dirs_in(list, RPATH_SEPARATORS, origin), name, &via)
    }

    fn in_dirs(&self, dirs: &[impl AsRef<str>], name: &str, via: &Via) -> Option<Object> {
        dirs.iter().map(AsRef::as_ref).find_map(|dir| {
            let file = self.files.in_dir(dir, name)?;
            self.opened_in(dir, file, via.clone())
        })
    }

    fn in_loader_cache(&self, name: &str, cache: Cache) -> Option<Object> {
        match cache {
            Cache::AsShipped => self.in_shipped_cache(name).or_else(|| self.in_conf(name)),
            Cache::Rebuilt => self.in_conf(name).or_else(|| self.in_shipped_cache(name)),
        }
    }

    pub(super) fn in_shipped_cache(&self, name: &str) -> Option<Object> {
        self.at(self.files.report.loader.cache.get(name)?, Via::Cache)
    }

    fn in_conf(&self, name: &str) -> Option<Object> {
        let mut conf = self.files.budget.limit(&self.search_paths.conf);
        conf.find_map(|(dir, via)| {
            self.in_dirs(&[dir], name, via)
                .or_else(|| self.at(self.linked_by_ldconfig(dir, name)?, via.clone()))
        })
    }

    /// ldconfig makes the link from a soname to its file, if there is none.
    fn linked_by_ldconfig(&self, dir: &str, soname: &str) -> Option<&str> {
        let copies = self.files.named(soname).iter();
        let binary = copies
            .map(|&id| self.files.get(id))
            .find(|binary| binary.link_name() == soname && path::parent(&binary.path) == dir)?;
        Some(&binary.path)
    }

    fn at(&self, place: &str, via: Via) -> Option<Object> {
        let file = self.files.at(place)?;
        self.opened_in(&self.files.resolve(path::parent(place))?, file, via)
    }

    fn opened_in(&self, dir: &str, file: FileId, via: Via) -> Option<Object> {
        if self.files.get(file).kind == BinaryKind::Kernels {
            return None;
        }
        Some(Object {
            file,
            origin: dir.to_owned(),
            parent: None,
            via: Some(via),
            is_neighbour: false,
        })
    }

    /// The first directory on a volume, of those in `ld.so.conf` and in the RPATH or RUNPATH of a process's files.
    pub(super) fn listed_dir_on_volume(&self, process: &Process) -> Option<String> {
        if self.start.disk.mounts.is_empty() {
            return None;
        }
        let mut conf = self.files.report.loader.conf.iter();
        if let Some(entry) = conf.find(|entry| self.start.is_mounted(&entry.dir)) {
            return Some(entry.dir.clone());
        }
        for object in process.objects() {
            let binary = self.files.get(object.file);
            let lists = binary.runpath.iter().chain(&binary.rpath);
            let entries = lists.flat_map(|list| list.split(RPATH_SEPARATORS));
            for entry in self.files.budget.limit(entries) {
                let expanded = self.expand(entry, &object.origin);
                let mut dirs = expanded.iter().filter_map(|dir| self.files.resolve(dir));
                if let Some(dir) = dirs.find(|dir| self.start.is_mounted(dir)) {
                    return Some(dir);
                }
            }
        }
        None
    }
}

fn origin_of<'p>(process: &'p Process, id: ObjectId) -> &'p str {
    process.object(id).map_or("", |object| &object.origin)
}
