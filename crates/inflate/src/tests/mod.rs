//! Compares the decoder with flate2, on streams that flate2 wrote and on damaged ones.

mod helping;

use super::{
    Decoder, HAS_HEADER_CRC,
    block::{DYNAMIC_CODES, FIXED_CODES, STORED},
    output::LIMIT,
};
use flate2::{Compression, Crc, GzBuilder, read::MultiGzDecoder, write::GzEncoder};
use std::io::{self, ErrorKind, Read, Write};

/// Of a member with no optional field.
const HEADER_BYTES: usize = 10;
const TRAILER_BYTES: usize = 8;

/// Several times the decoder's buffers.
const LARGE: usize = 3 * LIMIT;

fn gzip(data: &[u8], level: u32) -> Vec<u8> {
    gzip_with(GzBuilder::new(), data, level)
}

fn gzip_with(header: GzBuilder, data: &[u8], level: u32) -> Vec<u8> {
    let mut encoder = header.write(Vec::new(), Compression::new(level));
    encoder.write_all(data).unwrap();
    encoder.finish().unwrap()
}

/// A member around blocks that no encoder would write.
fn member_of(blocks: &[u8]) -> Vec<u8> {
    [&gzip(b"", 6)[..HEADER_BYTES], blocks, &[0; TRAILER_BYTES]].concat()
}

fn in_pieces(stream: &[u8], piece_bytes: usize) -> Decoder<&[u8]> {
    Decoder::with_pieces(stream, piece_bytes.try_into().unwrap())
}

fn read_all(mut reader: impl Read) -> Result<Vec<u8>, ErrorKind> {
    let mut output = Vec::new();
    match reader.read_to_end(&mut output) {
        Ok(_) => Ok(output),
        Err(error) => Err(error.kind()),
    }
}

/// Two buffers take turns, so that the decoder is given one with older output in it.
fn exchange_all(mut decoder: Decoder<impl Read>) -> Result<Vec<u8>, ErrorKind> {
    let mut output = Vec::new();
    let mut buffer = Vec::new();
    loop {
        match decoder.read_by_exchange(&mut buffer) {
            Ok(part) if part.is_empty() => return Ok(output),
            Ok(part) => output.extend(&buffer[part]),
            Err(error) => return Err(error.kind()),
        }
    }
}

#[track_caller]
fn assert_both_give(stream: &[u8], data: &[u8]) {
    assert!(read_all(MultiGzDecoder::new(stream)).unwrap() == data);
    assert!(read_all(Decoder::new(stream)).unwrap() == data);
    assert!(exchange_all(Decoder::new(stream)).unwrap() == data);
    assert!(read_all(in_pieces(stream, 4 << 10)).unwrap() == data);
    assert!(exchange_all(in_pieces(stream, 100_000)).unwrap() == data);
}

#[track_caller]
fn assert_both_refuse(stream: &[u8], problem: &str) {
    assert!(read_all(MultiGzDecoder::new(stream)).is_err());
    let error = io::copy(&mut Decoder::new(stream), &mut io::sink()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidData);
    assert_eq!(error.to_string(), problem);
    assert_eq!(exchange_all(Decoder::new(stream)), Err(error.kind()));
}

fn random_words(count: usize) -> impl Iterator<Item = u64> {
    let mut state = 1u64;
    (0..count).map(move |_| {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
        state
    })
}

fn noise(length: usize) -> Vec<u8> {
    random_words(length).map(|word| word as u8).collect()
}

/// Some bytes are far rarer than others, so their codes are too long for the first table.
fn skewed(length: usize) -> Vec<u8> {
    let words = random_words(length);
    words
        .map(|word| (word.leading_zeros() as u8) << 3 | word as u8 & 7)
        .collect()
}

/// A short text for each type of block, and its member.
fn one_of_each_block_type() -> [(u32, Vec<u8>, Vec<u8>); 3] {
    let cases = [
        (STORED, noise(300), 0),
        (FIXED_CODES, b"abcabcabc".to_vec(), 6),
        (DYNAMIC_CODES, skewed(1000), 6),
    ];
    cases.map(|(block_type, data, level)| {
        let member = gzip(&data, level);
        (block_type, data, member)
    })
}

