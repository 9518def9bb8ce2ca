//! Scans a Python's files as the one layer of an image, with each under its real path.

use crate::{python::Python, selection::Selection};
use anyhow::Context;
use cudafit_compat::Report;
use cudafit_facts::{Config, relevance::is_judged_variable};
use cudafit_scan::{Cores, Digest, Memory, Origin};
use cudafit_tests::launches::report_of;
use ring::digest;
use std::{
    env,
    fs::File,
    io::{self, BufWriter, Read, Write},
    path::Path,
    thread,
};

/// Large, because gigabytes pass through.
const BUFFER_BYTES: usize = 1 << 20;

pub(crate) fn report(python: &Python) -> anyhow::Result<Report> {
    let selection = Selection::of(python)?;
    // The scanner takes a layer only with its digest. Packing twice spares the disk a copy of the environment.
    let digest = digest_of(&selection)?;
    let (reader, writer) = io::pipe()?;
    let layer = thread::scope(|scope| {
        // If packing fails, the layer does not have the digest.
        scope.spawn(|| pack(&selection, writer).is_ok());
        cudafit_scan::scan_layer(reader, &digest, &Cores::default(), &Memory::default())
    })?;
    let origin = Origin {
        config: config(python)?,
        ..Origin::default()
    };
    Ok(report_of(&layer, origin)?)
}

/// What a launch starts with.
fn config(python: &Python) -> anyhow::Result<Config> {
    let working_dir = env::current_dir().context("cannot find the working directory")?;
    let mut config = Config {
        working_dir: working_dir.to_string_lossy().into_owned(),
        ..Config::default()
    };
    for (name, value) in &python.variables {
        // A launch is given one GPU, whichever ours names.
        if is_judged_variable(name) && name != "CUDA_VISIBLE_DEVICES" {
            config.env.insert(name.clone(), value.clone());
        }
    }
    Ok(config)
}

fn digest_of(selection: &Selection) -> anyhow::Result<Digest> {
    let mut hasher = Hasher(digest::Context::new(&digest::SHA256));
    pack(selection, &mut hasher)?;
    Ok(Digest::from_hash(hasher.0.finish()))
}

fn pack(selection: &Selection, into: impl Write) -> io::Result<()> {
    let mut archive = tar::Builder::new(BufWriter::with_capacity(BUFFER_BYTES, into));
    for link in &selection.links {
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(tar::EntryType::Symlink);
        header.set_size(0);
        archive.append_link(&mut header, in_layer(link), link.read_link()?)?;
    }
    for path in &selection.files {
        // What we cannot open, a Python of the same user cannot load.
        let Ok(file) = File::open(path) else {
            continue;
        };
        let size = file.metadata()?.len();
        let mut header = tar::Header::new_gnu();
        header.set_size(size);
        archive.append_data(&mut header, in_layer(path), file.take(size))?;
    }
    archive.into_inner()?.flush()
}

fn in_layer(path: &Path) -> &Path {
    path.strip_prefix("/").unwrap_or(path)
}

struct Hasher(digest::Context);

impl Write for Hasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
