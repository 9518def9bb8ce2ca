//! A model of where glibc looks for one shared library.

use super::{
    ld_so::{Cache, Loader},
    process::{Object, ObjectId, Process, Via},
};
use cudafit_facts::{BinaryKind, path};

impl Loader<'_> {
    pub(super) fn search(
        &self,
        process: &Process,
        requester: ObjectId,
        name: &str,
        cache: Cache,
    ) -> Option<Object> {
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
            .or_else(|| self.in_system_dirs(name))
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
        for object in objects {
            let binary = self.files.get(object.file);
            // A RUNPATH switches off its own file's RPATH.
            let (Some(rpath), None) = (&binary.rpath, &binary.runpath) else {
                continue;
            };
            // The libraries of one build mostly repeat one list, however long their chain is.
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
        let list = self.start.env.get("LD_LIBRARY_PATH")?.replace(';', ":");
        let origin = origin_of(process, ObjectId::FIRST);
        self.in_list(&list, origin, name, Via::LibraryPath)
    }

    fn in_list(&self, list: &str, origin: &str, name: &str, via: Via) -> Option<Object> {
        // An empty entry is the working directory, but an empty list is nothing.
        if list.is_empty() {
            return None;
        }
        list.split(':')
            .flat_map(|dir| self.expand(dir, origin))
            .find_map(|dir| self.at(&format!("{dir}/{name}"), via.clone()))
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
        self.files.report.loader.conf.iter().find_map(|entry| {
            let via = Via::Conf(entry.file.as_str().into());
            self.at(&format!("{}/{name}", entry.dir), via.clone())
                .or_else(|| self.at(self.linked_by_ldconfig(&entry.dir, name)?, via))
        })
    }

    /// ldconfig makes the link from a soname to its file, if there is none.
    fn linked_by_ldconfig(&self, dir: &str, soname: &str) -> Option<&str> {
        let dir = self.files.resolve(dir)?;
        let copies = self.files.named(soname).iter();
        let binary = copies
            .map(|&id| self.files.get(id))
            .find(|binary| binary.link_name() == soname && path::parent(&binary.path) == dir)?;
        Some(&binary.path)
    }

    fn in_system_dirs(&self, name: &str) -> Option<Object> {
        let mut dirs = self.system_dirs().into_iter();
        dirs.find_map(|dir| self.at(&format!("{dir}/{name}"), Via::Default))
    }

    fn at(&self, place: &str, via: Via) -> Option<Object> {
        let file = self.files.at(place)?;
        if self.files.get(file).kind == BinaryKind::Kernels {
            return None;
        }
        Some(Object {
            file,
            origin: self.files.resolve(path::parent(place))?,
            parent: None,
            via: Some(via),
        })
    }

    /// The directories of `ld.so.conf`, and those in the RPATH or RUNPATH of a process's files.
    pub(super) fn listed_dirs(&self, process: &Process) -> Vec<String> {
        let conf = self.files.report.loader.conf.iter();
        let mut dirs: Vec<String> = conf.map(|entry| entry.dir.clone()).collect();
        for object in process.objects() {
            let binary = self.files.get(object.file);
            let lists = binary.runpath.iter().chain(&binary.rpath);
            for entry in lists.flat_map(|list| list.split(':')) {
                let expanded = self.expand(entry, &object.origin);
                dirs.extend(expanded.iter().filter_map(|dir| self.files.resolve(dir)));
            }
        }
        dirs
    }

    /// Debian's and Red Hat's. An image has only one family's.
    pub(crate) fn system_dirs(&self) -> Vec<String> {
        [&self.multiarch_dir(), "lib64", "lib"]
            .iter()
            .flat_map(|dir| [format!("/{dir}"), format!("/usr/{dir}")])
            .collect()
    }

    fn platform(&self) -> &'static str {
        if self.files.report.architecture == "arm64" {
            "aarch64"
        } else {
            "x86_64"
        }
    }

    fn multiarch_dir(&self) -> String {
        format!("lib/{}-linux-gnu", self.platform())
    }

    /// Replaces the loader's tokens. `$LIB` differs between distributions, so it gives several paths.
    fn expand(&self, dir: &str, origin: &str) -> Vec<String> {
        let working_dir = self.start.working_dir;
        let dir = substitute(dir, "ORIGIN", &format!("{origin}/"));
        if !dir.contains('$') {
            return vec![path::join(working_dir, &dir)];
        }
        let dir = substitute(&dir, "PLATFORM", self.platform());
        [&self.multiarch_dir(), "lib64"]
            .iter()
            .map(|lib| path::join(working_dir, &substitute(&dir, "LIB", lib)))
            .collect()
    }
}

fn origin_of<'p>(process: &'p Process, id: ObjectId) -> &'p str {
    process.object(id).map_or("", |object| &object.origin)
}

fn substitute(text: &str, token: &str, value: &str) -> String {
    text.replace(&format!("${{{token}}}"), value)
        .replace(&format!("${token}"), value)
}
