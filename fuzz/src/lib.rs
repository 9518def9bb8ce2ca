//! What the fuzzer and the seeded property tests feed. Each function panics if a promise is broken.
#![allow(
    unreachable_pub,
    reason = "the property tests include this file as a module"
)]

mod pod;

pub use pod::pod;

use cudafit_compat::{Container, Judge, Node, Report};
use cudafit_scan::{Cores, Digest, Origin, Tree};
use std::{
    io::{Read, Write},
    num::NonZero,
};

fn judge(report: &Report, container: &Container) {
    let judgement = Judge::new(report, container)
        .on(&Node::new("A100".parse().unwrap(), "550".parse().unwrap()));
    assert!(
        judgement
            .findings
            .iter()
            .all(|finding| !finding.message.contains(char::is_control))
    );
}

/// `None` if the layer cannot be read.
fn scan(layer: &[u8]) -> Option<Report> {
    let mut tree = Tree::default();
    let layer = cudafit_scan::scan_blob(layer, &Digest::sha256(layer), &Cores::default()).ok()?;
    tree.apply(&layer).ok()?;
    let report = cudafit_scan::report(&tree, Origin::default()).ok()?;
    assert_eq!(
        Report::from_json(&serde_json::to_vec(&report).unwrap()).unwrap(),
        report
    );
    Some(report)
}

fn tar<'a>(files: impl IntoIterator<Item = (&'a str, &'a [u8])>) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (path, bytes) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        archive.append_data(&mut header, path, bytes).unwrap();
    }
    archive.into_inner().unwrap()
}

/// Returns whether the layer could be read.
pub fn layer(bytes: &[u8]) -> bool {
    let Some(report) = scan(bytes) else {
        return false;
    };
    judge(&report, &Container::default());
    true
}

/// The same bytes under every name that has a parser of its own.
pub fn file(bytes: &[u8]) -> bool {
    let paths = [
        "app/libcudart.so.12",
        "app/libcuda.so.575.57.08",
        "app/kernels.fatbin",
        "app/kernels.ptx",
        "app/app.jar",
        "app/start.sh",
        "etc/ld.so.cache",
        "etc/ld.so.conf",
        "site-packages/a-1.dist-info/METADATA",
        "site-packages/a-1.dist-info/RECORD",
        "conda-meta/a-1-0.json",
        "etc/passwd",
        "venv/pyvenv.cfg",
        "site-packages/a.pth",
    ];
    layer(&tar(paths.map(|path| (path, bytes))))
}

/// An image with a Python and an engine, and with `bytes` at each of the paths.
fn image_with(paths: &[&str], bytes: &[u8]) -> Report {
    let kernels = include_bytes!("../../tests/fixtures/kernels/cuda12-linked.so");
    let files: [(&str, &[u8]); 5] = [
        ("usr/bin/bash", b""),
        ("usr/bin/python3", b""),
        ("usr/lib/python3.12/site-packages/torch/_C.so", kernels),
        (
            "usr/lib/python3.12/site-packages/torch/__init__.py",
            b"from . import _C",
        ),
        ("train.py", b"import torch"),
    ];
    let own = paths.iter().map(|path| (*path, bytes));
    scan(&tar(files.into_iter().chain(own))).unwrap()
}

fn judge_command(report: &Report, words: &[&str]) {
    let mut container = Container::default();
    container.command = words.iter().map(|word| (*word).to_owned()).collect();
    judge(report, &container);
}

/// As a script of the image, and as the text of a command.
pub fn shell(bytes: &[u8]) {
    let report = image_with(&["start.sh"], bytes);
    judge_command(&report, &["bash", "start.sh", "python3", "train.py"]);
    judge_command(&report, &["bash", "-c", &String::from_utf8_lossy(bytes)]);
}

/// As an application, as a library, and as the text of a command.
pub fn python(bytes: &[u8]) {
    let paths = [
        "app/main.py",
        "app/tools/__init__.py",
        "usr/lib/python3.12/site-packages/tools/__init__.py",
        "usr/lib/python3.12/site-packages/__editable___a_finder.py",
    ];
    let report = image_with(&paths, bytes);
    judge_command(&report, &["python3", "app/main.py"]);
    judge_command(&report, &["python3", "-m", "tools"]);
    judge_command(&report, &["python3", "-c", "from tools import *; import a"]);
    judge_command(&report, &["python3", "-c", &String::from_utf8_lossy(bytes)]);
}

