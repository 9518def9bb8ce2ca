//! Finds the entry point under which a library loads best. Each entry point is loaded only once.

use super::{
    importers::Importers,
    ld_so::{Cache, Loader},
    link_issues,
    opened::{self, Opened},
    process::Process,
    runtimes::LoadedRuntimes,
};
use crate::{
    cuda::Call,
    doubt::Doubt,
    index::{Component, FileId, Files, Library},
    issue::Issue,
    weigh::Outlook,
};
use cudafit_facts::BinaryKind;
use std::{
    collections::{HashMap, HashSet},
    rc::Rc,
};

/// How many files are loaded in all while looking for better entry points. Thousands of programs
/// may each load thousands of libraries, so there is a bound. What lies beyond it is a doubt.
const SEARCH_BUDGET: usize = 100_000;

/// How often in all an entry point that is already loaded is tried again, for another library.
const RETRY_BUDGET: usize = 100_000;

/// What is kept of a process.
pub(super) struct Loaded<'a> {
    /// Sorted.
    pub(super) files: Vec<FileId>,
    /// The support files and compilers among them.
    pub(super) auxiliaries: Vec<FileId>,
    pub(super) runtimes: LoadedRuntimes<'a>,
    /// Each with the file that asks for what is lacking.
    pub(super) issues: Vec<(FileId, Issue)>,
    /// The files that import from the driver, each with whether it binds lazily.
    pub(super) driver_users: Vec<(FileId, bool)>,
    pub(super) compiler_calls: Vec<Call>,
    outlook: Outlook,
}

impl Loaded<'_> {
    fn has(&self, file: FileId) -> bool {
        self.files.binary_search(&file).is_ok()
    }

    fn fails(&self) -> bool {
        self.outlook == Outlook::Fails
    }
}

/// How an entry point loads, and why its issues may not be met.
pub(super) struct Linked<'a> {
    pub(super) loaded: Rc<Loaded<'a>>,
    pub(super) doubts: Vec<Doubt>,
}

impl Linked<'_> {
    fn outlook(&self) -> Outlook {
        self.loaded.outlook.despite(&self.doubts)
    }
}

/// The files through which a library may come to be loaded. Their RPATHs are inherited.
pub(super) struct EntryPoints {
    /// Shared, since many libraries may have the same thousands of programs.
    files: Rc<[FileId]>,
    /// How many at the start are known not to load it.
    ruled_out: usize,
    /// Where the files are programs that were found by names alone: each counts only if it loads one of these.
    must_load: Option<HashSet<FileId>>,
    /// Whether programs that may load it were left untried.
    is_cut_short: bool,
}

impl EntryPoints {
    pub(super) fn only(file: FileId) -> Self {
        Self {
            files: Rc::new([file]),
            ruled_out: 0,
            must_load: None,
            is_cut_short: false,
        }
    }
}

pub(super) struct Linker<'a> {
    loader: &'a Loader<'a>,
    importers: Importers<'a>,
    loaded: HashMap<(FileId, Cache), Rc<Loaded<'a>>>,
    spent: usize,
    retries: usize,
}

impl<'a> Linker<'a> {
    pub(super) fn new(loader: &'a Loader<'a>) -> Self {
        Self {
            loader,
            importers: Importers::new(loader),
            loaded: HashMap::new(),
            spent: 0,
            retries: 0,
        }
    }

    /// The programs that load a component's main library, or else its own libraries.
    pub(super) fn entry_points(&mut self, component: &Component, main: &Library) -> EntryPoints {
        let mut is_cut_short = false;
        if component.package.is_none() {
            let found = self.importers.loose_programs_reaching(&main.builds);
            is_cut_short = found.is_none();
            let programs = found.unwrap_or_default();
            let builds: HashSet<FileId> = main.builds.iter().copied().collect();
            for (tried, &program) in self.loader.files.budget.limit(programs.iter().enumerate()) {
                if tried > 0 && !self.pay_for(program) {
                    is_cut_short = true;
                    break;
                }
                if self.loads_any(program, &builds) {
                    return EntryPoints {
                        files: Rc::clone(&programs),
                        ruled_out: tried,
                        must_load: Some(builds),
                        is_cut_short,
                    };
                }
            }
        }
        let mut files = main.builds.clone();
        for &member in &component.members {
            let binary = self.loader.files.get(member);
            if binary.kind == BinaryKind::Library && binary.rpath.is_some() {
                files.push(member);
            }
        }
        EntryPoints {
            files: files.into(),
            ruled_out: 0,
            must_load: None,
            is_cut_short,
        }
    }

