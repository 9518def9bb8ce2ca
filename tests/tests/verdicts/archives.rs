//! Libraries inside JARs, zip applications and one-file bundles, as Python's own tools and PyInstaller write them.

use crate::prelude::*;
use cudafit_tests::{process::run, rootfs::noise};
use std::{fs, process::Command};

/// `pack(name, members)` seeks back to write each size. `stream` cannot, and writes them after the content as Java does.
const PACKERS: &str = r#"
import io, zipfile
from zipfile import ZIP_BZIP2, ZIP_DEFLATED, ZIP_STORED
class Pipe(io.BytesIO):
    def seek(self, *_): raise OSError
def write(out, members, method, zip64):
    with zipfile.ZipFile(out, "w", method) as archive:
        for name, content in members.items():
            with archive.open(name, "w", force_zip64=zip64) as member:
                member.write(content)
    return out.getvalue()
def pack(members, method=ZIP_DEFLATED, zip64=False): return write(io.BytesIO(), members, method, zip64)
def stream(members, method=ZIP_DEFLATED, zip64=False): return write(Pipe(), members, method, zip64)
library = open("libfast.so", "rb").read()
jar = {"META-INF/": b"", "A.class": b"PK\x07\x08" * 100_000, "linux/libfast.so": library, "B.class": b"b"}
"#;

/// Its kernels are for 7.0 to 9.0.
fn workshop() -> Rootfs {
    let dir = Rootfs::default();
    dir.library("libfast.so", &kernels(VOLTA_TO_HOPPER), "");
    dir
}

/// The bytes that a Python expression gives.
fn packed(expression: &str) -> Vec<u8> {
    let dir = workshop();
    let code = format!("{PACKERS}\nopen('out', 'wb').write({expression})");
    let mut python = Command::new(tool("python/bin/python"));
    run(python.current_dir(dir.root()).args(["-c", &code])).success();
    fs::read(dir.path("out")).unwrap()
}

#[track_caller]
fn assert_judged(root: &Rootfs, more: &str, member: &str) {
    check(root, "A100", "550", more).is_compatible();
    let checked = check(root, "P100", "550", more);
    assert_eq!(checked.gist(), "likely NoKernelImage", "{member}");
    assert_eq!(checked.findings()[0]["path"], member);
}

#[test]
fn a_library_is_found_however_its_jar_was_written() {
    for (expression, member) in [
        ("pack(jar)", "linux/libfast.so"),
        ("pack(jar, ZIP_STORED, zip64=True)", "linux/libfast.so"),
        ("stream(jar)", "linux/libfast.so"),
        ("stream(jar, ZIP_STORED)", "linux/libfast.so"),
        ("stream(jar, zip64=True)", "linux/libfast.so"),
        (
            "stream({'lib/a.jar': stream(jar)}, ZIP_STORED)",
            "lib/a.jar!/linux/libfast.so",
        ),
        (
            "stream({'a.war': pack({'a.jar': stream(jar)})})",
            "a.war!/a.jar!/linux/libfast.so",
        ),
        (
            "pack({**{f'{n}.ptx': b'' for n in range(3000)}, **jar})",
            "linux/libfast.so",
        ),
        ("pack({'../../libfast.so': library})", "libfast.so"),
        ("b'MZ' + bytes(9000) + pack(jar)", "linux/libfast.so"),
        (
            "pack({'a.jar': b'#!/bin/sh\\n' + pack(jar)})",
            "a.jar!/linux/libfast.so",
        ),
        ("pack({'a.whl': pack(jar)})", "a.whl!/linux/libfast.so"),
    ] {
        let root = Rootfs::default();
        root.file("app/app.jar", packed(expression));
        assert_judged(
            &root,
            "-- java -jar /app/app.jar",
            &format!("/app/app.jar!/{member}"),
        );
    }
}

#[test]
fn a_zip_application_is_read_behind_its_first_line() {
    let root = Rootfs::default();
    let application = "b'#!/usr/bin/env python3\\n' + pack({'__main__.py': b'', 'site-packages/fast/libfast.so': library})";
    root.file("app/tool", packed(application))
        .file("usr/bin/python3", "");
    for command in ["/app/tool", "python3 /app/tool"] {
        assert_judged(
            &root,
            &format!("-- {command}"),
            "/app/tool!/site-packages/fast/libfast.so",
        );
    }
}

#[test]
fn a_one_file_bundle_is_read_and_its_libraries_find_each_other() {
    const BUNDLE: &str = r#"
import shutil, subprocess, PyInstaller
from PyInstaller.archive.writers import CArchiveWriter
files = [("data", "data", False, "x"), ("fast/libfast.so", "libfast.so", True, "b"), ("libcublas.so.12", "libcublas.so.12", True, "b")]
CArchiveWriter("archive", files, "libpython3.11.so")
shutil.copy(f"{PyInstaller.HOMEPATH}/PyInstaller/bootloader/{PyInstaller.PLATFORM}/run", "tool")
subprocess.run(["objcopy", "--add-section", "pydata=archive", "tool"], check=True)
"#;
    let dir = Rootfs::default();
    dir.file("data", noise(1, 1 << 20))
        .library("libcublas.so.12", "", "")
        .library("libfast.so", &kernels(VOLTA_TO_HOPPER), "libcublas.so.12");
    let mut python = Command::new(tool("pyinstaller/bin/python"));
    run(python.current_dir(dir.root()).args(["-c", BUNDLE])).success();
    let root = Rootfs::default();
    root.copy(&dir.path("tool"), "usr/local/bin/tool");
    assert_judged(&root, "-- tool", "/usr/local/bin/tool!/libfast.so");
}

