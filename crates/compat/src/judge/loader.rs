//! A model of how glibc finds shared libraries.

use super::{
    files::{Files, Id},
    launch::Launch,
};
use cudafit_facts::{BinaryKind, libraries, path};

/// Where a name was found.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Via {
    Preload,
    Rpath,
    LibraryPath,
    Runpath,
    Cache,
    /// The directory is listed in this part of `ld.so.conf`.
    Conf(String),
    Default,
}

impl Via {
    pub(super) fn describe(&self) -> &str {
        match self {
            Self::Preload => "LD_PRELOAD",
            Self::Rpath => "RPATH",
            Self::LibraryPath => "LD_LIBRARY_PATH",
            Self::Runpath => "RUNPATH",
            Self::Cache => "/etc/ld.so.cache",
            Self::Conf(file) => file,
            Self::Default => "the default search path",
        }
    }
}

/// Most NVIDIA runtimes rebuild the loader's cache from `ld.so.conf` when a container starts, and some do not.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Cache {
    AsShipped,
    Rebuilt,
}

#[derive(Debug, Clone)]
pub(super) struct Object {
    pub(super) id: Id,
    /// The path under which it was opened. `$ORIGIN` is this path's directory, links and all.
    opened_as: String,
    /// The object whose `DT_NEEDED` brought it in.
    parent: Option<usize>,
    /// `None` for what was started or opened directly.
    pub(super) via: Option<Via>,
    names: Vec<String>,
}

/// A `DT_NEEDED` entry and the object that answers it.
#[derive(Debug)]
pub(super) struct Binding<'a> {
    pub(super) importer: Id,
    pub(super) name: &'a str,
    pub(super) provider: Option<usize>,
}

/// A process after its libraries have been loaded.
#[derive(Debug, Default)]
pub(super) struct Process<'a> {
    pub(super) objects: Vec<Object>,
    pub(super) bindings: Vec<Binding<'a>>,
    /// The object that was asked for.
    entry: usize,
}

impl Process<'_> {
    pub(super) fn has(&self, id: Id) -> bool {
        self.objects.iter().any(|object| object.id == id)
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = Id> {
        self.objects.iter().map(|object| object.id)
    }
}

pub(super) struct Loader<'a> {
    pub(super) files: &'a Files<'a>,
    pub(super) launch: &'a Launch<'a>,
    multiarch: &'static str,
}

impl<'a> Loader<'a> {
    pub(super) fn new(files: &'a Files<'a>, launch: &'a Launch<'a>) -> Self {
        let multiarch = if files.report.architecture == "arm64" {
            "aarch64-linux-gnu"
        } else {
            "x86_64-linux-gnu"
        };
        Self {
            files,
            launch,
            multiarch,
        }
    }

    /// Starts a program, or opens a library from its environment's Python.
    pub(super) fn load(&self, entry: Id, cache: Cache) -> Process<'a> {
        let mut process = Process::default();
        let direct = |id: Id| Object {
            id,
            opened_as: self.files.get(id).path.clone(),
            parent: None,
            via: None,
            names: Vec::new(),
        };
        process
            .objects
            .extend(self.interpreter_for(entry).map(direct));
        process.entry = process.objects.len();
        process.objects.push(direct(entry));
        self.preload(&mut process, cache);

