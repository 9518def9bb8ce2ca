//! A streaming gzip decoder (RFC 1952 and 1951). Any number of members are one stream.
//!
//! It is our own because inflating is nearly all of a scan's time. The fast inflaters either need an assembler to
//! build or the whole input in memory, and zlib-rs takes half as long again. Tests compare the two.

mod bits;
mod codes;
mod symbols;

use bits::Bits;
use codes::Codes;
use std::io::{self, Read};
use symbols::Output;

pub struct Decoder<R> {
    source: R,
    bits: Bits,
    codes: Box<Codes>,
    output: Output,
    /// How much of the output the caller has taken.
    taken: usize,
    state: State,
    is_last_block: bool,
    checksum: crc32fast::Hasher,
    length: u32,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Member,
    Block,
    Stored(usize),
    Coded,
    Trailer,
    Done,
}

fn invalid(problem: &'static str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, problem)
}

impl<R: Read> Decoder<R> {
    pub fn new(source: R) -> Self {
        Self {
            source,
            bits: Bits::new(),
            codes: Box::new(Codes::new()),
            output: Output::new(),
            taken: 0,
            state: State::Member,
            is_last_block: false,
            checksum: crc32fast::Hasher::new(),
            length: 0,
        }
    }

    /// Does one step, which may or may not give output.
    fn advance(&mut self) -> io::Result<()> {
        self.bits.top_up(&mut self.source)?;
        self.output.make_room();
        self.taken = self.output.end;
        let after_block = if self.is_last_block {
            State::Trailer
        } else {
            State::Block
        };
        let next = match self.state {
            State::Member => self.member_header().map(|()| State::Block),
            State::Block => self.block_header(),
            State::Stored(left) => {
                let copied = self
                    .output
                    .append(self.bits.bytes(left.min(self.output.room())));
                if copied == 0 && left > 0 {
                    return Err(io::ErrorKind::UnexpectedEof.into());
                }
                Ok(if copied == left {
                    after_block
                } else {
                    State::Stored(left - copied)
                })
            }
            State::Coded => symbols::decode(&mut self.bits, &self.codes, &mut self.output)
                .map(|has_ended| if has_ended { after_block } else { State::Coded }),
            State::Trailer => self.trailer(),
            State::Done => Ok(State::Done),
        };
        // Past its end the input reads as padding, so whatever came of that means only that it was cut short.
        if self.bits.is_overdrawn() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        self.state = next?;
        let fresh = self.output.since(self.taken);
        self.checksum.update(fresh);
        self.length = self.length.wrapping_add(fresh.len() as u32);
        Ok(())
    }

    fn byte(&mut self) -> io::Result<u32> {
        self.bits.top_up(&mut self.source)?;
        let byte = self.bits.take(8);
        if self.bits.is_overdrawn() {
            Err(io::ErrorKind::UnexpectedEof.into())
        } else {
            Ok(byte)
        }
    }

    fn member_header(&mut self) -> io::Result<()> {
        const HEADER_CRC: u32 = 2;
        const EXTRA: u32 = 4;
        const NAME: u32 = 8;
        const COMMENT: u32 = 16;
        let (magic, flags) = (self.bits.take(24), self.bits.take(8));
        if magic != 0x08_8b1f || flags >= 32 {
            return Err(invalid("a gzip header is not valid"));
        }
        (0..6).try_for_each(|_| self.byte().map(drop))?;
        let extra = if flags & EXTRA == 0 {
            0
        } else {
            self.byte()? | self.byte()? << 8
        };
        (0..extra).try_for_each(|_| self.byte().map(drop))?;
        for text in [NAME, COMMENT] {
            while flags & text != 0 && self.byte()? != 0 {}
        }
        self.bits.take(if flags & HEADER_CRC == 0 { 0 } else { 16 });
        self.output.forget();
        Ok(())
    }

    fn block_header(&mut self) -> io::Result<State> {
        self.is_last_block = self.bits.take(1) == 1;
        match self.bits.take(2) {
            0 => {
                self.bits.align();
                let (length, complement) = (self.bits.take(16), self.bits.take(16));
                if length ^ complement != 0xffff {
                    return Err(invalid("a stored block's length is not valid"));
                }
                Ok(State::Stored(length as usize))
            }
            1 => self.codes.use_fixed().map(|()| State::Coded),
            2 => self.codes.read(&mut self.bits).map(|()| State::Coded),
            _ => Err(invalid("a block has no known type")),
        }
    }

    fn trailer(&mut self) -> io::Result<State> {
        self.bits.align();
        let computed = (
            std::mem::take(&mut self.checksum).finalize(),
            std::mem::take(&mut self.length),
        );
        if computed != (self.bits.take(32), self.bits.take(32)) {
            return Err(invalid("a gzip checksum does not match"));
        }
        Ok(if self.bits.is_at_end() {
            State::Done
        } else {
            State::Member
        })
    }
}

impl<R: Read> Read for Decoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.taken == self.output.end && self.state != State::Done {
            self.advance()
                .inspect_err(|_| self.taken = self.output.end)?;
        }
        let count = self.output.since(self.taken).read(buffer)?;
        self.taken += count;
        Ok(count)
    }
}