    /// The first of the entry points that fares best. If none loads the library, it is loaded alone.
    pub(super) fn link(&mut self, library: FileId, entries: &EntryPoints) -> Linked<'a> {
        if !self.importers.is_asked_for(library) {
            return self.link_from(library);
        }
        let mut best: Option<Linked> = None;
        let mut is_cut_short = entries.is_cut_short;
        let untried = entries.files[entries.ruled_out..].iter().enumerate();
        for (tried, &entry) in self.loader.files.budget.limit(untried) {
            if tried > 0 && entry != library && !self.pay_for(entry) {
                is_cut_short = true;
                break;
            }
            if let Some(builds) = &entries.must_load
                && !self.loads_any(entry, builds)
            {
                continue;
            }
            let linked = self.link_from(entry);
            if !linked.loaded.has(library) {
                continue;
            }
            if linked.loaded.issues.is_empty() {
                return linked;
            }
            if best
                .as_ref()
                .is_none_or(|it| linked.outlook().is_better_than(it.outlook()))
            {
                best = Some(linked);
            }
        }
        let mut best = best.unwrap_or_else(|| self.link_from(library));
        if is_cut_short {
            best.doubts.push(Doubt::UntriedEntryPoints);
        }
        best
    }

    fn loads_any(&mut self, program: FileId, builds: &HashSet<FileId>) -> bool {
        let loaded = self.load(program, Cache::AsShipped);
        let shorter = builds.len().min(loaded.files.len());
        self.loader.files.budget.spend(shorter);
        // Either list may be thousands long, so the shorter is walked.
        if builds.len() <= loaded.files.len() {
            builds.iter().any(|&it| it != program && loaded.has(it))
        } else {
            let mut files = loaded.files.iter();
            files.any(|it| *it != program && builds.contains(it))
        }
    }

    /// If it fails with only one of the two caches, that is the one to show.
    fn link_from(&mut self, entry: FileId) -> Linked<'a> {
        let mut linked = Linked {
            loaded: self.load(entry, Cache::AsShipped),
            doubts: Vec::new(),
        };
        if self.loader.files.report.loader.cache.is_empty() {
            return linked;
        }
        let rebuilt = self.load(entry, Cache::Rebuilt);
        if rebuilt.fails() != linked.loaded.fails() {
            linked.doubts.push(Doubt::CacheMayBeRebuilt);
            if rebuilt.fails() {
                linked.loaded = rebuilt;
            }
        }
        linked
    }

    /// Loads one more entry point from the budget. False if that is spent.
    fn pay_for(&mut self, entry: FileId) -> bool {
        if self.loaded.contains_key(&(entry, Cache::AsShipped)) {
            self.retries += 1;
            return self.retries <= RETRY_BUDGET;
        }
        if self.spent >= SEARCH_BUDGET {
            return false;
        }
        self.spent += self.load(entry, Cache::AsShipped).files.len();
        true
    }

    pub(super) fn load(&mut self, entry: FileId, cache: Cache) -> Rc<Loaded<'a>> {
        self.loader.files.budget.look_up(size_of::<FileId>());
        let known = self.loaded.entry((entry, cache));
        Rc::clone(known.or_insert_with(|| Rc::new(summarise(self.loader, entry, cache))))
    }
}

fn summarise<'a>(loader: &Loader<'a>, entry: FileId, cache: Cache) -> Loaded<'a> {
    let files = loader.files;
    let process = loader.load(entry, cache);
    let mut ids: Vec<FileId> = process.files().collect();
    ids.sort_unstable();
    files
        .budget
        .keep(size_of::<Loaded>() + size_of_val(&ids[..]));
    let auxiliaries = process
        .files()
        .filter(|&id| files.is_support(id) || files.get(id).compiler.is_some());
    let opened = opened::find(loader, entry, &process, cache);
    let issues = link_issues::find(loader, entry, &process, &opened);
    let mut driver_users = Vec::new();
    for id in process.files() {
        if !files.get(id).driver_imports.is_empty() {
            driver_users.push((id, link_issues::binds_lazily(loader, entry, id)));
        }
    }
    files.budget.keep(size_of_val(&driver_users[..]));
    Loaded {
        files: ids,
        auxiliaries: auxiliaries.collect(),
        runtimes: LoadedRuntimes::of(files, &process),
        outlook: Outlook::of(issues.iter().map(|(_, issue)| issue)),
        issues,
        driver_users,
        compiler_calls: compiler_calls(files, &process, &opened),
    }
}

fn compiler_calls(files: &Files, process: &Process, opened: &[Opened]) -> Vec<Call> {
    let bindings = process.bindings.iter();
    let linked = bindings.map(|it| (it.importer, process.provider_of(it)));
    let by_name = opened.iter().map(|it| (it.opener, it.copy.as_ref()));
    let mut calls = Vec::new();
    for (caller, provider) in linked.chain(by_name) {
        if let Some(provider) = provider
            && files.get(provider.file).compiler.is_some()
            && !files.get(caller).compiler_calls.is_empty()
            && !files.is_support(caller)
        {
            files.budget.keep(size_of::<Call>());
            calls.push(Call {
                caller,
                compiler: provider.file,
            });
        }
    }
    calls
}
