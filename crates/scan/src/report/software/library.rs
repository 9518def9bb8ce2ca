//! Takes the modules of one installed library together.

use super::known::Known;
use crate::{Tree, file::FileFacts, memory::weight, script::LibraryModule};
use cudafit_facts::{
    BinaryKind, path,
    software::{
        Body, UNKNOWN, is_known,
        python::{EVERY_NAME, Library, PathEdit},
    },
};
use std::{
    borrow::Cow,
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

/// The weight of one library's modules while they are taken together. That is some 50,000 real ones, where the largest
/// libraries have 20,000.
const MAX_WEIGHT: usize = 48 << 20;

/// A module's places in the maps and sets here, and those of each name that it holds.
const MODULE_BYTES: usize = 384;
const NAME_BYTES: usize = 32;

/// The modules of one library, by their dotted names.
pub(super) struct Modules<'a> {
    sources: BTreeMap<String, Source<'a>>,
    /// With the names of their files.
    extensions: HashMap<String, &'a str>,
    uses_driver: bool,
    known: &'a Known<'a>,
    weight: usize,
}

/// For each module and each other library, the modules that always import it.
pub(super) struct Importers<'a> {
    modules: &'a Modules<'a>,
    by_imported: HashMap<&'a str, Vec<&'a str>>,
}

struct Source<'a> {
    facts: Cow<'a, LibraryModule>,
    is_package: bool,
}

impl<'a> Modules<'a> {
    /// Those of the library `top` in the site `dir`. `None` if they take too much memory.
    pub(super) fn of(tree: &'a Tree, dir: &str, top: &str, known: &'a Known) -> Option<Self> {
        let mut modules = Self {
            sources: BTreeMap::new(),
            extensions: HashMap::new(),
            uses_driver: false,
            known,
            weight: 0,
        };
        for file in tree.paths_of_stem(&format!("{dir}/{top}")) {
            if let Some(facts) = tree.facts_at(file) {
                modules.add(&file[dir.len() + 1..], facts);
            }
            if modules.weight > MAX_WEIGHT {
                return None;
            }
        }
        Some(modules)
    }

    pub(super) fn can_hold(facts: &FileFacts) -> bool {
        matches!(
            facts,
            FileFacts::LibraryModule(_) | FileFacts::Script(_) | FileFacts::Binary(_)
        )
    }

