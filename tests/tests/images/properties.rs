//! Seeded mutations of real files, through the same entry points as the fuzzer's.

use crate::prelude::*;
use flate2::{Compression, write::DeflateEncoder};
use proptest::{
    prelude::*,
    sample::{Index, select},
    test_runner::{Config, RngSeed},
};
use std::io::Write;

#[path = "../../../fuzz/src/lib.rs"]
mod targets;

fn mutated(originals: Vec<Vec<u8>>) -> impl Strategy<Value = Vec<u8>> {
    let values = prop_oneof![
        any::<u64>(),
        0..300u64,
        Just(u64::MAX),
        Just(1 << 31),
        Just(1 << 63)
    ];
    // Headers lie near the ends.
    let edits = prop::collection::vec(
        (
            any::<Index>(),
            0..3u8,
            values,
            select(vec![1usize, 2, 4, 8]),
        ),
        1..8,
    );
    (
        select(originals),
        edits,
        prop::option::weighted(0.1, any::<Index>()),
    )
        .prop_map(|(mut bytes, edits, cut)| {
            for (at, region, value, width) in edits {
                let (room, near) = (
                    bytes.len() - width,
                    at.index((bytes.len() - width).min(2048)),
                );
                let at = [near, room - near, at.index(room)][usize::from(region)] / width * width;
                bytes[at..at + width].copy_from_slice(&value.to_le_bytes()[..width]);
            }
            bytes.truncate(cut.map_or(usize::MAX, |cut| cut.index(bytes.len())));
            bytes
        })
}

fn binaries() -> Vec<Vec<u8>> {
    let names = [
        "cuda12-linked.so",
        "cuda12-rdc.so",
        "cuda13-concat-options.fatbin",
        "cuda12-suffixes.fatbin",
        "cuda13-sm100f.cubin",
    ];
    names
        .iter()
        .map(|name| std::fs::read(fixture(name)).unwrap())
        .collect()
}

