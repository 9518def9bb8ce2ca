//! Layers that Go's archive/tar reads are read the same way. crane is built on that, and stands for it here.

use crate::prelude::*;
use cudafit_tests::{rootfs::kernels, tool, worst::elf::Library};
use std::{
    fs,
    io::{Seek, SeekFrom, Write},
    process::Command,
};
use tar::EntryType::{
    self, Char, Directory, Fifo, GNULongLink, GNULongName, GNUSparse, Link, Regular, Symlink,
    XGlobalHeader, XHeader,
};

const LIBRARY: &str = "usr/lib/libcublas.so.12";
const END: [u8; 1024] = [0; 1024];

/// An entry with other bytes at these offsets of its header.
fn edited(mut entry: Vec<u8>, edits: &[(usize, &[u8])]) -> Vec<u8> {
    for (at, bytes) in edits {
        entry[*at..at + bytes.len()].copy_from_slice(bytes);
    }
    let mut header = tar::Header::from_byte_slice(&entry[..512]).clone();
    header.set_cksum();
    entry[..512].copy_from_slice(header.as_bytes());
    entry
}

const SIZE: usize = 124;
const USTAR: (usize, &[u8]) = (257, b"ustar\x0000");
const GNU: (usize, &[u8]) = (257, b"ustar  \0");
const PREFIX: usize = 345;

fn octal(number: usize) -> Vec<u8> {
    format!("{number:011o}\0").into_bytes()
}

fn pax(kind: EntryType, records: &[(&str, &str)]) -> Vec<u8> {
    let mut body = String::new();
    for (key, value) in records {
        let rest = format!(" {key}={value}\n");
        let length = (0..).find(|it: &usize| it.to_string().len() + rest.len() == *it);
        body += &format!("{}{rest}", length.unwrap());
    }
    edited(entry(kind, "records", body.as_bytes()), &[USTAR])
}

fn layout_report(layers: Vec<Vec<u8>>) -> Value {
    let dir = Rootfs::default();
    Plugin::default().inspect(&Image::of(layers).write_layout(dir.root()))
}

fn refusal(layer: Vec<u8>) -> String {
    let dir = Rootfs::default();
    let output = inspect(&Image::of(vec![layer]).write_layout(dir.root()));
    output.exits(2).stderr
}

/// The members with a body that Go finds in a layer, which it writes out again in a plain form. `None` if it refuses it.
fn files_by_go(registry: &Registry, layer: &[u8]) -> Option<Vec<(String, Vec<u8>)>> {
    let dir = Rootfs::default();
    let image = registry.push("layer", &Image::of(vec![gzip(layer)]));
    let mut export = Command::new(tool("cluster/bin/crane"));
    export
        .env_clear()
        .args(["export", &image])
        .arg(dir.path("flat.tar"));
    if run(&mut export).status != Some(0) {
        return None;
    }
    let flat = fs::read(dir.path("flat.tar")).unwrap();
    // It writes the size of a member that has no body as it found it, which the tar crate would trust.
    let mut rest = &flat[..];
    let mut files = Vec::new();
    while let Some(block) = rest.split_off(..512).filter(|it| it[0] != 0) {
        let header = tar::Header::from_byte_slice(block);
        let kind = header.entry_type();
        if !matches!(kind, Directory | Link | Symlink | Char | Fifo) {
            let size = header.size().unwrap() as usize;
            let body = &rest.split_off(..size.next_multiple_of(512)).unwrap()[..size];
            files.push((header.path().unwrap().display().to_string(), body.to_vec()));
        }
    }
    Some(files)
}

