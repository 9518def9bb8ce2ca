//! Works out which copy of a CUDA library would leave which of a file's symbols undefined.
//!
//! Which copy is loaded depends on the pod, so that is left to the judge.

use super::room::Room;
use crate::{
    Error,
    elf::{Import, Symbols},
};
use cudafit_facts::{Binary, libraries};
use std::collections::{BTreeMap, BTreeSet};

/// Enough to name the cause.
const MAX_SYMBOLS: usize = 3;

/// Real images need some hundred thousand look-ups. Past this, nothing more is held against the image.
const MAX_LOOKUPS: usize = 200_000_000;

/// A library or program of the report, with what the report itself will not keep.
pub(super) struct LinkedFile<'a> {
    pub(super) binary: Binary,
    pub(super) symbols: &'a Symbols,
    /// The names by which other files can ask for it.
    pub(super) names: &'a [&'a str],
}

/// By the path of the copy that lacks them.
type MissingSymbols = BTreeMap<String, Vec<String>>;

/// Gives each file's record, with its `missing_symbols` filled in and its `driver_imports` cut down.
pub(super) fn add_missing_symbols(
    files: Vec<LinkedFile>,
    other_exporters: &[&Symbols],
    room: &mut Room,
) -> Result<Vec<Binary>, Error> {
    let copies = copies_by_name(&files);
    let mut search = Search {
        files: &files,
        other_exporters,
        lookups: 0,
    };
    let mut missing = Vec::new();
    for file in &files {
        let symbols = search.missing_for(file, &copies, room)?;
        missing.push((symbols, search.left_to_driver(file)));
    }
    let records = files.into_iter().zip(missing);
    let binaries = records.map(|(file, (missing_symbols, driver_imports))| Binary {
        binds_lazily: file.binary.binds_lazily
            && !(missing_symbols.is_empty() && driver_imports.is_empty()),
        missing_symbols,
        driver_imports,
        ..file.binary
    });
    Ok(binaries.collect())
}

/// The files that go by each name of a CUDA library.
type Copies<'a> = BTreeMap<&'a str, Vec<&'a LinkedFile<'a>>>;

fn copies_by_name<'a>(files: &'a [LinkedFile<'a>]) -> Copies<'a> {
    let mut copies = Copies::new();
    for file in files {
        let names = file.names.iter().copied();
        let distinct: BTreeSet<&str> = names.filter(|name| libraries::is_cuda(name)).collect();
        for name in distinct {
            copies.entry(name).or_default().push(file);
        }
    }
    copies
}

/// A CUDA library that a file needs.
struct Needed<'a> {
    name: &'a str,
    copies: &'a [&'a LinkedFile<'a>],
}

impl Needed<'_> {
    /// Whether this library is where the import should come from, though `copy` lacks it.
    fn should_supply(&self, import: &Import, copy: &Symbols) -> bool {
        import.from.is_some()
            || (!copy.is_versioned && libraries::owns_symbol(self.name, &import.name))
            || self
                .copies
                .iter()
                .any(|other| other.symbols.supplies(import))
    }
}

struct Search<'a> {
    files: &'a [LinkedFile<'a>],
    other_exporters: &'a [&'a Symbols],
    lookups: usize,
}

impl Search<'_> {
    fn missing_for(
        &mut self,
        file: &LinkedFile,
        copies: &Copies,
        room: &mut Room,
    ) -> Result<MissingSymbols, Error> {
        let mut missing = MissingSymbols::new();
        for name in &file.binary.needed {
            let Some(copies) = copies.get(name.as_str()) else {
                continue;
            };
            let library = Needed { name, copies };
            for copy in copies {
                let Some(symbols) = self.undefined(&file.symbols.imports, &library, copy.symbols)
                else {
                    return Ok(missing);
                };
                if !symbols.is_empty() {
                    room.take(&(&copy.binary.path, &symbols))?;
                    missing.insert(copy.binary.path.clone(), symbols);
                }
            }
        }
        Ok(missing)
    }

    /// The imports that no library but the driver could supply. There are no more once the look-ups are spent.
    fn left_to_driver(&mut self, file: &LinkedFile) -> BTreeSet<String> {
        let mut left = BTreeSet::new();
        for name in &file.binary.driver_imports {
            self.lookups += self.files.len() + self.other_exporters.len();
            if self.lookups > MAX_LOOKUPS {
                break;
            }
            if !self.exporters_besides("cuda").any(|it| it.exports(name)) {
                left.insert(name.clone());
            }
        }
        left
    }

    /// The first few imports that stay undefined if `copy` is loaded, or `None` once the look-ups are spent.
    fn undefined(
        &mut self,
        imports: &[Import],
        library: &Needed,
        copy: &Symbols,
    ) -> Option<Vec<String>> {
        let mut undefined = BTreeSet::new();
        for import in imports {
            self.lookups += 1;
            if self.lookups > MAX_LOOKUPS {
                return None;
            }
            if import.is_from_another_library_than(library.name) || !copy.lacks(import) {
                continue;
            }
            self.lookups += library.copies.len();
            if !library.should_supply(import, copy) {
                continue;
            }
            self.lookups += self.files.len() + self.other_exporters.len();
            if !self.is_supplied_elsewhere(import, library.name) {
                undefined.insert(&import.name);
            }
        }
        Some(undefined.into_iter().take(MAX_SYMBOLS).cloned().collect())
    }

    /// The loader takes a symbol from any loaded file that has it.
    fn is_supplied_elsewhere(&self, import: &Import, library: &str) -> bool {
        let mut others = self.exporters_besides(libraries::stem(library));
        others.any(|symbols| symbols.supplies(import))
    }

    fn exporters_besides(&self, stem: &str) -> impl Iterator<Item = &Symbols> {
        let other_files = self
            .files
            .iter()
            .filter(move |file| libraries::stem(file.binary.link_name()) != stem);
        other_files
            .map(|file| file.symbols)
            .chain(self.other_exporters.iter().copied())
    }
}
