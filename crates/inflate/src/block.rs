//! The header of a block.

use super::{bits::Bits, codes::Codes, invalid};
use std::io;

// The types of block.
pub(super) const STORED: u32 = 0;
pub(super) const FIXED_CODES: u32 = 1;
pub(super) const DYNAMIC_CODES: u32 = 2;

pub(super) struct Header {
    /// Of its member.
    pub(super) is_last: bool,
    pub(super) content: Content,
}

pub(super) enum Content {
    /// This many bytes.
    Stored(usize),
    Coded,
}

impl Header {
    /// Leaves the tables of a coded block in `codes`.
    pub(super) fn read(bits: &mut Bits, codes: &mut Codes) -> io::Result<Self> {
        let is_last = bits.take(1) == 1;
        let content = match bits.take(2) {
            STORED => Content::Stored(stored_length(bits)?),
            FIXED_CODES => codes.use_fixed().map(|()| Content::Coded)?,
            DYNAMIC_CODES => codes.read(bits).map(|()| Content::Coded)?,
            _ => return Err(invalid("a block has no known type")),
        };
        Ok(Self { is_last, content })
    }
}

fn stored_length(bits: &mut Bits) -> io::Result<usize> {
    bits.align();
    let length = bits.take(16);
    let complement = bits.take(16);
    if length ^ complement != 0xffff {
        return Err(invalid("a stored block's length is not valid"));
    }
    Ok(length as usize)
}
