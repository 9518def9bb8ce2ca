//! Finds the programs that may load a library, from names alone and without loading any of them.

use super::ld_so::Loader;
use crate::index::{FileId, Files};
use cudafit_facts::path;
use std::{
    collections::{BTreeMap, HashMap, HashSet},
    rc::Rc,
};

/// How many importers are visited in all. Each of thousands of libraries may be reached from
/// thousands of programs by a way of its own, so there is a bound. What lies beyond it is a doubt.
const WALK_BUDGET: usize = 1_000_000;

/// What a `DT_NEEDED` entry can be answered by.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Request<'a> {
    AnyCopy(&'a str),
    Pinned(FileId),
}

/// An index into the groups of importers. Requests that the same files make share one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct GroupId(usize);

/// The `DT_NEEDED` entries of an image, read backwards.
pub(super) struct Importers<'a> {
    files: &'a Files<'a>,
    groups: Vec<Vec<FileId>>,
    /// For each file, the groups whose requests it could answer.
    asked_by: HashMap<FileId, Vec<GroupId>>,
    /// The programs that were found above each set of groups.
    programs: HashMap<Vec<GroupId>, Rc<[FileId]>>,
    visited: usize,
}

impl<'a> Importers<'a> {
    pub(super) fn new(loader: &Loader<'a>) -> Self {
        let mut importers = Self {
            files: loader.files,
            groups: Vec::new(),
            asked_by: HashMap::new(),
            programs: HashMap::new(),
            visited: 0,
        };
        let mut known = HashMap::new();
        for (request, members) in loader.files.budget.limit(requests(loader)) {
            let next = GroupId(importers.groups.len());
            let group = *known.entry(members.clone()).or_insert(next);
            if group == next {
                importers.groups.push(members);
            }
            for file in answers(loader, &request) {
                importers.asked_by.entry(file).or_default().push(group);
            }
        }
        // Every program asks for what is preloaded.
        let everyone = GroupId(importers.groups.len());
        importers.groups.push(loader.files.ids().collect());
        let preloads: HashSet<&str> = loader.preloads.iter().map(|it| path::name(it)).collect();
        for name in preloads {
            for file in answers(loader, &Request::AnyCopy(name)) {
                importers.asked_by.entry(file).or_default().push(everyone);
            }
        }
        importers
    }

    /// Whether any file could come to load this one.
    pub(super) fn is_asked_for(&self, file: FileId) -> bool {
        self.asked_by.contains_key(&file)
    }

    /// Every program outside a package that loads one of `targets`, and perhaps more, in the
    /// report's order. `None` if the budget is spent.
    pub(super) fn loose_programs_reaching(&mut self, targets: &[FileId]) -> Option<Rc<[FileId]>> {
        let asking = targets.iter().filter_map(|it| self.asked_by.get(it));
        let mut groups: Vec<GroupId> = asking.flatten().copied().collect();
        self.files.budget.keep(size_of_val(&groups[..]));
        groups.sort_unstable();
        groups.dedup();
        if let Some(programs) = self.programs.get(&groups) {
            return Some(Rc::clone(programs));
        }
        if self.visited >= WALK_BUDGET && !groups.is_empty() {
            return None;
        }
        let programs = self.loose_programs_above(groups.clone());
        self.programs.insert(groups, Rc::clone(&programs));
        Some(programs)
    }

    fn loose_programs_above(&mut self, mut pending: Vec<GroupId>) -> Rc<[FileId]> {
        let mut reaching = HashSet::new();
        let mut followed = HashSet::new();
        while let Some(group) = pending.pop() {
            if !followed.insert(group) {
                continue;
            }
            for &importer in &self.groups[group.0] {
                self.visited += 1;
                self.files.budget.look_up(size_of::<FileId>());
                if reaching.insert(importer) {
                    pending.extend(self.asked_by.get(&importer).into_iter().flatten());
                }
            }
        }
        let mut programs = Vec::from_iter(reaching);
        programs.retain(|&id| self.files.is_loose_program(id));
        self.files.budget.keep(size_of_val(&programs[..]));
        programs.sort_unstable();
        programs.into()
    }
}

/// Each request with the files that make it.
fn requests<'a>(loader: &Loader<'a>) -> BTreeMap<Request<'a>, Vec<FileId>> {
    let mut requests: BTreeMap<Request, Vec<FileId>> = BTreeMap::new();
    for (id, binary) in loader.files.all() {
        for name in loader.files.budget.limit(&binary.needed) {
            let request = match loader.pinned_copy(id, name) {
                Some(copy) => Request::Pinned(copy),
                None => Request::AnyCopy(path::name(name)),
            };
            requests.entry(request).or_default().push(id);
        }
    }
    requests
}

fn answers(loader: &Loader, request: &Request) -> Vec<FileId> {
    match *request {
        Request::Pinned(copy) => vec![copy],
        Request::AnyCopy(name) => {
            let mut copies = loader.files.named(name).to_vec();
            copies.extend(loader.in_shipped_cache(name).map(|object| object.file));
            copies
        }
    }
}
