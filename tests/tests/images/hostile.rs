//! Bad images get a clear error or `unknown`, and one odd file sinks nothing.

use crate::prelude::*;
use tar::EntryType::{Directory, GNULongName, Link, Symlink};

fn check(layers: Vec<Vec<u8>>) -> Output {
    let dir = Rootfs::default();
    let source = Image::of(layers).write_layout(dir.root());
    Plugin::default().run(&["check", &source, "--gpu", "A100", "--driver", "550"])
}

fn with_size(kind: tar::EntryType, size: u64) -> Vec<u8> {
    let mut header = tar::Header::new_gnu();
    header.set_path("large").unwrap();
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_cksum();
    header.as_bytes().to_vec()
}

fn zeros(mebibytes: usize) -> Vec<u8> {
    zstd::encode_all(&vec![0; 1 << 20][..], 1)
        .unwrap()
        .repeat(mebibytes)
}

#[test]
fn broken_layers_and_bombs_are_errors() {
    let good = file("lib.so", &library());
    let (packed, zstd) = (gzip(&good), |bytes: &[u8]| {
        zstd::encode_all(bytes, 1).unwrap()
    });
    let mut flipped = packed.clone();
    flipped[packed.len() / 2] ^= 0x55;
    let directories = zstd(&entry(Directory, "d/", b"").repeat(2048)).repeat(1500);
    for (layer, reason) in [
        (packed[..packed.len() - 100].to_vec(), "corrupt"),
        (flipped, "corrupt"),
        (good[..good.len() - 2000].to_vec(), "corrupt"),
        (b"this is no tar archive".repeat(100), "corrupt"),
        (
            [
                zstd(&with_size(tar::EntryType::Regular, 100 << 30)),
                zeros(4096),
            ]
            .concat(),
            "200 times its size",
        ),
        (
            with_size(tar::EntryType::Regular, u64::MAX / 2),
            "bytes in one layer",
        ),
        (
            [zstd(&with_size(GNULongName, 1 << 30)), zeros(1024)].concat(),
            "tar header",
        ),
        (directories, "3000000 entries"),
    ] {
        assert_says(check(vec![layer]).exits(2).stderr, &[reason]);
    }
}

#[test]
fn link_loops_and_paths_that_leave_the_root_stay_inside_it() {
    let links = [
        entry(Symlink, "a", b"b"),
        entry(Symlink, "b", b"a"),
        entry(Link, "c", b"c"),
        entry(Symlink, "up", b"../../.."),
    ];
    let files =
        ["a/looped.so", "../../escaped.so", "up/climbed.so"].map(|path| file(path, &library()));
    let dir = Rootfs::default();
    let report = inspect(&Image::of(vec![links.concat(), files.concat()]).write_layout(dir.root()))
        .exits(0)
        .json();
    assert!(
        paths(&report).contains(&"/climbed.so") && !report.to_string().contains("/../"),
        "{report}"
    );

    let (outside, root) = (Rootfs::trainer(VOLTA_TO_HOPPER), Rootfs::default());
    root.link("app", outside.path("app/").to_str().unwrap())
        .link("loop", "loop")
        .link("up", "..");
    root.link("lib.so", outside.path("app/trainer").to_str().unwrap());
    run(std::process::Command::new("mkfifo").arg(root.path("pipe.so"))).success();
    Plugin::default()
        .check(&root.source(), "A100", "550", &[])
        .is("unknown", "NoCudaCode");
}

#[test]
fn absurd_sizes_in_one_file_sink_no_image_and_prove_nothing() {
    let library = library();
    let fatbin = std::fs::read(fixture(VOLTA_TO_HOPPER)).unwrap();
    let overwrite = |bytes: &[u8], at: usize| [&bytes[..at], &[0xff; 8], &bytes[at + 8..]].concat();
    let mut odd = vec![
        ("cut.so", library[..library.len() / 2].to_vec()),
        ("cut.fatbin", fatbin[..fatbin.len() / 2].to_vec()),
    ];
    odd.extend([32, 40, 56].map(|at| ("header.so", overwrite(&library, at))));
    odd.extend([8, 20, 24].map(|at| ("sizes.fatbin", overwrite(&fatbin, at))));
    let trainer = Rootfs::trainer(UP_TO_TURING).tar();
    for (name, content) in odd {
        let alone = check(vec![file(&format!("opt/{name}"), &content)]);
        assert!(
            alone.status == Some(3) || (name == "header.so" && alone.status == Some(0)),
            "{name}: {alone:?}"
        );
        let beside = check(vec![
            trainer.clone(),
            file(&format!("opt/{name}"), &content),
        ]);
        assert!(
            beside.stdout.contains("NoKernelImage"),
            "{name}: {beside:?}"
        );
    }
}

#[test]
fn packages_that_all_require_each_other_are_scanned_and_still_judged() {
    let root = Rootfs::trainer(UP_TO_TURING);
    for at in 0..1000 {
        let info = format!("site-packages/a-{at}.dist-info");
        let modules = Vec::from_iter((0..8).map(|it| format!("m{at}_{it}.py")));
        let metadata = format!("Name: a\nVersion: {at}\nRequires-Dist: a\n");
        root.file(&format!("{info}/METADATA"), metadata)
            .file(&format!("{info}/RECORD"), modules.join(",,\n") + ",,\n")
            .file(&format!("site-packages/{}", modules[0]), "import os");
    }
    let report = Plugin::default().inspect(&root.source());
    assert_eq!(report["software"]["cutShort"], json!(["/"]));
    assert_says(check(vec![root.tar()]).stdout, &["NoKernelImage"]);
}
