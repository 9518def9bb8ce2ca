//! Reads the target and the toolkit of a cubin, which is an ELF file for the GPU.

use crate::elf::{COMPILER_BANNER, banner_version};
use cudafit_facts::{Compression, Entry, EntryKind, Suffix, Target};
use object::{
    LittleEndian as LE, ReadRef,
    elf::FileHeader64,
    read::elf::{FileHeader, SectionHeader},
};

/// `EI_OSABI` of the layout that toolkits up to 12.9 use for sm_90 and older.
const OS_ABI_7: u8 = 0x33;
const EXACT_IN_ABI_7: u32 = 0x800;
const EXACT_IN_ABI_8: u32 = 0x8;

/// From CUDA 13 the `a` suffix is this record in `.nv.compat`, and no longer a flag.
const EXACT_RECORD: [u8; 4] = [2, 9, 1, 0];

/// The compiler's banner and command line.
const TOOLKIT_NOTE: &str = ".note.nv.tkinfo";

/// CUDA 12 uses the newer layout only from this target on, and later toolkits use it for all.
const FIRST_SM_OF_ABI_8: u32 = 100;
const ONLY_ABI_8_SINCE: u16 = 13;

fn has_abi_7(header: &FileHeader64<LE>) -> bool {
    header.e_ident.os_abi.0 == OS_ABI_7
}

fn sm(header: &FileHeader64<LE>) -> u32 {
    let flags = header.e_flags(LE).0;
    if has_abi_7(header) {
        flags & 0xff
    } else {
        flags >> 8 & 0xff
    }
}

pub(crate) fn entry<'a>(header: &FileHeader64<LE>, data: impl ReadRef<'a>) -> Entry {
    let flags = header.e_flags(LE).0;
    let sm = sm(header);
    let is_exact = if has_abi_7(header) {
        flags & EXACT_IN_ABI_7 != 0
    } else {
        flags & EXACT_IN_ABI_8 != 0 || has_exact_record(header, data)
    };
    let suffix = if is_exact {
        Suffix::Exact
    } else if is_for_family(header, data, sm) {
        Suffix::Family
    } else {
        Suffix::None
    };
    Entry {
        kind: EntryKind::Cubin,
        target: Target {
            sm: sm as u16,
            suffix,
        },
        compression: Compression::None,
        grouped: false,
    }
}

pub(crate) fn toolkit_of_file<'a>(
    header: &FileHeader64<LE>,
    data: impl ReadRef<'a>,
) -> Option<u16> {
    toolkit(
        header,
        section(header, data, TOOLKIT_NOTE).unwrap_or_default(),
    )
}

/// The note lies among the first bytes of a small cubin.
pub(super) fn toolkit_of_start(start: &[u8]) -> Option<u16> {
    toolkit(FileHeader64::parse(start).ok()?, start)
}

/// Its major version, or the least that it can be.
fn toolkit(header: &FileHeader64<LE>, note: &[u8]) -> Option<u16> {
    if has_abi_7(header) {
        // 129 stands for 12.9.
        return u16::try_from(header.e_version(LE) / 10)
            .ok()
            .filter(|major| *major > 0);
    }
    let banner = memchr::memmem::find(note, COMPILER_BANNER.as_bytes());
    match banner.and_then(|at| banner_version(&note[at..])) {
        Some(version) => Some(version.major),
        None => (sm(header) < FIRST_SM_OF_ABI_8).then_some(ONLY_ABI_8_SINCE),
    }
}

fn has_exact_record<'a>(header: &FileHeader64<LE>, data: impl ReadRef<'a>) -> bool {
    let records = section(header, data, ".nv.compat").unwrap_or_default();
    records.as_chunks().0.contains(&EXACT_RECORD)
}

/// Only the compiler's recorded command line shows the `f` suffix.
fn is_for_family<'a>(header: &FileHeader64<LE>, data: impl ReadRef<'a>, sm: u32) -> bool {
    let Some(note) = section(header, data, TOOLKIT_NOTE) else {
        return false;
    };
    memchr::memmem::find(note, format!("sm_{sm}f").as_bytes()).is_some()
}

fn section<'a>(header: &FileHeader64<LE>, data: impl ReadRef<'a>, name: &str) -> Option<&'a [u8]> {
    let sections = header.sections(LE, data).ok()?;
    let (_, section) = sections.section_by_name(LE, name.as_bytes())?;
    section.data(LE, data).ok()
}
