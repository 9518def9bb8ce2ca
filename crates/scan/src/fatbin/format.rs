//! The layout of fatbin headers. NVIDIA does not document it; this is what nvcc 9.2 to 13.5 write.
//!
//! A container is a 16-byte header and then entries. All fields are little-endian.

use cudafit_facts::{Compression, Entry, EntryKind, PtxVersion, Suffix, Target};

/// The magic number 0xBA55ED50, version 1 and the header's size. The size of all entries follows, as a u64.
pub(crate) const MAGIC: [u8; 8] = [0x50, 0xed, 0x55, 0xba, 1, 0, 16, 0];
pub(super) const CONTAINER_HEADER: usize = 16;

pub(super) const MIN_ENTRY_HEADER: usize = 48;

/// The most that is looked into.
pub(super) const SMALL_ENTRY: u64 = 4096;
const MEMBER_HEADER: usize = 64;

// Offsets in an entry's header.
const KIND: usize = 0; // u16
const HEADER_SIZE: usize = 4; // u32; in a group's member, its place in the unpacked payload
const PAYLOAD_SIZE: usize = 8; // u64
const COMPRESSED_SIZE: usize = 16; // u32, 0 if not compressed
const OPTIONS: usize = 20; // u32, the offset of a u32 offset and a u32 length
const VERSION_MINOR: usize = 24; // u16
const VERSION_MAJOR: usize = 26; // u16
const ARCH: usize = 28; // u32
const NAME: usize = 32; // u32 offset, u32 length
const FLAGS: usize = 40; // u64
const UNPACKED_SIZE: usize = 56; // u64, 0 if not compressed

const KIND_PTX: u16 = 1;
const KIND_CUBIN: u16 = 2;
const KIND_LTO: u16 = 8;
const KIND_GROUP: u16 = 0x100;

const FLAG_LZ4: u64 = 0x2000;
const FLAG_ZSTD: u64 = 0x8000;
const FLAG_EXACT: u64 = 0x10_0000;
const FLAG_FAMILY: u64 = 0x20_0000;

pub(super) fn container_size(header: &[u8]) -> Option<u64> {
    EntryHeader(header).u64(MAGIC.len())
}

/// A cubin below this size holds no kernel. Empty ones were mostly under 1,600 bytes, and those with one kernel at
/// least 1,896. From sm_100 the figures are 2,228 and 4,840.
fn least_kernel_bytes(target: Target) -> u64 {
    if target.sm < 100 { 1800 } else { 3000 }
}

/// Whether this is the kernel-free cubin that nvcc adds when it links.
///
/// A small cubin shows whether it has code. Those in groups go by size.
pub(super) fn is_empty(entry: &Entry, unpacked_size: u64, payload: Option<&[u8]>) -> bool {
    if entry.kind != EntryKind::Cubin {
        return false;
    }
    if unpacked_size < least_kernel_bytes(entry.target) {
        return true;
    }
    if entry.grouped || unpacked_size > SMALL_ENTRY {
        return false;
    }
    payload.is_some_and(|payload| lacks_code(payload, entry.compression))
}

fn lacks_code(payload: &[u8], compression: Compression) -> bool {
    let limit = SMALL_ENTRY as usize;
    let cubin = match compression {
        Compression::None => payload.to_vec(),
        Compression::Lz4 => lz4_flex::block::decompress(payload, limit).unwrap_or_default(),
        Compression::Zstd => zstd::bulk::decompress(payload, limit).unwrap_or_default(),
    };
    cubin.starts_with(b"\x7fELF") && memchr::memmem::find(&cubin, b"\0.text").is_none()
}

fn suffix_in(flags: u64) -> Suffix {
    if flags & FLAG_EXACT != 0 {
        Suffix::Exact
    } else if flags & FLAG_FAMILY != 0 {
        Suffix::Family
    } else {
        Suffix::None
    }
}

fn compression_in(flags: u64) -> Compression {
    if flags & FLAG_ZSTD != 0 {
        Compression::Zstd
    } else if flags & FLAG_LZ4 != 0 {
        Compression::Lz4
    } else {
        Compression::None
    }
}

