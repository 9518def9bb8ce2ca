//! The buffer of decoded bytes, whose end is what matches repeat.

use super::{invalid, symbols::Sink};
use std::{io, mem};

/// How far back a match can reach.
const WINDOW: usize = 32 << 10;

/// A full buffer may go to another thread, and waking that is dear.
pub(super) const LIMIT: usize = 1 << 20;

/// A turn of the loop writes a chunk of literals and a match, and copies in whole chunks past the match's end.
const SLACK: usize = 512;

/// What one instruction can copy.
const CHUNK: usize = 32;

/// With its length known, the compiler drops the checks of most writes.
type Buffer = [u8; LIMIT + SLACK];

fn buffer_from(mut bytes: Vec<u8>) -> Box<Buffer> {
    bytes.resize(size_of::<Buffer>(), 0);
    bytes.try_into().expect("it was just given that length")
}

pub(super) struct Output {
    buffer: Box<Buffer>,
    /// Where the current member's output starts. No match may reach before it.
    start: usize,
    pub(super) end: usize,
}

impl Output {
    pub(super) fn new() -> Self {
        Self {
            buffer: buffer_from(Vec::new()),
            start: 0,
            end: 0,
        }
    }

    pub(super) fn room(&self) -> usize {
        LIMIT.saturating_sub(self.end)
    }

    pub(super) fn make_room(&mut self) {
        if self.room() == 0 {
            let dropped = self.end - WINDOW;
            self.buffer.copy_within(dropped..self.end, 0);
            (self.start, self.end) = (self.start.saturating_sub(dropped), WINDOW);
        }
    }

    /// Goes on in `other`, and leaves there the buffer that it had.
    pub(super) fn exchange(&mut self, other: &mut Vec<u8>) {
        let mut next = buffer_from(mem::take(other));
        let dropped = self.end.saturating_sub(WINDOW);
        let window = self.since(dropped);
        next[..window.len()].copy_from_slice(window);
        mem::swap(&mut self.buffer, &mut next);
        *other = <[u8]>::into_vec(next);
        self.start = self.start.saturating_sub(dropped);
        self.end -= dropped;
    }

    pub(super) fn forget(&mut self) {
        self.start = self.end;
    }

    /// Takes as much as it has room for, and says how much.
    pub(super) fn append(&mut self, bytes: &[u8]) -> usize {
        let length = bytes.len().min(self.room());
        self.buffer[self.end..][..length].copy_from_slice(&bytes[..length]);
        self.end += length;
        length
    }

    /// The same for the first `length` of `bytes`, and faster for a few. It must not be full.
    #[inline(always)]
    pub(super) fn append_part(&mut self, bytes: &[u8], length: usize) -> usize {
        match bytes.first_chunk::<CHUNK>() {
            Some(chunk) if length <= CHUNK => {
                self.buffer[self.end..self.end + CHUNK].copy_from_slice(chunk);
                self.end += length;
                length
            }
            _ => self.append(&bytes[..length]),
        }
    }

    pub(super) fn since(&self, start: usize) -> &[u8] {
        &self.buffer[start..self.end]
    }
}

impl Sink for Output {
    #[inline(always)]
    fn is_full(&self) -> bool {
        self.end >= LIMIT
    }

    #[inline(always)]
    fn add_literal(&mut self, byte: u8) {
        self.buffer[self.end] = byte;
        self.end += 1;
    }

    #[inline(always)]
    fn add_match(&mut self, distance: usize, length: usize) -> io::Result<()> {
        if distance > self.end - self.start {
            return Err(invalid("a match starts before the data"));
        }
        copy_match(&mut self.buffer, self.end - distance, self.end, length);
        self.end += length;
        Ok(())
    }
}

/// Copies a match, which may overlap itself. It may write a little past the match's end.
#[inline(always)]
fn copy_match(buffer: &mut Buffer, from: usize, to: usize, length: usize) {
    #[inline(always)]
    fn chunk<const N: usize>(buffer: &mut Buffer, from: usize, to: usize) {
        buffer.copy_within(from..from + N, to);
    }
    let distance = to - from;
    if length <= CHUNK && length <= distance {
        chunk::<CHUNK>(buffer, from, to);
    } else if distance >= 16 {
        (0..length.div_ceil(16)).for_each(|at| chunk::<16>(buffer, from + 16 * at, to + 16 * at));
    } else {
        // The pattern is spread over a word, which is then written at every whole number of periods.
        let mut pattern = u128::from_le_bytes(*buffer[from..].first_chunk().unwrap_or(&[0; 16]))
            & ((1 << (8 * distance)) - 1);
        let mut filled = distance;
        while filled < 16 {
            pattern |= pattern << (8 * filled);
            filled *= 2;
        }
        const STEPS: [usize; 16] = [
            16, 16, 16, 15, 16, 15, 12, 14, 16, 9, 10, 11, 12, 13, 14, 15,
        ];
        let mut at = to;
        while at < to + length {
            buffer[at..at + 16].copy_from_slice(&pattern.to_le_bytes());
            at += STEPS[distance];
        }
    }
}
