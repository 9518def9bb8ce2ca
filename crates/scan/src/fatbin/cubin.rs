//! Reads the target of a bare cubin, which is an ELF file for the GPU.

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

pub(crate) fn entry<'a>(header: &FileHeader64<LE>, data: impl ReadRef<'a>) -> Entry {
    let flags = header.e_flags(LE).0;
    let (sm, is_exact) = if header.e_ident.os_abi.0 == OS_ABI_7 {
        (flags & 0xff, flags & EXACT_IN_ABI_7 != 0)
    } else {
        let is_exact = flags & EXACT_IN_ABI_8 != 0 || has_exact_record(header, data);
        (flags >> 8 & 0xff, is_exact)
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

fn has_exact_record<'a>(header: &FileHeader64<LE>, data: impl ReadRef<'a>) -> bool {
    let records = section(header, data, ".nv.compat").unwrap_or_default();
    records.as_chunks().0.contains(&EXACT_RECORD)
}

/// Only the compiler's recorded command line shows the `f` suffix.
fn is_for_family<'a>(header: &FileHeader64<LE>, data: impl ReadRef<'a>, sm: u32) -> bool {
    let Some(note) = section(header, data, ".note.nv.tkinfo") else {
        return false;
    };
    memchr::memmem::find(note, format!("sm_{sm}f").as_bytes()).is_some()
}

fn section<'a>(header: &FileHeader64<LE>, data: impl ReadRef<'a>, name: &str) -> Option<&'a [u8]> {
    let sections = header.sections(LE, data).ok()?;
    let (_, section) = sections.section_by_name(LE, name.as_bytes())?;
    section.data(LE, data).ok()
}
