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

pub(super) fn to_keep(header: &Header, segments: &[Segment], size: u64) -> Vec<Range<u64>> {
    let mut ranges = vec![head(segments, size), section_table(header)];
    ranges.extend(dynamic_and_notes(segments));
    ranges.extend(tail(segments, size));
    ranges
}

/// Linkers put the dynamic symbols and their names before the code.
fn head(segments: &[Segment], size: u64) -> Range<u64> {
    let code = segments.iter().filter(|segment| is_executable(segment));
    let end = match code.map(|segment| segment.p_offset(LE)).min() {
        // The first segment holds the tables and the code alike.
        None | Some(0) => size,
        Some(code_start) => code_start,
    };
    0..end.clamp(MIN_HEAD_BYTES, limits::ELF_HEAD_BYTES)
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
fn tail(segments: &[Segment], size: u64) -> Option<Range<u64>> {
    let earliest = size.saturating_sub(limits::ELF_TAIL_BYTES);
    // The program headers were not at the start, so nothing says where it begins.
    if segments.is_empty() {
        return Some(earliest..size);
    }
    // It appends segments after what was the last one, which is the first writable one or follows it.
    let appended = segments
        .iter()
        .filter(|segment| is_loaded(segment))
        .skip_while(|segment| segment.p_flags(LE).0 & elf::PF_W.0 == 0)
        .skip(1);
    let start = appended.map(|segment| segment.p_offset(LE)).min()?;
    Some(start.max(earliest)..size)
}
