//! Unpacks the start of an entry's payload, and no more.

use cudafit_facts::Compression;
use std::io::Read;

/// It holds the directives of PTX, or the header of a cubin.
const START_BYTES: usize = 4096;

/// zstd gives nothing before it has unpacked a whole block, of at most this size.
const ZSTD_BLOCK_BYTES: u64 = 128 << 10;

/// With the headers of the frame and the block.
const ZSTD_STORED_BYTES: usize = ZSTD_BLOCK_BYTES as usize + 32;

/// Keeps the work in proportion to the file. The first block of real device code shrinks far less.
const MAX_RATIO: usize = 64;

/// How much of a payload [`start`] needs.
pub(super) fn stored_bytes(compression: Compression) -> usize {
    match compression {
        Compression::None | Compression::Lz4 => START_BYTES,
        Compression::Zstd => ZSTD_STORED_BYTES,
    }
}

/// What could not be unpacked is zeros.
pub(super) fn start(stored: &[u8], compression: Compression) -> Vec<u8> {
    let stored = &stored[..stored.len().min(stored_bytes(compression))];
    let mut start = vec![0; START_BYTES.min(MAX_RATIO * stored.len())];
    // Each decoder stops with an error where its input or its room ends, and leaves what it has written.
    match compression {
        Compression::None => return stored.to_vec(),
        Compression::Lz4 => drop(lz4_flex::block::decompress_into(stored, &mut start)),
        Compression::Zstd if is_in_proportion(stored) => {
            let decoder = zstd::Decoder::with_buffer(stored);
            drop(decoder.and_then(|mut it| it.read(&mut start)));
        }
        Compression::Zstd => {}
    }
    start
}

fn is_in_proportion(frame: &[u8]) -> bool {
    let whole = zstd::zstd_safe::get_frame_content_size(frame)
        .ok()
        .flatten();
    let first_block = whole.unwrap_or(u64::MAX).min(ZSTD_BLOCK_BYTES);
    first_block <= MAX_RATIO as u64 * frame.len() as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_start_of_a_long_payload_is_unpacked_from_the_start_of_its_bytes() {
        let lines =
            (0..100_000_u64).map(|line| format!("mov.u32 %r{}, 0;\n", line.pow(3) % 99_991));
        let text = String::from_iter(lines).into_bytes();
        for (compression, stored) in [
            (Compression::None, text.clone()),
            (Compression::Lz4, lz4_flex::block::compress(&text)),
            (Compression::Zstd, zstd::bulk::compress(&text, 3).unwrap()),
        ] {
            assert!(stored.len() > stored_bytes(compression));
            assert_eq!(start(&stored, compression)[..2048], text[..2048]);
        }
    }

    #[test]
    fn a_few_bytes_cannot_make_much_work() {
        let stored = zstd::bulk::compress(&[b'x'; 1 << 20], 3).unwrap();
        assert!(
            start(&stored, Compression::Zstd)
                .iter()
                .all(|byte| *byte == 0)
        );
    }
}
