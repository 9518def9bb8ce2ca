//! Reads an ELF file in one pass.
//!
//! Section headers come after the device code, and patchelf moves the dynamic tables to the very end,
//! so the pass records what it meets and keeps a few ranges. The file is understood once it has ended.

mod dynamic;
pub(crate) mod extent;
mod markers;
mod ranges;
mod sections;
mod strings;
mod symbols;

pub(crate) use strings::{COMPILER_BANNER, banner_version};
pub(crate) use symbols::{Import, Symbols};

use crate::{fatbin, file::BinaryFacts, window::Window};
use cudafit_facts::{Binary, BinaryKind, KernelSet, libraries};
use markers::Markers;
use object::{
    LittleEndian as LE,
    elf::{self, FileHeader64, ProgramHeader64},
    read::elf::{FileHeader, ProgramHeader},
};
use std::{collections::HashSet, io, ops::Range};
use strings::Strings;

type Header = FileHeader64<LE>;
type Segment = ProgramHeader64<LE>;

/// 64-bit and little-endian, as on every machine that runs CUDA.
pub(crate) const MAGIC: [u8; 6] = *b"\x7fELF\x02\x01";

const EM_CUDA: u16 = 190;

/// How far into a file its program headers are looked for, before the pass.
pub(crate) const START_BYTES: usize = 64 << 10;

/// Linkers write one or two, and each costs a comparison for every piece of the file.
const MAX_CODE_SEGMENTS: usize = 8;

pub(crate) fn read(name: &str, window: &mut Window) -> io::Result<Option<BinaryFacts>> {
    let start = window.fill(START_BYTES)?;
    let Ok(&header) = Header::parse(start) else {
        return Ok(None);
    };
    if header.e_type(LE) == elf::ET_CORE {
        return Ok(None);
    }
    let segments = header
        .program_headers(LE, start)
        .unwrap_or_default()
        .to_vec();
    let ranges = ranges::to_keep(&header, &segments, window.size, window.room());
    window.keep(ranges, parsed_bytes(window.size));
    if header.e_machine(LE).0 == EM_CUDA {
        return read_cubin(&header, window).map(Some);
    }
    let markers = Markers::new(x86_code(&header, &segments));
    read_host_file(name, &header, markers, window)
}

/// The most that the containers, symbols and names of a file take while it is read.
pub(crate) fn parsed_bytes(file_size: u64) -> u64 {
    /// They reach their limits at this.
    const MOST: u64 = 12 << 20;
    /// One long name may be shared by any number of 16-byte entries.
    const PER_BYTE: u64 = 256;
    file_size.saturating_mul(PER_BYTE).min(MOST)
}

fn read_cubin(header: &Header, window: &mut Window) -> io::Result<BinaryFacts> {
    let size = window.size;
    window.skip(size)?;
    let set = KernelSet {
        entries: [fatbin::cubin::entry(header, window.kept())].into(),
        containers: 1,
        bytes: size,
        ..KernelSet::default()
    };
    Ok(BinaryFacts::of_device_code(Binary {
        kind: BinaryKind::Kernels,
        size,
        kernels: vec![set],
        cubin_toolkit: fatbin::cubin::toolkit_of_file(header, window.kept()),
        ..Binary::default()
    }))
}

/// A library, a program or an object file.
fn read_host_file(
    name: &str,
    header: &Header,
    mut markers: Markers,
    window: &mut Window,
) -> io::Result<Option<BinaryFacts>> {
    let containers = fatbin::find(window, |offset, length, bytes| {
        markers.observe(offset, length, bytes)
    })?;

    let kept = window.kept();
    // patchelf may have moved the program headers too.
    let segments = header.program_headers(LE, kept).unwrap_or_default();
    let mut binary = Binary {
        size: window.size,
        ..Binary::default()
    };
    dynamic::read(header, segments, kept, name, &mut binary);
    binary.runtime = markers.runtime(&binary, name);
    let names_driver = markers.strings.names_driver;
    add_strings(&mut binary, markers.strings, name);

    let sections = sections::FatbinSections::of(header, kept);
    binary.damage = sections.damage(&containers).map(str::to_owned);
    binary.cubin_toolkit = containers.toolkit;
    binary.kernels = containers.into_sets(|offset| sections.section_at(offset));
    if is_truncated(header, segments, window.size) {
        binary.damage = Some("it is shorter than its headers say".to_owned());
        binary.size = window.size.max(header.e_shoff(LE));
    }
    if header.e_type(LE) == elf::ET_REL {
        // An object file is loaded only by programs that know of it, as a bare cubin is.
        binary.kind = BinaryKind::Kernels;
        if !binary.has_device_code() {
            return Ok(None);
        }
    }
    let symbols = symbols::read(header, kept, &mut binary, name).unwrap_or_default();
    Ok(Some(BinaryFacts {
        machine: Some(header.e_machine(LE).0),
        binary,
        symbols,
        names_driver,
    }))
}

fn add_strings(binary: &mut Binary, strings: Strings, name: &str) {
    let own_name = binary.soname.as_deref().unwrap_or(name);
    if libraries::is_compiler(name) || libraries::is_compiler(own_name) {
        binary.compiler = strings.compiler;
    }
    // Wheel builders rename libraries, and leave the old names among the strings.
    let linked = binary.needed.iter().map(String::as_str).chain([own_name]);
    let linked: HashSet<&str> = linked
        .filter(|it| libraries::is_cuda(it))
        .map(libraries::stem)
        .collect();
    let mut opens = strings.libraries;
    opens.retain(|it| !linked.contains(libraries::stem(it)));
    binary.opens = opens;
    binary.text_ptx = strings.ptx;
    binary.compiler_calls = strings.compiler_calls;
}

/// The file ranges that hold x86-64 instructions.
fn x86_code(header: &Header, segments: &[Segment]) -> Vec<Range<u64>> {
    if header.e_machine(LE) != elf::EM_X86_64 {
        return Vec::new();
    }
    segments
        .iter()
        .filter(|segment| is_executable(segment))
        .take(MAX_CODE_SEGMENTS)
        .map(|segment| span(segment.file_range(LE)))
        .collect()
}

fn is_truncated(header: &Header, segments: &[Segment], size: u64) -> bool {
    let mut loaded = segments.iter().filter(|segment| is_loaded(segment));
    header.e_shoff(LE) > size || loaded.any(|segment| span(segment.file_range(LE)).end > size)
}

fn span((offset, length): (u64, u64)) -> Range<u64> {
    offset..offset.saturating_add(length)
}

fn is_loaded(segment: &Segment) -> bool {
    segment.p_type(LE) == elf::PT_LOAD
}

fn is_executable(segment: &Segment) -> bool {
    is_loaded(segment) && segment.p_flags(LE).0 & elf::PF_X.0 != 0
}
