//! What the first bytes of an ELF file say of where it ends.

use super::{Header, START_BYTES, Segment, dynamic, span};
use crate::file::BinaryFacts;
use cudafit_facts::{Binary, BinaryKind};
use object::{
    LittleEndian as LE,
    read::elf::{FileHeader, ProgramHeader},
};

/// There are none if patchelf has moved the program headers.
fn segments<'a>(header: &Header, start: &'a [u8]) -> &'a [Segment] {
    let start = &start[..start.len().min(START_BYTES)];
    header.program_headers(LE, start).unwrap_or_default()
}

fn end_of(segments: &[Segment]) -> u64 {
    let ends = segments.iter().map(|it| span(it.file_range(LE)).end);
    ends.max().unwrap_or(0)
}

/// The end of its segments. `None` unless the loader starts it.
pub(crate) fn end_of_program(start: &[u8]) -> Option<u64> {
    let segments = segments(Header::parse(start).ok()?, start);
    dynamic::has_interpreter(segments).then(|| end_of(segments))
}

/// Linkers write the section headers last, and patchelf appends segments.
pub(crate) fn declared_size(start: &[u8]) -> Option<u64> {
    let header = Header::parse(start).ok()?;
    let section_bytes = u64::from(header.e_shnum(LE)) * u64::from(header.e_shentsize(LE));
    let program_bytes = u64::from(header.e_phnum(LE)) * u64::from(header.e_phentsize(LE));
    let sections = span((header.e_shoff(LE), section_bytes));
    let programs = span((header.e_phoff(LE), program_bytes));
    Some(
        end_of(segments(header, start))
            .max(sections.end)
            .max(programs.end),
    )
}

/// For a bootloader, of which only the kind matters.
pub(crate) fn plain_program(start: &[u8], size: u64) -> Option<BinaryFacts> {
    let mut facts = BinaryFacts::of_device_code(Binary {
        kind: BinaryKind::Program,
        size,
        ..Binary::default()
    });
    facts.machine = Some(Header::parse(start).ok()?.e_machine(LE).0);
    Some(facts)
}