/// The words of a command, with spaces between them.
pub fn command(bytes: &[u8]) {
    static REPORT: std::sync::LazyLock<Report> = std::sync::LazyLock::new(|| image_with(&[], b""));
    let text = String::from_utf8_lossy(bytes);
    judge_command(&REPORT, &Vec::from_iter(text.split(' ')));
}

/// Our gzip decoder must agree with zlib-rs: on the bytes as the body of a member, and on them compressed.
pub fn inflate(bytes: &[u8]) {
    let member = as_member(bytes);
    let ours = our_inflate(&member);
    let theirs = read_all(flate2::bufread::MultiGzDecoder::new(&member[..]));
    assert!(
        ours == theirs,
        "{} and {}",
        ours.is_some(),
        theirs.is_some()
    );

    let packed = compress(bytes);
    assert!(our_inflate(&packed.repeat(2)) == Some(bytes.repeat(2)));
    let cut = 1 + bytes.len() % (packed.len() - 2);
    assert!(our_inflate(&packed[..packed.len() - cut]).is_none());
}

/// Both ways of reading must agree.
fn our_inflate(stream: &[u8]) -> Option<Vec<u8>> {
    let output = read_all(cudafit_inflate::Decoder::new(stream));
    assert!(output == exchange_all(stream));
    output
}

/// In four pieces, so that the helper gets two.
fn exchange_all(stream: &[u8]) -> Option<Vec<u8>> {
    let piece_bytes = NonZero::<usize>::MIN.saturating_add(stream.len() / 4);
    let mut decoder = cudafit_inflate::Decoder::with_pieces(stream, piece_bytes);
    let mut output = Vec::new();
    let mut buffer = Vec::new();
    loop {
        let part = decoder.read_by_exchange(&mut buffer).ok()?;
        if part.is_empty() {
            return Some(output);
        }
        output.extend(&buffer[part]);
    }
}

fn read_all(mut reader: impl Read) -> Option<Vec<u8>> {
    let mut output = Vec::new();
    reader.read_to_end(&mut output).ok()?;
    Some(output)
}

/// Puts a header and the right trailer around raw blocks, so that the checksum hides no difference.
fn as_member(blocks: &[u8]) -> Vec<u8> {
    const HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0];
    let mut decoder = flate2::bufread::DeflateDecoder::new(blocks);
    let mut data = Vec::new();
    let body = match decoder.read_to_end(&mut data) {
        Ok(_) => &blocks[..decoder.total_in() as usize],
        Err(_) => blocks,
    };
    let mut checksum = flate2::Crc::new();
    checksum.update(&data);
    [
        &HEADER,
        body,
        &checksum.sum().to_le_bytes(),
        &checksum.amount().to_le_bytes(),
    ]
    .concat()
}

/// The first byte picks the level. It is flushed now and then, so that a piece can hold whole blocks.
fn compress(bytes: &[u8]) -> Vec<u8> {
    const PARTS: usize = 10;
    let level = flate2::Compression::new(u32::from(bytes.first().unwrap_or(&6) % 10));
    let header = flate2::GzBuilder::new()
        .filename("name")
        .comment("comment")
        .extra([1, 2, 3]);
    let mut encoder = header.write(Vec::new(), level);
    for part in bytes.chunks(1 + bytes.len() / PARTS) {
        encoder.write_all(part).unwrap();
        encoder.flush().unwrap();
    }
    encoder.finish().unwrap()
}

/// Text that a pod's author writes.
pub fn settings(bytes: &[u8]) {
    static REPORT: std::sync::LazyLock<Report> = std::sync::LazyLock::new(|| {
        Report::from_json(include_bytes!("../../tests/fixtures/formats/report-1.json")).unwrap()
    });
    let text = String::from_utf8_lossy(bytes).into_owned();
    let _ = (
        text.parse::<cudafit_compat::Gpu>(),
        text.parse::<cudafit_compat::DriverVersion>(),
    );
    let mut container = Container::default();
    let names = [
        "PATH",
        "LD_LIBRARY_PATH",
        "LD_PRELOAD",
        "NVIDIA_REQUIRE_CUDA",
        "CUDA_VERSION",
    ];
    container.env = names
        .map(|name| (name.to_owned(), Some(text.clone())))
        .into();
    (container.command, container.mounts) = (vec![text.clone()], vec![text]);
    judge(&REPORT, &container);
}
