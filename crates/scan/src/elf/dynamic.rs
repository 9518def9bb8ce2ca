//! What the loader reads from an ELF file: its name, its needs and its search paths.

use super::{Header, Segment, span};
use crate::window::Kept;
use cudafit_facts::{Binary, BinaryKind, CompatNote};
use object::{
    LittleEndian as LE, elf,
    read::elf::{Dyn, FileHeader, ProgramHeader},
};
use serde::Deserialize;

const MAX_NEEDED: usize = 1024;
const MAX_NAME: usize = 1024;

/// Bazel writes search paths of tens of kilobytes.
const MAX_SEARCH_PATH: usize = 64 << 10;

pub(super) fn read(
    header: &Header,
    segments: &[Segment],
    kept: Kept,
    file_name: &str,
    binary: &mut Binary,
) {
    let table = segments
        .iter()
        .find_map(|segment| segment.dynamic(LE, kept).ok()?)
        .unwrap_or_default();
    let values = |tag| {
        table
            .iter()
            .take_while(|entry| entry.tag(LE) != elf::DT_NULL)
            .filter(move |entry| entry.tag(LE) == tag)
            .map(|entry| entry.val(LE))
    };
    let strings = values(elf::DT_STRTAB).next().and_then(|address| {
        let holds = |segment: &&Segment| {
            segment.p_type(LE) == elf::PT_LOAD
                && span((segment.p_vaddr(LE), segment.p_filesz(LE))).contains(&address)
        };
        segments.iter().find(holds).and_then(|segment| {
            segment
                .p_offset(LE)
                .checked_add(address - segment.p_vaddr(LE))
        })
    });
    let texts = |tag, limit| {
        let text = move |at| {
            Some(
                String::from_utf8_lossy(kept.string(strings?.checked_add(at)?, limit)?)
                    .into_owned(),
            )
        };
        values(tag).take(MAX_NEEDED).filter_map(text)
    };
    binary.needed = texts(elf::DT_NEEDED, MAX_NAME).collect();
    binary.soname = texts(elf::DT_SONAME, MAX_NAME).next();
    binary.rpath = texts(elf::DT_RPATH, MAX_SEARCH_PATH).next();
    binary.runpath = texts(elf::DT_RUNPATH, MAX_SEARCH_PATH).next();
    binary.compat = segments
        .iter()
        .take(64)
        .find_map(|segment| compat_note(segment, kept));

    let is_pie = values(elf::DT_FLAGS_1).any(|flags| flags & elf::DF_1_PIE.0 != 0);
    let has_interpreter = segments
        .iter()
        .any(|segment| segment.p_type(LE) == elf::PT_INTERP);
    if header.e_type(LE) == elf::ET_EXEC
        || is_pie
        || (has_interpreter && !file_name.contains(".so"))
    {
        binary.kind = BinaryKind::Program;
    }
}

/// A forward-compatibility `libcuda` describes itself in JSON, in `.note.cuda.fwd_compatibility`.
fn compat_note(segment: &Segment, kept: Kept) -> Option<CompatNote> {
    #[derive(Deserialize)]
    struct Note {
        #[serde(rename = "CUDA version", alias = "CUDA Version")]
        cuda: Option<String>,
        #[serde(alias = "Driver")]
        driver: Vec<u16>,
    }
    const MAX_NOTES: u64 = 64 << 10;
    let notes = segment
        .notes(LE, kept)
        .ok()?
        .filter(|_| segment.p_filesz(LE) <= MAX_NOTES)?;
    notes
        .map_while(Result::ok)
        .filter(|note| note.name().starts_with(b"NVIDIA"))
        .find_map(|note| {
            let note: Note =
                serde_json::from_slice(note.desc().split(|byte| *byte == 0).next()?).ok()?;
            Some(CompatNote {
                cuda: note.cuda.and_then(|cuda| cuda.parse().ok()),
                host_branches: note.driver,
            })
        })
}
