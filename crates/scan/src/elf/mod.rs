//! Reads an ELF file in one pass.
//!
//! Section headers come after the device code, and patchelf moves the dynamic tables to the very end,
//! so the pass records what it meets and keeps a few ranges. The file is understood once it has ended.

mod dynamic;
mod markers;
mod symbols;

pub(crate) use symbols::Symbols;

use crate::{
    fatbin::{self, Containers},
    file::BinaryFacts,
    limits,
    window::{Kept, Window},
};
use cudafit_facts::{Binary, BinaryKind, KernelSet, Section, libraries};
use markers::Markers;
use object::{
    LittleEndian as LE,
    elf::{self, FileHeader64, ProgramHeader64},
    read::elf::{FileHeader, ProgramHeader, SectionHeader},
};
use std::{io, ops::Range};

type Header = FileHeader64<LE>;
type Segment = ProgramHeader64<LE>;

/// 64-bit and little-endian, as on every machine that runs CUDA.
pub(crate) const MAGIC: [u8; 6] = *b"\x7fELF\x02\x01";

const EM_CUDA: u16 = 190;

/// The most that is kept of any one table whose place the headers give.
const TABLE_BYTES: u64 = 1 << 20;

pub(crate) fn read(name: &str, window: &mut Window) -> io::Result<Option<BinaryFacts>> {
    let size = window.size;
    let start = window.fill(64 << 10)?;
    let Ok(&header) = Header::parse(start) else {
        return Ok(None);
    };
    let segments = header
        .program_headers(LE, start)
        .unwrap_or_default()
        .to_vec();
    let machine = header.e_machine(LE).0;
    if header.e_type(LE) == elf::ET_CORE {
        return Ok(None);
    }
    window.keep(ranges_to_keep(&header, &segments, size));

    let mut binary = Binary {
        size,
        ..Binary::default()
    };
    if machine == EM_CUDA {
        window.skip(size)?;
        let entries = [fatbin::cubin::entry(&header, window.kept())].into();
        binary.kind = BinaryKind::Kernels;
        binary.kernels = vec![KernelSet {
            entries,
            containers: 1,
            bytes: size,
            ..KernelSet::default()
        }];
        return Ok(Some(BinaryFacts {
            machine: None,
            binary,
            symbols: Symbols::default(),
        }));
    }

    let is_x86 = header.e_machine(LE) == elf::EM_X86_64;
    let executable = segments
        .iter()
        .filter(|segment| is_x86 && is_executable(segment))
        .map(|segment| span(segment.file_range(LE)));
    let mut markers = Markers::new(executable.take(8).collect(), libraries::is_compiler(name));
    let containers = fatbin::find(window, |offset, length, bytes| {
        markers.observe(offset, length, bytes)
    })?;

    let kept = window.kept();
    // patchelf may have moved the program headers too.
    let segments = header.program_headers(LE, kept).unwrap_or_default();
    dynamic::read(&header, segments, kept, name, &mut binary);
    binary.runtime = markers.runtime(&binary, name);
    binary.compiler = markers.compiler;
    (binary.kernels, binary.damage) = place(containers, &header, kept);
    let is_cut = segments.iter().any(|segment| {
        segment.p_type(LE) == elf::PT_LOAD && span(segment.file_range(LE)).end > size
    });
    if header.e_shoff(LE) > size || is_cut {
        binary.damage = Some("it is shorter than its headers say".to_owned());
        binary.size = size.max(header.e_shoff(LE));
    }
    if header.e_type(LE) == elf::ET_REL {
        // An object file is loaded only by programs that know of it, as a bare cubin is.
        binary.kind = BinaryKind::Kernels;
        if binary.kernels.is_empty() {
            return Ok(None);
        }
    }
    let symbols = symbols::read(&header, kept, &binary, name).unwrap_or_default();
    Ok(Some(BinaryFacts {
        machine: Some(machine),
        binary,
        symbols,
    }))
}

fn span((offset, length): (u64, u64)) -> Range<u64> {
    offset..offset.saturating_add(length)
}

fn is_executable(segment: &Segment) -> bool {
    segment.p_type(LE) == elf::PT_LOAD && segment.p_flags(LE).0 & elf::PF_X.0 != 0
}

fn ranges_to_keep(header: &Header, segments: &[Segment], size: u64) -> Vec<Range<u64>> {
    // Linkers put the dynamic tables before the code.
    let code_start = segments
        .iter()
        .filter(|segment| is_executable(segment))
        .map(|segment| segment.p_offset(LE))
        .min();
    let head = code_start
        .filter(|start| *start > 0)
        .unwrap_or(size)
        .clamp(4096, limits::ELF_HEAD_BYTES);
    let mut ranges = Vec::from_iter(std::iter::once(0..head));

    let tables = segments
        .iter()
        .filter(|segment| matches!(segment.p_type(LE), elf::PT_DYNAMIC | elf::PT_NOTE));
    ranges.extend(
        tables
            .take(8)
            .map(|segment| span((segment.p_offset(LE), segment.p_filesz(LE).min(TABLE_BYTES)))),
    );

    // The names of the sections lie just before their headers.
    let sections = header.e_shoff(LE);
    ranges.push(sections.saturating_sub(TABLE_BYTES / 4)..sections.saturating_add(4 * TABLE_BYTES));

    // patchelf appends segments after what was the last one, which is the first writable one or follows it.
    let loads = segments
        .iter()
        .filter(|segment| segment.p_type(LE) == elf::PT_LOAD);
    let appended = loads
        .skip_while(|segment| segment.p_flags(LE).0 & elf::PF_W.0 == 0)
        .skip(1)
        .map(|segment| segment.p_offset(LE));
    let tail_start = if segments.is_empty() {
        Some(0)
    } else {
        appended.min()
    };
    ranges.extend(
        tail_start.map(|start| start.max(size.saturating_sub(limits::ELF_TAIL_BYTES))..size),
    );
    ranges
}

/// Assigns containers to sections, and says so if `.nv_fatbin` was not understood whole.
fn place(containers: Containers, header: &Header, kept: Kept) -> (Vec<KernelSet>, Option<String>) {
    let sections = header.sections(LE, kept).ok().filter(|sections| {
        sections
            .iter()
            .any(|s| sections.section_name(LE, s).is_ok_and(|n| !n.is_empty()))
    });
    let find = |name: &str| {
        Some(span(
            sections
                .as_ref()?
                .section_by_name(LE, name.as_bytes())?
                .1
                .file_range(LE)?,
        ))
    };
    let (main, relocatable) = (find(".nv_fatbin"), find("__nv_relfatbin"));
    let is_unread = |range: &Range<u64>| {
        let (length, covered) = (range.end - range.start, containers.coverage(range));
        // Linkers may pad between containers.
        length.saturating_sub(covered) > (length / 2).max(4096)
            || (covered == 0 && length > 0)
            || containers.broken.iter().any(|at| range.contains(at))
    };
    let damage = if containers.over_limit {
        Some("it has more fatbin containers than the limit")
    } else {
        main.as_ref()
            .is_some_and(is_unread)
            .then_some("its fatbin headers make no sense")
    };
    let holds = |range: &Option<Range<u64>>, offset| {
        range.as_ref().is_some_and(|range| range.contains(&offset))
    };
    let sets = containers.into_sets(|offset| match sections {
        // A file stripped of its section names still registers its kernels.
        None => Section::Main,
        Some(_) if holds(&main, offset) => Section::Main,
        Some(_) if holds(&relocatable, offset) => Section::Relocatable,
        Some(_) => Section::Other,
    });
    (sets, damage.map(str::to_owned))
}
