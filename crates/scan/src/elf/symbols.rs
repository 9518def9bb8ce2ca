//! The dynamic symbols that pass between CUDA libraries and their users.

use super::Header;
use crate::window::Kept;
use cudafit_facts::{Binary, libraries};
use object::{
    LittleEndian as LE, elf,
    read::elf::{FileHeader, SectionHeader, Sym},
};
use serde::{Deserialize, Serialize};

const MAX_IMPORTS: usize = 20_000;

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

impl Symbols {
    pub(crate) fn supplies(&self, import: &Import) -> Option<bool> {
        let exports = self.exports.as_ref()?;
        let has = |version: Option<&[u8]>| {
            exports
                .binary_search(&hash(import.name.as_bytes(), version))
                .is_ok()
        };
        Some(match &import.from {
            Some((_, version)) => has(Some(version.as_bytes())) || has(Some(b"")),
            None => has(None),
        })
    }

    pub(crate) fn has_exports(&self) -> bool {
        self.exports
            .as_ref()
            .is_some_and(|exports| !exports.is_empty())
    }

    pub(crate) fn weight(&self) -> usize {
        self.exports.as_ref().map_or(0, |exports| 8 * exports.len())
            + self
                .imports
                .iter()
                .map(|import| import.name.len() + 128)
                .sum::<usize>()
    }
}

pub(super) fn read(
    header: &Header,
    kept: Kept,
    binary: &Binary,
    file_name: &str,
) -> Option<Symbols> {
    let sections = header.sections(LE, kept).ok()?;
    let is_version_table = |kind| matches!(kind, elf::SHT_GNU_VERDEF | elf::SHT_GNU_VERNEED);
    if sections.iter().any(|section| {
        is_version_table(section.sh_type(LE)) && section.sh_size(LE) > MAX_VERSION_TABLE
    }) {
        return None;
    }
    let table = sections
        .symbols(LE, kept, elf::SHT_DYNSYM)
        .ok()
        .filter(|table| !table.is_empty())?;
    // With only part of the names at hand, a symbol could seem to be missing.
    sections
        .section(table.string_section())
        .ok()?
        .data(LE, kept)
        .ok()?;
    let versions = sections.versions(LE, kept).ok()?.unwrap_or_default();

    let is_provider = libraries::is_cuda(binary.soname.as_deref().unwrap_or(file_name));
    let is_user = binary.needed.iter().any(|name| libraries::is_cuda(name));
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    let (mut symbols, mut exports) = (Symbols::default(), Vec::new());
    for (index, symbol) in table.enumerate().filter(|(_, symbol)| !symbol.is_local()) {
        let Ok(name) = table.symbol_name(LE, symbol) else {
            continue;
        };
        let version = || {
            versions
                .version(versions.version_index(LE, index).index())
                .ok()
                .flatten()
        };
        if !symbol.is_undefined(LE) {
            if is_provider || libraries::is_named_like_cuda(name) {
                symbols.is_versioned |= version().is_some();
                exports.extend([
                    hash(name, None),
                    hash(name, Some(version().map_or(b"", |version| version.name()))),
                ]);
            }
        } else if is_user && !symbol.is_weak() && symbols.imports.len() < MAX_IMPORTS {
            let from =
                version().and_then(|version| Some((text(version.file()?), text(version.name()))));
            // Unversioned C++ and Python symbols are never NVIDIA's, and there are thousands.
            let may_be_cudas = from.as_ref().map_or(
                !name.starts_with(b"_Z") && !name.starts_with(b"Py"),
                |(file, _)| libraries::is_cuda(file),
            );
            if may_be_cudas {
                symbols.imports.push(Import {
                    name: text(name),
                    from,
                });
            }
        }
    }
    exports.sort_unstable();
    exports.dedup();
    Some(Symbols {
        exports: Some(exports),
        ..symbols
    })
}
