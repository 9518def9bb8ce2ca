//! The helper must do its share, and must change no result.
//!
//! How soon its thread runs must decide no test. The decoder waits for a piece that has a block near its start, so
//! shares are measured only where all have one. Elsewhere the test does the thread's work itself.

use super::{
    HEADER_BYTES, TRAILER_BYTES, assert_both_give, gzip, gzip_with, in_pieces, noise, read_all,
    skewed,
};
use crate::{
    Decoder, PIECE_BYTES, State,
    helper::{Helper, MAX_JOBS},
    search::{MAX_CANDIDATES, SEARCH_BYTES},
    stretch::{MAX_LITERALS, MAX_MATCHES, Stretch},
};
use flate2::{Compression, GzBuilder, read::MultiGzDecoder, write::GzEncoder};
use std::{
    io::{self, ErrorKind, Read, Write},
    sync::Arc,
};

/// One member in which each part ends a block.
fn in_blocks<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    for part in parts {
        encoder.write_all(part).unwrap();
        encoder.flush().unwrap();
    }
    encoder.finish().unwrap()
}

/// Blocks of every type, and a last one that repeats the first.
fn mixed_parts() -> Vec<Vec<u8>> {
    let text = skewed(900);
    let mut parts = Vec::from_iter(text.chunks(300).map(<[u8]>::to_vec));
    parts.extend([noise(100), b"abcabc".to_vec(), text[..300].to_vec()]);
    parts
}

/// How many bytes of output came from stretches.
fn replayed(mut decoder: Decoder<impl Read>) -> usize {
    let mut bytes = 0;
    while decoder.state != State::Done {
        decoder.make_room();
        let was_replaying = decoder.state == State::Stretch;
        decoder.advance().unwrap();
        if was_replaying {
            bytes += decoder.output.end - decoder.taken;
        }
    }
    bytes
}

#[test]
fn the_helper_decodes_nearly_half_of_a_large_stream() {
    let data = skewed(24 * PIECE_BYTES);
    let member = gzip(&data, 6);
    let percent = 100 * replayed(in_pieces(&member, PIECE_BYTES)) / data.len();
    assert!((44..=50).contains(&percent), "{percent}");
}

/// A piece that starts with a block.
fn findable_piece() -> Arc<Vec<u8>> {
    Arc::new(in_blocks([&skewed(1000)[..]]).split_off(HEADER_BYTES))
}

fn position_of_piece(index: usize) -> u64 {
    8 * (index * PIECE_BYTES) as u64
}

#[test]
fn a_result_is_not_waited_for_beyond_the_search() {
    let mut helper = Helper::new();
    let worker = helper.unstarted.take().unwrap();
    helper.offer(&findable_piece(), 0);
    // With this gone, waiting panics and does not hang.
    drop(worker);
    assert!(!helper.has_stretch_at(8 * SEARCH_BYTES as u64));
}

#[test]
fn a_helper_that_fell_behind_gets_work_again_once_it_has_caught_up() {
    let mut helper = Helper::new();
    let worker = helper.unstarted.take().unwrap();
    let one_too_many = MAX_JOBS;
    for index in 0..=one_too_many {
        helper.offer(&findable_piece(), position_of_piece(index));
    }
    for _ in 0..MAX_JOBS {
        assert!(worker.do_next_job());
    }
    assert!(!helper.has_stretch_at(position_of_piece(one_too_many)));

    let next = position_of_piece(one_too_many + 1);
    let piece = findable_piece();
    helper.offer(&piece, next);
    assert_eq!(Arc::strong_count(&piece), 2, "it was declined");
    assert!(worker.do_next_job());
    assert!(helper.has_stretch_at(next));
}

#[test]
fn the_work_ends_when_the_helper_is_dropped() {
    let worker = Helper::new().unstarted.take().unwrap();
    assert!(!worker.do_next_job());
}

#[test]
fn no_thread_starts_unless_the_helper_is_wanted_and_there_is_a_piece_for_it() {
    let small = gzip(&noise(PIECE_BYTES / 2), 0);
    let large = gzip(&noise(2 * PIECE_BYTES), 0);
    let cases = [
        (&small, true, false),
        (&large, false, false),
        (&large, true, true),
    ];
    for (member, is_wanted, starts) in cases {
        let mut decoder = Decoder::new(&member[..]);
        decoder.use_helper(is_wanted);
        io::copy(&mut decoder, &mut io::sink()).unwrap();
        assert_eq!(decoder.source.helper.unstarted.is_none(), starts);
    }
}

#[test]
fn the_input_is_read_ahead_only_for_the_helper() {
    let member = gzip(&noise(8 << 20), 0);
    for (is_wanted, ahead) in [(false, 64 << 10), (true, 3 << 20)] {
        let mut source = &member[..];
        let mut decoder = Decoder::new(&mut source);
        decoder.use_helper(is_wanted);
        decoder.read_exact(&mut [0]).unwrap();
        assert_eq!(member.len() - source.len(), ahead);
    }
}

#[test]
fn the_helper_can_join_late_and_can_leave() {
    let data = skewed(12 * PIECE_BYTES);
    let member = in_blocks(data.chunks(10_000));
    // What was offered before it left is still used.
    for (joins, expected) in [(true, 18..=25), (false, 1..=3)] {
        let mut decoder = in_pieces(&member, 32 << 10);
        decoder.use_helper(!joins);
        decoder.read_exact(&mut vec![0; data.len() / 2]).unwrap();
        decoder.use_helper(joins);
        let percent = 100 * replayed(decoder) / data.len();
        assert!(expected.contains(&percent), "{percent}");
    }
}

