//! Scans a layer as it is stored: compressed or not, and named by its digest.
//!
//! Three threads share the work. One reads and hashes, one inflates, and the caller's parses. Inflating
//! is the slowest, so its thread does nothing else.

use super::{archive, pipe::pipe};
use crate::{Digest, Error, Layer, limits};
use std::{
    io::{self, BufRead, Read},
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    thread,
};

/// Returns facts only if the whole blob was read and has the digest.
pub fn scan_blob(source: impl Read + Send, digest: &Digest) -> Result<Layer, Error> {
    let (stored_in, stored) = pipe();
    let (unpacked_in, mut unpacked) = pipe();
    let (mut hasher, mut is_verified) = (digest.hasher(), false);
    let stored_bytes = AtomicU64::new(0);
    let mut unpacked_bytes = 0;

    let verify = |piece: &[u8]| {
        hasher.update(piece);
        stored_bytes.fetch_add(piece.len() as u64, Relaxed);
        if piece.is_empty() {
            let actual = Digest::from_hash(hasher.clone().finish());
            is_verified = actual == *digest;
            if !is_verified {
                return Err(io::Error::other(Error::DigestMismatch {
                    expected: digest.clone(),
                    actual,
                }));
            }
        }
        Ok(())
    };
    let bound = |piece: &[u8]| {
        unpacked_bytes += piece.len() as u64;
        check_expansion(stored_bytes.load(Relaxed), unpacked_bytes).map_err(io::Error::other)
    };
    let layer = thread::scope(|scope| {
        scope.spawn(|| stored_in.pump(Marked(source), verify));
        scope.spawn(|| match decompress(stored) {
            Ok(decoder) => unpacked_in.pump(decoder, bound),
            Err(error) => unpacked_in.pump(Failing(Some(error)), bound),
        });
        let layer = archive::scan_tar(&mut unpacked)
            .and_then(|layer| io::copy(&mut unpacked, &mut io::sink()).map(|_| layer));
        // After an error this is what stops the other threads.
        drop(unpacked);
        layer.map_err(Error::from_stream)
    })?;
    if is_verified {
        Ok(layer)
    } else {
        Err(Error::Corrupt(io::Error::other(
            "data follows the compressed stream",
        )))
    }
}

pub(super) fn check_expansion(stored: u64, unpacked: u64) -> Result<(), Error> {
    if unpacked > limits::LAYER_BYTES {
        return Err(Error::Limit {
            what: "bytes in one layer",
            limit: limits::LAYER_BYTES,
        });
    }
    if unpacked
        > stored
            .saturating_mul(limits::EXPANSION_RATIO)
            .saturating_add(limits::FREE_EXPANSION)
    {
        return Err(Error::Bomb);
    }
    Ok(())
}

/// Goes by the first bytes, as container runtimes do, because media types are often wrong.
///
/// Several gzip members (eStargz) and several zstd frames, skippable ones included (zstd:chunked), are one stream.
pub fn decompress<'a>(
    mut stored: impl BufRead + Send + 'a,
) -> io::Result<Box<dyn Read + Send + 'a>> {
    Ok(match stored.fill_buf()? {
        [0x1f, 0x8b, ..] => Box::new(cudafit_inflate::Decoder::new(stored)),
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            Box::new(zstd::Decoder::with_buffer(stored)?)
        }
        _ => Box::new(stored),
    })
}

/// Tells a failure of the source from the decoders' complaints.
struct Marked<R>(R);

impl<R: Read> Read for Marked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0
            .read(buffer)
            .map_err(|error| io::Error::new(error.kind(), Error::Read(error)))
    }
}

struct Failing(Option<io::Error>);

impl Read for Failing {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        self.0.take().map_or(Ok(0), Err)
    }
}
