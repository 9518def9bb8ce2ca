//! Scans a layer as it is stored: compressed or not, and named by its digest.
//!
//! Three threads share the work. One reads and hashes, one inflates, and the caller's parses. Inflating
//! is the slowest, so its thread does nothing else, and while a core is free the gzip decoder adds a helper.

use super::{
    archive,
    compression::Decoder,
    cores::Cores,
    expansion::Expansion,
    pipe::{self, fill_from, pipe},
};
use crate::{Digest, Error, Layer, Memory, layer::Builder, return_free_memory};
use std::{
    io::{self, Read},
    panic::resume_unwind,
    thread,
};

/// Enough to ride out a moment in which the other thread has no core. Stored bytes last about twice as long.
const STORED_BUFFERS: usize = 4;
const UNPACKED_BUFFERS: usize = 8;

/// As [`scan_layer`], for an image that has no other.
pub fn scan_blob(source: impl Read + Send, digest: &Digest, cores: &Cores) -> Result<Layer, Error> {
    scan_layer(source, digest, cores, &Memory::default())
}

/// Returns facts only if the whole blob was read and has the digest. `memory` is that of the layer's image.
pub fn scan_layer(
    source: impl Read + Send,
    digest: &Digest,
    cores: &Cores,
    memory: &Memory,
) -> Result<Layer, Error> {
    let (stored_writer, stored) = pipe(STORED_BUFFERS);
    let (unpacked_writer, unpacked) = pipe(UNPACKED_BUFFERS);
    let expansion = Expansion::default();
    let mut verifier = Verifier::new(digest);
    let layer = thread::scope(|scope| {
        scope.spawn(|| {
            let mut source = MarkErrors(source);
            stored_writer.pump(
                |buffer| fill_from(&mut source, buffer),
                |piece| {
                    expansion.add_stored(piece.len() as u64);
                    verifier.update(piece)
                },
            )
        });
        let decoder = Decoder::new(stored)?;
        let mut builder = Builder::new(memory, memory.lender(decoder.extra_bytes()));
        let unpacking = scope.spawn(|| unpack(decoder, unpacked_writer, &expansion, cores));
        let parsed = parse(&mut builder, unpacked, &expansion);
        // The builder has the loan for the decoder's window, so it must outlast the decoder.
        unpacking
            .join()
            .unwrap_or_else(|panic| resume_unwind(panic));
        parsed.map(|()| builder.finish())
    });
    return_free_memory();
    let layer = layer.map_err(Error::from_stream)?;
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

fn unpack(
    mut decoder: Decoder<pipe::Reader>,
    unpacked: pipe::Writer,
    expansion: &Expansion,
    cores: &Cores,
) {
    let share = cores.share();
    unpacked.pump(
        |buffer| decoder.fill(buffer, &share),
        |piece| expansion.add_unpacked(piece.len() as u64),
    );
}

/// It owns the reader, because dropping that is what stops the other threads after an error.
fn parse(
    builder: &mut Builder,
    mut unpacked: pipe::Reader,
    expansion: &Expansion,
) -> io::Result<()> {
    archive::add_members(builder, &mut unpacked, expansion)?;
    // The digest covers what follows the last entry too.
    io::copy(&mut unpacked, &mut io::sink())?;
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
