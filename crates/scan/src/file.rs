//! Decides what a file is, and reads its facts.

use crate::{
    elf::{self, Symbols},
    fatbin, ldso, limits,
    packages::{self, Metadata},
    script::{self, Script},
    window::{Scratch, Window},
};
use cudafit_facts::{Binary, BinaryKind, Section, path};
use serde::{Deserialize, Serialize};
use std::io::{self, Read};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum FileFacts {
    #[serde(rename = "Code")]
    Binary(Box<BinaryFacts>),
    Package(Metadata),
    Script(Script),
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
}

/// `None` for the great majority of files, which say nothing. Those may be left partly unread.
pub(crate) fn read(
    path: &str,
    size: u64,
    reader: &mut dyn Read,
    scratch: &mut Scratch,
) -> io::Result<Option<FileFacts>> {
    let mut window = Window::new(reader, size, scratch);
    let start = window.fill(128)?;
    let is_script = script::is_candidate(path, start);
    Ok(if start.starts_with(&elf::MAGIC) {
        elf::read(path::name(path), &mut window)?.map(|code| FileFacts::Binary(Box::new(code)))
    } else if start.starts_with(&fatbin::MAGIC) {
        Some(FileFacts::Binary(Box::new(bare_fatbin(&mut window)?)))
    } else if size > limits::METADATA_BYTES {
        None
    } else if let Some(parse) = packages::parser_for(path) {
        parse(&window.read_all()?).map(FileFacts::Package)
    } else if path == ldso::CACHE {
        Some(FileFacts::LoaderCache(ldso::parse_cache(
            &window.read_all()?,
        )))
    } else if size > limits::SCRIPT_BYTES {
        None
    } else if ldso::is_text(path) {
        Some(FileFacts::LoaderText(
            String::from_utf8_lossy(&window.read_all()?).into_owned(),
        ))
    } else if is_script {
        script::parse(path, window.fill(size as usize)?).map(FileFacts::Script)
    } else {
        None
    })
}

fn bare_fatbin(window: &mut Window) -> io::Result<BinaryFacts> {
    let containers = fatbin::find(window, |_, _, _| {})?;
    let is_damaged = containers.over_limit || !containers.broken.is_empty();
    let binary = Binary {
        kind: BinaryKind::Kernels,
        size: window.size,
        damage: is_damaged.then(|| "its fatbin headers make no sense".to_owned()),
        kernels: containers.into_sets(|_| Section::Main),
        ..Binary::default()
    };
    Ok(BinaryFacts {
        machine: None,
        binary,
        symbols: Symbols::default(),
    })
}

impl FileFacts {
    /// Roughly the memory that it takes.
    pub(crate) fn weight(&self) -> usize {
        fn texts<'a>(items: impl IntoIterator<Item = &'a String>) -> usize {
            items.into_iter().map(|item| item.len() + 32).sum()
        }
        size_of::<Self>()
            + match self {
                Self::Binary(code) => {
                    let Binary {
                        needed,
                        soname,
                        rpath,
                        runpath,
                        kernels,
                        ..
                    } = &code.binary;
                    let kernels: usize =
                        kernels.iter().map(|set| 64 + 32 * set.entries.len()).sum();
                    size_of::<BinaryFacts>()
                        + texts(needed.iter().chain(soname).chain(rpath).chain(runpath))
                        + kernels
                        + code.symbols.weight()
                }
                Self::Package(metadata) => texts(metadata.texts()),
                Self::Script(script) => texts(&script.calls),
                Self::LoaderText(text) => text.len(),
                Self::LoaderCache(entries) => {
                    texts(entries.iter().flat_map(|(name, path)| [name, path]))
                }
            }
    }
}
