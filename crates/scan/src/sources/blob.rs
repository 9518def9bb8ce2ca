//! Scans a layer as it is stored: compressed or not, and named by its digest.
//!
//! Three threads share the work. One reads and hashes, one inflates, and the caller's parses. Inflating
//! is the slowest, so its thread does nothing else, and while a core is free the gzip decoder adds a helper.

use super::{
    archive,
    compression::Decoder,
    cores::Cores,
    pipe::{self, fill_from, pipe},
};
use crate::{Digest, Error, Layer, limits};
use std::{
    io::{self, Read},
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    thread,
};

/// Returns facts only if the whole blob was read and has the digest.
pub fn scan_blob(source: impl Read + Send, digest: &Digest, cores: &Cores) -> Result<Layer, Error> {
    let (stored_writer, stored) = pipe();
    let (unpacked_writer, unpacked) = pipe();
    let stored_bytes = AtomicU64::new(0);
    let mut verifier = Verifier::new(digest);
    let layer = thread::scope(|scope| {
        scope.spawn(|| {
            let mut source = MarkErrors(source);
            stored_writer.pump(
                |buffer| fill_from(&mut source, buffer),
                |piece| {
                    stored_bytes.fetch_add(piece.len() as u64, Relaxed);
                    verifier.update(piece)
                },
            )
        });
        scope.spawn(|| unpack(stored, unpacked_writer, &stored_bytes, cores));
        parse(unpacked).map_err(Error::from_stream)
    })?;
    if !verifier.is_verified {
        let problem = io::Error::other("data follows the compressed stream");
        return Err(Error::Corrupt(problem));
    }
    Ok(layer)
}

struct Verifier<'a> {
    expected: &'a Digest,
    hasher: ring::digest::Context,
    /// The blob has ended, and had the digest.
    is_verified: bool,
}

impl<'a> Verifier<'a> {
    fn new(expected: &'a Digest) -> Self {
        Self {
            expected,
            hasher: expected.hasher(),
            is_verified: false,
        }
    }

    /// An empty piece is the end.
    fn update(&mut self, piece: &[u8]) -> io::Result<()> {
        if !piece.is_empty() {
            self.hasher.update(piece);
            return Ok(());
        }
        let actual = Digest::from_hash(self.hasher.clone().finish());
        if actual != *self.expected {
            return Err(io::Error::other(Error::DigestMismatch {
                expected: self.expected.clone(),
                actual,
            }));
        }
        self.is_verified = true;
        Ok(())
    }
}

fn unpack(stored: pipe::Reader, unpacked: pipe::Writer, stored_bytes: &AtomicU64, cores: &Cores) {
    let share = cores.share();
    let mut decoder = match Decoder::new(stored) {
        Ok(decoder) => decoder,
        Err(error) => return unpacked.fail(error),
    };
    let mut unpacked_bytes = 0;
    unpacked.pump(
        |buffer| decoder.fill(buffer, &share),
        |piece| {
            unpacked_bytes += piece.len() as u64;
            check_expansion(stored_bytes.load(Relaxed), unpacked_bytes).map_err(io::Error::other)
        },
    );
}

/// It owns the reader, because dropping that is what stops the other threads after an error.
fn parse(mut unpacked: pipe::Reader) -> io::Result<Layer> {
    let layer = archive::scan_tar(&mut unpacked)?;
    // The digest covers what follows the last entry too.
    io::copy(&mut unpacked, &mut io::sink())?;
    Ok(layer)
}

pub(super) fn check_expansion(stored: u64, unpacked: u64) -> Result<(), Error> {
    if unpacked > limits::LAYER_BYTES {
        return Err(Error::Limit {
            what: "bytes in one layer",
            limit: limits::LAYER_BYTES,
        });
    }
    let allowed = stored
        .saturating_mul(limits::EXPANSION_RATIO)
        .saturating_add(limits::FREE_EXPANSION);
    if unpacked > allowed {
        return Err(Error::Bomb);
    }
    Ok(())
}

/// Tells a failure of the source from the decoders' complaints.
struct MarkErrors<R>(R);

impl<R: Read> Read for MarkErrors<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0
            .read(buffer)
            .map_err(|error| io::Error::new(error.kind(), Error::Read(error)))
    }
}
