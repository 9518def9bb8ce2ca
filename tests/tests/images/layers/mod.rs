//! Layers are read as container runtimes read them, which is with Go's archive/tar. crane is built on that, and stands
//! for it here.

mod dialects;
mod links;
mod sparse;

use crate::prelude::*;
use cudafit_tests::tool;
use std::{fs, process::Command};
use tar::EntryType::{self, Char, Directory, Fifo, Link, Regular, Symlink, XHeader};

const LIBRARY: &str = "usr/lib/libcublas.so.12";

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

const USTAR: (usize, &[u8]) = (257, b"ustar\x0000");
const GNU: (usize, &[u8]) = (257, b"ustar  \0");

fn pax(kind: EntryType, records: &[(&str, &str)]) -> Vec<u8> {
    let mut body = String::new();
    for (key, value) in records {
        let rest = format!(" {key}={value}\n");
        let length = (0..).find(|it: &usize| it.to_string().len() + rest.len() == *it);
        body += &format!("{}{rest}", length.unwrap());
    }
    edited(entry(kind, "records", body.as_bytes()), &[USTAR])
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
