//! Picks the files of this machine that a Python can load. They stand for its image.

use crate::python::Python;
use anyhow::ensure;
use cudafit_facts::libraries;
use std::{
    collections::BTreeSet,
    env, fs,
    path::{Component, Path, PathBuf},
    process::Command,
};

/// They hold the whole system, of which only the loader's CUDA libraries are taken.
const SYSTEM_PREFIXES: [&str; 3] = ["/", "/usr", "/usr/local"];

const TOOLKIT_VARIABLES: [&str; 2] = ["CUDA_HOME", "CUDA_PATH"];
const DEFAULT_TOOLKIT: &str = "/usr/local/cuda";

const LOADER_FILES: [&str; 3] = ["/etc/ld.so.cache", "/etc/ld.so.conf", "/etc/ld.so.preload"];
const LOADER_DIR: &str = "/etc/ld.so.conf.d";
const LDCONFIG: &str = "/sbin/ldconfig";

/// Their files are endless, or block.
const VIRTUAL: [&str; 3] = ["/proc", "/sys", "/dev"];

/// Linux gives up after as many.
const MAX_LINKS: usize = 40;

/// Files and links, each under a path that runs through no link.
#[derive(Default)]
pub(crate) struct Selection {
    pub(crate) files: BTreeSet<PathBuf>,
    pub(crate) links: BTreeSet<PathBuf>,
    walked: BTreeSet<PathBuf>,
}

impl Selection {
    pub(crate) fn of(python: &Python) -> anyhow::Result<Self> {
        let mut selection = Self::default();
        selection.add_file(Path::new(&python.executable));
        for engine in &python.engines {
            selection.add_file(Path::new(&engine.script));
        }
        for dir in &python.module_dirs {
            ensure!(
                !dir.canonicalize().is_ok_and(|it| it == Path::new("/")),
                "the whole machine is on sys.path; take {} off it",
                dir.display()
            );
            selection.add_tree(dir);
        }
        for prefix in &python.prefixes {
            if !SYSTEM_PREFIXES.iter().any(|it| prefix == Path::new(it)) {
                selection.add_prefix(prefix);
            }
        }
        selection.add_toolkits(python);
        selection.add_what_the_loader_finds(python);
        Ok(selection)
    }

    /// Not all of it: a conda installation also holds its other environments and its cache.
    fn add_prefix(&mut self, prefix: &Path) {
        self.add_file(&prefix.join("pyvenv.cfg"));
        self.add_tree(&prefix.join("conda-meta"));
        self.add_toolkit(prefix);
        for file in children(&prefix.join("bin")) {
            if name_of(&file).starts_with("python") {
                self.add_file(&file);
            }
        }
    }

    fn add_toolkits(&mut self, python: &Python) {
        self.add_toolkit(Path::new(DEFAULT_TOOLKIT));
        for dir in TOOLKIT_VARIABLES
            .into_iter()
            .filter_map(|it| python.variables.get(it))
        {
            self.add_toolkit(Path::new(&dir));
        }
    }

    /// Its libraries, and what compiles at run time. Only a container runtime would look in its `compat`.
    fn add_toolkit(&mut self, toolkit: &Path) {
        self.add_file(&toolkit.join("bin/ptxas"));
        for dir in ["lib", "lib64", "nvvm/lib64"] {
            self.add_libraries_in(&toolkit.join(dir));
        }
    }

    fn add_what_the_loader_finds(&mut self, python: &Python) {
        for file in LOADER_FILES {
            self.add_file(Path::new(file));
        }
        self.add_tree(Path::new(LOADER_DIR));
        for library in cached_libraries() {
            if libraries::is_cuda(&name_of(&library)) {
                self.add_library(&library);
            }
        }
        for dir in listed_in(python, "LD_LIBRARY_PATH") {
            // An empty entry means the working directory.
            self.add_libraries_in(&Path::new(".").join(dir));
        }
        for library in listed_in(python, "LD_PRELOAD") {
            self.add_library(&library);
        }
    }

    fn add_libraries_in(&mut self, dir: &Path) {
        for file in children(dir) {
            if name_of(&file).contains(".so") {
                self.add_library(&file);
            }
        }
    }

    /// The driver is left out. The probe has found it in the same way, and the judge takes it for the node's.
    fn add_library(&mut self, file: &Path) {
        let name = name_of(file);
        if !libraries::is_driver(&name) && !name.starts_with("libnvidia-") {
            self.add_file(file);
        }
    }

    fn add_file(&mut self, path: &Path) {
        if let Some(real) = self.follow(path)
            && real.is_file()
        {
            self.files.insert(real);
        }
    }

    fn add_tree(&mut self, root: &Path) {
        let mut pending = vec![root.to_owned()];
        while let Some(path) = pending.pop() {
            let Some(real) = self.follow(&path) else {
                continue;
            };
            let leads_up = path != real && path.starts_with(&real);
            if real.is_file() {
                self.files.insert(real);
            } else if !leads_up && self.walked.insert(real.clone()) {
                pending.extend(children(&real).into_iter().filter(|it| is_walked(it)));
            }
        }
    }

    /// Where a path ends. The links on the way are added, since the judge follows them too.
    fn follow(&mut self, path: &Path) -> Option<PathBuf> {
        let mut path = std::path::absolute(path).ok()?;
        for _ in 0..=MAX_LINKS {
            match first_link(&path)? {
                Step::End(real) if VIRTUAL.iter().any(|dir| real.starts_with(dir)) => return None,
                Step::End(real) => return Some(real),
                Step::Link { link, onward } => {
                    self.links.insert(link);
                    path = onward;
                }
            }
        }
        None
    }
}

enum Step {
    End(PathBuf),
    /// `onward` is the path with the link's target in its place.
    Link {
        link: PathBuf,
        onward: PathBuf,
    },
}

/// `None` if the path does not exist.
fn first_link(path: &Path) -> Option<Step> {
    let mut reached = PathBuf::new();
    let mut parts = path.components();
    while let Some(part) = parts.next() {
        if part == Component::ParentDir {
            reached.pop();
            continue;
        }
        let next = reached.join(part);
        if next.symlink_metadata().ok()?.is_symlink() {
            let onward = reached.join(next.read_link().ok()?).join(parts.as_path());
            return Some(Step::Link { link: next, onward });
        }
        reached = next;
    }
    Some(Step::End(reached))
}

/// The site of the installation behind a venv lies within the standard library. It counts only if it is on `sys.path`.
fn is_walked(path: &Path) -> bool {
    let name = name_of(path);
    name != "site-packages" && name != "__pycache__" && !name.ends_with(".a")
}

/// What we cannot list, a Python of the same user cannot import from.
fn children(dir: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).collect()
}

fn name_of(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default();
    name.to_string_lossy().into_owned()
}

fn listed_in(python: &Python, variable: &str) -> Vec<PathBuf> {
    match python.variables.get(variable) {
        Some(list) if !list.is_empty() => env::split_paths(&list).collect(),
        _ => Vec::new(),
    }
}

/// A system with no ldconfig has no cache either.
fn cached_libraries() -> Vec<PathBuf> {
    let Ok(output) = Command::new(LDCONFIG).arg("-p").output() else {
        return Vec::new();
    };
    let listing = String::from_utf8_lossy(&output.stdout);
    let entries = listing.lines().filter_map(|line| line.split_once(" => "));
    entries.map(|(_, path)| PathBuf::from(path)).collect()
}
