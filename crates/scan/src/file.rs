//! Decides what a file is, and reads its facts.

use crate::{
    Error,
    archive::{self, Allowance, ArchiveFacts},
    effects::Summary,
    elf::{self, Symbols},
    fatbin, ldso, limits,
    memory::weight,
    names,
    packages::{self, Metadata},
    ptx,
    script::{self, LibraryModule, ScriptFacts, Setting},
    window::{Scratch, Window},
};
use cudafit_facts::{Binary, BinaryKind, Section, path, software::places};
use serde::{Deserialize, Serialize};
use std::io::{self, Read};

/// Enough for a magic number or a `#!` line.
const START_BYTES: usize = 256;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum FileFacts {
    #[serde(rename = "Code")]
    Binary(Box<BinaryFacts>),
    Archive(Box<ArchiveFacts>),
    Package(Box<Metadata>),
    Script(Box<ScriptFacts>),
    /// What is left of a script in an image that has no room for its software.
    Effects(Box<Summary>),
    LibraryModule(LibraryModule),
    Setting(Setting),
    /// Any other file in a directory of programs.
    Program,
    /// `ld.so.conf`, a part of it, or `ld.so.preload`.
    LoaderText(String),
    LoaderCache(Vec<(String, String)>),
}

/// An ELF file or bare device code. Its path is filled in when layers are merged.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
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
    allowance: &Allowance,
) -> io::Result<Option<FileFacts>> {
    let mut window = Window::new(reader, size, scratch);
    let facts = match archive::format_of(path, &mut window)? {
        Some(format) => {
            let own = read_launcher(path, &mut window)?;
            archive::read(format, own, &mut window, allowance)?
        }
        None => read_window(path, &mut window)?,
    };
    Ok(facts.map(FileFacts::compacted))
}

/// What an archive is to whoever starts it.
fn read_launcher(path: &str, window: &mut Window) -> io::Result<Option<FileFacts>> {
    let size = window.size;
    let start = window.fill(START_BYTES)?;
    if let Some(program) = elf::extent::plain_program(start, size) {
        return Ok(Some(FileFacts::Binary(Box::new(program))));
    }
    if let Some(kind) = script::kind_of(path, size, start) {
        return Ok(Some(script::parse(kind, path, None)));
    }
    Ok(places::is_program_dir(path::parent(path)).then_some(FileFacts::Program))
}

fn read_window(path: &str, window: &mut Window) -> io::Result<Option<FileFacts>> {
    let size = window.size;
    let start = window.fill(START_BYTES)?;
    if is_code(path, start) {
        let declared_size = elf::extent::declared_size(window.fill(elf::START_BYTES)?);
        let facts = read_code(path, window)?;
        return Ok(facts.map(|it| archive::with_appended_data(it, declared_size)));
    }
    if let Some(kind) = script::kind_of(path, size, start) {
        return script::read(kind, path, window).map(Some);
    }
    if places::is_program_dir(path::parent(path)) {
        return Ok(Some(FileFacts::Program));
    }

    if path == ldso::CACHE {
        return read_loader_cache(window).map(Some);
    }
    if size > limits::METADATA_BYTES {
        return Ok(None);
    }
    read_metadata(path, window)
}

pub(crate) fn is_code(path: &str, start: &[u8]) -> bool {
    start.starts_with(&elf::MAGIC) || start.starts_with(&fatbin::MAGIC) || ptx::is_file(path)
}

/// For a file that [`is_code`] accepts.
pub(crate) fn read_code(path: &str, window: &mut Window) -> io::Result<Option<BinaryFacts>> {
    let start = window.fill(START_BYTES)?;
    if start.starts_with(&elf::MAGIC) {
        elf::read(path::name(path), window)
    } else if start.starts_with(&fatbin::MAGIC) {
        bare_fatbin(window).map(Some)
    } else {
        bare_ptx(window)
    }
}

/// One that is too large is an error, since libraries would seem to be missing without it.
fn read_loader_cache(window: &mut Window) -> io::Result<FileFacts> {
    let fact_bytes = limits::METADATA_FACT_BYTES as u64;
    let limit = limits::METADATA_BYTES.min(window.room().saturating_sub(fact_bytes));
    if window.size <= limit
        && let Some(bytes) = window.read_all(window.size + fact_bytes)?
    {
        let entries = ldso::parse_cache(bytes).map_err(io::Error::other)?;
        return Ok(FileFacts::LoaderCache(entries));
    }
    Err(Error::limit_in_stream("bytes in ld.so.cache", limit))
}

fn read_metadata(path: &str, window: &mut Window) -> io::Result<Option<FileFacts>> {
    // A string of JSON is copied if it has escapes.
    let needed = 2 * window.size + limits::METADATA_FACT_BYTES as u64;
    if let Some(parse) = packages::parser_for(path) {
        let metadata = window.read_all(needed)?.and_then(parse);
        return Ok(metadata.map(Box::new).map(FileFacts::Package));
    }
    if ldso::is_text(path) && window.size <= limits::LOADER_TEXT_BYTES {
        let text = window.read_all(needed)?.map(names::text);
        return Ok(text.map(|text| FileFacts::LoaderText(text.into_owned())));
    }
    Ok(None)
}

