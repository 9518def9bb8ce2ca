//! A streaming gzip decoder (RFC 1952 and 1951), in safe Rust and at most 24 MiB of memory.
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
//! Each symbol starts where the last one ends, so a stream does not divide among threads by itself. While the caller has
//! a core to spare, the input is read ahead in `pieces`, and every other one goes to the `helper`. On a thread of its
//! own, that guesses where a block starts (`search`), and decodes a `stretch` of blocks from there. If the decoder comes
//! to a block at that very bit, the guess was right, and it replays the stretch in a fraction of the time. Otherwise it
//! decodes those blocks itself.
//!
//! This crate serves cudafit's own programs and has no stable interface.

#![warn(missing_docs)]

mod bits;
mod block;
mod codes;
mod helper;
mod output;
mod pieces;
mod search;
mod stretch;
mod symbols;
#[cfg(test)]
mod tests;

use bits::Bits;
use block::Content;
use codes::Codes;
use output::Output;
use pieces::Pieces;
use std::{
    io::{self, Read},
    num::NonZero,
    ops::Range,
};

/// Finding a block in a piece, and the block that its end cuts off, cost a twentieth of decoding this much.
const PIECE_BYTES: usize = 512 << 10;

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

/// Reads the members of a gzip stream as one run of bytes.
///
/// A read fails with [`io::ErrorKind::UnexpectedEof`] if the stream is cut short, with [`io::ErrorKind::InvalidData`]
/// if it is damaged or something else follows it, and with the source's own error if that fails. The source is read
/// ahead, so its error may come before one of earlier data. Do not read on after an error.
///
/// A member's checksum follows its data, so the output is proven only once a read has returned 0. The optional
/// checksum of a header is skipped. The output has no bound but the caller's, and may be 1,000 times the input.
pub struct Decoder<R> {
    source: Pieces<R>,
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
    /// The rest of some blocks that the helper has decoded.
    Stretch,
    Trailer,
    Done,
}

fn invalid(problem: &'static str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, problem)
}

impl<R: Read> Decoder<R> {
    /// It reads 64 KiB at a time, so `source` needs no buffer.
    pub fn new(source: R) -> Self {
        Self::of(Pieces::new(source, PIECE_BYTES))
    }

    /// For tests, in which small pieces give the helper work in a small stream. It uses the helper from the start.
    pub fn with_pieces(source: R, piece_bytes: NonZero<usize>) -> Self {
        let mut decoder = Self::of(Pieces::new(source, piece_bytes.get()));
        decoder.use_helper(true);
        decoder
    }

    fn of(source: Pieces<R>) -> Self {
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

    /// Says whether to read 3 MiB ahead and decode some of that on a second thread, which pays only while a core is
    /// free. It is off at first, and may be changed between any two reads.
    pub fn use_helper(&mut self, is_wanted: bool) {
        self.source.is_helped = is_wanted;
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
            State::Stretch => self.stretch(),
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
        // No stretch starts at any other block, so none is worth waiting for.
        let position = self.bits.stream_position();
        if search::is_findable(self.bits.peek()) && self.source.helper.has_stretch_at(position) {
            return Ok(State::Stretch);
        }
        let header = block::Header::read(&mut self.bits, &mut self.codes)?;
        self.is_last_block = header.is_last;
        Ok(match header.content {
            Content::Stored(length) => State::Stored(length),
            Content::Coded => State::Coded,
        })
    }

    fn stretch(&mut self) -> io::Result<State> {
        let stretch = &mut self.source.helper.stretch;
        if !stretch.replay(&mut self.output)? {
            return Ok(State::Stretch);
        }
        self.bits.skip_to(stretch.bits.end, &mut self.source)?;
        Ok(State::Block)
    }

    fn stored_block(&mut self, left: usize) -> io::Result<State> {
        let at_hand = self.bits.bytes(left.min(self.output.room()))?;
        let copied = self.output.append(at_hand);
        if copied == left {
            Ok(self.after_block())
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