/// Gives one byte a read, and is interrupted before each.
struct Trickle<'a> {
    bytes: &'a [u8],
    was_interrupted: bool,
}

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.was_interrupted = !self.was_interrupted;
        if self.was_interrupted {
            return Err(ErrorKind::Interrupted.into());
        }
        (&mut self.bytes).take(1).read(buffer)
    }
}

#[test]
fn every_type_of_block_is_decoded() {
    for (block_type, data, member) in one_of_each_block_type() {
        assert_eq!(u32::from(member[HEADER_BYTES] >> 1 & 3), block_type);
        assert_both_give(&member, &data);
    }
}

#[test]
fn data_larger_than_the_buffers_is_decoded_at_every_level() {
    let data = [skewed(LARGE / 2), noise(LARGE / 4), vec![0; LARGE / 4]].concat();
    for level in 0..=9 {
        assert_both_give(&gzip(&data, level), &data);
    }
}

#[test]
fn matches_of_every_short_period_and_of_long_ones_are_copied() {
    for period in (1..=40).chain([258, 32_000]) {
        let data = noise(period).repeat(LARGE / 2 / period);
        assert_both_give(&gzip(&data, 9), &data);
    }
}

#[test]
fn flushing_between_blocks_changes_nothing() {
    let pieces = [b"abcabc".to_vec(), skewed(5000), b"xyzxyz".to_vec()];
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    for piece in &pieces {
        encoder.write_all(piece).unwrap();
        encoder.flush().unwrap();
    }
    assert_both_give(&encoder.finish().unwrap(), &pieces.concat());
}

#[test]
fn several_members_are_one_stream() {
    let pieces = [skewed(LARGE), Vec::new(), noise(70_000), b"end".to_vec()];
    let members = pieces.each_ref().map(|piece| gzip(piece, 6));
    assert_both_give(&members.concat(), &pieces.concat());
}

#[test]
fn a_member_may_end_anywhere_near_the_end_of_the_input_buffer() {
    let capacity = super::bits::CAPACITY;
    for length in capacity - 60..capacity {
        let data = noise(length);
        let member = gzip(&data, 0);
        assert_both_give(&member, &data);
        assert_both_give(&member.repeat(2), &data.repeat(2));
    }
}

#[test]
fn a_member_may_end_anywhere_near_the_end_of_the_output_buffer() {
    let following = skewed(1000);
    for length in LIMIT - 3..LIMIT + 3 {
        let data = vec![7; length];
        for level in [0, 1] {
            let member = gzip(&data, level);
            assert_both_give(&member, &data);
            let stream = [member, gzip(&following, 6)].concat();
            assert_both_give(&stream, &[&data[..], &following].concat());
        }
    }
}

#[test]
fn reading_may_go_on_by_exchange() {
    let data = skewed(LARGE / 2);
    let member = gzip(&data, 1);
    for first in [1, LIMIT - 1, LIMIT, LIMIT + 1] {
        let mut decoder = Decoder::new(&member[..]);
        let mut output = vec![0; first];
        decoder.read_exact(&mut output).unwrap();
        output.extend(exchange_all(decoder).unwrap());
        assert!(output == data, "after {first}");
    }
}

#[test]
fn optional_header_fields_are_skipped() {
    let long_name = "n".repeat(65_000);
    let headers = [
        GzBuilder::new().filename("layer.tar"),
        GzBuilder::new().comment("comment"),
        GzBuilder::new().extra([0, 1, 0]),
        GzBuilder::new()
            .extra(vec![0; 65_535])
            .filename(long_name.as_str())
            .comment(""),
    ];
    for header in headers {
        assert_both_give(&gzip_with(header, b"data", 6), b"data");
    }
}

#[test]
fn a_header_may_have_a_checksum() {
    let mut member = gzip(b"data", 6);
    member[3] |= HAS_HEADER_CRC as u8;
    let mut checksum = Crc::new();
    checksum.update(&member[..HEADER_BYTES]);
    let low_half = (checksum.sum() as u16).to_le_bytes();
    member.splice(HEADER_BYTES..HEADER_BYTES, low_half);
    assert_both_give(&member, b"data");
}