#[test]
fn a_small_bundle_with_nothing_but_a_library_is_read_too() {
    let root = Rootfs::default();
    root.program("app/tool", r#"const char name[] = "_MEIPASS";"#, "");
    let program = fs::read(root.path("app/tool")).unwrap();
    root.file(
        "app/tool",
        [program, packed("__import__('zlib').compress(library, 9)")].concat(),
    );
    assert_judged(&root, "-- /app/tool", "/app/tool!/libfast.so");
}

#[test]
fn what_cannot_be_opened_leaves_the_verdict_unknown() {
    for (expression, reason) in [
        ("pack(jar)[:-2000]", "damaged or cut short"),
        ("stream(jar)[:-2000]", "damaged or cut short"),
        ("bytes(5000)", "damaged or cut short"),
        (
            "b'#!/bin/sh\\n' + b'#' * 30_000 + pack(jar)",
            "damaged or cut short",
        ),
        ("pack(jar, ZIP_BZIP2)", "another method"),
        (
            "pack({'a.so.gz': __import__('gzip').compress(library)})",
            "compressed once more",
        ),
        (
            "pack({'a.so': library}).replace(b'\\x14\\x00\\x00\\x00', b'\\x14\\x00\\x01\\x00', 1)",
            "encrypted",
        ),
        (
            "pack({'a.jar': pack({'b.jar': pack({'c.jar': pack(jar)})})})",
            "deeper than the limit",
        ),
        (
            "pack({'a.jar': pack({'a.so': library + bytes(400 << 20)}, ZIP_STORED)})",
            "more than the limit",
        ),
    ] {
        let root = Rootfs::default();
        root.framework(SITE, "tensors", VOLTA_TO_HOPPER, &[])
            .file("app/app.jar", packed(expression));
        for more in ["", "-- java -jar /app/app.jar"] {
            let words = check(&root, "A100", "550", more).is("unknown", "DamagedFile");
            assert_says(words, &["/app/app.jar", reason]);
            assert_eq!(check(&root, "P100", "550", more).verdict(), "degraded");
        }
    }
}

#[test]
fn a_damaged_member_hides_no_other() {
    let root = Rootfs::default();
    root.file(
        "app/app.jar",
        packed("stream({'cut.jar': pack({'a': library})[:-200], **jar})"),
    );
    let report = Plugin::default().inspect(&root.source());
    assert_eq!(
        report["binaries"][0]["path"],
        "/app/app.jar!/linux/libfast.so"
    );
    assert_eq!(
        report["unopened"]["/app/app.jar"],
        "it is damaged or cut short"
    );
}

#[test]
fn an_archive_that_the_start_has_no_use_for_changes_nothing() {
    let root = Rootfs::default();
    let broken = packed("pack(jar)[:-2000]");
    root.framework(SITE, "tensors", VOLTA_TO_HOPPER, &[])
        .file("usr/bin/python3", "")
        .file("app/train.py", "import tensors\n")
        .file("data/images.zip", &broken)
        .file("data/model.pt", packed("pack(jar)"))
        .file("data/run.par", "steps = 100\n")
        .file("opt/._tool.jar", b"\0\x05\x16\x07")
        .file("opt/empty.jar", packed("pack({})"))
        .file(&format!("{SITE}/tensors/tests/broken.jar"), &broken);
    check(&root, "A100", "550", "").is_compatible();
    assert_eq!(
        check(&root, "P100", "550", "").gist(),
        "proven NoKernelImage"
    );
    check(&root, "A100", "550", "-- python3 /data/images.zip").is("unknown", "DamagedFile");

    root.file("opt/tool.jar", &broken);
    check(&root, "A100", "550", "-- python3 /app/train.py").is_compatible();
    check(&root, "A100", "550", "--uses tensors").is_compatible();
}

#[test]
fn the_libraries_in_a_plain_zip_count_only_if_it_is_started() {
    let root = Rootfs::default();
    root.file("data/backup.zip", packed("pack(jar)"))
        .file("usr/bin/python3", "");
    for more in ["", "-- sleep infinity", "-- node server.js"] {
        assert_eq!(check(&root, "P100", "550", more).verdict(), "unknown");
    }
    assert_judged(
        &root,
        "-- python3 /data/backup.zip",
        "/data/backup.zip!/linux/libfast.so",
    );
    root.framework(SITE, "tensors", UP_TO_TURING, &[]);
    assert_eq!(
        check(&root, "A100", "550", "").gist(),
        "proven NoKernelImage"
    );
}

#[test]
fn a_program_with_kernels_is_not_taken_for_a_bundle() {
    let root = Rootfs::default();
    let source = kernels(VOLTA_TO_HOPPER) + r#"const char name[] = "_MEIPASS";"#;
    root.program("app/tool", &source, "");
    let checked = check(&root, "P100", "550", "-- /app/tool");
    assert_eq!(checked.gist(), "proven NoKernelImage");
}

#[test]
fn a_program_with_an_application_of_unknown_format_appended_is_unknown_if_it_is_started() {
    let root = Rootfs::default();
    root.framework(SITE, "tensors", VOLTA_TO_HOPPER, &[])
        .program("app/tool", "", "");
    let program = fs::read(root.path("app/tool")).unwrap();
    root.file("app/tool", [program, noise(1, 2 << 20)].concat());
    check(&root, "A100", "550", "-- /app/tool").is("unknown", "DamagedFile");
    check(&root, "A100", "550", "").is_compatible();
}
