//! The compressed input, read bit by bit from the low end.

use std::io::{self, BufRead, Read};

pub(super) const CAPACITY: usize = 1 << 16;

/// More than the largest block header, which is read in one go.
const LOW_WATER: usize = 1024;

/// Room to read past the end of the input, so that no read needs a check of its own.
const PADDING: usize = LOW_WATER;

pub(super) type Buffer = [u8; CAPACITY + PADDING];

/// The part that the inner loop keeps in registers.
#[derive(Clone, Copy, Default)]
pub(super) struct Cursor {
    pub(super) word: u64,
    /// How many bits of the word count. Only the low six bits of this number do.
    pub(super) count: u32,
    /// The first byte that is not yet counted in the word.
    pub(super) next: usize,
}

impl Cursor {
    /// Leaves at least 56 bits, with no branch.
    #[inline(always)]
    pub(super) fn refill(&mut self, buffer: &Buffer) {
        let bytes = buffer
            .get(self.next..)
            .and_then(<[u8]>::first_chunk)
            .copied()
            .unwrap_or_default();
        self.word |= u64::from_le_bytes(bytes).wrapping_shl(self.count);
        self.next += (!self.count as usize >> 3) & 7;
        self.count |= 56;
    }

    /// Drops as many bits as the low six bits of `count` say.
    #[inline(always)]
    pub(super) fn consume(&mut self, count: u32) {
        self.word = self.word.wrapping_shr(count);
        self.count = self.count.wrapping_sub(count);
    }
}

pub(super) struct Bits {
    pub(super) buffer: Box<Buffer>,
    pub(super) cursor: Cursor,
    /// How many bytes of the stream came before the buffer.
    dropped: u64,
    end: usize,
    has_all: bool,
}

impl Bits {
    pub(super) fn new() -> Self {
        Self {
            buffer: Box::new([0; _]),
            cursor: Cursor::default(),
            dropped: 0,
            end: 0,
            has_all: false,
        }
    }

    /// In bits, from the start of the buffer.
    fn position(&self) -> usize {
        self.cursor.next * 8 - (self.cursor.count & 63) as usize
    }

    /// In bits, from the start of the stream.
    pub(super) fn stream_position(&self) -> u64 {
        self.dropped * 8 + self.position() as u64
    }

    /// Goes forward to a position that the stream has.
    pub(super) fn skip_to(&mut self, position: u64, source: &mut impl BufRead) -> io::Result<()> {
        let read = self.dropped + self.end as u64;
        if let Some(unread) = (position / 8).checked_sub(read) {
            discard(unread, source)?;
            self.dropped = position / 8;
            self.end = 0;
            self.cursor = Cursor::default();
            self.top_up(source)?;
        }
        self.seek((position - self.dropped * 8) as usize);
        self.top_up(source)
    }

    fn seek(&mut self, position: usize) {
        self.cursor = Cursor {
            word: 0,
            count: 0,
            next: position / 8,
        };
        self.take(position as u32 % 8);
    }

    pub(super) fn top_up(&mut self, source: &mut impl Read) -> io::Result<()> {
        let position = self.position();
        if self.has_all || position / 8 + LOW_WATER <= self.end {
            return Ok(());
        }
        self.buffer.copy_within(position / 8..self.end, 0);
        self.dropped += position as u64 / 8;
        self.end -= position / 8;
        while self.end < CAPACITY && !self.has_all {
            match source.read(&mut self.buffer[self.end..CAPACITY]) {
                Ok(count) => (self.end, self.has_all) = (self.end + count, count == 0),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        self.seek(position % 8);
        Ok(())
    }

    /// The inner loop goes on while the cursor is short of this. It needs 32 bytes beyond.
    pub(super) fn limit(&self) -> usize {
        if self.has_all {
            self.end + 16
        } else {
            self.end - 32
        }
    }

    pub(super) fn is_overdrawn(&self) -> bool {
        self.position() > self.end * 8
    }

    pub(super) fn is_at_end(&self) -> bool {
        self.has_all && self.position() == self.end * 8
    }

    /// The next 56 bits or more, which stay unread.
    pub(super) fn peek(&mut self) -> u64 {
        self.cursor.refill(&self.buffer);
        self.cursor.word
    }

    /// Up to 32 bits.
    pub(super) fn take(&mut self, count: u32) -> u32 {
        self.cursor.refill(&self.buffer);
        let value = self.cursor.word & ((1 << count) - 1);
        self.cursor.consume(count);
        value as u32
    }

    pub(super) fn align(&mut self) {
        self.cursor.consume(self.cursor.count & 7);
    }

    /// As many of the wanted whole bytes as are at hand.
    pub(super) fn bytes(&mut self, wanted: usize) -> io::Result<&[u8]> {
        if wanted > 0 && self.is_at_end() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let start = self.position() / 8;
        let end = self.end.min(start + wanted);
        self.cursor = Cursor {
            word: 0,
            count: 0,
            next: end,
        };
        Ok(&self.buffer[start..end])
    }
}

/// `io::copy` would copy what it drops, which is half of the stream.
fn discard(count: u64, source: &mut impl BufRead) -> io::Result<()> {
    let mut unwanted = source.take(count);
    loop {
        match unwanted.fill_buf()?.len() {
            0 => return Ok(()),
            length => unwanted.consume(length),
        }
    }
}
