//! Unpacks a stream that may be compressed.

use super::{cores::Share, pipe::fill_from, zstd_frames};
use crate::Error;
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

pub(super) fn is_plain(start: &[u8]) -> bool {
    matches!(Format::of(start), Format::Plain)
}

enum Format {
    Gzip,
    Zstd,
    Plain,
    /// With its name. OCI has no media type for it, and containerd does not unpack it.
    Unsupported(&'static str),
}

impl Format {
    fn of(start: &[u8]) -> Self {
        match start {
            [0x1f, 0x8b, 8, ..] => Self::Gzip,
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Self::Zstd,
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Self::Unsupported("xz"),
            // With the magic number of its first block, since a plain archive's first name could start so too.
            [b'B', b'Z', b'h', _, rest @ ..] if rest.starts_with(b"1AY&SY") => {
                Self::Unsupported("bzip2")
            }
            _ => Self::Plain,
        }
    }
}

pub(super) enum Decoder<R> {
    Gzip(Box<cudafit_inflate::Decoder<R>>),
    Zstd(zstd_frames::Decoder<R>),
    Plain(R),
}

impl<R: BufRead> Decoder<R> {
    pub(super) fn new(mut stored: R) -> io::Result<Self> {
        Ok(match Format::of(stored.fill_buf()?) {
            Format::Gzip => Self::Gzip(Box::new(cudafit_inflate::Decoder::new(stored))),
            Format::Zstd => Self::Zstd(zstd_frames::Decoder::new(stored)?),
            Format::Plain => Self::Plain(stored),
            Format::Unsupported(name) => return Err(io::Error::other(Error::Compression(name))),
        })
    }

    /// What it needs beyond the memory that any layer's decoder may take.
    pub(super) fn extra_bytes(&self) -> u64 {
        match self {
            Self::Zstd(decoder) => decoder.extra_bytes(),
            Self::Gzip(_) | Self::Plain(_) => 0,
        }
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

#[cfg(test)]
mod tests {
    use super::{super::Cores, *};
    use flate2::{Compression, read::GzEncoder};

    /// Only a decoder with a helper reads far beyond what it gives.
    fn reads_ahead(share: &Share) -> bool {
        let mut member = Vec::new();
        let mut encoder = GzEncoder::new(io::repeat(0).take(8 << 20), Compression::none());
        encoder.read_to_end(&mut member).unwrap();
        let mut unread = &member[..];
        let mut decoder = Decoder::new(&mut unread).unwrap();
        let given = decoder.fill(&mut Vec::new(), share).unwrap().len();
        drop(decoder);
        member.len() - unread.len() > 2 * given
    }

    #[test]
    fn gzip_is_inflated_ahead_only_with_a_second_core() {
        assert!(reads_ahead(&Cores::new(2).share()));
        assert!(!reads_ahead(&Cores::new(1).share()));
    }
}
