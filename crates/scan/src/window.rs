//! A view that slides over one file as it streams by, and keeps chosen ranges for later.

use crate::memory::{Lender, Loan};
use std::{
    io::{self, BufRead, Read},
    ops::Range,
};

/// Small enough to stay in a core's cache between being filled and being searched.
pub(crate) const CAPACITY: usize = 256 << 10;

/// Most files keep no more, and share one buffer.
const REUSED_BYTES: usize = 4 << 20;

/// glibc gives a block of this size back to the system as soon as it is freed, and may hold on to a smaller one. Only
/// the pages that are written to take memory.
const MAPPED_BYTES: usize = 32 << 20;

/// The size of a file whose end has not been met yet.
const UNKNOWN_SIZE: u64 = u64::MAX;

/// Memory that is used again for every file, because fresh pages are slow.
pub(crate) struct Scratch {
    view: Vec<u8>,
    reused: Vec<u8>,
    lender: Lender,
}

impl Scratch {
    pub(crate) fn new(lender: Lender) -> Self {
        Self {
            view: vec![0; CAPACITY],
            reused: Vec::with_capacity(REUSED_BYTES),
            lender,
        }
    }
}

pub(crate) struct Window<'a> {
    reader: &'a mut dyn Read,
    scratch: &'a mut Scratch,
    /// The part of the view that has been read and not yet consumed.
    live: Range<usize>,
    /// The file offset of the first live byte.
    position: u64,
    pub(crate) size: u64,
    /// Its reader gave an error, or ended early.
    pub(crate) has_failed: bool,
    /// Sorted and disjoint.
    wanted: Vec<Range<u64>>,
    /// Holds the wanted ranges if they are too large for the reused buffer.
    large: Option<Vec<u8>>,
    /// It comes last, so that it is paid back after the buffer is freed.
    loan: Option<Loan>,
}

impl<'a> Window<'a> {
    pub(crate) fn new(reader: &'a mut dyn Read, size: u64, scratch: &'a mut Scratch) -> Self {
        scratch.reused.clear();
        Self {
            reader,
            scratch,
            live: 0..0,
            position: 0,
            size,
            has_failed: false,
            wanted: Vec::new(),
            large: None,
            loan: None,
        }
    }

    /// For a file that ends where its reader does.
    pub(crate) fn until_end(reader: &'a mut dyn Read, scratch: &'a mut Scratch) -> Self {
        Self::new(reader, UNKNOWN_SIZE, scratch)
    }

    /// For such a file, once its first bytes have told its size. Call it before anything is skipped.
    pub(crate) fn end_at(&mut self, size: u64) {
        self.size = self.size.min(size);
        self.live.end = self.size.min(self.live.end as u64) as usize;
    }

    pub(crate) fn lender(&self) -> Lender {
        self.scratch.lender.clone()
    }

    pub(crate) fn position(&self) -> u64 {
        self.position
    }

    pub(crate) fn remaining(&self) -> u64 {
        self.size - self.position
    }

    /// At least `least` bytes, unless the file ends first or that is more than [`CAPACITY`].
    pub(crate) fn fill(&mut self, least: usize) -> io::Result<&[u8]> {
        let least = self.remaining().min(least.min(CAPACITY) as u64) as usize;
        if self.live.len() < least {
            self.scratch.view.copy_within(self.live.clone(), 0);
            self.live = 0..self.live.len();
        }
        while self.live.len() < least {
            let end = self.remaining().min(CAPACITY as u64) as usize;
            let read = self.reader.read(&mut self.scratch.view[self.live.end..end]);
            let count = read.inspect_err(|_| self.has_failed = true)?;
            if count == 0 && self.size == UNKNOWN_SIZE {
                self.size = self.position + self.live.len() as u64;
                break;
            }
            if count == 0 {
                self.has_failed = true;
                return Err(io::Error::new(
                    io::ErrorKind::UnexpectedEof,
                    "a file ends early",
                ));
            }
            self.keep_from(self.live.end..self.live.end + count);
            self.live.end += count;
        }
        Ok(&self.scratch.view[self.live.clone()])
    }

    /// Passes over `count` bytes, or the rest of the file.
    pub(crate) fn skip(&mut self, count: u64) -> io::Result<()> {
        let mut left = count;
        while left > 0 && self.remaining() > 0 {
            let step = left.min(self.fill(1)?.len() as u64);
            self.consume(step as usize);
            left -= step;
        }
        Ok(())
    }

