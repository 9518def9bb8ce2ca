//! Guesses where a block starts in a piece from the middle of a stream. Nothing marks a block, so this tries each bit.

use super::{
    bits::Bits,
    block::Header,
    codes::{Codes, PRECODE_BITS, PRECODE_SYMBOLS},
};
use std::io;

/// zlib and Go end a block after 16,384 symbols, which seldom take this much. Searching all of a piece would
/// take as long as decoding it.
pub(super) const SEARCH_BYTES: usize = 64 << 10;

/// Each costs the building of tables. Noise has about 250 within the search.
pub(super) const MAX_CANDIDATES: usize = 1024;

/// Whether the search can find the block that has this header.
pub(super) fn is_findable(header: u64) -> bool {
    findable_starts(header) & 1 == 1
}

/// Whether the search goes as far as this bit of a piece.
pub(super) fn reaches(bit: u64) -> bool {
    bit < 8 * SEARCH_BYTES as u64
}

/// Moves fresh `bits` of `piece` to the first valid header, and says whether it found one.
pub(super) fn find_block(
    bits: &mut Bits,
    codes: &mut Codes,
    piece: &mut &[u8],
) -> io::Result<bool> {
    for candidate in candidates(piece).take(MAX_CANDIDATES) {
        bits.skip_to(candidate, piece)?;
        let start = bits.cursor;
        let is_valid = Header::read(bits, codes).is_ok();
        bits.cursor = start;
        if is_valid {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The positions, in bits and in order, at which the first 74 bits of a header look right.
fn candidates(piece: &[u8]) -> impl Iterator<Item = u64> + use<'_> {
    const STEP_BYTES: usize = 6;
    let windows = piece.array_windows().take(SEARCH_BYTES).enumerate();
    windows.step_by(STEP_BYTES).flat_map(|(at, bytes)| {
        let window = u128::from_le_bytes(*bytes);
        let starts = findable_starts(window as u64) % (1 << (8 * STEP_BYTES));
        set_bits(starts)
            .filter(move |bit| has_complete_precode(window >> bit))
            .map(move |bit| 8 * at as u64 + u64::from(bit))
    })
}

/// Only a block with codes of its own has enough rules to be told from noise, and the last of a member is of no use.
/// So a header must start with the bits 0, 0 and 1. All bits of a word are tried at once, since branches would be slow.
fn findable_starts(word: u64) -> u64 {
    !word & !(word >> 1) & (word >> 2)
}

fn set_bits(mut word: u64) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        let lowest = (word != 0).then_some(word.trailing_zeros())?;
        word &= word - 1;
        Some(lowest)
    })
}

/// A code of `n` bits takes one in 2ⁿ of this.
const PRECODE_SPACE: u32 = 1 << PRECODE_BITS;

/// The space that three codes take, by their lengths of three bits each. A length of 0 means no code.
const SPACE_OF_THREE: [u8; 512] = {
    const fn space(length: usize) -> u32 {
        (PRECODE_SPACE >> (length % 8)) % PRECODE_SPACE
    }
    let mut table = [0; 512];
    let mut lengths = 0;
    while lengths < table.len() {
        table[lengths] = (space(lengths) + space(lengths >> 3) + space(lengths >> 6)) as u8;
        lengths += 1;
    }
    table
};

/// The *precode* is the code in which a header gives the other codes. Its count is at bit 13, and its lengths follow.
fn has_complete_precode(header: u128) -> bool {
    let count = (header >> 13) as u32 % 16 + 4;
    let lengths = (header >> 17) as u64 % (1 << (3 * count));
    let mut used = 0;
    for three in 0..PRECODE_SYMBOLS.div_ceil(3) {
        used += u32::from(SPACE_OF_THREE[(lengths >> (9 * three)) as usize % 512]);
    }
    used == PRECODE_SPACE
}
