//! Takes the modules of one installed library together.

use crate::{file::FileFacts, script::LibraryModule};
use cudafit_facts::{
    BinaryKind, path,
    software::{
        Body, UNKNOWN, is_known,
        python::{EVERY_NAME, Library, PathEdit},
    },
};
use std::{
    borrow::Cow,
    cell::OnceCell,
    collections::{BTreeMap, BTreeSet, HashMap},
};

/// A library builds on what one in this many of its modules always imports, and at least this many do. transformers
/// does not require torch, and half of its modules import it.
const BUILDS_ON_SHARE: usize = 10;
const BUILDS_ON_LEAST: usize = 8;

/// For one imported library. Those nearest to the top are the ones that applications name.
const MAX_IMPORTERS: usize = 48;

/// Of the directories that one library adds to `sys.path` by name. Nearly all libraries name none.
const MAX_NAMED_DIRS: usize = 16;

/// The modules of one library, by their dotted names.
#[derive(Default)]
pub(super) struct Modules<'a> {
    sources: BTreeMap<String, Source<'a>>,
    /// With the names of their files.
    extensions: HashMap<String, &'a str>,
    uses_driver: bool,
    /// For each module and each other library, the modules that always import it.
    importers: OnceCell<HashMap<String, Vec<String>>>,
}

struct Source<'a> {
    facts: Cow<'a, LibraryModule>,
    is_package: bool,
}

impl<'a> Modules<'a> {
    pub(super) fn can_hold(facts: &FileFacts) -> bool {
        matches!(
            facts,
            FileFacts::LibraryModule(_) | FileFacts::Script(_) | FileFacts::Binary(_)
        )
    }

    /// `file` is relative to the site.
    pub(super) fn add(&mut self, file: &'a str, facts: &'a FileFacts) {
        let stem = file.split('.').next().unwrap_or_default();
        let package = stem.strip_suffix("/__init__");
        let name = package.unwrap_or(stem).replace('/', ".");
        let module = match facts {
            FileFacts::LibraryModule(module) => Cow::Borrowed(module),
            FileFacts::Script(own) => match &own.script.body {
                Body::Python(module) => Cow::Owned(LibraryModule::of(module, file)),
                _ => return,
            },
            FileFacts::Binary(binary) => {
                self.uses_driver |=
                    binary.names_driver && binary.binary.kind == BinaryKind::Library;
                self.extensions.insert(name, path::name(file));
                return;
            }
            _ => return,
        };
        if let Some(star) = module.star_module() {
            let source = Source {
                facts: Cow::Owned(star),
                is_package: false,
            };
            self.sources.insert(format!("{name}.{EVERY_NAME}"), source);
        }
        let source = Source {
            facts: module,
            is_package: package.is_some(),
        };
        self.sources.insert(name, source);
    }

    /// Its lists also hold its own name and those of the standard library.
    pub(super) fn fold(&self) -> Library {
        let top = self.top();
        let mut library = Library {
            is_namespace: !self.sources.contains_key(top) && !self.extensions.contains_key(top),
            uses_driver: self.uses_driver,
            ..Library::default()
        };
        for name in self.always_imported_with(top) {
            library
                .loads
                .extend(self.extensions.get(&name).map(|it| (*it).to_owned()));
            match self.sources.get(&name) {
                Some(source) => {
                    library
                        .loads
                        .extend(source.facts.opened().map(str::to_owned));
                    library
                        .opens
                        .extend(source.facts.named().map(str::to_owned));
                    let edits = source.facts.path_edits.iter();
                    let computed = edits.filter(|edit| !is_known(edit.dir()));
                    library.path_edits.extend(computed.cloned());
                }
                None => library
                    .imports
                    .extend(name.split('.').next().map(str::to_owned)),
            }
        }
        self.add_other_path_edits(&mut library);
        let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
        for source in self.sources.values() {
            library.is_dynamic |= source.facts.is_dynamic;
            let stems = source.facts.named().map(str::to_owned);
            library.may_open.extend(stems);
            for other in source.facts.always().filter(|it| !it.contains('.')) {
                *counts.entry(other).or_default() += 1;
            }
            for other in source.facts.sometimes() {
                counts.entry(other).or_default();
            }
        }
        let files = self.sources.keys().filter(|it| !it.ends_with(EVERY_NAME));
        let many = BUILDS_ON_LEAST.max(files.count() / BUILDS_ON_SHARE);
        for (other, count) in counts {
            if count >= many {
                library.builds_on.insert(other.to_owned());
            }
            library.may_import.insert(other.to_owned());
        }
        library
    }

