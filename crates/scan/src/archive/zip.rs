//! Walks a zip file from its front, by the header before each member. Only libraries and archives are unpacked.
//!
//! The `zip` crate needs the directory at the end, or else sizes that Java writes only after each member.

use super::members::Members;
use crate::{limits, names, window::Window};
use cudafit_facts::{path, relevance};
use flate2::bufread::DeflateDecoder;
use memchr::memmem;
use std::io::{self, BufRead, Read};

// Signatures, from PKWARE's APPNOTE.
pub(super) const MEMBER: [u8; 4] = *b"PK\x03\x04";
const DESCRIPTOR: [u8; 4] = *b"PK\x07\x08";
const DIRECTORY: [u8; 4] = *b"PK\x01\x02";
const END: [u8; 4] = *b"PK\x05\x06";

// Offsets in a member's header. Its name and its extra fields follow it.
const FLAGS: usize = 6; // u16
const METHOD: usize = 8; // u16
const STORED_SIZE: usize = 18; // u32
const SIZE: usize = 22; // u32
const NAME_LENGTH: usize = 26; // u16
const EXTRA_LENGTH: usize = 28; // u16
const HEADER_BYTES: usize = 30;

const FLAG_ENCRYPTED: u16 = 0x1;
const FLAG_HAS_DESCRIPTOR: u16 = 0x8;
const METHOD_STORED: u16 = 0;
const METHOD_DEFLATE: u16 = 8;

/// The extra field with both sizes as u64, the stored one second.
const ZIP64_FIELD: u16 = 1;

/// After its signature come a checksum, the stored size and the size. The sizes are u32 or u64.
const STORED_SIZE_IN_DESCRIPTOR: usize = 8;
const DESCRIPTOR_BYTES: usize = 16;
const ZIP64_DESCRIPTOR_BYTES: usize = 24;

/// The launch script of Spring Boot, which is the longest in use, has half of this.
pub(super) const MAX_LAUNCHER_BYTES: usize = 20 << 10;

/// Of libraries that an application unpacks twice.
const COMPRESSED_ENDINGS: [&str; 5] = [".bz2", ".gz", ".lzma", ".xz", ".zst"];

struct Header {
    name: String,
    flags: u16,
    method: u16,
    /// `None` if a descriptor follows the content.
    sizes: Option<Sizes>,
    /// With its name and its extra fields.
    length: usize,
}

#[derive(Clone, Copy)]
struct Sizes {
    stored: u64,
    unpacked: u64,
}

/// Its offset, or `None` if the file is no zip. A JAR that shows none is read from its start, and so counts as damaged.
pub(super) fn first_member(file: &str, start: &[u8]) -> Option<u64> {
    if start.starts_with(&MEMBER) {
        return Some(0);
    }
    // macOS saves the attributes of `a.jar` as `._a.jar`.
    let is_jar = file.ends_with(".jar") && !path::name(file).starts_with("._");
    if start.is_empty() || !(is_jar || start.starts_with(b"#!")) {
        return None;
    }
    let launcher = &start[..start.len().min(MAX_LAUNCHER_BYTES)];
    match memmem::find(launcher, &MEMBER) {
        Some(offset) => Some(offset as u64),
        None => is_jar.then_some(0),
    }
}

/// `dir` is empty for a file of the image, and else the path of an archive within that, with a `!`.
pub(super) fn read(window: &mut Window, dir: &str, members: &mut Members) -> io::Result<()> {
    loop {
        let start = window.fill(HEADER_BYTES)?;
        if start.starts_with(&DIRECTORY) || start.starts_with(&END) {
            return Ok(());
        }
        let length = Header::length(start).ok_or_else(damaged)?;
        let header = Header::parse(window.fill(length)?).ok_or_else(damaged)?;
        window.skip(header.length as u64)?;
        let mut content = Content::new(window, header.sizes);
        if is_native(&header.name) || is_nested(&header.name) {
            match read_member(&header, &mut content, dir, members) {
                Err(error) if content.window.has_failed => return Err(error),
                Err(error) => members.note_error(&error),
                Ok(()) => {}
            }
        }
        content.finish()?;
    }
}

fn damaged() -> io::Error {
    io::ErrorKind::InvalidData.into()
}

fn is_native(member: &str) -> bool {
    let mut extensions = path::name(member).split('.').skip(1);
    extensions.any(|it| matches!(it, "so" | "cubin" | "fatbin" | "ptx"))
}

/// An application may carry wheels, and install them as it starts.
fn is_nested(member: &str) -> bool {
    relevance::is_archive(member) || member.ends_with(".whl")
}

fn read_member(
    header: &Header,
    content: &mut Content,
    dir: &str,
    members: &mut Members,
) -> io::Result<()> {
    let name = format!("{dir}{}", path::clean(&header.name));
    let mut unpacked: Box<dyn Read> = match header.method {
        _ if header.flags & FLAG_ENCRYPTED != 0 => {
            members.note_unopened("it is encrypted");
            return Ok(());
        }
        METHOD_STORED => Box::new(content),
        METHOD_DEFLATE => Box::new(DeflateDecoder::new(content)),
        _ => {
            members.note_unopened("it is compressed with another method than deflate");
            return Ok(());
        }
    };
    if names::is_too_long(&name) {
        return Ok(());
    }
    if is_nested(&name) {
        return read_nested(&name, &mut unpacked, members);
    }
    if COMPRESSED_ENDINGS.iter().any(|it| name.ends_with(it)) {
        members.note_unopened("it holds a library that is compressed once more");
        return Ok(());
    }
    match members.read(&name, header.sizes.map(|it| it.unpacked), unpacked)? {
        Some(facts) => members.add(name, facts),
        None => Ok(()),
    }
}