#[test]
fn the_result_is_the_same_whenever_the_helper_comes_and_goes() {
    let data = skewed(4 * PIECE_BYTES);
    let member = in_blocks(data.chunks(1000));
    for turn_bytes in [1, 999, 70_000, 300_000] {
        let mut decoder = in_pieces(&member, 4 << 10);
        for (turn, expected) in data.chunks(turn_bytes).enumerate() {
            decoder.use_helper(turn % 2 == 1);
            let mut actual = vec![0; expected.len()];
            decoder.read_exact(&mut actual).unwrap();
            assert!(actual == expected, "turn {turn} of {turn_bytes} bytes");
        }
        assert_eq!(read_all(decoder), Ok(Vec::new()));
    }
}

fn finds_a_block_after(filler: &[u8]) -> bool {
    let member = in_blocks([&skewed(1000)[..]]);
    let mut stretch = Stretch::default();
    stretch.decode(&[filler, &member[HEADER_BYTES..]].concat(), 0);
    !stretch.bits.is_empty()
}

#[test]
fn the_search_gives_up_far_into_a_piece() {
    assert!(finds_a_block_after(&vec![0; SEARCH_BYTES - 8]));
    assert!(!finds_a_block_after(&vec![0; SEARCH_BYTES + 8]));
}

#[test]
fn the_search_gives_up_after_many_bad_headers() {
    // Its precode has two codes of one bit, and it starts by repeating a length that was never given.
    let bad_header = [0b100, 0, 0b1_0010, 0, 0, 0, 0, 0];
    assert!(finds_a_block_after(&bad_header.repeat(MAX_CANDIDATES - 1)));
    assert!(!finds_a_block_after(&bad_header.repeat(MAX_CANDIDATES)));
}

#[test]
fn a_piece_may_start_and_end_at_any_byte() {
    let parts = mixed_parts();
    let stream = in_blocks(parts.iter().map(Vec::as_slice)).repeat(2);
    let mut most_replayed = 0;
    for piece_bytes in 1..=stream.len() + 1 {
        let output = read_all(in_pieces(&stream, piece_bytes));
        assert!(output == Ok(parts.concat().repeat(2)), "{piece_bytes}");
        most_replayed = most_replayed.max(replayed(in_pieces(&stream, piece_bytes)));
    }
    assert!(most_replayed >= parts.concat().len());
}

#[test]
fn gzip_within_stored_blocks_is_not_taken_for_the_stream() {
    let inner = in_blocks(skewed(100_000).chunks(1000));
    let mut stretch = Stretch::default();
    stretch.decode(&gzip(&inner, 0)[4096..8192], 0);
    assert!(!stretch.bits.is_empty(), "it is no decoy");

    let text = skewed(5000);
    let round = [gzip(&inner[..9000], 0), in_blocks(text.chunks(1000))].concat();
    let data = [&inner[..9000], &text].concat();
    assert_both_give(&round.repeat(20), &data.repeat(20));
}

/// A member with a name so long that all its blocks lie in the second piece, and the size of those pieces.
fn in_second_piece(blocks: &[u8]) -> (Vec<u8>, usize) {
    let piece_bytes = 2 * blocks.len();
    let header = GzBuilder::new().filename("n".repeat(piece_bytes - HEADER_BYTES - 1));
    let empty = gzip_with(header, b"", 6);
    ([&empty[..piece_bytes], blocks].concat(), piece_bytes)
}

#[test]
fn damage_within_a_stretch_is_taken_or_refused_as_flate2_does() {
    let parts = mixed_parts();
    let member = in_blocks(parts.iter().map(Vec::as_slice));
    let (stream, piece_bytes) = in_second_piece(&member[HEADER_BYTES..]);
    assert_eq!(
        replayed(in_pieces(&stream, piece_bytes)),
        parts.concat().len()
    );
    for bit in 8 * piece_bytes..8 * stream.len() {
        let mut damaged = stream.clone();
        damaged[bit / 8] ^= 1 << (bit % 8);
        let ours = read_all(in_pieces(&damaged, piece_bytes)).ok();
        let theirs = read_all(MultiGzDecoder::new(&damaged[..])).ok();
        assert!(ours == theirs, "bit {bit}");
    }
    for length in piece_bytes..stream.len() {
        let result = read_all(in_pieces(&stream[..length], piece_bytes));
        assert_eq!(result, Err(ErrorKind::UnexpectedEof), "cut at {length}");
    }
}

#[test]
fn a_match_of_a_stretch_cannot_reach_before_the_data() {
    let text = skewed(2000);
    let both = in_blocks([&text[..1000], &text[500..]]);
    let empty_last_block = 2;
    let second = in_blocks([&text[..1000]]).len() - TRAILER_BYTES - empty_last_block;
    let (stream, piece_bytes) = in_second_piece(&both[second..]);
    let mut decoder = in_pieces(&stream, piece_bytes);
    let error = io::copy(&mut decoder, &mut io::sink()).unwrap_err();
    assert_eq!(error.to_string(), "a match starts before the data");
    assert!(decoder.state == State::Stretch);
}

#[test]
fn a_stretch_ends_early_where_it_would_hold_too_much() {
    let literals = Vec::from_iter(noise(2 * MAX_LITERALS).iter().map(|byte| byte % 128));
    let longest_matches = vec![0; 2 * 258 * MAX_MATCHES];
    for data in [literals, longest_matches] {
        let member = gzip(&data, 6);
        let before = gzip(&noise(member.len()), 0);
        let stream = [&before[..], &member].concat();
        let percent = 100 * replayed(in_pieces(&stream, before.len())) / data.len();
        assert!((40..=55).contains(&percent), "{percent}");
    }
}