/// Each holds the library at [`LIBRARY`], and nothing else with facts.
fn dialects(library: &[u8]) -> Vec<(&'static str, Vec<u8>)> {
    let member = file(LIBRARY, library);
    let named = |path: &str, edits: &[(usize, &[u8])]| edited(file(path, library), edits);
    // crane would try to copy the body of such a member, unless it has had one of that name.
    let with_size = |header: Vec<u8>| {
        let sized = edited(header.clone(), &[(SIZE, &octal(member.len()))]);
        [header, sized, member.clone()].concat()
    };
    let size = library.len().to_string();
    let base_256 = [&[0x80, 0, 0, 0][..], &library.len().to_be_bytes()].concat();
    let spaced = format!("{:^12}", format!("{:o}", library.len()));
    let long_name = entry(GNULongName, "name", format!("{LIBRARY}\0junk").as_bytes());
    let elsewhere = pax(XHeader, &[("path", "elsewhere")]);
    let star_prefix = "./".repeat(62) + "usr/lib";
    vec![
        ("two end blocks", [&member[..], &END].concat()),
        ("one end block", [&member[..], &END[..512]].concat()),
        ("no end block", member.clone()),
        ("no padding", member[..512 + library.len()].to_vec()),
        (
            "part of the padding",
            member[..513 + library.len()].to_vec(),
        ),
        ("junk after the end", [&member[..], &END, b"junk"].concat()),
        (
            "records for no member",
            [member.clone(), elsewhere.clone()].concat(),
        ),
        (
            "a directory with a size",
            with_size(entry(Directory, "usr/", b"")),
        ),
        (
            "an old directory with a size",
            with_size(edited(file("usr/", b""), &[(156, b"\0")])),
        ),
        (
            "a hard link with a size",
            [file("x", b"y"), with_size(entry(Link, "y", b"x"))].concat(),
        ),
        (
            "a symbolic link with a size",
            with_size(entry(Symlink, "y", b"x")),
        ),
        ("a device with a size", with_size(entry(Char, "y", b""))),
        ("a pipe with a size", with_size(entry(Fifo, "y", b""))),
        (
            "a size of NULs",
            [edited(file("x", b""), &[(SIZE, &[0; 12])]), member.clone()].concat(),
        ),
        (
            "a size between spaces",
            named(LIBRARY, &[(SIZE, spaced.as_bytes())]),
        ),
        (
            "a size in base 256",
            named(LIBRARY, &[GNU, (SIZE, &base_256)]),
        ),
        (
            "a signed checksum",
            [with_signed_checksum(file("été", b"")), member.clone()].concat(),
        ),
        (
            "a size after a record with a newline",
            [
                pax(XHeader, &[("SCHILY.xattr.user.a", "a\nb"), ("size", &size)]),
                named(LIBRARY, &[(SIZE, &octal(0))]),
            ]
            .concat(),
        ),
        (
            "a record within another's value",
            [
                pax(XHeader, &[("comment", "\n18 path=elsewhere\n")]),
                member.clone(),
            ]
            .concat(),
        ),
        (
            "a repeated record",
            [
                pax(XHeader, &[("path", "x"), ("path", LIBRARY)]),
                file("y", library),
            ]
            .concat(),
        ),
        (
            "an empty record",
            [pax(XHeader, &[("path", ""), ("size", "")]), member.clone()].concat(),
        ),
        (
            "two PAX headers",
            [
                elsewhere.clone(),
                pax(XHeader, &[("uid", "1")]),
                member.clone(),
            ]
            .concat(),
        ),
        (
            "global records",
            [pax(XGlobalHeader, &[("comment", "x")]), member.clone()].concat(),
        ),
        (
            "records before global ones",
            [
                elsewhere.clone(),
                pax(XGlobalHeader, &[("comment", "x")]),
                member.clone(),
            ]
            .concat(),
        ),
        (
            "a long name and a record",
            [long_name, elsewhere, file("y", library)].concat(),
        ),
        (
            "a long target for a file",
            [entry(GNULongLink, "name", b"x"), member.clone()].concat(),
        ),
        (
            "a ustar prefix",
            named("libcublas.so.12", &[USTAR, (PREFIX, b"usr/lib")]),
        ),
        (
            "a star prefix before its times",
            named(
                "libcublas.so.12",
                &[
                    USTAR,
                    (PREFIX, star_prefix.as_bytes()),
                    (476, &octal(1)),
                    (508, b"tar\0"),
                ],
            ),
        ),
        ("GNU's times", named(LIBRARY, &[GNU, (PREFIX, &octal(1))])),
        (
            "a time before 1970",
            named(LIBRARY, &[GNU, (PREFIX, &octal(1)), (357, &[0xff; 12])]),
        ),
        (
            "the prefix of old Go",
            named("libcublas.so.12", &[GNU, (PREFIX, b"usr/lib")]),
        ),
        ("no prefix in V7", named(LIBRARY, &[(PREFIX, b"junk")])),
        (
            "a sparse format of the future",
            [
                pax(
                    XHeader,
                    &[("GNU.sparse.major", "2"), ("GNU.sparse.name", "x")],
                ),
                member,
            ]
            .concat(),
        ),
    ]
}

fn with_signed_checksum(mut header: Vec<u8>) -> Vec<u8> {
    header[148..156].fill(b' ');
    let sum: i32 = header.iter().map(|&byte| i32::from(byte as i8)).sum();
    header[148..155].copy_from_slice(format!("{sum:06o}\0").as_bytes());
    header
}

#[test]
fn every_dialect_gives_the_file_that_go_finds() {
    let registry = Registry::start(Auth::Open);
    let library = library();
    let expected = layout_report(vec![file(LIBRARY, &library)]);
    assert_eq!(paths(&expected), [format!("/{LIBRARY}")]);
    for (name, layer) in dialects(&library) {
        let files = files_by_go(&registry, &layer).unwrap_or_else(|| panic!("Go refuses {name}"));
        assert!(
            files.contains(&(LIBRARY.to_owned(), library.clone())),
            "{name}"
        );
        assert_eq!(
            layout_report(vec![layer])["binaries"],
            expected["binaries"],
            "{name}"
        );
    }
}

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

fn sparse(size: u64, map: &str, stored: &[u8]) -> Vec<u8> {
    let (size, count) = (size.to_string(), (map.split(',').count() / 2).to_string());
    let records = [
        ("GNU.sparse.size", &*size),
        ("GNU.sparse.numblocks", &count),
        ("GNU.sparse.map", map),
    ];
    [pax(XHeader, &records), entry(Regular, "sparse", stored)].concat()
}