fn bare_fatbin(window: &mut Window) -> io::Result<BinaryFacts> {
    window.keep(Vec::new(), elf::parsed_bytes(window.size));
    let containers = fatbin::find(window, |_, _, _| {})?;
    let is_damaged = containers.over_limit || !containers.broken.is_empty();
    let binary = Binary {
        kind: BinaryKind::Kernels,
        size: window.size,
        damage: is_damaged.then(|| fatbin::BROKEN_HEADERS.to_owned()),
        cubin_toolkit: containers.toolkit,
        kernels: containers.into_sets(|_| Section::Main),
        ..Binary::default()
    };
    Ok(BinaryFacts::of_device_code(binary))
}

fn bare_ptx(window: &mut Window) -> io::Result<Option<BinaryFacts>> {
    let start = window.fill(ptx::FILE_START_BYTES)?;
    let Some(entry) = ptx::of_module(&start[..start.len().min(ptx::FILE_START_BYTES)]) else {
        return Ok(None);
    };
    Ok(Some(BinaryFacts::of_device_code(Binary {
        kind: BinaryKind::Kernels,
        size: window.size,
        text_ptx: [entry].into(),
        ..Binary::default()
    })))
}

impl BinaryFacts {
    /// For a bare cubin, fatbin or PTX file.
    pub(crate) fn of_device_code(binary: Binary) -> Self {
        Self {
            machine: None,
            binary,
            symbols: Symbols::default(),
            names_driver: false,
        }
    }

    pub(crate) fn weight(&self) -> usize {
        /// With the first node of its entries.
        const SET_BYTES: usize = 256;
        const ENTRY_BYTES: usize = 32;
        /// Its places in the indexes by which a report finds what links what.
        const INDEXED_NAME_BYTES: usize = 32;
        let binary = &self.binary;
        let sets = binary.kernels.iter();
        let kernels: usize = sets
            .map(|set| SET_BYTES + ENTRY_BYTES * set.entries.len())
            .sum();
        let texts = [
            &binary.soname,
            &binary.rpath,
            &binary.runpath,
            &binary.damage,
        ];
        let branches = binary.compat.as_ref().map(|it| &it.host_branches[..]);
        size_of::<Self>()
            + weight::of_texts(binary.needed.iter().chain(texts.into_iter().flatten()))
            + INDEXED_NAME_BYTES * binary.needed.len()
            + branches.map_or(0, size_of_val)
            + kernels
            + weight::of_set(&binary.opens)
            + weight::of_set(&binary.driver_imports)
            + SET_BYTES * usize::from(!binary.compiler_calls.is_empty())
            + SET_BYTES * binary.text_ptx.len().div_ceil(SET_BYTES / ENTRY_BYTES)
            + self.symbols.weight()
    }
}

impl FileFacts {
    /// Without what the file holds as an archive.
    pub(crate) fn own(&self) -> Option<&Self> {
        match self {
            Self::Archive(archive) => archive.own.as_ref(),
            _ => Some(self),
        }
    }

    /// Whether it serves only to follow a start, so that an image can be judged without it.
    pub(crate) fn is_software(&self) -> bool {
        matches!(
            self,
            Self::Script(_) | Self::LibraryModule(_) | Self::Setting(_) | Self::Program
        )
    }

    /// What a script does to a start, which still raises doubts where the start is not followed.
    pub(crate) fn effects_alone(&self) -> Option<Self> {
        let summary = self.summary()?;
        Some(Self::Effects(Box::new(summary.clone())))
    }

    /// Of a script that has effects, or calls others.
    pub(crate) fn summary(&self) -> Option<&Summary> {
        let summary = match self {
            Self::Script(script) => &script.summary,
            Self::Effects(summary) => summary,
            _ => return None,
        };
        (*summary != Summary::default()).then_some(summary)
    }

    /// Lists that have grown have spare room, which weights do not count. A copy has none.
    pub(crate) fn compacted(self) -> Self {
        match self {
            Self::LibraryModule(_) | Self::Program => self,
            _ => self.clone(),
        }
    }

    /// Hard links share their facts, as conda's packages do with its cache. But a report works on each name of a binary.
    pub(crate) fn weight_of_another_name(&self) -> usize {
        if self.is_software() { 0 } else { self.weight() }
    }

    /// Of [compacted](Self::compacted) facts that are shared.
    pub(crate) fn weight(&self) -> usize {
        const SHARE_COUNTS_BYTES: usize = 2 * size_of::<usize>();
        let contents = match self {
            Self::Binary(facts) => facts.weight(),
            Self::Archive(archive) => archive.weight(),
            Self::Package(metadata) => metadata.weight(),
            Self::Script(script) => script.weight(),
            Self::Effects(summary) => summary.weight(),
            Self::LibraryModule(module) => module.weight(),
            Self::Setting(setting) => weight::of_texts(setting.texts()),
            Self::Program => 0,
            Self::LoaderText(text) => weight::of_block(text.len()),
            Self::LoaderCache(entries) => {
                weight::of_texts(entries.iter().flat_map(|(name, path)| [name, path]))
            }
        };
        weight::of_block(SHARE_COUNTS_BYTES + size_of::<Self>()) + contents
    }
}