#[test]
fn a_stream_that_is_cut_anywhere_ends_unexpectedly() {
    let header = GzBuilder::new().extra([1]).filename("a").comment("b");
    let mut members = vec![gzip_with(header, b"data", 6)];
    members.extend(one_of_each_block_type().map(|(_, _, member)| member));
    for member in members {
        for length in 0..member.len() {
            let result = read_all(Decoder::new(&member[..length]));
            assert_eq!(result, Err(ErrorKind::UnexpectedEof), "cut at {length}");
            assert_eq!(exchange_all(Decoder::new(&member[..length])), result);
        }
    }
}

#[test]
fn a_wrong_checksum_or_length_is_refused() {
    let member = gzip(&skewed(1000), 6);
    for at in member.len() - TRAILER_BYTES..member.len() {
        let mut damaged = member.clone();
        damaged[at] ^= 1;
        assert_both_refuse(&damaged, "a gzip checksum does not match");
    }
}

#[test]
fn only_gzip_may_start_or_follow_a_member() {
    let member = gzip(b"data", 6);
    // The magic number, the method and a reserved flag.
    for at in 0..4 {
        let mut damaged = member.clone();
        damaged[at] ^= 0x20;
        assert_both_refuse(&damaged, "a gzip header is not valid");
    }
    let followed = [member, b"something else".to_vec()].concat();
    assert_both_refuse(&followed, "a gzip header is not valid");
}

#[test]
fn malformed_blocks_are_refused() {
    assert_both_refuse(&member_of(&[0b111]), "a block has no known type");
    assert_both_refuse(
        &member_of(&[0b001, 1, 0, 1, 0]),
        "a stored block's length is not valid",
    );
}

#[test]
fn a_match_cannot_reach_into_an_earlier_member() {
    // With the fixed codes: a match of length 3 at distance 1, and the end of the block.
    let starts_with_a_match = member_of(&[0x03, 0x02, 0x00]);
    for earlier in [7, LIMIT, LARGE] {
        let stream = [&gzip(&vec![0; earlier], 1)[..], &starts_with_a_match].concat();
        assert_both_refuse(&stream, "a match starts before the data");
    }
}

#[test]
fn any_flipped_bit_is_taken_or_refused_as_flate2_does() {
    for (_, _, member) in one_of_each_block_type() {
        for bit in 8 * HEADER_BYTES..8 * member.len() {
            let mut damaged = member.clone();
            damaged[bit / 8] ^= 1 << (bit % 8);
            let ours = read_all(Decoder::new(&damaged[..])).ok();
            let theirs = read_all(MultiGzDecoder::new(&damaged[..])).ok();
            assert!(ours == theirs, "bit {bit}");
        }
    }
}

#[test]
fn one_byte_at_a_time_may_be_given_and_taken() {
    let data = skewed(LARGE / 5);
    let stream = gzip(&data, 6).repeat(2);
    for is_helped in [false, true] {
        let mut decoder = Decoder::new(Trickle {
            bytes: &stream,
            was_interrupted: false,
        });
        decoder.use_helper(is_helped);
        assert_eq!(decoder.read(&mut []).unwrap(), 0);
        let mut output = Vec::new();
        let mut byte = [0];
        while decoder.read(&mut byte).unwrap() == 1 {
            output.extend(byte);
        }
        assert!(output == data.repeat(2));
    }
}

#[test]
fn an_error_of_the_source_is_passed_on() {
    struct Broken;
    impl Read for Broken {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(ErrorKind::ConnectionReset.into())
        }
    }
    let member = gzip(&noise(LARGE), 6);
    for is_helped in [false, true] {
        let mut decoder = Decoder::new(member[..LARGE / 2].chain(Broken));
        decoder.use_helper(is_helped);
        assert_eq!(read_all(decoder), Err(ErrorKind::ConnectionReset));
    }
}
