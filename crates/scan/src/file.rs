//! Decides what a file is, and reads its facts.

use crate::{
    elf::{self, Symbols},
    fatbin, ldso, limits,
    packages::{self, Metadata},
    script::{self, LibraryModule, ScriptFacts, Setting},
    window::{Scratch, Window},
};
use cudafit_facts::{Binary, BinaryKind, Section, path, software::places};
use serde::{Deserialize, Serialize};
use std::io::{self, Read};

/// Enough for a magic number or a `#!` line.
const START_BYTES: usize = 256;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum FileFacts {
    #[serde(rename = "Code")]
    Binary(Box<BinaryFacts>),
    Package(Metadata),
    Script(Box<ScriptFacts>),
    LibraryModule(LibraryModule),
    Setting(Setting),
    /// Any other file in a directory of programs.
    Program,
    /// `ld.so.conf`, a part of it, or `ld.so.preload`.
    LoaderText(String),
    LoaderCache(Vec<(String, String)>),
}

/// An ELF file or a bare fatbin. Its path is filled in when layers are merged.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct BinaryFacts {
    /// `e_machine`. Device code alone runs beside any processor.
    pub(crate) machine: Option<u16>,
    pub(crate) binary: Binary,
    pub(crate) symbols: Symbols,
    /// It holds the name of the driver's library, as a file does that opens it.
    pub(crate) names_driver: bool,
}

/// `None` for the great majority of files, which say nothing. Those may be left partly unread.
pub(crate) fn read(
    path: &str,
    size: u64,
    reader: &mut dyn Read,
    scratch: &mut Scratch,
) -> io::Result<Option<FileFacts>> {
    let mut window = Window::new(reader, size, scratch);
    let start = window.fill(START_BYTES)?;
    if start.starts_with(&elf::MAGIC) {
        let facts = elf::read(path::name(path), &mut window)?;
        return Ok(facts.map(Box::new).map(FileFacts::Binary));
    }
    if start.starts_with(&fatbin::MAGIC) {
        return Ok(Some(FileFacts::Binary(Box::new(bare_fatbin(&mut window)?))));
    }

    if let Some(kind) = script::kind_of(path, size, start) {
        return script::read(kind, path, &mut window).map(Some);
    }
    if places::is_program_dir(path::parent(path)) {
        return Ok(Some(FileFacts::Program));
    }

    if size > limits::METADATA_BYTES {
        return Ok(None);
    }
    if let Some(parse) = packages::parser_for(path) {
        return Ok(parse(&window.read_all()?).map(FileFacts::Package));
    }
    if path == ldso::CACHE {
        let entries = ldso::parse_cache(&window.read_all()?);
        return Ok(Some(FileFacts::LoaderCache(entries)));
    }
    if ldso::is_text(path) && size <= limits::LOADER_TEXT_BYTES {
        let text = String::from_utf8_lossy(&window.read_all()?).into_owned();
        return Ok(Some(FileFacts::LoaderText(text)));
    }
    Ok(None)
}

fn bare_fatbin(window: &mut Window) -> io::Result<BinaryFacts> {
    let containers = fatbin::find(window, |_, _, _| {})?;
    let is_damaged = containers.over_limit || !containers.broken.is_empty();
    let binary = Binary {
        kind: BinaryKind::Kernels,
        size: window.size,
        damage: is_damaged.then(|| fatbin::BROKEN_HEADERS.to_owned()),
        kernels: containers.into_sets(|_| Section::Main),
        ..Binary::default()
    };
    Ok(BinaryFacts::of_device_code(binary))
}

impl BinaryFacts {
    /// For a bare cubin or fatbin.
    pub(crate) fn of_device_code(binary: Binary) -> Self {
        Self {
            machine: None,
            binary,
            symbols: Symbols::default(),
            names_driver: false,
        }
    }

    fn weight(&self) -> usize {
        const SET_BYTES: usize = 64;
        const ENTRY_BYTES: usize = 32;
        let binary = &self.binary;
        let sets = binary.kernels.iter();
        let kernels: usize = sets
            .map(|set| SET_BYTES + ENTRY_BYTES * set.entries.len())
            .sum();
        size_of::<Self>()
            + weight_of(&binary.needed)
            + weight_of(&binary.soname)
            + weight_of(&binary.rpath)
            + weight_of(&binary.runpath)
            + kernels
            + self.symbols.weight()
    }
}

impl FileFacts {
    /// Whether it serves only to follow a start, so that an image can be judged without it.
    pub(crate) fn is_software(&self) -> bool {
        matches!(
            self,
            Self::Script(_) | Self::LibraryModule(_) | Self::Setting(_) | Self::Program
        )
    }

    /// Roughly the memory that it takes.
    pub(crate) fn weight(&self) -> usize {
        let contents = match self {
            Self::Binary(facts) => facts.weight(),
            Self::Package(metadata) => weight_of(metadata.texts()),
            Self::Script(script) => script.weight(),
            Self::LibraryModule(module) => module.weight(),
            Self::Setting(setting) => weight_of(setting.texts()),
            Self::Program => 0,
            Self::LoaderText(text) => text.len(),
            Self::LoaderCache(entries) => {
                weight_of(entries.iter().flat_map(|(name, path)| [name, path]))
            }
        };
        size_of::<Self>() + contents
    }
}

fn weight_of<'a>(strings: impl IntoIterator<Item = &'a String>) -> usize {
    const STRING_OVERHEAD: usize = 32;
    let weights = strings.into_iter().map(|text| text.len() + STRING_OVERHEAD);
    weights.sum()
}
