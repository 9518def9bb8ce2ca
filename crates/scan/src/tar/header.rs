//! The block that starts each member, in its V7, ustar, star and GNU layouts.

use super::malformed;
use std::{io, ops::Range};

pub(super) const BLOCK: usize = 512;

const PATH: Range<usize> = 0..100;
const SIZE: Range<usize> = 124..136;
const CHECKSUM: Range<usize> = 148..156;
const TYPE: usize = 156;
const TARGET: Range<usize> = 157..257;
const MAGIC_AND_VERSION: Range<usize> = 257..265;
const USTAR_PREFIX: Range<usize> = 345..500;
const STAR_PREFIX: Range<usize> = 345..476;
const STAR_TRAILER: Range<usize> = 508..512;
const GNU_TIMES: [Range<usize>; 2] = [345..357, 357..369];
/// Four extents, and a byte that says whether a block of others follows.
const GNU_EXTENTS: Range<usize> = 386..483;
const GNU_FILE_SIZE: Range<usize> = 483..495;

/// What a header is there for.
pub(super) enum Flag {
    Member,
    Records,
    GlobalRecords,
    LongPath,
    LongTarget,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    File,
    Dir,
    Symlink,
    HardLink,
    /// A device or a pipe.
    Special,
}

#[derive(PartialEq)]
enum Layout {
    V7,
    Ustar,
    Star,
    Gnu,
}

pub(super) struct Header([u8; BLOCK]);

impl Header {
    /// The checksum is of the bytes as unsigned numbers, or as signed ones by some old writers.
    pub(super) fn checked(block: [u8; BLOCK]) -> io::Result<Self> {
        let mut summed = block;
        summed[CHECKSUM].fill(b' ');
        let unsigned: u32 = summed.iter().map(|&byte| u32::from(byte)).sum();
        let signed: i32 = summed.iter().map(|&byte| i32::from(byte as i8)).sum();
        match octal(&block[CHECKSUM]) {
            Some(sum) if sum == u64::from(unsigned) || Ok(sum) == u64::try_from(signed) => {
                Ok(Self(block))
            }
            _ => Err(malformed("a tar header has the wrong checksum")),
        }
    }

    pub(super) fn flag(&self) -> Flag {
        match self.0[TYPE] {
            b'x' => Flag::Records,
            b'g' => Flag::GlobalRecords,
            b'L' => Flag::LongPath,
            b'K' => Flag::LongTarget,
            _ => Flag::Member,
        }
    }

    /// A type that we do not know is a file, as POSIX has it, so that no library goes missing by it.
    pub(super) fn kind(&self, path: &[u8]) -> Kind {
        match self.0[TYPE] {
            b'1' => Kind::HardLink,
            b'2' => Kind::Symlink,
            b'3' | b'4' | b'6' => Kind::Special,
            b'5' | b'D' => Kind::Dir,
            0 if path.ends_with(b"/") => Kind::Dir,
            _ => Kind::File,
        }
    }

    /// Otherwise the next header follows at once, whatever size this one gives.
    pub(super) fn has_body(&self, path: &[u8]) -> bool {
        // GNU tar's incremental archives list a directory's names there.
        self.kind(path) == Kind::File || self.0[TYPE] == b'D'
    }

    pub(super) fn size(&self) -> io::Result<u64> {
        number(&self.0[SIZE])
    }

    pub(super) fn path(&self) -> Vec<u8> {
        let path = until_nul(&self.0[PATH]);
        match self.prefix() {
            [] => path.to_vec(),
            prefix => [prefix, b"/", path].concat(),
        }
    }

    pub(super) fn target(&self) -> &[u8] {
        until_nul(&self.0[TARGET])
    }

    pub(super) fn is_old_sparse(&self) -> bool {
        self.0[TYPE] == b'S'
    }

    /// The file's size and its first extents. star has the same type, with a layout that Go does not read.
    pub(super) fn old_sparse_fields(&self) -> io::Result<(u64, &[u8])> {
        if self.layout() != Layout::Gnu {
            return Err(malformed("a sparse member is not in GNU's format"));
        }
        Ok((number(&self.0[GNU_FILE_SIZE])?, &self.0[GNU_EXTENTS]))
    }

    fn layout(&self) -> Layout {
        let magic = &self.0[MAGIC_AND_VERSION];
        if magic == b"ustar  \0" {
            Layout::Gnu
        } else if !magic.starts_with(b"ustar\0") {
            Layout::V7
        } else if &self.0[STAR_TRAILER] == b"tar\0" {
            Layout::Star
        } else {
            Layout::Ustar
        }
    }

    fn prefix(&self) -> &[u8] {
        let ustar = until_nul(&self.0[USTAR_PREFIX]);
        match self.layout() {
            Layout::Ustar => ustar,
            Layout::Star => until_nul(&self.0[STAR_PREFIX]),
            // Go before 1.8 wrote a prefix where GNU has its times.
            Layout::Gnu if !self.has_gnu_times() && ustar.is_ascii() => ustar,
            Layout::Gnu | Layout::V7 => &[],
        }
    }

    fn has_gnu_times(&self) -> bool {
        let mut times = GNU_TIMES.into_iter().map(|field| &self.0[field]);
        times.all(|time| time[0] == 0 || is_negative(time) || number(time).is_ok())
    }
}

pub(super) fn until_nul(field: &[u8]) -> &[u8] {
    &field[..memchr::memchr(0, field).unwrap_or(field.len())]
}

/// In octal, or in base 256 if the first bit is set. No negative one is of use to us.
pub(super) fn number(field: &[u8]) -> io::Result<u64> {
    let value = match field {
        _ if is_negative(field) => None,
        [first @ 0x80..=0xff, rest @ ..] => base_256(first & 0x7f, rest),
        _ => octal(field),
    };
    value.ok_or_else(|| malformed("a tar header has a malformed number"))
}

fn is_negative(field: &[u8]) -> bool {
    matches!(field, [0xc0..=0xff, ..])
}

fn base_256(first: u8, rest: &[u8]) -> Option<u64> {
    let mut value = u64::from(first);
    for &digit in rest {
        value = value.checked_mul(256)? + u64::from(digit);
    }
    Some(value)
}

/// Spaces and NULs may stand on either side, and a field of nothing else is zero.
fn octal(field: &[u8]) -> Option<u64> {
    let is_filled = |byte: &u8| !matches!(byte, 0 | b' ');
    let Some(first) = field.iter().position(is_filled) else {
        return Some(0);
    };
    let last = field.iter().rposition(is_filled)?;
    let digits = str::from_utf8(until_nul(&field[first..=last])).ok()?;
    u64::from_str_radix(digits, 8).ok()
}