#[test]
fn holes_count_as_unpacked_bytes_only_in_a_file_that_is_read() {
    let lastlog = [sparse(292 << 32, "0,1", b"x"), file("lib.so", &library())];
    let dir = Rootfs::default();
    let report = inspect(&Image::of(vec![lastlog.concat()]).write_layout(dir.root()));
    assert_eq!(paths(&report.exits(0).json()), ["/lib.so"]);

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

#[test]
fn what_go_refuses_is_an_error_and_no_missing_library() {
    let registry = Registry::start(Auth::Open);
    let member = file(LIBRARY, &library());
    for (name, layer) in [
        ("a lone block of zeros", [&END[..512], &member].concat()),
        ("half a header", member[..256].to_vec()),
        ("half a body", member[..1024].to_vec()),
        (
            "a negative size",
            edited(member.clone(), &[GNU, (SIZE, &[0xff; 12])]),
        ),
        (
            "a record of the wrong length",
            [entry(XHeader, "x", b"99 path=x\n"), member.clone()].concat(),
        ),
        ("extents out of order", sparse(10, "5,1,0,1", b"xy")),
        ("an extent beyond the end", sparse(10, "9,2", b"xy")),
        ("a size of 64 bits", sparse(1 << 63, "0,2", b"xy")),
        ("less than the map says", sparse(10, "0,3", b"xy")),
        (
            "star's sparse format",
            edited(entry(GNUSparse, "x", b""), &[USTAR]),
        ),
    ] {
        assert_eq!(files_by_go(&registry, &layer), None, "{name}");
        assert_says(refusal(layer), &["corrupt"]);
    }
}

#[test]
fn a_library_is_found_however_its_layers_lead_to_it() {
    let root = Rootfs::default();
    root.library(LIBRARY, &kernels(VOLTA_TO_HOPPER), "")
        .program("app/trainer", &kernels(VOLTA_TO_HOPPER), LIBRARY);
    let library = fs::read(root.path(LIBRARY)).unwrap();
    let app = file("app/trainer", &fs::read(root.path("app/trainer")).unwrap());
    let odd = |byte: u8, content: &[u8]| edited(file("opt/x", content), &[(4, &[byte])]);
    let padded = "./".repeat(3000) + LIBRARY;
    for (name, entries) in [
        (
            "names that are not UTF-8",
            vec![
                odd(0xe8, &library),
                odd(0xe9, b"x"),
                entry(Symlink, LIBRARY, b"/opt/\xe8"),
            ],
        ),
        (
            "a long path that cleans to a short one",
            vec![pax(XHeader, &[("path", &padded)]), file("x", &library)],
        ),
        (
            "a type that we do not know",
            vec![edited(file(LIBRARY, &library), &[(156, b"Z")])],
        ),
        (
            "a link to a link that sorts later",
            vec![
                entry(Symlink, "z", b"usr/lib"),
                entry(Symlink, "a", b"z"),
                file("a/libcublas.so.12", &library),
            ],
        ),
        (
            "a hard link through a link",
            vec![
                file("opt/real", &library),
                entry(Symlink, "a", b"opt"),
                entry(Link, LIBRARY, b"a/real"),
            ],
        ),
        (
            "a directory that comes after its files",
            vec![file(LIBRARY, &library), entry(Directory, "usr/lib/", b"")],
        ),
    ] {
        let image = Image {
            config: json!({ "Entrypoint": ["/app/trainer"] }),
            ..Image::of(vec![app.clone(), entries.concat()])
        };
        let dir = Rootfs::default();
        let checked = Plugin::default().check(&image.write_layout(dir.root()), "H100", "580", &[]);
        assert_eq!(checked.gist(), "compatible", "{name}");
    }
}

#[test]
fn what_is_written_through_a_link_replaces_what_lies_behind_it() {
    let lower = [
        file("opt/real/old", &library()),
        file("opt/real/kept", &library()),
        entry(Symlink, "app", b"opt/real"),
        entry(Symlink, "top", b"/"),
    ];
    let both = ["/opt/real/kept", "/opt/real/old"];
    for (name, upper, expected) in [
        ("a plain file", vec![file("app/old", b"text")], &both[..1]),
        (
            "a script",
            vec![file("app/old", b"#!/bin/sh\nexec true\n")],
            &both[..1],
        ),
        (
            "a directory",
            vec![entry(Directory, "app/old/", b"")],
            &both[..1],
        ),
        ("two links", vec![file("top/app/old", b"text")], &both[..1]),
        (
            "the layer's own link",
            vec![entry(Symlink, "own", b"app"), file("own/old", b"text")],
            &both[..1],
        ),
        (
            "a file in place of a directory",
            vec![file("top/opt/real", b"text")],
            &[],
        ),
        (
            "a directory in place of the link",
            vec![entry(Directory, "app/", b""), file("app/old", b"text")],
            &both,
        ),
        (
            "a link that is deleted",
            vec![file(".wh.app", b""), file("app/old", b"text")],
            &both,
        ),
    ] {
        let report = layout_report(vec![lower.concat(), upper.concat()]);
        assert_eq!(paths(&report), expected, "{name}");
    }
}
