//! Where a member lands when links or odd names lead to it, within a layer and across layers.

use super::{LIBRARY, edited, layout_report, pax};
use crate::prelude::*;
use cudafit_tests::rootfs::kernels;
use std::fs;
use tar::EntryType::{Directory, Link, Symlink, XHeader};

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
