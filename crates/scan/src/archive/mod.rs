//! Reads the native libraries inside JARs, zip applications and one-file bundles, as the file streams by.

mod allowance;
mod members;
mod pyinstaller;
mod zip;

pub(crate) use allowance::Allowance;

use crate::{
    elf,
    file::{BinaryFacts, FileFacts},
    memory::weight,
    window::Window,
};
use cudafit_facts::{BinaryKind, path, relevance};
use members::Members;
use serde::{Deserialize, Serialize};
use std::io;

/// Less than this after the end of a program is a signature or the like.
const MIN_PAYLOAD_BYTES: u64 = 1 << 20;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct ArchiveFacts {
    /// What the file is besides, as a script or a program.
    pub(crate) own: Option<FileFacts>,
    /// Each with its path in the archive.
    pub(crate) members: Vec<(String, BinaryFacts)>,
    /// Why it may have more.
    pub(crate) unopened: Option<String>,
}

#[derive(Clone, Copy)]
pub(crate) enum Format {
    /// After a launcher of this length.
    Zip {
        offset: u64,
    },
    PyInstaller {
        offset: u64,
    },
}

/// It leaves the window at the start of the file.
pub(crate) fn format_of(file: &str, window: &mut Window) -> io::Result<Option<Format>> {
    let start = window.fill(zip::MAX_LAUNCHER_BYTES)?;
    if start.starts_with(&zip::MEMBER) {
        // Checkpoints, documents and wheels are zip files too, and nothing is loaded from those.
        let may_be_run = relevance::is_archive(file) || !path::name(file).contains('.');
        return Ok(may_be_run.then_some(Format::Zip { offset: 0 }));
    }
    if start.starts_with(&elf::MAGIC) {
        let offset = pyinstaller::end_of_bootloader(window)?;
        return Ok(offset.map(|offset| Format::PyInstaller { offset }));
    }
    Ok(zip::first_member(file, start).map(|offset| Format::Zip { offset }))
}

/// Only an error of the layer itself is one here. Any other is kept as a fact.
pub(crate) fn read(
    format: Format,
    own: Option<FileFacts>,
    window: &mut Window,
    allowance: &Allowance,
) -> io::Result<Option<FileFacts>> {
    allowance.add_stored(window.size);
    let mut members = Members::new(allowance, window.lender());
    let (Format::Zip { offset } | Format::PyInstaller { offset }) = format;
    window.skip(offset)?;
    let result = match format {
        Format::Zip { .. } => zip::read(window, "", &mut members),
        Format::PyInstaller { .. } => pyinstaller::read(window, &mut members),
    };
    match result {
        Err(error) if window.has_failed => return Err(error),
        Err(error) => members.note_error(&error),
        Ok(()) => {}
    }
    if members.found.is_empty() && members.unopened.is_none() {
        return Ok(own);
    }
    Ok(Some(FileFacts::Archive(Box::new(ArchiveFacts {
        own,
        members: members.found,
        unopened: members.unopened,
    }))))
}

/// For an ELF file whose headers account for this much of it. AppImage, .NET and others append a whole application.
pub(crate) fn with_appended_data(facts: BinaryFacts, declared_size: Option<u64>) -> FileFacts {
    let appended = declared_size.map_or(0, |size| facts.binary.size.saturating_sub(size));
    let is_bundle = facts.binary.kind == BinaryKind::Program && appended >= MIN_PAYLOAD_BYTES;
    let own = FileFacts::Binary(Box::new(facts));
    if !is_bundle {
        return own;
    }
    FileFacts::Archive(Box::new(ArchiveFacts {
        own: Some(own),
        members: Vec::new(),
        unopened: Some("data of an unknown format follows the program".to_owned()),
    }))
}

impl ArchiveFacts {
    pub(crate) fn weight(&self) -> usize {
        let members: usize = self.members.iter().map(members::weight_of).sum();
        size_of::<Self>()
            + self.own.as_ref().map_or(0, FileFacts::weight)
            + members
            + weight::of_texts(&self.unopened)
    }
}
