//! Chooses the parts of an ELF file to keep while it streams by: those where its tables can lie.

use super::{Header, Segment, is_executable, is_loaded, span};
use crate::limits;
use object::{
    LittleEndian as LE, elf,
    read::elf::{FileHeader, ProgramHeader},
};
use std::ops::Range;

/// One page, which holds the headers.
const MIN_HEAD_BYTES: u64 = 4096;

/// Of the dynamic segment and the notes. Real files have up to four, of a few kilobytes.
const MAX_TABLES: usize = 8;
const TABLE_BYTES: u64 = 1 << 20;

const SECTION_NAMES_BYTES: u64 = 256 << 10;

/// As many section headers as an ELF header can count.
const SECTION_HEADERS_BYTES: u64 = 4 << 20;

/// So much of a file that starts with code is kept wherever its entry point lies, which makes most files whole.
const MIN_MIXED_HEAD_BYTES: u64 = 8 << 20;

/// Together they hold no more than `room`, of which the tail gets a third at most. Only beside a large zstd window is
/// that less than their own limits.
pub(super) fn to_keep(
    header: &Header,
    segments: &[Segment],
    size: u64,
    room: u64,
) -> Vec<Range<u64>> {
    let mut ranges = vec![section_table(header)];
    ranges.extend(dynamic_and_notes(segments));
    ranges.extend(tail(segments, size, limits::ELF_TAIL_BYTES.min(room / 3)));
    let others: u64 = ranges
        .iter()
        .map(|it| it.end.min(size).saturating_sub(it.start))
        .sum();
    let most = limits::ELF_HEAD_BYTES.min(room.saturating_sub(others));
    ranges.push(
        0..head_end(header, segments, size)
            .min(most)
            .max(MIN_HEAD_BYTES),
    );
    ranges
}

/// Linkers put the dynamic symbols and their names before the code.
fn head_end(header: &Header, segments: &[Segment], size: u64) -> u64 {
    let code = segments.iter().filter(|segment| is_executable(segment));
    match code.map(|segment| segment.p_offset(LE)).min() {
        // The first segment holds the tables and the code alike.
        None | Some(0) => match entry_point(header, segments) {
            Some(offset) => offset.max(MIN_MIXED_HEAD_BYTES),
            None => size,
        },
        Some(code_start) => code_start,
    }
}

/// Where in the file it lies, if one segment holds all that is read-only. NVIDIA's libraries are linked so, with the
/// start of their code as the entry point. Go's linker has the tables in a second such segment, after the code.
fn entry_point(header: &Header, segments: &[Segment]) -> Option<u64> {
    let mut loaded = segments.iter().filter(|segment| is_loaded(segment));
    let first = loaded.next()?;
    let offset = header.e_entry(LE).checked_sub(first.p_vaddr(LE))?;
    let is_in_first = first.p_offset(LE) == 0 && (1..first.p_filesz(LE)).contains(&offset);
    (is_in_first && is_writable(loaded.next()?)).then_some(offset)
}

fn is_writable(segment: &Segment) -> bool {
    segment.p_flags(LE).0 & elf::PF_W.0 != 0
}

/// The names of the sections lie just before their headers.
fn section_table(header: &Header) -> Range<u64> {
    let headers = header.e_shoff(LE);
    headers.saturating_sub(SECTION_NAMES_BYTES)..headers.saturating_add(SECTION_HEADERS_BYTES)
}

fn dynamic_and_notes(segments: &[Segment]) -> impl Iterator<Item = Range<u64>> {
    segments
        .iter()
        .filter(|segment| matches!(segment.p_type(LE), elf::PT_DYNAMIC | elf::PT_NOTE))
        .take(MAX_TABLES)
        .map(|segment| span((segment.p_offset(LE), segment.p_filesz(LE).min(TABLE_BYTES))))
}

/// What patchelf may have appended.
fn tail(segments: &[Segment], size: u64, most: u64) -> Option<Range<u64>> {
    let earliest = size.saturating_sub(most);
    // The program headers were not at the start, so nothing says where it begins.
    if segments.is_empty() {
        return Some(earliest..size);
    }
    // It appends segments after what was the last one, which is the first writable one or follows it.
    let appended = segments
        .iter()
        .filter(|segment| is_loaded(segment))
        .skip_while(|segment| !is_writable(segment))
        .skip(1);
    let start = appended.map(|segment| segment.p_offset(LE)).min()?;
    Some(start.max(earliest)..size)
}
