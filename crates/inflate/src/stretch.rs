//! A *stretch* is some whole blocks, decoded without the output before them. So its matches are only listed, and are
//! copied when it is replayed.

use super::{
    bits::Bits,
    block::{Content, Header},
    codes::Codes,
    output::Output,
    search,
    symbols::{self, Sink},
};
use std::{io, ops::Range};

/// A piece of real data seldom has more. A crafted one can have several symbols in each byte.
pub(super) const MAX_LITERALS: usize = 1 << 20;
pub(super) const MAX_MATCHES: usize = 1 << 18;

struct Match {
    literals_before: u32,
    distance: u16,
    length: u16,
}

#[derive(Clone, Copy, Default)]
struct Counts {
    literals: usize,
    matches: usize,
}

#[derive(Default)]
pub(super) struct Stretch {
    /// Where its blocks lie in the stream.
    pub(super) bits: Range<u64>,
    literals: Vec<u8>,
    matches: Vec<Match>,
    replayed: Counts,
}

impl Stretch {
    /// Replaces it by what can be had from `piece`, which starts at this bit of the stream. That may be nothing.
    pub(super) fn decode(&mut self, piece: &[u8], position: u64) {
        self.bits = 0..0;
        self.literals.clear();
        self.matches.clear();
        self.replayed = Counts::default();
        let whole = self.add_blocks(piece, position);
        self.literals.truncate(whole.literals);
        self.matches.truncate(whole.matches);
    }

    /// Gives how much belongs to whole blocks. The rest is of the one at which it stopped.
    ///
    /// An error only stops it. The decoder will meet that by itself, unless it came of a wrong guess or the piece's end.
    fn add_blocks(&mut self, mut piece: &[u8], position: u64) -> Counts {
        let mut whole = Counts::default();
        let mut bits = Bits::new();
        let mut codes = Codes::new();
        let Ok(true) = search::find_block(&mut bits, &mut codes, &mut piece) else {
            return whole;
        };
        let start = position + bits.stream_position();
        // Past its end the piece reads as padding, in which a block may seem to end.
        while let Ok(true) = self.add_block(&mut bits, &mut codes, &mut piece)
            && !bits.is_overdrawn()
        {
            self.bits = start..position + bits.stream_position();
            whole = Counts {
                literals: self.literals.len(),
                matches: self.matches.len(),
            };
        }
        whole
    }

    /// Says whether it came to the block's end. A member's last block is left to the decoder, with what follows it.
    fn add_block(
        &mut self,
        bits: &mut Bits,
        codes: &mut Codes,
        piece: &mut &[u8],
    ) -> io::Result<bool> {
        bits.top_up(piece)?;
        let header = Header::read(bits, codes)?;
        if header.is_last {
            return Ok(false);
        }
        let mut content = header.content;
        while !self.is_full() && !bits.is_overdrawn() {
            bits.top_up(piece)?;
            let has_ended = match &mut content {
                Content::Stored(left) => {
                    let bytes = bits.bytes(*left)?;
                    self.literals.extend_from_slice(bytes);
                    *left -= bytes.len();
                    *left == 0
                }
                Content::Coded => symbols::decode(bits, codes, self)?,
            };
            if has_ended {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Goes on until all of it is in `output`, which gives `true`, or until that is full.
    pub(super) fn replay(&mut self, output: &mut Output) -> io::Result<bool> {
        replay(&self.literals, &self.matches, &mut self.replayed, output)
    }
}

#[multiversion::multiversion(targets("x86_64+avx2+bmi1+bmi2"))]
fn replay(
    literals: &[u8],
    matches: &[Match],
    done: &mut Counts,
    output: &mut Output,
) -> io::Result<bool> {
    for next in &matches[done.matches..] {
        if output.is_full() {
            return Ok(false);
        }
        let wanted = next.literals_before as usize - done.literals;
        let copied = output.append_part(&literals[done.literals..], wanted);
        done.literals += copied;
        if copied < wanted {
            return Ok(false);
        }
        output.add_match(next.distance.into(), next.length.into())?;
        done.matches += 1;
    }
    done.literals += output.append(&literals[done.literals..]);
    Ok(done.literals == literals.len())
}

impl Sink for Stretch {
    #[inline(always)]
    fn is_full(&self) -> bool {
        self.literals.len() >= MAX_LITERALS || self.matches.len() >= MAX_MATCHES
    }

    #[inline(always)]
    fn add_literal(&mut self, byte: u8) {
        self.literals.push(byte);
    }

    #[inline(always)]
    fn add_match(&mut self, distance: usize, length: usize) -> io::Result<()> {
        self.matches.push(Match {
            literals_before: self.literals.len() as u32,
            distance: distance as u16,
            length: length as u16,
        });
        Ok(())
    }
}
