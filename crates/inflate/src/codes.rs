//! Turns a block's Huffman codes into tables that are indexed by the next bits of input.
//!
//! An entry holds, from the low end: the bits that the symbol takes with its extra bits (8 bits), those of its code
//! alone (6), two flags, and its value (15). The top bit marks a literal. Codes longer than the index go on in a
//! subtable, whose start is then the value and whose index bits take the place of the code's.

use super::{bits::Bits, invalid};
use std::io;

pub(super) const LITERAL: u32 = 1 << 31;
/// Neither a literal nor a length or distance: a subtable, the end of the block, or no code at all.
pub(super) const SPECIAL: u32 = 1 << 15;
pub(super) const SUBTABLE: u32 = 1 << 14;
pub(super) const END: u32 = SPECIAL | 1 << 16;
const UNUSED: u32 = SPECIAL;

pub(super) const LENGTH_BITS: u32 = 11;
pub(super) const DISTANCE_BITS: u32 = 8;
pub(super) const PRECODE_BITS: u32 = 7;
pub(super) const PRECODE_SYMBOLS: usize = 19;
const MAX_BITS: usize = 15;

/// Enough for any code, and a power of two so that a mask is all the check that an index needs.
pub(super) const TABLE: usize = 4096;
pub(super) type Table = [u32; TABLE];

/// Each symbol's entry, but for the length of its code.
const LENGTH_SYMBOLS: [u32; 288] = {
    let (mut entries, mut symbol, mut base) = ([UNUSED; 288], 0, 3);
    while symbol < 286 {
        let extra = if symbol < 265 {
            0
        } else {
            (symbol as u32 - 261) / 4
        };
        entries[symbol] = match symbol {
            ..256 => LITERAL | (symbol as u32) << 16,
            256 => END,
            285 => 258 << 16,
            _ => base << 16 | extra,
        };
        base += if symbol > 256 { 1 << extra } else { 0 };
        symbol += 1;
    }
    entries
};

const DISTANCE_SYMBOLS: [u32; 32] = {
    let (mut entries, mut symbol, mut base) = ([UNUSED; 32], 0, 1);
    while symbol < 30 {
        let extra = (symbol as u32 / 2).saturating_sub(1);
        entries[symbol] = base << 16 | extra;
        base += 1 << extra;
        symbol += 1;
    }
    entries
};

pub(super) struct Codes {
    /// Literals and lengths.
    pub(super) lengths: Table,
    pub(super) distances: Table,
    are_fixed: bool,
}

impl Codes {
    pub(super) fn new() -> Self {
        Self {
            lengths: [UNUSED; TABLE],
            distances: [UNUSED; TABLE],
            are_fixed: false,
        }
    }

    pub(super) fn use_fixed(&mut self) -> io::Result<()> {
        if !std::mem::replace(&mut self.are_fixed, true) {
            let lengths = [&[8; 144][..], &[9; 112], &[7; 24], &[8; 8]].concat();
            build(&mut self.lengths, LENGTH_BITS, &lengths, |symbol| {
                LENGTH_SYMBOLS[symbol]
            })?;
            build(&mut self.distances, DISTANCE_BITS, &[5; 32], |symbol| {
                DISTANCE_SYMBOLS[symbol]
            })?;
        }
        Ok(())
    }

