//! Reads which parts of a sparse file an archive stores. GNU tar has four ways to say so.
//!
//! | Format | Where the map is |
//! |---|---|
//! | old GNU | in the header, and in blocks that follow it |
//! | PAX 0.0 and 0.1 | in the records |
//! | PAX 1.0, which bsdtar writes by default | at the start of the member's body, a number to a line |

use super::{
    Content, Stream, check_header_bytes, first_given,
    header::{self, BLOCK, Header},
    malformed,
    pax::{Records, SparseRecords, decimal},
};
use std::{
    collections::VecDeque,
    io::{self, Read},
    ops::Range,
};

/// In the old format an extent is an offset and a length, of this many bytes each.
const OLD_NUMBER_BYTES: usize = 12;

/// A block of the old format has 21 extents, and a byte that says whether another block follows.
const OLD_BLOCK_BYTES: usize = 21 * 2 * OLD_NUMBER_BYTES + 1;

/// The stored parts of a file. The rest are holes, which read as zeros.
#[derive(Default)]
pub(super) struct Extents {
    /// In order, and disjoint.
    pub(super) ranges: VecDeque<Range<u64>>,
    pub(super) file_size: u64,
}

impl Extents {
    /// `None` if the member is not sparse. `content` must be at the start of the body, which has `body_size` bytes.
    pub(super) fn read(
        header: &Header,
        records: &Records,
        body_size: u64,
        content: &mut Content<impl Stream>,
    ) -> io::Result<Option<Self>> {
        if header.is_old_sparse() {
            return Self::of_old_format(header, content).map(Some);
        }
        let sparse = &records.sparse;
        let is_map_in_body = match (&sparse.major[..], &sparse.minor[..]) {
            (b"1", b"0") => true,
            (b"0", b"0" | b"1") => false,
            // GNU tar names no version before 1.0.
            ([], []) if !sparse.map.is_empty() => false,
            _ => return Ok(None),
        };
        let mut extents = Self::of_size(file_size(sparse, body_size)?);
        if is_map_in_body {
            extents.add_listed(&read_map_in_body(content)?, b'\n')?;
        } else {
            extents.add_listed(&sparse.map, b',')?;
        }
        Ok(Some(extents))
    }

    fn of_size(file_size: u64) -> Self {
        Self {
            ranges: VecDeque::new(),
            file_size,
        }
    }

    fn of_old_format(header: &Header, content: &mut Content<impl Stream>) -> io::Result<Self> {
        let (file_size, first) = header.old_sparse_fields()?;
        let mut extents = Self::of_size(file_size);
        let mut goes_on = extents.add_old(first)?;
        let mut map_bytes = 0;
        while goes_on {
            map_bytes += BLOCK as u64;
            check_header_bytes(map_bytes)?;
            let block = content.read_block()?.ok_or(io::ErrorKind::UnexpectedEof)?;
            goes_on = extents.add_old(&block[..OLD_BLOCK_BYTES])?;
        }
        Ok(extents)
    }

    /// Returns whether a block of further extents follows.
    fn add_old(&mut self, fields: &[u8]) -> io::Result<bool> {
        let pairs = fields.chunks_exact(2 * OLD_NUMBER_BYTES);
        let goes_on = pairs.remainder() != [0];
        for pair in pairs.take_while(|pair| pair[0] != 0) {
            let (offset, length) = pair.split_at(OLD_NUMBER_BYTES);
            self.add(header::number(offset)?, header::number(length)?)?;
        }
        Ok(goes_on)
    }

    fn add_listed(&mut self, list: &[u8], separator: u8) -> io::Result<()> {
        if list.is_empty() {
            return Ok(());
        }
        let mut numbers = list.split(|byte| *byte == separator);
        while let Some(offset) = numbers.next() {
            let length = numbers.next().unwrap_or_default();
            self.add(decimal(offset)?, decimal(length)?)?;
        }
        Ok(())
    }

    fn add(&mut self, offset: u64, length: u64) -> io::Result<()> {
        let earliest = self.ranges.back().map_or(0, |last| last.end);
        let end = offset.saturating_add(length);
        if offset < earliest || end > self.file_size {
            return Err(malformed("a sparse member has a malformed map"));
        }
        if length > 0 {
            self.ranges.push_back(offset..end);
        }
        Ok(())
    }

    pub(super) fn stored_bytes(&self) -> u64 {
        self.ranges.iter().map(|it| it.end - it.start).sum()
    }
}

fn file_size(sparse: &SparseRecords, body_size: u64) -> io::Result<u64> {
    match first_given([&sparse.size, &sparse.real_size]) {
        [] => Ok(body_size),
        digits => decimal(digits),
    }
}

/// The lines after the first, which counts the extents. The map is padded to whole blocks.
fn read_map_in_body(content: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut text = Vec::new();
    let first_end = read_lines(content, &mut text, 1)?;
    let numbers = decimal(&text[..first_end])?.saturating_mul(2);
    let end = read_lines(content, &mut text, numbers.saturating_add(1))?;
    Ok(text.get(first_end + 1..end).unwrap_or_default().to_vec())
}

/// Adds blocks to `text` until it has this many lines, and gives where the last of those ends.
fn read_lines(content: &mut impl Read, text: &mut Vec<u8>, lines: u64) -> io::Result<usize> {
    let mut found = 0;
    let mut searched = 0;
    loop {
        for at in memchr::memchr_iter(b'\n', &text[searched..]) {
            found += 1;
            if found == lines {
                return Ok(searched + at);
            }
        }
        searched = text.len();
        check_header_bytes((searched + BLOCK) as u64)?;
        text.resize(searched + BLOCK, 0);
        content.read_exact(&mut text[searched..])?;
    }
}