fn read_nested(name: &str, content: &mut dyn Read, members: &mut Members) -> io::Result<()> {
    if name.matches("!/").count() + 1 >= limits::ARCHIVE_DEPTH {
        members.note_unopened("it has archives within each other, deeper than the limit");
        return Ok(());
    }
    members.open(content, |window, members| {
        let Some(offset) = first_member(name, window.fill(MAX_LAUNCHER_BYTES)?) else {
            return Ok(());
        };
        window.skip(offset)?;
        read(window, &format!("{name}!"), members)
    })
}

fn field<const N: usize>(bytes: &[u8], at: usize) -> Option<[u8; N]> {
    bytes.get(at..)?.first_chunk().copied()
}

fn u16_at(bytes: &[u8], at: usize) -> Option<u16> {
    field(bytes, at).map(u16::from_le_bytes)
}

fn u32_at(bytes: &[u8], at: usize) -> Option<u32> {
    field(bytes, at).map(u32::from_le_bytes)
}

impl Header {
    fn length(bytes: &[u8]) -> Option<usize> {
        let name = usize::from(u16_at(bytes, NAME_LENGTH)?);
        let extra = usize::from(u16_at(bytes, EXTRA_LENGTH)?);
        bytes
            .starts_with(&MEMBER)
            .then_some(HEADER_BYTES + name + extra)
    }

    fn parse(bytes: &[u8]) -> Option<Self> {
        let length = Self::length(bytes)?;
        let rest = bytes.get(HEADER_BYTES..length)?;
        let (name, extra) = rest.split_at(u16_at(bytes, NAME_LENGTH)?.into());
        let flags = u16_at(bytes, FLAGS)?;
        let sizes = match flags & FLAG_HAS_DESCRIPTOR {
            0 => Some(Sizes::of(bytes, extra)?),
            _ => None,
        };
        Some(Self {
            name: names::text(name).into_owned(),
            flags,
            method: u16_at(bytes, METHOD)?,
            sizes,
            length,
        })
    }
}

impl Sizes {
    /// Each extra field has a u16 kind and a u16 length.
    fn of(header: &[u8], mut extra: &[u8]) -> Option<Self> {
        let stored = u32_at(header, STORED_SIZE)?;
        let unpacked = u32_at(header, SIZE)?;
        if stored != u32::MAX && unpacked != u32::MAX {
            return Some(Self {
                stored: stored.into(),
                unpacked: unpacked.into(),
            });
        }
        while u16_at(extra, 0)? != ZIP64_FIELD {
            extra = extra.get(4 + usize::from(u16_at(extra, 2)?)..)?;
        }
        Some(Self {
            unpacked: field(extra, 4).map(u64::from_le_bytes)?,
            stored: field(extra, 12).map(u64::from_le_bytes)?,
        })
    }
}

/// The stored bytes of one member.
struct Content<'w, 'a> {
    window: &'w mut Window<'a>,
    /// Where in the archive they start.
    start: u64,
    /// How far they are known to reach.
    end: u64,
    /// A descriptor that is still to be found says where they end.
    is_open_ended: bool,
    has_descriptor: bool,
}

impl<'w, 'a> Content<'w, 'a> {
    fn new(window: &'w mut Window<'a>, sizes: Option<Sizes>) -> Self {
        let start = window.position();
        Self {
            window,
            start,
            end: start.saturating_add(sizes.map_or(0, |it| it.stored)),
            is_open_ended: sizes.is_none(),
            has_descriptor: sizes.is_none(),
        }
    }

    /// The signature alone may be content, or belong to an archive within. The right one gives the length so far.
    fn look_for_descriptor(&mut self) -> io::Result<()> {
        let so_far = self.end - self.start;
        let bytes = self.window.fill(2 * DESCRIPTOR_BYTES)?;
        let found = memmem::find_iter(bytes, &DESCRIPTOR).find(|&at| {
            u32_at(bytes, at + STORED_SIZE_IN_DESCRIPTOR) == Some((so_far + at as u64) as u32)
        });
        let length = match found {
            Some(at) => at,
            None if bytes.len() > DESCRIPTOR_BYTES => bytes.len() - DESCRIPTOR_BYTES,
            None => return Err(damaged()),
        };
        self.end += length as u64;
        self.is_open_ended = found.is_none();
        Ok(())
    }

    /// Goes on to the next header, and unpacks nothing on the way.
    fn finish(mut self) -> io::Result<()> {
        while let count @ 1.. = self.fill_buf()?.len() {
            self.consume(count);
        }
        if self.has_descriptor {
            let bytes = self.window.fill(ZIP64_DESCRIPTOR_BYTES)?;
            let length = match field(bytes, DESCRIPTOR_BYTES) {
                Some(MEMBER | DIRECTORY) => DESCRIPTOR_BYTES,
                _ => ZIP64_DESCRIPTOR_BYTES,
            };
            self.window.skip(length as u64)?;
        }
        Ok(())
    }
}

impl BufRead for Content<'_, '_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.is_open_ended && self.window.position() == self.end {
            self.look_for_descriptor()?;
        }
        let left = self.end - self.window.position();
        let bytes = self.window.fill_buf()?;
        Ok(&bytes[..left.min(bytes.len() as u64) as usize])
    }

    fn consume(&mut self, count: usize) {
        self.window.consume(count);
    }
}

impl Read for Content<'_, '_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}