    /// Adds the named directories of every module, and the submodules that put an unknown one first. What may not have
    /// fitted counts as an unknown directory.
    fn add_other_path_edits(&self, library: &mut Library) {
        let mut named = BTreeSet::new();
        let mut editors = Vec::new();
        for (name, source) in &self.sources {
            let edits = source.facts.path_edits.iter();
            named.extend(edits.filter(|edit| is_known(edit.dir())));
            if source.facts.may_hide_modules() {
                editors.push(name.as_str());
            }
        }
        let unknown = PathEdit::First(UNKNOWN.into());
        if !editors.is_empty() && !library.path_edits.contains(&unknown) {
            library.path_editors = self.importers_of(editors);
        }
        if named.len() > MAX_NAMED_DIRS || library.path_editors.len() == MAX_IMPORTERS {
            library.path_edits.insert(unknown);
            library.path_editors.clear();
        }
        let kept = named.into_iter().take(MAX_NAMED_DIRS);
        library.path_edits.extend(kept.cloned());
    }

    fn top(&self) -> &str {
        let any = self.sources.keys().chain(self.extensions.keys()).next();
        any.and_then(|it| it.split('.').next()).unwrap_or_default()
    }

    /// The module itself, and all that it leads to: modules of this library, and others by their top level.
    fn always_imported_with(&self, name: &str) -> BTreeSet<String> {
        let mut reached = BTreeSet::new();
        let mut pending = vec![name.to_owned()];
        while let Some(name) = pending.pop() {
            if !reached.contains(&name) {
                pending.extend(self.imports_of(&name));
                reached.insert(name);
            }
        }
        reached
    }

    /// Its package, which Python imports first, and what its own statements always import.
    fn imports_of(&self, name: &str) -> Vec<String> {
        let package = name.rsplit_once('.').map(|(package, _)| package);
        let mut imports = Vec::from_iter(package.map(str::to_owned));
        if let Some(source) = self.sources.get(name) {
            let base = if source.is_package {
                Some(name)
            } else {
                package
            };
            imports.extend(source.facts.always().filter_map(|it| absolute(it, base)));
        }
        imports
    }

    /// The modules, by their names below the top, with which one of `others` is always imported. What lies within a
    /// listed package is not listed.
    pub(super) fn importers_of(&self, others: Vec<&str>) -> BTreeSet<String> {
        let importers = self.importers.get_or_init(|| self.all_importers());
        let mut reached = BTreeSet::new();
        let mut pending = others;
        while let Some(name) = pending.pop() {
            if reached.insert(name) {
                pending.extend(
                    importers
                        .get(name)
                        .into_iter()
                        .flatten()
                        .map(String::as_str),
                );
            }
        }
        let mut outermost = Vec::new();
        for name in reached.iter().filter(|it| self.sources.contains_key(**it)) {
            if let Some((package, _)) = name.rsplit_once('.')
                && let Some((_, below_top)) = name.split_once('.')
                && !reached.contains(package)
            {
                outermost.push(below_top);
            }
        }
        outermost.sort_by_key(|name| name.matches('.').count());
        outermost.truncate(MAX_IMPORTERS);
        outermost.into_iter().map(str::to_owned).collect()
    }

    fn all_importers(&self) -> HashMap<String, Vec<String>> {
        let mut importers: HashMap<String, Vec<String>> = HashMap::new();
        for name in self.sources.keys() {
            for imported in self.imports_of(name) {
                // `from a import B` imports `a`.
                let module = match imported.rsplit_once('.') {
                    Some((package, _)) if !self.sources.contains_key(&imported) => {
                        package.to_owned()
                    }
                    _ => imported,
                };
                importers.entry(module).or_default().push(name.clone());
            }
        }
        importers
    }
}

/// The name that an import means within `package`.
fn absolute(import: &str, package: Option<&str>) -> Option<String> {
    let name = import.trim_start_matches('.');
    let Some(levels_up) = (import.len() - name.len()).checked_sub(1) else {
        return Some(import.to_owned());
    };
    let base = package?.rsplitn(levels_up + 1, '.').nth(levels_up)?;
    Some(match name {
        "" => base.to_owned(),
        _ => format!("{base}.{name}"),
    })
}