    /// `file` is relative to the site.
    fn add(&mut self, file: &'a str, facts: &'a FileFacts) {
        // A directory may have a dot in its name too, as `numpy.libs` has.
        let name_start = file.len() - path::name(file).len();
        let ending = file[name_start..].find('.');
        let stem = ending.map_or(file, |at| &file[..name_start + at]);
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
                self.weight += MODULE_BYTES + weight::of_block(name.len());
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
            self.add_source(format!("{name}.{EVERY_NAME}"), source);
        }
        let source = Source {
            facts: module,
            is_package: package.is_some(),
        };
        self.add_source(name, source);
    }

    fn add_source(&mut self, name: String, source: Source<'a>) {
        self.weight += MODULE_BYTES + weight::of_block(name.len());
        self.weight += NAME_BYTES * source.facts.name_count();
        if let Cow::Owned(facts) = &source.facts {
            self.weight += facts.weight();
        }
        self.sources.insert(name, source);
    }

    /// Its lists also hold its own name.
    pub(super) fn fold(&self) -> Library {
        let top = self.top();
        let mut library = Library {
            is_namespace: !self.sources.contains_key(top) && !self.extensions.contains_key(top),
            uses_driver: self.uses_driver,
            ..Library::default()
        };
        let imported = self.always_imported_with(top);
        library
            .loads
            .extend(self.known_files(self.extension_files(&imported)));
        for name in imported {
            let Some(source) = self.sources.get(name) else {
                library
                    .imports
                    .extend(name.split('.').next().map(str::to_owned));
                continue;
            };
            library
                .loads
                .extend(self.known_files(source.facts.opened()));
            library.opens.extend(self.known_stems(source.facts.named()));
            let edits = source.facts.path_edits.iter();
            let computed = edits.filter(|edit| !is_known(edit.dir()));
            library.path_edits.extend(computed.cloned());
        }
        self.add_other_path_edits(&mut library);
        let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
        for source in self.sources.values() {
            library.is_dynamic |= source.facts.is_dynamic;
            library
                .may_open
                .extend(self.known_stems(source.facts.named()));
            for other in source
                .facts
                .always()
                .filter_map(|it| self.known.importable(it))
            {
                *counts.entry(other).or_default() += 1;
            }
            for other in source
                .facts
                .sometimes()
                .filter_map(|it| self.known.importable(it))
            {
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

    /// Files go by their names, so one is left out if an extension that is not imported has the same.
    fn extension_files(&self, imported: &BTreeSet<&str>) -> BTreeSet<&'a str> {
        let own = imported.iter().filter_map(|it| self.extensions.get(*it));
        let mut files: BTreeSet<&str> = own.copied().collect();
        for (module, file) in &self.extensions {
            if !imported.contains(module.as_str()) {
                files.remove(file);
            }
        }
        files
    }

    fn known_files<'n>(
        &self,
        names: impl IntoIterator<Item = &'n str>,
    ) -> impl Iterator<Item = String> {
        let kept = names.into_iter().filter(|name| self.known.has_file(name));
        kept.map(str::to_owned)
    }

    fn known_stems<'n>(
        &self,
        stems: impl Iterator<Item = &'n str>,
    ) -> impl Iterator<Item = String> {
        let kept = stems.filter(|stem| self.known.has_stem(stem));
        kept.map(str::to_owned)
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
            library.path_editors = self.importers().of(editors);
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
    fn always_imported_with<'s>(&'s self, name: &'s str) -> BTreeSet<&'s str> {
        let mut reached = BTreeSet::from([name]);
        let mut pending = vec![name];
        while let Some(name) = pending.pop() {
            for imported in self.imports_of(name) {
                if let Some(module) = self.nearest_module(&imported)
                    && reached.insert(module)
                {
                    pending.push(module);
                }
            }
        }
        reached
    }

    /// Our own copy of the longest start of a dotted name that is a module here, or another library.
    fn nearest_module(&self, mut name: &str) -> Option<&str> {
        loop {
            if let Some((extension, _)) = self.extensions.get_key_value(name) {
                return Some(extension);
            }
            if let Some(module) = self.source_or_library(name) {
                return Some(module);
            }
            name = name.rsplit_once('.')?.0;
        }
    }

    fn source_or_library(&self, name: &str) -> Option<&str> {
        match self.sources.get_key_value(name) {
            Some((source, _)) => Some(source),
            None => self.known.importable(name),
        }
    }

    /// Its package, which Python imports first, and what its own statements always import.
    fn imports_of<'s>(&'s self, name: &'s str) -> impl Iterator<Item = String> {
        let package = name.rsplit_once('.').map(|(package, _)| package);
        let source = self.sources.get(name);
        let is_package = source.is_some_and(|it| it.is_package);
        let base = if is_package { Some(name) } else { package };
        let statements = source.into_iter().flat_map(|it| it.facts.always());
        let imports = statements.filter_map(move |it| absolute(it, base));
        package.map(str::to_owned).into_iter().chain(imports)
    }

    pub(super) fn importers(&self) -> Importers<'_> {
        let mut by_imported: HashMap<&str, Vec<&str>> = HashMap::new();
        for name in self.sources.keys() {
            for imported in self.imports_of(name) {
                // `from a import B` imports `a`.
                let module = match imported.rsplit_once('.') {
                    Some((package, _)) if !self.sources.contains_key(&imported) => package,
                    _ => &imported,
                };
                if let Some(module) = self.source_or_library(module) {
                    by_imported.entry(module).or_default().push(name);
                }
            }
        }
        Importers {
            modules: self,
            by_imported,
        }
    }
}

impl Importers<'_> {
    /// The modules, by their names below the top, with which one of `others` is always imported. What lies within a
    /// listed package is not listed.
    pub(super) fn of(&self, others: Vec<&str>) -> BTreeSet<String> {
        let mut reached = BTreeSet::new();
        let mut pending = others;
        while let Some(name) = pending.pop() {
            if reached.insert(name) {
                pending.extend(self.by_imported.get(name).into_iter().flatten());
            }
        }
        let mut outermost = Vec::new();
        for name in reached
            .iter()
            .filter(|it| self.modules.sources.contains_key(**it))
        {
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
