//! Reads the target of a bare cubin, which is an ELF file for the GPU.

use cudafit_facts::{Compression, Entry, EntryKind, Suffix, Target};
use object::{
    LittleEndian as LE,
    elf::FileHeader64,
    read::elf::{FileHeader, SectionHeader},
};

/// `EI_OSABI` of the layout that toolkits up to 12.9 use for sm_90 and older.
const OS_ABI_7: u8 = 0x33;
const EXACT_IN_ABI_7: u32 = 0x800;
const EXACT_IN_ABI_8: u32 = 0x8;

/// From CUDA 13 the `a` suffix is this record in `.nv.compat`, and no longer a flag.
const EXACT_RECORD: [u8; 4] = [2, 9, 1, 0];

pub(crate) fn entry<'a>(header: &FileHeader64<LE>, data: impl object::ReadRef<'a>) -> Entry {
    let section = |name: &str| {
        let (_, section) = header
            .sections(LE, data)
            .ok()?
            .section_by_name(LE, name.as_bytes())?;
        section.data(LE, data).ok()
    };
    let flags = header.e_flags(LE).0;
    let (sm, is_exact) = if header.e_ident.os_abi.0 == OS_ABI_7 {
        (flags & 0xff, flags & EXACT_IN_ABI_7 != 0)
    } else {
        let recorded = section(".nv.compat")
            .is_some_and(|records| records.as_chunks().0.contains(&EXACT_RECORD));
        (flags >> 8 & 0xff, flags & EXACT_IN_ABI_8 != 0 || recorded)
    };
    // Only the compiler's recorded command line shows the `f` suffix.
    let is_family = || {
        section(".note.nv.tkinfo").is_some_and(|note| {
            memchr::memmem::find(note, format!("sm_{sm}f").as_bytes()).is_some()
        })
    };
    let suffix = match is_exact {
        true => Suffix::Exact,
        false if is_family() => Suffix::Family,
        false => Suffix::None,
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