/// A JAR with its sizes first, one with them last and the first within it, and a bundle.
fn archives() -> Vec<Vec<u8>> {
    let library = std::fs::read(fixture("cuda12-linked.so")).unwrap();
    let options = zip::write::SimpleFileOptions::DEFAULT;
    let mut sized = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    let stored = options.compression_method(zip::CompressionMethod::Stored);
    sized.start_file("libengine.so", stored).unwrap();
    sized.write_all(&library).unwrap();
    let sized = sized.finish().unwrap().into_inner();

    let mut streamed = zip::ZipWriter::new_stream(Vec::new());
    for (name, content, options) in [("a.so", &library, stored), ("b.jar", &sized, options)] {
        streamed.start_file(name, options).unwrap();
        streamed.write_all(content).unwrap();
    }

    let root = Rootfs::default();
    root.program("tool", r#"const char name[] = "_MEIPASS";"#, "");
    let bootloader = std::fs::read(root.path("tool")).unwrap();
    let mut bundle = flate2::write::ZlibEncoder::new(bootloader, Compression::best());
    bundle.write_all(&library).unwrap();
    vec![
        sized,
        streamed.finish().unwrap().into_inner(),
        bundle.finish().unwrap(),
    ]
}

fn layers() -> Vec<Vec<u8>> {
    let root = Rootfs::default();
    root.framework("site-packages", "engine", VOLTA_TO_HOPPER, &["other"])
        .link("lib", "site-packages")
        .script("run.sh", "pip install x");
    vec![root.tar(), gzip(&root.tar())]
}

/// Text of these pieces in any order, which is nearly always malformed and reaches far into a parser.
fn soup(pieces: &'static str) -> impl Strategy<Value = String> {
    let pieces = Vec::from_iter(pieces.split('·'));
    prop::collection::vec(select(pieces), 0..40).prop_map(|it| it.concat())
}

const SHELL: &str = "python3 ·train.py·exec ·eval ·. start.sh·bash -c ·f·f() { ·}·{ ·if ·then ·fi·while ·for a in ·do ·done·\
    case ·in ·esac·;;·; ·\n· · && · || · | ·&·(·)·$(·`·\"·'·$a·\"$@\"·${a·:-·%%·##·/·[ · ]·*·a=·shift ·<<E\n·\nE\n·\\·é";
const PYTHON: &str = "import ·from ·torch·tools·.·,· as ·*·\n·\n    ·\n\t·\\\n·if ·else·try·except·def f()·class ·:·;·(·)·[·]·\
    '·\"\"\"·f'{·}·#·__name__ == '__main__'·sys.path.insert(·subprocess.run(·importlib.import_module(·é·\r";
const COMMAND: &str = "env ·timeout ·sudo ·su ·bash ·python3 ·torchrun ·conda run ·uv run ·gunicorn ·train.py ·a:b ·-c ·-m ·\
    -u ·-n ·-S ·-- ·-·--·=·A=b · ·/·..·é";

fn deflated() -> Vec<Vec<u8>> {
    let bodies = binaries()
        .into_iter()
        .chain([b"abcabcabc".repeat(9)])
        .map(|bytes| gzip(&bytes));
    let best = binaries().into_iter().map(|bytes| {
        let mut encoder = DeflateEncoder::new(Vec::new(), Compression::best());
        for block in bytes.chunks(1 + bytes.len() / 10) {
            encoder.write_all(block).unwrap();
            encoder.flush().unwrap();
        }
        encoder.finish().unwrap()
    });
    bodies
        .map(|member| member[10..].to_vec())
        .chain(best)
        .collect()
}

/// Noise, skewed noise that gets long codes, and repeats of every period, up to several times the decoder's buffers.
fn compressible() -> impl Strategy<Value = Vec<u8>> {
    let piece = (
        0..3u8,
        any::<u64>(),
        prop_oneof![1..40usize, 1..40_000usize],
        prop_oneof![0..600usize, 0..90_000usize],
    );
    prop::collection::vec(piece, 0..20).prop_map(|pieces| {
        let mut bytes = Vec::new();
        for (kind, mut state, period, length) in pieces {
            for _ in 0..length {
                state = state
                    .wrapping_mul(6_364_136_223_846_793_005)
                    .wrapping_add(1);
                bytes.push(match kind {
                    0 if bytes.len() >= period => bytes[bytes.len() - period],
                    1 => (state.leading_zeros() * 8) as u8 ^ (state >> 30 & 7) as u8,
                    _ => (state >> 56) as u8,
                });
            }
        }
        bytes
    })
}

fn pod_edits() -> impl Strategy<Value = Vec<u8>> {
    let values = vec![
        "",
        "[]",
        "{}",
        "[{}]",
        "0",
        "Never",
        "P100",
        "H100",
        "DaemonSet",
        "NothingFits",
        "$(A)$(",
        "In",
        "cudafit.dev/health",
        "9999-12-31T23:59:59Z",
        "a@sha256:1",
        "torch",
        "\u{1b}[2J",
        "1s",
    ];
    let edits = prop::collection::vec((any::<u8>(), select(values)), 0..8);
    edits.prop_map(|edits| {
        let lines = edits
            .iter()
            .map(|(field, value)| [&[*field], value.as_bytes(), b"\n"].concat());
        lines.flatten().collect()
    })
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 20, ..Config::default() })]

    #[test]
    fn whatever_zlib_compresses_is_inflated_whole(bytes in compressible()) {
        targets::inflate(&bytes);
    }

    #[test]
    fn any_pod_comes_to_patches_that_apply_and_to_a_plan(edits in pod_edits()) {
        targets::pod(&edits);
    }
}

#[test]
fn the_pod_that_is_edited_comes_to_a_plan() {
    assert!(targets::pod(b""));
}

proptest! {
    #![proptest_config(Config { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_damaged_stream_is_taken_or_refused_as_zlib_does(bytes in mutated(deflated())) {
        targets::inflate(&bytes);
    }

    #[test]
    fn no_file_makes_its_layer_unreadable(bytes in mutated(binaries())) {
        prop_assert!(targets::file(&bytes));
    }

    #[test]
    fn no_archive_makes_its_layer_unreadable(bytes in mutated(archives())) {
        prop_assert!(targets::file(&bytes));
    }

    #[test]
    fn a_layer_is_refused_or_gives_a_report_that_reads_back(bytes in mutated(layers())) {
        targets::layer(&bytes);
    }

    #[test]
    fn any_script_can_be_followed(text in soup(SHELL)) {
        targets::shell(text.as_bytes());
    }

    #[test]
    fn any_module_can_be_followed(text in soup(PYTHON)) {
        targets::python(text.as_bytes());
    }

    #[test]
    fn any_words_can_be_followed(text in soup(COMMAND)) {
        targets::command(text.as_bytes());
    }

    #[test]
    fn any_command_and_variables_can_be_judged(text in r"([a-z/.$=:;<>, 0-9]|cuda|driver|python -m |\$ORIGIN|\PC){0,30}") {
        targets::settings(text.as_bytes());
    }
}
