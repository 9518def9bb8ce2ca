//! A streaming gzip decoder (RFC 1952 and 1951), in safe Rust and about 1.1 MiB of memory.
//!
//! It is our own because inflating is nearly all of a scan's time. The fast inflaters either need an assembler to
//! build or the whole input in memory, and zlib-rs takes half as long again. Tests and a fuzzer compare the two.
//!
//! ```
//! use std::io::Read;
//!
//! let gzip = b"\x1f\x8b\x08\0\0\0\0\0\0\x03\xcb\x48\xcd\xc9\xc9\x07\0\x86\xa6\x10\x36\x05\0\0\0";
//! let mut text = String::new();
//! cudafit_inflate::Decoder::new(&gzip[..]).read_to_string(&mut text)?;
//! assert_eq!(text, "hello");
//! # Ok::<(), std::io::Error>(())
//! ```
//!
//! A gzip stream is one or more *members*, each with a header, *blocks* and a checksum. A block is stored as it is, or
//! coded as *symbols*: literal bytes, and *matches* that repeat earlier output. This file walks the members and
//! blocks, `bits` buffers the input, `codes` builds a block's Huffman tables, and `symbols` is the inner loop.
//!
//! This crate serves cudafit's own programs and has no stable interface.

#![warn(missing_docs)]

mod bits;
mod codes;
mod symbols;
#[cfg(test)]
mod tests;

use bits::Bits;
use codes::Codes;
use std::{
    io::{self, Read},
    ops::Range,
};
use symbols::Output;

/// The gzip magic number and the deflate method, as three little-endian bytes.
const MAGIC: u32 = 0x08_8b1f;

// The flags of a member's header.
const HAS_HEADER_CRC: u32 = 2;
const HAS_EXTRA: u32 = 4;
const HAS_NAME: u32 = 8;
const HAS_COMMENT: u32 = 16;
const RESERVED_FLAGS: u32 = 0xe0;

/// The time, the compression level and the operating system.
const UNUSED_HEADER_BYTES: u32 = 6;

// The types of block.
const STORED: u32 = 0;
const FIXED_CODES: u32 = 1;
const DYNAMIC_CODES: u32 = 2;

/// Reads the members of a gzip stream as one run of bytes.
///
/// A read fails with [`io::ErrorKind::UnexpectedEof`] if the stream is cut short, with [`io::ErrorKind::InvalidData`]
/// if it is damaged or something else follows it, and with the source's own error if that fails. Do not read on after
/// an error.
///
/// A member's checksum follows its data, so the output is proven only once a read has returned 0. The optional
/// checksum of a header is skipped. The output has no bound but the caller's, and may be 1,000 times the input.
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

/// What comes next in the input.
#[derive(Clone, Copy, PartialEq)]
enum State {
    Member,
    Block,
    /// This many bytes of a stored block.
    Stored(usize),
    Coded,
    Trailer,
    Done,
}

fn invalid(problem: &'static str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, problem)
}

impl<R: Read> Decoder<R> {
    /// It buffers its input, so `source` need not.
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

    /// Reads with no copy: it keeps `buffer`, and leaves its own in that place. Gives where the output lies in it,
    /// which is nowhere only at the end.
    pub fn read_by_exchange(&mut self, buffer: &mut Vec<u8>) -> io::Result<Range<usize>> {
        if self.taken == self.output.end {
            self.make_room();
        }
        while self.output.room() > 0 && self.state != State::Done {
            self.advance()?;
        }
        let unread = self.taken..self.output.end;
        self.output.exchange(buffer);
        self.taken = self.output.end;
        Ok(unread)
    }

    /// All output must have been taken.
    fn make_room(&mut self) {
        self.output.make_room();
        self.taken = self.output.end;
    }