#[derive(Clone, Copy)]
pub(super) struct EntryHeader<'a>(pub(super) &'a [u8]);

impl<'a> EntryHeader<'a> {
    fn field<const N: usize>(self, at: usize) -> Option<[u8; N]> {
        self.0.get(at..)?.first_chunk().copied()
    }

    fn u16(self, at: usize) -> Option<u16> {
        self.field(at).map(u16::from_le_bytes)
    }

    fn u32(self, at: usize) -> Option<usize> {
        usize::try_from(self.field(at).map(u32::from_le_bytes)?).ok()
    }

    fn u64(self, at: usize) -> Option<u64> {
        self.field(at).map(u64::from_le_bytes)
    }

    /// The payload without its padding, if the bytes hold all of it.
    pub(super) fn payload(self) -> Option<&'a [u8]> {
        let (header_size, total) = self.sizes()?;
        let padded = self.0.get(header_size..usize::try_from(total).ok()?)?;
        match self.u32(COMPRESSED_SIZE) {
            None | Some(0) => Some(padded),
            Some(compressed) => padded.get(..compressed),
        }
    }

    /// The size of the header, and of the whole entry.
    pub(super) fn sizes(self) -> Option<(usize, u64)> {
        let header = self
            .u32(HEADER_SIZE)
            .filter(|size| *size >= MIN_ENTRY_HEADER)?;
        Some((header, self.u64(PAYLOAD_SIZE)?.checked_add(header as u64)?))
    }

    /// The entry itself, or the members of a concatenated group, each with its unpacked size.
    pub(super) fn members(self) -> Option<Vec<(Entry, u64)>> {
        let (entry, size) = self.entry()?;
        if entry.kind != EntryKind::Unknown(KIND_GROUP) {
            return Some(vec![(entry, size)]);
        }
        // A table that cannot be followed leaves an unknown entry, which is doubt and not damage.
        Some(
            self.group(entry.compression)
                .unwrap_or_else(|| vec![(entry, size)]),
        )
    }

    fn entry(self) -> Option<(Entry, u64)> {
        let flags = self.u64(FLAGS)?;
        let kind = match self.u16(KIND)? {
            KIND_PTX => EntryKind::Ptx(PtxVersion::new(
                self.u16(VERSION_MAJOR)?,
                self.u16(VERSION_MINOR)?,
            )),
            KIND_CUBIN => EntryKind::Cubin,
            KIND_LTO => EntryKind::Lto,
            other => EntryKind::Unknown(other),
        };
        let entry = Entry {
            kind,
            target: Target {
                sm: u16::try_from(self.u32(ARCH)?).ok()?,
                suffix: suffix_in(flags),
            },
            compression: compression_in(flags),
            grouped: false,
        };
        let size = match self.u64(UNPACKED_SIZE) {
            None | Some(0) => self.u64(PAYLOAD_SIZE)?,
            Some(size) => size,
        };
        Some((entry, size))
    }

    /// At a group's options offset come a u32 count, a u32 table size, and the members' headers.
    fn group(self, compression: Compression) -> Option<Vec<(Entry, u64)>> {
        let table = self.u32(OPTIONS)?;
        let mut at = table.checked_add(8)?;
        let mut members = Vec::new();
        for _ in 0..self.u32(table)? {
            let member = EntryHeader(self.0.get(at..)?);
            let (mut entry, size) = member.entry()?;
            entry.compression = compression;
            entry.grouped = true;
            members.push((entry, size));
            at = at.checked_add(member.member_length()?)?;
        }
        Some(members)
    }

    /// A member's header ends after its name or its options, whichever is later.
    fn member_length(self) -> Option<usize> {
        let options_end = match self.u32(OPTIONS)? {
            0 => 0,
            record => self.end_of_string(record)?,
        };
        MEMBER_HEADER
            .max(self.end_of_string(NAME)?)
            .max(options_end)
            .checked_next_multiple_of(8)
    }

    /// At `record` are the u32 offset and u32 length of a string, which a zero follows.
    fn end_of_string(self, record: usize) -> Option<usize> {
        let offset = self.u32(record)?;
        let length = self.u32(record.checked_add(4)?)?;
        offset.checked_add(length)?.checked_add(1)
    }
}
