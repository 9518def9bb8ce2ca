//! Members with holes, in each of GNU tar's formats, and their limits.

use super::{GNU, LIBRARY, edited, files_by_go, layout_report, pax, refusal, sparse};
use crate::prelude::*;
use cudafit_tests::worst::elf::Library;
use std::{
    fs,
    io::{Seek, SeekFrom, Write},
    process::Command,
};
use tar::EntryType::{GNUSparse, XHeader};

/// Leaves a hole for each block of zeros.
fn write_sparse(path: &std::path::Path, content: &[u8]) {
    let mut file = fs::File::create(path).unwrap();
    for block in content.chunks(4096) {
        if block.iter().all(|byte| *byte == 0) {
            file.seek(SeekFrom::Current(block.len() as i64)).unwrap();
        } else {
            file.write_all(block).unwrap();
        }
    }
    file.set_len(content.len() as u64).unwrap();
}

/// A directory as GNU tar archives it in each of its sparse formats.
fn sparse_archives(root: &Rootfs) -> [Vec<u8>; 4] {
    let formats = [
        "--format=gnu",
        "--format=pax --sparse-version=0.0",
        "--format=pax --sparse-version=0.1",
        "--format=pax --sparse-version=1.0",
    ];
    formats.map(|format| {
        let mut tar = Command::new("tar");
        tar.args(format.split(' '))
            .args(["--sparse", "--hole-detection=raw", "-c", "."]);
        let archive = tar.current_dir(root.root()).output().unwrap().stdout;
        assert!(archive.len() < 1 << 20, "{format} left no holes");
        archive
    })
}

/// Its kernels lie between holes, and are more extents than a header and a block of the old format hold.
fn library_with_holes() -> Vec<u8> {
    let mut piece = fs::read(fixture(VOLTA_TO_HOPPER)).unwrap();
    piece.resize(64 << 10, 0);
    let library = Library {
        device_code: piece.repeat(40),
        ..Library::needing("libcudart.so.12")
    };
    [library.bytes(), vec![0; 100_000]].concat()
}

#[test]
fn sparse_members_are_read_with_their_holes() {
    let library = library_with_holes();
    let root = Rootfs::default();
    write_sparse(&root.path(LIBRARY), &library);
    write_sparse(&root.path("only-a-hole"), &[0; 1 << 20]);
    let expected = layout_report(vec![file(LIBRARY, &library)]);
    assert_eq!(expected["binaries"][0]["kernels"][0]["containers"], 40);
    let archives = sparse_archives(&root);
    for archive in &archives {
        assert_eq!(
            layout_report(vec![archive.clone()])["binaries"],
            expected["binaries"]
        );
    }
    // Go reads the old format too, but cannot write it out again.
    let registry = Registry::start(Auth::Open);
    for archive in &archives[1..] {
        let files = files_by_go(&registry, archive).unwrap();
        assert!(
            files
                .iter()
                .any(|(path, content)| path.ends_with(LIBRARY) && *content == library)
        );
    }
}

#[test]
fn a_saved_image_may_have_sparse_members_too() {
    let layout = Rootfs::default();
    let library = library_with_holes();
    let layer = file(LIBRARY, &library);
    let blob = format!("blobs/sha256/{}", Digest::sha256(&layer).hex());
    Image::of(vec![layer.clone()]).write_layout(layout.root());
    write_sparse(&layout.path(&blob), &layer);
    for (at, archive) in sparse_archives(&layout).into_iter().enumerate() {
        let dir = Rootfs::default();
        dir.file("image", if at % 2 == 0 { gzip(&archive) } else { archive });
        let report =
            Plugin::default().inspect(&format!("oci-archive:{}", dir.path("image").display()));
        assert_eq!(report["binaries"][0]["size"], library.len());
    }
}

#[test]
fn holes_count_as_unpacked_bytes_only_in_a_file_that_is_read() {
    let lastlog = [sparse(292 << 32, "0,1", b"x"), file("lib.so", &library())];
    let report = layout_report(vec![lastlog.concat()]);
    assert_eq!(paths(&report), ["/lib.so"]);

    let elf_start = &library()[..512];
    for (layer, reason) in [
        (sparse(100 << 30, "0,512", elf_start), "200 times its size"),
        (
            sparse(1 << 30, "0,512", elf_start).repeat(3),
            "200 times its size",
        ),
        (sparse(1 << 62, "0,512", elf_start), "200 times its size"),
    ] {
        assert_says(refusal(layer), &[reason]);
    }
}

#[test]
fn a_sparse_map_has_the_limit_of_a_header() {
    let version = pax(
        XHeader,
        &[("GNU.sparse.major", "1"), ("GNU.sparse.minor", "0")],
    );
    let map = "1000000\n".to_owned() + &"0\n".repeat(2_000_000);
    let old = edited(entry(GNUSparse, "sparse", b""), &[GNU, (482, &[1])]);
    let goes_on = [&[0; 504][..], &[1; 8]].concat();
    for layer in [
        [version, file("sparse", map.as_bytes())],
        [old, goes_on.repeat(3000)],
    ] {
        assert_says(refusal(layer.concat()), &["bytes in one tar header"]);
    }
}
