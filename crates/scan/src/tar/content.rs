//! Keeps the place in a tar stream, and reads the current member's body as the file that it stands for.

use super::{Stream, header::BLOCK, malformed, sparse::Extents};
use std::io::{self, Read};

pub(crate) struct Content<S> {
    stream: S,
    /// Bytes taken from the stream.
    offset: u64,
    /// Bytes of the body that are still in the stream.
    stored: u64,
    /// `None` unless the file is sparse. The parts that have been read are taken out.
    extents: Option<Extents>,
    /// In a sparse file.
    position: u64,
}

impl<S: Stream> Content<S> {
    pub(super) fn new(stream: S) -> Self {
        Self {
            stream,
            offset: 0,
            stored: 0,
            extents: None,
            position: 0,
        }
    }

    pub(super) fn offset(&self) -> u64 {
        self.offset
    }

    /// A body of this size comes next.
    pub(super) fn start(&mut self, stored: u64) {
        self.stored = stored;
        self.extents = None;
    }

    /// What is left of the body is these parts of a file.
    pub(super) fn spread(&mut self, extents: Extents) -> io::Result<()> {
        if extents.stored_bytes() != self.stored {
            return Err(malformed("a sparse member has another size than its map"));
        }
        self.extents = Some(extents);
        self.position = 0;
        Ok(())
    }

    /// Moves to the next header. The stream may end within the padding, but not within the body.
    pub(super) fn pass(&mut self) -> io::Result<()> {
        if self.stream.skip(self.stored)? < self.stored {
            return Err(ends_early());
        }
        self.offset += self.stored;
        self.start(0);
        let padding = self.offset.next_multiple_of(BLOCK as u64) - self.offset;
        self.offset += self.stream.skip(padding)?;
        Ok(())
    }

    /// One that is no part of a body. `None` at the end of the stream.
    pub(super) fn read_block(&mut self) -> io::Result<Option<[u8; BLOCK]>> {
        let mut block = [0; BLOCK];
        let mut length = 0;
        while length < BLOCK {
            match self.stream.read(&mut block[length..])? {
                0 if length == 0 => return Ok(None),
                0 => return Err(ends_early()),
                count => length += count,
            }
        }
        self.offset += BLOCK as u64;
        Ok(Some(block))
    }

    fn is_sparse(&self) -> bool {
        self.extents.is_some()
    }

    /// How much of a hole comes next. One read gives either zeros of a hole or stored bytes.
    pub(crate) fn hole_ahead(&self) -> u64 {
        let Some(extents) = &self.extents else {
            return 0;
        };
        let next = extents.ranges.front();
        next.map_or(extents.file_size, |it| it.start) - self.position
    }

    fn read_stored(&mut self, buffer: &mut [u8], most: u64) -> io::Result<usize> {
        let buffer = shortened(buffer, most);
        if buffer.is_empty() {
            return Ok(0);
        }
        let count = self.stream.read(buffer)?;
        if count == 0 {
            return Err(ends_early());
        }
        self.stored -= count as u64;
        self.offset += count as u64;
        Ok(count)
    }

    fn read_sparse(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let hole = self.hole_ahead();
        if hole > 0 {
            let zeros = shortened(buffer, hole);
            zeros.fill(0);
            self.position += zeros.len() as u64;
            return Ok(zeros.len());
        }
        let Some(mut extent) = self.extents.as_mut().and_then(|it| it.ranges.pop_front()) else {
            return Ok(0);
        };
        let count = self.read_stored(buffer, extent.end - extent.start)?;
        extent.start += count as u64;
        self.position = extent.start;
        if let Some(extents) = &mut self.extents
            && !extent.is_empty()
        {
            extents.ranges.push_front(extent);
        }
        Ok(count)
    }
}

impl<S: Stream> Read for Content<S> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.is_sparse() {
            self.read_sparse(buffer)
        } else {
            self.read_stored(buffer, self.stored)
        }
    }
}

fn shortened(buffer: &mut [u8], most: u64) -> &mut [u8] {
    let length = most.min(buffer.len() as u64) as usize;
    &mut buffer[..length]
}

fn ends_early() -> io::Error {
    io::Error::new(io::ErrorKind::UnexpectedEof, "it ends within a member")
}