    /// The most memory that this file can get.
    pub(crate) fn room(&self) -> u64 {
        self.scratch.lender.most()
    }

    /// The whole file, or `None` if there is no room for the `needed` bytes that it and its parser take. Call it
    /// once, before anything is skipped.
    pub(crate) fn read_all(&mut self, needed: u64) -> io::Result<Option<&[u8]>> {
        if needed > self.room() {
            return Ok(None);
        }
        let whole = 0..self.size;
        self.keep(vec![whole], needed.saturating_sub(self.size));
        self.skip(self.size)?;
        Ok(Some(self.kept().bytes))
    }

    /// Keeps these ranges as they pass. It first waits until there is memory for them, and for the `parsed_bytes` that
    /// are made of them. Call it once, before anything is skipped.
    pub(crate) fn keep(&mut self, mut ranges: Vec<Range<u64>>, parsed_bytes: u64) {
        ranges.sort_by_key(|range| range.start);
        for mut range in ranges {
            range.end = range.end.min(self.size);
            if range.is_empty() {
                continue;
            }
            match self.wanted.last_mut() {
                Some(last) if range.start <= last.end => last.end = last.end.max(range.end),
                _ => self.wanted.push(range),
            }
        }
        let bytes: u64 = self.wanted.iter().map(|it| it.end - it.start).sum();
        self.loan = Some(self.scratch.lender.lend(bytes + parsed_bytes));
        if bytes > REUSED_BYTES as u64 {
            self.large = Some(Vec::with_capacity(MAPPED_BYTES.max(bytes as usize)));
        }
        self.keep_from(self.live.clone());
    }

    fn keep_from(&mut self, fresh: Range<usize>) {
        let start = self.position + (fresh.start - self.live.start) as u64;
        let end = start + fresh.len() as u64;
        let bytes = &self.scratch.view[fresh];
        let kept = self.large.as_mut().unwrap_or(&mut self.scratch.reused);
        for range in &self.wanted {
            if range.start < end && start < range.end {
                let from = (range.start.max(start) - start) as usize;
                let to = (range.end.min(end) - start) as usize;
                kept.extend_from_slice(&bytes[from..to]);
            }
        }
    }

    /// What has been kept so far.
    pub(crate) fn kept(&self) -> Kept<'_> {
        Kept {
            ranges: &self.wanted,
            bytes: self.large.as_ref().unwrap_or(&self.scratch.reused),
            size: self.size,
        }
    }
}

impl BufRead for Window<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.fill(1)
    }

    fn consume(&mut self, count: usize) {
        self.live.start += count;
        self.position += count as u64;
    }
}

impl Read for Window<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}

/// A file with holes.
#[derive(Clone, Copy)]
pub(crate) struct Kept<'a> {
    ranges: &'a [Range<u64>],
    bytes: &'a [u8],
    size: u64,
}

impl<'a> Kept<'a> {
    /// From `offset` to the next hole.
    pub(crate) fn from(self, offset: u64) -> &'a [u8] {
        let mut base = 0;
        for range in self.ranges {
            let end = base + (range.end - range.start) as usize;
            if range.contains(&offset) {
                return self
                    .bytes
                    .get(base + (offset - range.start) as usize..end)
                    .unwrap_or_default();
            }
            base = end;
        }
        &[]
    }

    /// The string at `offset`, if it ends within `limit` bytes.
    pub(crate) fn string(self, offset: u64, limit: usize) -> Option<&'a [u8]> {
        let bytes = self.from(offset);
        Some(&bytes[..memchr::memchr(0, &bytes[..bytes.len().min(limit)])?])
    }
}

impl<'a> object::ReadRef<'a> for Kept<'a> {
    fn len(self) -> Result<u64, ()> {
        Ok(self.size)
    }

    fn read_bytes_at(self, offset: u64, size: u64) -> Result<&'a [u8], ()> {
        self.from(offset)
            .get(..usize::try_from(size).map_err(drop)?)
            .ok_or(())
    }

    /// Bounded, because a million symbols could all point at one endless name.
    fn read_bytes_at_until(self, range: Range<u64>, delimiter: u8) -> Result<&'a [u8], ()> {
        const MAX_NAME: u64 = 512;
        if delimiter != 0 {
            return Err(());
        }
        let limit = range.end.saturating_sub(range.start).min(MAX_NAME) as usize;
        self.string(range.start, limit).ok_or(())
    }
}
