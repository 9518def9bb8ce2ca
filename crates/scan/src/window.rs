//! A view that slides over one file as it streams by, and keeps chosen ranges for later.

use std::{
    io::{self, Read},
    ops::Range,
};

/// Small enough to stay in a core's cache between being filled and being searched.
pub(crate) const CAPACITY: usize = 256 << 10;

/// Memory that is used again for every file, because fresh pages are slow.
#[derive(Default)]
pub(crate) struct Scratch {
    view: Vec<u8>,
    kept: Vec<u8>,
}

pub(crate) struct Window<'a> {
    reader: &'a mut dyn Read,
    scratch: &'a mut Scratch,
    /// The part of the view that has been read and not yet consumed.
    live: Range<usize>,
    /// The file offset of the first live byte.
    position: u64,
    pub(crate) size: u64,
    /// Sorted and disjoint.
    wanted: Vec<Range<u64>>,
}

impl<'a> Window<'a> {
    pub(crate) fn new(reader: &'a mut dyn Read, size: u64, scratch: &'a mut Scratch) -> Self {
        scratch.view.resize(CAPACITY, 0);
        scratch.kept.clear();
        Self {
            reader,
            scratch,
            live: 0..0,
            position: 0,
            size,
            wanted: Vec::new(),
        }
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
            let count = self
                .reader
                .read(&mut self.scratch.view[self.live.end..end])?;
            if count == 0 {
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
        let mut left = count.min(self.remaining());
        while left > 0 {
            let step = left.min(self.fill(1)?.len() as u64);
            self.live.start += step as usize;
            self.position += step;
            left -= step;
        }
        Ok(())
    }

    /// The rest of the file.
    pub(crate) fn read_all(&mut self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        while self.remaining() > 0 {
            let before = bytes.len();
            bytes.extend_from_slice(self.fill(1)?);
            self.skip((bytes.len() - before) as u64)?;
        }
        Ok(bytes)
    }

    /// Keeps these ranges as they pass. Call it once, before anything is skipped.
    pub(crate) fn keep(&mut self, mut ranges: Vec<Range<u64>>) {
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
        self.keep_from(self.live.clone());
    }

    fn keep_from(&mut self, fresh: Range<usize>) {
        let start = self.position + (fresh.start - self.live.start) as u64;
        let end = start + fresh.len() as u64;
        let bytes = &self.scratch.view[fresh];
        for range in &self.wanted {
            if range.start < end && start < range.end {
                let from = (range.start.max(start) - start) as usize;
                let to = (range.end.min(end) - start) as usize;
                self.scratch.kept.extend_from_slice(&bytes[from..to]);
            }
        }
    }

    /// What has been kept so far.
    pub(crate) fn kept(&self) -> Kept<'_> {
        Kept {
            ranges: &self.wanted,
            bytes: &self.scratch.kept,
            size: self.size,
        }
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