    /// Does one step, which may or may not give output. There must be room for it.
    fn advance(&mut self) -> io::Result<()> {
        self.bits.top_up(&mut self.source)?;
        let known = self.output.end;
        let next = match self.state {
            State::Member => self.member_header().map(|()| State::Block),
            State::Block => self.block_header(),
            State::Stored(left) => self.stored_block(left),
            State::Coded => self.coded_block(),
            State::Trailer => self.trailer(),
            State::Done => Ok(State::Done),
        };
        // Past its end the input reads as padding, so whatever came of that means only that it was cut short.
        if self.bits.is_overdrawn() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        self.state = next?;
        let fresh = self.output.since(known);
        self.checksum.update(fresh);
        self.length = self.length.wrapping_add(fresh.len() as u32);
        Ok(())
    }

    fn byte(&mut self) -> io::Result<u32> {
        self.bits.top_up(&mut self.source)?;
        let byte = self.bits.take(8);
        if self.bits.is_overdrawn() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(byte)
    }

    fn skip_bytes(&mut self, count: u32) -> io::Result<()> {
        for _ in 0..count {
            self.byte()?;
        }
        Ok(())
    }

    fn skip_string(&mut self) -> io::Result<()> {
        while self.byte()? != 0 {}
        Ok(())
    }

    fn member_header(&mut self) -> io::Result<()> {
        let magic = self.bits.take(24);
        let flags = self.bits.take(8);
        if magic != MAGIC || flags & RESERVED_FLAGS != 0 {
            return Err(invalid("a gzip header is not valid"));
        }
        self.skip_bytes(UNUSED_HEADER_BYTES)?;
        if flags & HAS_EXTRA != 0 {
            let length = self.byte()? | self.byte()? << 8;
            self.skip_bytes(length)?;
        }
        if flags & HAS_NAME != 0 {
            self.skip_string()?;
        }
        if flags & HAS_COMMENT != 0 {
            self.skip_string()?;
        }
        if flags & HAS_HEADER_CRC != 0 {
            self.bits.take(16);
        }
        self.output.forget();
        Ok(())
    }

    fn block_header(&mut self) -> io::Result<State> {
        self.is_last_block = self.bits.take(1) == 1;
        match self.bits.take(2) {
            STORED => {
                self.bits.align();
                let length = self.bits.take(16);
                let complement = self.bits.take(16);
                if length ^ complement != 0xffff {
                    return Err(invalid("a stored block's length is not valid"));
                }
                Ok(State::Stored(length as usize))
            }
            FIXED_CODES => self.codes.use_fixed().map(|()| State::Coded),
            DYNAMIC_CODES => self.codes.read(&mut self.bits).map(|()| State::Coded),
            _ => Err(invalid("a block has no known type")),
        }
    }

    fn stored_block(&mut self, left: usize) -> io::Result<State> {
        let at_hand = self.bits.bytes(left.min(self.output.room()));
        let copied = self.output.append(at_hand);
        if copied == left {
            Ok(self.after_block())
        } else if copied == 0 {
            Err(io::ErrorKind::UnexpectedEof.into())
        } else {
            Ok(State::Stored(left - copied))
        }
    }

    fn coded_block(&mut self) -> io::Result<State> {
        let has_ended = symbols::decode(&mut self.bits, &self.codes, &mut self.output)?;
        if has_ended {
            Ok(self.after_block())
        } else {
            Ok(State::Coded)
        }
    }

    fn after_block(&self) -> State {
        if self.is_last_block {
            State::Trailer
        } else {
            State::Block
        }
    }

    fn trailer(&mut self) -> io::Result<State> {
        self.bits.align();
        let stated_checksum = self.bits.take(32);
        let stated_length = self.bits.take(32);
        let checksum = std::mem::take(&mut self.checksum).finalize();
        let length = std::mem::take(&mut self.length);
        if checksum != stated_checksum || length != stated_length {
            return Err(invalid("a gzip checksum does not match"));
        }
        if self.bits.is_at_end() {
            Ok(State::Done)
        } else {
            Ok(State::Member)
        }
    }
}

impl<R: Read> Read for Decoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.taken == self.output.end && self.state != State::Done {
            self.make_room();
            self.advance()
                .inspect_err(|_| self.taken = self.output.end)?;
        }
        let count = self.output.since(self.taken).read(buffer)?;
        self.taken += count;
        Ok(count)
    }
}