        let mut next = 0;
        while let Some(importer) = process.objects.get(next).map(|object| object.id) {
            for name in &self.files.get(importer).needed {
                let provider = self.already_loaded(&process, name).or_else(|| {
                    let found = self
                        .search(&process, next, name, cache)
                        .or_else(|| self.preloaded_by_python(entry, importer, name))?;
                    Some(add(
                        &mut process,
                        Object {
                            parent: Some(next),
                            ..found
                        },
                        name,
                    ))
                });
                process.bindings.push(Binding {
                    importer,
                    name,
                    provider,
                });
            }
            next += 1;
        }
        process
    }

    /// What `dlopen` would give the process's entry, or, with no entry, a program with no paths of its own.
    pub(super) fn open(&self, entry: Option<Id>, name: &str) -> Option<Object> {
        let mut process = entry
            .map(|entry| self.load(entry, Cache::Rebuilt))
            .unwrap_or_default();
        if entry.is_none() {
            self.preload(&mut process, Cache::Rebuilt);
        }
        let loaded = self
            .already_loaded(&process, name)
            .map(|at| process.objects[at].clone());
        loaded.or_else(|| self.search(&process, process.entry, name, Cache::Rebuilt))
    }

    fn preload(&self, process: &mut Process<'a>, cache: Cache) {
        let variable = self
            .launch
            .env
            .get("LD_PRELOAD")
            .into_iter()
            .flat_map(|list| list.split([' ', ':']));
        let listed = self.files.report.loader.preload.iter().map(String::as_str);
        for name in variable.chain(listed).filter(|name| !name.is_empty()) {
            if let Some(found) = self.search(process, 0, name, cache) {
                add(
                    process,
                    Object {
                        via: Some(Via::Preload),
                        ..found
                    },
                    name,
                );
            }
        }
    }

    /// Conda's Python has an RPATH, which everything that it opens inherits.
    fn interpreter_for(&self, entry: Id) -> Option<Id> {
        let package = self
            .files
            .package(entry)
            .filter(|_| self.files.get(entry).kind == BinaryKind::Library)?;
        let bin = format!("{}/bin", super::files::environment_of(&package.location));
        self.files
            .report
            .interpreters
            .iter()
            .filter(|path| path::parent(path) == bin)
            .find_map(|path| self.files.at(path))
    }

    fn already_loaded(&self, process: &Process, name: &str) -> Option<usize> {
        let answers = |object: &Object| {
            self.files.get(object.id).soname.as_deref() == Some(name)
                || object.names.iter().any(|n| n == name)
        };
        process.objects.iter().position(answers)
    }

    /// Python packages open their neighbours' libraries by path before they need them.
    fn preloaded_by_python(&self, entry: Id, importer: Id, name: &str) -> Option<Object> {
        let neighbours =
            self.files.named(name).iter().filter(|&&id| {
                !libraries::is_driver(name) && self.files.share_environment(entry, id)
            });
        let &id = neighbours.min_by_key(|&&id| {
            self.files
                .get(importer)
                .missing_symbols
                .contains_key(&self.files.get(id).path)
        })?;
        Some(Object {
            id,
            opened_as: self.files.get(id).path.clone(),
            parent: None,
            via: None,
            names: Vec::new(),
        })
    }

    fn search(
        &self,
        process: &Process,
        requester: usize,
        name: &str,
        cache: Cache,
    ) -> Option<Object> {
        let origin = |at: usize| {
            process
                .objects
                .get(at)
                .map_or("", |object| path::parent(&object.opened_as))
        };
        let binary = |at: usize| {
            process
                .objects
                .get(at)
                .map(|object| self.files.get(object.id))
        };
        let try_path = |place: String, via: &Via| {
            let id = self
                .files
                .at(&place)
                .filter(|&id| self.files.get(id).kind != BinaryKind::Kernels)?;
            Some(Object {
                id,
                opened_as: place,
                parent: None,
                via: Some(via.clone()),
                names: Vec::new(),
            })
        };
        let in_dirs = |list: Option<&str>, separators: &[char], origin: &str, via: Via| {
            let dirs = list
                .filter(|list| !list.is_empty())?
                .split(separators)
                .flat_map(|dir| self.expand(dir, origin));
            dirs.into_iter()
                .find_map(|dir| try_path(format!("{dir}/{name}"), &via))
        };
        if name.contains('/') {
            return self
                .expand(name, origin(requester))
                .into_iter()
                .find_map(|place| try_path(place, &Via::Default));
        }

        // A RUNPATH switches off its own file's RPATH and, for that file's own needs, all inherited ones.
        let runpath = binary(requester).and_then(|binary| binary.runpath.as_deref());
        let ancestry =
            std::iter::successors(Some(requester), |&at| process.objects.get(at)?.parent)
                .chain([0]);
        let mut rpaths = ancestry
            .filter(|_| runpath.is_none())
            .filter_map(|at| Some((at, binary(at).filter(|b| b.runpath.is_none())?)));
        let config = &self.files.report.loader;
        let cached = || try_path(config.cache.get(name)?.clone(), &Via::Cache);
        let configured = || {
            config.conf.iter().find_map(|entry| {
                let via = Via::Conf(entry.file.clone());
                try_path(format!("{}/{name}", entry.dir), &via)
                    .or_else(|| try_path(self.linked_by_ldconfig(&entry.dir, name)?, &via))
            })
        };
        rpaths
            .find_map(|(at, binary)| {
                in_dirs(binary.rpath.as_deref(), &[':'], origin(at), Via::Rpath)
            })
            .or_else(|| {
                in_dirs(
                    self.launch.env.get("LD_LIBRARY_PATH").copied(),
                    &[':', ';'],
                    origin(0),
                    Via::LibraryPath,
                )
            })
            .or_else(|| in_dirs(runpath, &[':'], origin(requester), Via::Runpath))
            .or_else(|| match cache {
                Cache::AsShipped => cached().or_else(configured),
                Cache::Rebuilt => configured().or_else(cached),
            })
            .or_else(|| {
                self.system_dirs()
                    .into_iter()
                    .find_map(|dir| try_path(format!("{dir}/{name}"), &Via::Default))
            })
    }

    /// ldconfig makes the link from a soname to its file, if there is none.
    fn linked_by_ldconfig(&self, dir: &str, soname: &str) -> Option<String> {
        let dir = self.files.resolve(dir)?;
        let mut candidates = self
            .files
            .named(soname)
            .iter()
            .map(|&id| self.files.get(id));
        candidates
            .find(|binary| binary.link_name() == soname && path::parent(&binary.path) == dir)
            .map(|binary| binary.path.clone())
    }

    /// The directories that the files of a process name in their RPATH or RUNPATH.
    pub(super) fn searched_by(&self, process: &Process) -> Vec<String> {
        let dirs = process.objects.iter().flat_map(|object| {
            let binary = self.files.get(object.id);
            let listed = binary
                .runpath
                .iter()
                .chain(&binary.rpath)
                .flat_map(|list| list.split(':'));
            listed.flat_map(|dir| self.expand(dir, path::parent(&object.opened_as)))
        });
        dirs.filter_map(|dir| self.files.resolve(&dir)).collect()
    }

    /// Debian's and Red Hat's. An image has only one family's.
    pub(super) fn system_dirs(&self) -> Vec<String> {
        let subdirs = [
            format!("lib/{}", self.multiarch),
            "lib64".to_owned(),
            "lib".to_owned(),
        ];
        subdirs
            .iter()
            .flat_map(|subdir| [format!("/{subdir}"), format!("/usr/{subdir}")])
            .collect()
    }

    /// Replaces the loader's tokens. `$LIB` differs between distributions, so it gives several paths.
    fn expand(&self, dir: &str, origin: &str) -> Vec<String> {
        let put = |text: &str, token: &str, value: &str| {
            text.replace(&format!("${{{token}}}"), value)
                .replace(&format!("${token}"), value)
        };
        let platform = self.multiarch.split('-').next().unwrap_or_default();
        let dir = put(
            &put(dir, "ORIGIN", &format!("{origin}/")),
            "PLATFORM",
            platform,
        );
        let mut dirs: Vec<String> = [&format!("lib/{}", self.multiarch), "lib64"]
            .iter()
            .map(|lib| put(&dir, "LIB", lib))
            .collect();
        dirs.dedup();
        dirs.iter()
            .map(|dir| path::join(self.launch.working_dir, dir))
            .collect()
    }
}

/// A file is loaded once, under however many names.
fn add(process: &mut Process, object: Object, name: &str) -> usize {
    let at = process
        .objects
        .iter()
        .position(|loaded| loaded.id == object.id)
        .unwrap_or_else(|| {
            process.objects.push(object);
            process.objects.len() - 1
        });
    process.objects[at].names.push(name.to_owned());
    at
}
