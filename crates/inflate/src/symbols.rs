//! The inner loop, in which nearly all of a scan's time is spent, and the buffer that it writes to.

use super::{
    bits::{Bits, CAPACITY, Cursor},
    codes::{Codes, DISTANCE_BITS, END, LENGTH_BITS, LITERAL, SPECIAL, SUBTABLE, TABLE, Table},
    invalid,
};
use std::io;

/// How far back a match can reach.
const WINDOW: usize = 32 << 10;

/// A full buffer may go to another thread, and waking that is dear.
pub(super) const LIMIT: usize = 1 << 20;

/// A turn of the loop writes a few literals and a match, and copies in whole chunks past the match's end.
const SLACK: usize = 512;

type Buffer = [u8; LIMIT + SLACK];

pub(super) struct Output {
    /// As long as a [`Buffer`].
    buffer: Vec<u8>,
    /// Where the current member's output starts. No match may reach before it.
    start: usize,
    pub(super) end: usize,
}

impl Output {
    pub(super) fn new() -> Self {
        Self {
            buffer: vec![0; size_of::<Buffer>()],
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
        other.resize(size_of::<Buffer>(), 0);
        let dropped = self.end.saturating_sub(WINDOW);
        let window = self.since(dropped);
        other[..window.len()].copy_from_slice(window);
        std::mem::swap(&mut self.buffer, other);
        self.start = self.start.saturating_sub(dropped);
        self.end -= dropped;
    }

    pub(super) fn forget(&mut self) {
        self.start = self.end;
    }

    pub(super) fn append(&mut self, bytes: &[u8]) -> usize {
        self.buffer[self.end..][..bytes.len()].copy_from_slice(bytes);
        self.end += bytes.len();
        bytes.len()
    }

    pub(super) fn since(&self, start: usize) -> &[u8] {
        &self.buffer[start..self.end]
    }
}

#[inline(always)]
fn look_up(table: &Table, cursor: &Cursor, index_bits: u32) -> u32 {
    table[cursor.word as usize % (1 << index_bits)]
}

#[inline(always)]
fn in_subtable(table: &Table, cursor: &Cursor, pointer: u32) -> u32 {
    table[((pointer >> 16) as usize + cursor.word as usize % (1 << (pointer >> 8 & 15))) % TABLE]
}

/// Consumes a length or a distance with its extra bits.
#[inline(always)]
fn value_of(entry: u32, cursor: &mut Cursor) -> usize {
    let bits = cursor.word & !u64::MAX.wrapping_shl(entry);
    cursor.consume(entry);
    (entry >> 16) as usize + bits.wrapping_shr(entry >> 8) as usize
}

/// Decodes until the block ends, which gives `true`, or until either buffer needs attention.
///
/// After a refill all 64 bits of the word are input, though fewer count. So the next entry can be looked up before
/// the next refill, which keeps that off the chain of dependent steps.
#[multiversion::multiversion(targets("x86_64+avx2+bmi1+bmi2"))]
pub(super) fn decode(bits: &mut Bits, codes: &Codes, output: &mut Output) -> io::Result<bool> {
    let (input, limit, mut cursor) = (&*bits.buffer, bits.limit().min(CAPACITY + 16), bits.cursor);
    let (start, mut end) = (output.start, output.end);
    // With its length known, the compiler drops the checks of most writes.
    let buffer: &mut Buffer = (&mut output.buffer[..])
        .try_into()
        .map_err(io::Error::other)?;
    let lengths = &codes.lengths;
    cursor.refill(input);
    let mut entry = look_up(lengths, &cursor, LENGTH_BITS);
    macro_rules! literal {
        () => {
            cursor.consume(entry);
            buffer[end] = (entry >> 16) as u8;
            end += 1;
            entry = look_up(lengths, &cursor, LENGTH_BITS);
        };
    }
    let outcome = 'symbols: loop {
        if end >= LIMIT || cursor.next >= limit {
            break Ok(false);
        }
        cursor.refill(input);
        'literals: {
            // Up to three, with eleven bits each, leave enough for a length.
            for _ in 0..3 {
                if entry & LITERAL == 0 {
                    break 'literals;
                }
                literal!();
            }
            continue 'symbols;
        }
        if entry & SPECIAL != 0 {
            if entry & SUBTABLE != 0 {
                cursor.consume(entry);
                entry = in_subtable(lengths, &cursor, entry);
            }
            if entry & LITERAL != 0 {
                literal!();
                continue;
            }
            if entry & SPECIAL != 0 {
                cursor.consume(entry);
                break if entry & END == END {
                    Ok(true)
                } else {
                    Err(invalid("a length has no code"))
                };
            }
        }
        let length = value_of(entry, &mut cursor);
        entry = look_up(&codes.distances, &cursor, DISTANCE_BITS);
        cursor.refill(input);
        if entry & SPECIAL != 0 {
            if entry & SUBTABLE != 0 {
                cursor.consume(entry);
                entry = in_subtable(&codes.distances, &cursor, entry);
            }
            if entry & SPECIAL != 0 {
                break Err(invalid("a distance has no code"));
            }
        }
        let distance = value_of(entry, &mut cursor);
        entry = look_up(lengths, &cursor, LENGTH_BITS);
        if distance > end - start {
            break Err(invalid("a match starts before the data"));
        }
        repeat(buffer, end - distance, end, length);
        end += length;
    };
    (bits.cursor, output.end) = (cursor, end);
    outcome
}

/// Copies a match, which may overlap itself. It may write a little past the match's end.
#[inline(always)]
fn repeat(buffer: &mut Buffer, from: usize, to: usize, length: usize) {
    #[inline(always)]
    fn chunk<const N: usize>(buffer: &mut Buffer, from: usize, to: usize) {
        buffer.copy_within(from..from + N, to);
    }
    let distance = to - from;
    if length <= 32 && length <= distance {
        chunk::<32>(buffer, from, to);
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