    /// Reads the header of a block with codes of its own.
    pub(super) fn read(&mut self, bits: &mut Bits) -> io::Result<()> {
        const PRECODE_ORDER: [usize; PRECODE_SYMBOLS] = [
            16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15,
        ];
        self.are_fixed = false;
        let (literals, distances, precodes) = (
            bits.take(5) as usize + 257,
            bits.take(5) as usize + 1,
            bits.take(4) as usize + 4,
        );
        let mut precode = [0; PRECODE_SYMBOLS];
        PRECODE_ORDER[..precodes]
            .iter()
            .for_each(|&symbol| precode[symbol] = bits.take(3) as u8);
        // That table is free until the end.
        build(&mut self.distances, PRECODE_BITS, &precode, |symbol| {
            (symbol as u32) << 16
        })?;

        let (mut lengths, mut filled, mut is_valid) =
            ([0u8; 288 + 32 + 138], 0, literals <= 286 && distances <= 30);
        while is_valid && filled < literals + distances {
            bits.cursor.refill(&bits.buffer);
            let entry = self.distances[bits.cursor.word as usize % (1 << PRECODE_BITS)];
            bits.cursor.consume(entry);
            is_valid = entry & SPECIAL == 0 && (entry >> 16 != 16 || filled > 0);
            let (length, repeats) = match entry >> 16 {
                16 => (lengths[filled.saturating_sub(1)], 3 + bits.take(2)),
                17 => (0, 3 + bits.take(3)),
                18 => (0, 11 + bits.take(7)),
                length => {
                    lengths[filled] = length as u8;
                    filled += 1;
                    continue;
                }
            };
            lengths[filled..][..repeats as usize].fill(length);
            filled += repeats as usize;
        }
        if !is_valid || filled != literals + distances || lengths[256] == 0 {
            return Err(invalid("a block's code lengths are not valid"));
        }
        build(
            &mut self.lengths,
            LENGTH_BITS,
            &lengths[..literals],
            |symbol| LENGTH_SYMBOLS[symbol],
        )?;
        build(
            &mut self.distances,
            DISTANCE_BITS,
            &lengths[literals..filled],
            |symbol| DISTANCE_SYMBOLS[symbol],
        )
    }
}

fn build(
    table: &mut Table,
    index_bits: u32,
    lengths: &[u8],
    entry_of: impl Fn(usize) -> u32,
) -> io::Result<()> {
    let mut counts = [0usize; MAX_BITS + 1];
    lengths
        .iter()
        .for_each(|&length| counts[usize::from(length) & MAX_BITS] += 1);
    let used: usize = (1..=MAX_BITS)
        .map(|length| counts[length] << (MAX_BITS - length))
        .sum();
    // A code fills its space exactly, unless it has one symbol of one bit or none.
    if used != 1 << MAX_BITS && (counts[1] > 1 || counts[0] + counts[1] != lengths.len()) {
        return Err(invalid("a block's Huffman code is not valid"));
    }
    let (mut sorted, mut starts) = ([0u16; 288], [0usize; MAX_BITS + 1]);
    (1..=MAX_BITS).for_each(|length| starts[length] = starts[length - 1] + counts[length - 1]);
    for (symbol, &length) in lengths.iter().enumerate() {
        let start = &mut starts[usize::from(length) & MAX_BITS];
        sorted[*start] = symbol as u16;
        *start += 1;
    }

    // Codes are numbered in order and stored backwards. The table doubles with each bit, which repeats the short ones.
    let mut symbols = sorted[counts[0]..]
        .iter()
        .map(|&symbol| entry_of(symbol.into()));
    let reversed = |code: u32, length: u32| (code.reverse_bits() >> (32 - length)) as usize;
    let mut code = 0;
    table[0] = UNUSED;
    for length in 1..=index_bits {
        table.copy_within(..1 << (length - 1), 1 << (length - 1));
        code <<= 1;
        for entry in symbols.by_ref().take(counts[length as usize]) {
            table[reversed(code, length) % TABLE] = entry + (length << 8) + length;
            code += 1;
        }
    }

    let (mut prefix, mut subtable) = (usize::MAX, 0..1 << index_bits);
    for length in index_bits + 1..=MAX_BITS as u32 {
        let rest = length - index_bits;
        code <<= 1;
        for (done, entry) in symbols.by_ref().take(counts[length as usize]).enumerate() {
            let index = reversed(code, length);
            if index % (1 << index_bits) != prefix {
                // It is as deep as the longest of the codes that share this prefix.
                let (mut depth, mut codes) = (rest, counts[length as usize] - done);
                while codes < 1 << depth {
                    depth += 1;
                    codes = 2 * codes + counts[(index_bits + depth) as usize];
                }
                (prefix, subtable) = (
                    index % (1 << index_bits),
                    subtable.end..subtable.end + (1 << depth),
                );
                table[prefix] =
                    SPECIAL | SUBTABLE | (subtable.start as u32) << 16 | depth << 8 | index_bits;
            }
            let places = table[subtable.clone()]
                .iter_mut()
                .skip(index >> index_bits)
                .step_by(1 << rest);
            places.for_each(|place| *place = entry + (rest << 8) + rest);
            code += 1;
        }
    }
    Ok(())
}
