//! The dynamic symbols that pass between CUDA libraries and their users.

use super::Header;
use crate::{memory::weight, names, window::Kept};
use cudafit_facts::{Binary, libraries};
use object::{
    LittleEndian as LE, elf,
    read::elf::{FileHeader, SectionHeader, SectionTable, Sym, Version},
};
use serde::{Deserialize, Serialize};

/// Some 10,000 imports. Those beyond are not looked for in any library.
const MAX_IMPORTS_WEIGHT: usize = 2 << 20;

/// Two for each symbol. cuSPARSELt has the most symbols of NVIDIA's libraries, some 90,000.
const MAX_EXPORT_HASHES: usize = 1 << 19;

/// The driver has about 700 functions.
const MAX_DRIVER_IMPORTS: usize = 1024;

/// Real version tables have a few hundred bytes, and walking crafted ones takes quadratic time.
const MAX_VERSION_TABLE: u64 = 16 << 10;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Symbols {
    /// Empty unless the file links a CUDA library.
    pub(crate) imports: Vec<Import>,
    /// Sorted hashes: all that a CUDA library exports, and of other files whatever is named like CUDA's.
    /// `None` if the table could not be read.
    exports: Option<Vec<u64>>,
    /// Its exports carry versions, so whoever linked against it has versioned imports.
    pub(crate) is_versioned: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Import {
    pub(crate) name: String,
    /// The library that it was linked against, and the version there.
    pub(crate) from: Option<(String, String)>,
}

/// An export is recorded under its bare name, and under its version, which is empty if it has none.
fn hash(name: &[u8], version: Option<&[u8]>) -> u64 {
    xxhash_rust::xxh3::xxh3_64_with_seed(name, version.map_or(0, xxhash_rust::xxh3::xxh3_64))
}

fn text(bytes: &[u8]) -> String {
    names::text(bytes).into_owned()
}

impl Import {
    /// `None` for a symbol that no CUDA library can be meant to supply.
    fn maybe_of_cuda(name: &[u8], version: Option<&Version>) -> Option<Self> {
        let from = version.and_then(|version| Some((text(version.file()?), text(version.name()))));
        let may_be_cudas = match &from {
            Some((library, _)) => libraries::is_cuda(library),
            // Unversioned C++ and Python symbols are never NVIDIA's, and there are thousands.
            None => !name.starts_with(b"_Z") && !name.starts_with(b"Py"),
        };
        if !may_be_cudas {
            return None;
        }
        Some(Self {
            name: text(name),
            from,
        })
    }

    fn weight(&self) -> usize {
        let from = self
            .from
            .iter()
            .flat_map(|(library, version)| [library, version]);
        let texts = from
            .chain([&self.name])
            .map(|it| weight::of_block(it.len()));
        size_of::<Self>() + texts.sum::<usize>()
    }

    pub(crate) fn is_from_another_library_than(&self, name: &str) -> bool {
        self.from
            .as_ref()
            .is_some_and(|(library, _)| library != name)
    }
}

impl Symbols {
    /// A file whose table could not be read neither supplies nor lacks anything.
    pub(crate) fn supplies(&self, import: &Import) -> bool {
        let name = import.name.as_bytes();
        match &import.from {
            Some((_, version)) => {
                self.has_export(name, Some(version.as_bytes())) || self.has_export(name, Some(b""))
            }
            None => self.has_export(name, None),
        }
    }

    pub(crate) fn lacks(&self, import: &Import) -> bool {
        self.exports.is_some() && !self.supplies(import)
    }

    pub(crate) fn exports(&self, name: &str) -> bool {
        self.has_export(name.as_bytes(), None)
    }

    fn has_export(&self, name: &[u8], version: Option<&[u8]>) -> bool {
        self.exports
            .as_ref()
            .is_some_and(|exports| exports.binary_search(&hash(name, version)).is_ok())
    }

    pub(crate) fn has_exports(&self) -> bool {
        self.exports
            .as_ref()
            .is_some_and(|exports| !exports.is_empty())
    }

    pub(crate) fn weight(&self) -> usize {
        let exports = self.exports.as_deref().map_or(0, size_of_val);
        let imports: usize = self.imports.iter().map(Import::weight).sum();
        weight::of_block(exports) + imports
    }
}

/// `None` unless the whole table is at hand. It notes the imports from the driver in `binary`.
pub(super) fn read(
    header: &Header,
    kept: Kept,
    binary: &mut Binary,
    file_name: &str,
) -> Option<Symbols> {
    let sections = header.sections(LE, kept).ok()?;
    if has_oversized_version_table(&sections) {
        return None;
    }
    let table = sections.symbols(LE, kept, elf::SHT_DYNSYM).ok()?;
    if table.is_empty() {
        return None;
    }
    // With only part of the names at hand, a symbol could seem to be missing.
    let names = sections.section(table.string_section()).ok()?;
    names.data(LE, kept).ok()?;
    let versions = sections.versions(LE, kept).ok()?.unwrap_or_default();

    let is_cuda_library = libraries::is_cuda(binary.soname.as_deref().unwrap_or(file_name));
    let needs_cuda_library = binary.needed.iter().any(|name| libraries::is_cuda(name));
    let mut symbols = Symbols::default();
    let mut exports = Vec::new();
    let mut imports_weight = 0;
    for (index, symbol) in table.enumerate().filter(|(_, symbol)| !symbol.is_local()) {
        let Ok(name) = table.symbol_name(LE, symbol) else {
            continue;
        };
        let is_import = symbol.is_undefined(LE);
        if is_import
            && !symbol.is_weak()
            && libraries::is_named_like_driver_function(name)
            && binary.driver_imports.len() < MAX_DRIVER_IMPORTS
        {
            binary.driver_imports.insert(text(name));
        }
        let is_wanted = if is_import {
            needs_cuda_library && !symbol.is_weak() && imports_weight < MAX_IMPORTS_WEIGHT
        } else {
            is_cuda_library || libraries::is_named_like_cuda(name)
        };
        if !is_wanted {
            continue;
        }
        let version_index = versions.version_index(LE, index).index();
        let version = versions.version(version_index).ok().flatten();
        if is_import {
            let import = Import::maybe_of_cuda(name, version);
            imports_weight += import.as_ref().map_or(0, Import::weight);
            symbols.imports.extend(import);
        } else if exports.len() >= MAX_EXPORT_HASHES {
            return None;
        } else {
            symbols.is_versioned |= version.is_some();
            exports.push(hash(name, None));
            exports.push(hash(name, Some(version.map_or(b"", Version::name))));
        }
    }
    exports.sort_unstable();
    exports.dedup();
    symbols.exports = Some(exports);
    Some(symbols)
}

fn has_oversized_version_table<'a>(sections: &SectionTable<'a, Header, Kept<'a>>) -> bool {
    sections.iter().any(|section| {
        matches!(
            section.sh_type(LE),
            elf::SHT_GNU_VERDEF | elf::SHT_GNU_VERNEED
        ) && section.sh_size(LE) > MAX_VERSION_TABLE
    })
}
