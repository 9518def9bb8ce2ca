//! Each header that Go reads gives the same file, and each that it refuses is an error.

use super::{GNU, LIBRARY, USTAR, edited, files_by_go, layout_report, pax, refusal, sparse};
use crate::prelude::*;
use tar::EntryType::{
    Char, Directory, Fifo, GNULongLink, GNULongName, GNUSparse, Link, Symlink, XGlobalHeader,
    XHeader,
};

const END: [u8; 1024] = [0; 1024];
const SIZE: usize = 124;
const PREFIX: usize = 345;

fn octal(number: usize) -> Vec<u8> {
    format!("{number:011o}\0").into_bytes()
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
