//! Seeded mutations of real files, through the same entry points as the fuzzer's.

use crate::prelude::*;
use proptest::{
    prelude::*,
    sample::{Index, select},
    test_runner::{Config, RngSeed},
};

#[path = "../../../fuzz/src/lib.rs"]
mod targets;

fn mutated(originals: Vec<Vec<u8>>) -> impl Strategy<Value = Vec<u8>> {
    let values = prop_oneof![any::<u64>(), 0..300u64, Just(u64::MAX), Just(1 << 31), Just(1 << 63)];
    // Headers lie near the ends.
    let edits = prop::collection::vec((any::<Index>(), 0..3u8, values, select(vec![1usize, 2, 4, 8])), 1..8);
    (select(originals), edits, prop::option::weighted(0.1, any::<Index>())).prop_map(|(mut bytes, edits, cut)| {
        for (at, region, value, width) in edits {
            let (room, near) = (bytes.len() - width, at.index((bytes.len() - width).min(2048)));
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
    names.iter().map(|name| std::fs::read(fixture(name)).unwrap()).collect()
}

fn layers() -> Vec<Vec<u8>> {
    let root = Rootfs::default();
    root.framework("site-packages", "engine", VOLTA_TO_HOPPER, &["other"])
        .link("lib", "site-packages")
        .script("run.sh", "pip install x");
    vec![root.tar(), gzip(&root.tar())]
}

proptest! {
    #![proptest_config(Config { cases: 1500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_file_makes_its_layer_unreadable(bytes in mutated(binaries())) {
        prop_assert!(targets::file(&bytes));
    }

    #[test]
    fn a_layer_is_refused_or_gives_a_report_that_reads_back(bytes in mutated(layers())) {
        targets::layer(&bytes);
    }

    #[test]
    fn any_command_and_variables_can_be_judged(text in r"([a-z/.$=:;<>, 0-9]|cuda|driver|python -m |\$ORIGIN|\PC){0,30}") {
        targets::settings(text.as_bytes());
    }
}
