//! Unpacks a stream that may be compressed.

use super::{cores::Share, pipe::fill_from};
use std::{
    io::{self, BufRead, Read},
    ops::Range,
};

/// Goes by the first bytes, as container runtimes do, because media types are often wrong.
///
/// Several gzip members (eStargz) and several zstd frames, skippable ones included (zstd:chunked), are one stream.
pub fn decompress<'a>(stored: impl BufRead + Send + 'a) -> io::Result<Box<dyn Read + Send + 'a>> {
    Ok(match Decoder::new(stored)? {
        Decoder::Gzip(decoder) => decoder,
        Decoder::Zstd(decoder) => Box::new(decoder),
        Decoder::Plain(stored) => Box::new(stored),
    })
}

pub(super) enum Decoder<R> {
    Gzip(Box<cudafit_inflate::Decoder<R>>),
    Zstd(zstd::Decoder<'static, R>),
    Plain(R),
}

impl<R: BufRead> Decoder<R> {
    pub(super) fn new(mut stored: R) -> io::Result<Self> {
        Ok(match stored.fill_buf()? {
            [0x1f, 0x8b, ..] => Self::Gzip(Box::new(cudafit_inflate::Decoder::new(stored))),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                Self::Zstd(zstd::Decoder::with_buffer(stored)?)
            }
            _ => Self::Plain(stored),
        })
    }

    /// Gives where in the buffer the next piece lies.
    pub(super) fn fill(&mut self, buffer: &mut Vec<u8>, share: &Share) -> io::Result<Range<usize>> {
        match self {
            Self::Gzip(decoder) => {
                decoder.use_helper(share.has_second_core());
                decoder.read_by_exchange(buffer)
            }
            Self::Zstd(decoder) => fill_from(decoder, buffer),
            Self::Plain(stored) => fill_from(stored, buffer),
        }
    }
}
