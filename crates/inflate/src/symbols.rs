//! The inner loop, in which nearly all of a scan's time is spent.

use super::{
    bits::{Bits, CAPACITY, Cursor},
    codes::{Codes, DISTANCE_BITS, END, LENGTH_BITS, LITERAL, SPECIAL, SUBTABLE, TABLE, Table},
    invalid,
};
use std::io;

/// Where decoded symbols go.
pub(super) trait Sink {
    /// Until it is, it has room for three literals and a match.
    fn is_full(&self) -> bool;
    fn add_literal(&mut self, byte: u8);
    fn add_match(&mut self, distance: usize, length: usize) -> io::Result<()>;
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

/// Decodes until the block ends, which gives `true`, or until the input or the sink needs attention.
///
/// After a refill all 64 bits of the word are input, though fewer count. So the next entry can be looked up before
/// the next refill, which keeps that off the chain of dependent steps.
#[multiversion::multiversion(targets("x86_64+avx2+bmi1+bmi2"))]
pub(super) fn decode(bits: &mut Bits, codes: &Codes, sink: &mut impl Sink) -> io::Result<bool> {
    let (input, limit, mut cursor) = (&*bits.buffer, bits.limit().min(CAPACITY + 16), bits.cursor);
    let lengths = &codes.lengths;
    cursor.refill(input);
    let mut entry = look_up(lengths, &cursor, LENGTH_BITS);
    macro_rules! literal {
        () => {
            cursor.consume(entry);
            sink.add_literal((entry >> 16) as u8);
            entry = look_up(lengths, &cursor, LENGTH_BITS);
        };
    }
    let outcome = 'symbols: loop {
        if sink.is_full() || cursor.next >= limit {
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
        if let Err(error) = sink.add_match(distance, length) {
            break Err(error);
        }
    };
    bits.cursor = cursor;
    outcome
}
