//! What the loader reads from an ELF file: its name, its needs and its search paths.

use super::{Header, Segment, is_loaded, span};
use crate::{names, window::Kept};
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

/// The search for a note is bounded, since each segment may claim the same bytes.
const MAX_NOTE_SEGMENTS: usize = 64;
const MAX_NOTE_BYTES: u64 = 64 << 10;

pub(super) fn read(
    header: &Header,
    segments: &[Segment],
    kept: Kept,
    file_name: &str,
    binary: &mut Binary,
) {
    let table = DynamicTable::of(segments, kept);
    binary.soname = table.strings(elf::DT_SONAME, MAX_NAME).next();
    // Without its search paths, a file's needs would lead to other copies than the loader finds, or to none.
    if table.has_its_search_paths() {
        binary.needed = table.strings(elf::DT_NEEDED, MAX_NAME).collect();
        binary.rpath = table.strings(elf::DT_RPATH, MAX_SEARCH_PATH).next();
        binary.runpath = table.strings(elf::DT_RUNPATH, MAX_SEARCH_PATH).next();
    }
    binary.binds_lazily = !table.binds_now();
    binary.compat = segments
        .iter()
        .take(MAX_NOTE_SEGMENTS)
        .find_map(|segment| compat_note(segment, kept));
    if header.e_type(LE) == elf::ET_EXEC
        || table.is_pie()
        || (has_interpreter(segments) && !file_name.contains(".so"))
    {
        binary.kind = BinaryKind::Program;
    }
}

struct DynamicTable<'a> {
    entries: &'a [elf::Dyn64<LE>],
    /// Where in the file its strings start.
    strings_offset: Option<u64>,
    kept: Kept<'a>,
}

impl<'a> DynamicTable<'a> {
    fn of(segments: &[Segment], kept: Kept<'a>) -> Self {
        let entries = segments
            .iter()
            .find_map(|segment| segment.dynamic(LE, kept).ok()?)
            .unwrap_or_default();
        let address = values(entries, elf::DT_STRTAB).next();
        Self {
            entries,
            strings_offset: address.and_then(|address| file_offset(segments, address)),
            kept,
        }
    }

    /// Leaves out those that are longer than `limit`, or lie in a part of the file that was not kept.
    fn strings(&self, tag: elf::DynamicTag, limit: usize) -> impl Iterator<Item = String> {
        values(self.entries, tag)
            .take(MAX_NEEDED)
            .filter_map(move |at| self.string_at(at, limit))
    }

    fn has_its_search_paths(&self) -> bool {
        [elf::DT_RPATH, elf::DT_RUNPATH]
            .into_iter()
            .filter_map(|tag| values(self.entries, tag).next())
            .all(|at| self.string_at(at, MAX_SEARCH_PATH).is_some())
    }

    fn string_at(&self, at: u64, limit: usize) -> Option<String> {
        let offset = self.strings_offset?.checked_add(at)?;
        let bytes = self.kept.string(offset, limit)?;
        Some(names::text(bytes).into_owned())
    }

    fn binds_now(&self) -> bool {
        let has = |tag, flag| values(self.entries, tag).any(|flags| flags & flag != 0);
        values(self.entries, elf::DT_BIND_NOW).next().is_some()
            || has(elf::DT_FLAGS, elf::DF_BIND_NOW.0)
            || has(elf::DT_FLAGS_1, elf::DF_1_NOW.0)
    }

    fn is_pie(&self) -> bool {
        values(self.entries, elf::DT_FLAGS_1).any(|flags| flags & elf::DF_1_PIE.0 != 0)
    }
}

fn values(entries: &[elf::Dyn64<LE>], tag: elf::DynamicTag) -> impl Iterator<Item = u64> {
    entries
        .iter()
        .take_while(|entry| entry.tag(LE) != elf::DT_NULL)
        .filter(move |entry| entry.tag(LE) == tag)
        .map(|entry| entry.val(LE))
}

/// Where in the file the byte lies that is loaded at `address`.
fn file_offset(segments: &[Segment], address: u64) -> Option<u64> {
    let segment = segments.iter().find(|segment| {
        is_loaded(segment) && span((segment.p_vaddr(LE), segment.p_filesz(LE))).contains(&address)
    })?;
    segment
        .p_offset(LE)
        .checked_add(address - segment.p_vaddr(LE))
}

pub(super) fn has_interpreter(segments: &[Segment]) -> bool {
    segments
        .iter()
        .any(|segment| segment.p_type(LE) == elf::PT_INTERP)
}

/// A forward-compatibility `libcuda` describes itself in JSON, in `.note.cuda.fwd_compatibility`.
fn compat_note(segment: &Segment, kept: Kept) -> Option<CompatNote> {
    if segment.p_filesz(LE) > MAX_NOTE_BYTES {
        return None;
    }
    let notes = segment.notes(LE, kept).ok()??;
    notes
        .map_while(Result::ok)
        .filter(|note| note.name().starts_with(b"NVIDIA"))
        .find_map(|note| parse_compat_note(note.desc()))
}

fn parse_compat_note(description: &[u8]) -> Option<CompatNote> {
    #[derive(Deserialize)]
    struct Note {
        #[serde(rename = "CUDA version", alias = "CUDA Version")]
        cuda: Option<String>,
        #[serde(alias = "Driver")]
        driver: Vec<u16>,
    }
    let json = description.split(|byte| *byte == 0).next()?;
    let note: Note = serde_json::from_slice(json).ok()?;
    Some(CompatNote {
        cuda: note.cuda.and_then(|cuda| cuda.parse().ok()),
        host_branches: note.driver,
    })
}
