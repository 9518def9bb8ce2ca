//! Scans one wheel, ELF file, fatbin or file of PTX.

use super::expansion::Expansion;
use crate::{
    Error, Layer, elf, fatbin, file,
    layer::{Builder, LayerEntry},
    names,
};
use std::{
    fs::File,
    io::{self, BufReader, Read, Seek},
    path::Path,
};

/// A wheel is read as if it were installed here.
const SITE: &str = "/site-packages";

/// A file that is not a wheel is placed in the root, under its own name.
pub fn scan_file(path: &Path) -> Result<Layer, Error> {
    let metadata = path.metadata().map_err(Error::open(path))?;
    // Opening a pipe would wait for a writer.
    if !metadata.is_file() {
        return Err(Error::UnknownFormat(path.to_owned()));
    }
    let size = metadata.len();
    let mut file = File::open(path).map_err(Error::open(path))?;
    let start = first_bytes(&mut file).map_err(Error::open(path))?;

    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let mut builder = Builder::default();
    if start.starts_with(b"PK") {
        add_wheel(&mut builder, file, size).map_err(Error::from_stream)?;
    } else if start.starts_with(&elf::MAGIC[..4]) || file::is_code(&name, &start) {
        let content = &mut file;
        builder
            .add(&name, LayerEntry::File { size, content })
            .map_err(Error::open(path))?;
    } else {
        return Err(Error::UnknownFormat(path.to_owned()));
    }
    Ok(builder.finish())
}

/// Enough for any magic number. It leaves the file at its start.
fn first_bytes(file: &mut File) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    file.take(fatbin::MAGIC.len() as u64)
        .read_to_end(&mut start)?;
    file.rewind()?;
    Ok(start)
}

fn add_wheel(builder: &mut Builder, file: File, stored: u64) -> io::Result<()> {
    let mut wheel = zip::ZipArchive::new(BufReader::with_capacity(64 << 10, file))?;
    let expansion = Expansion::of_stored(stored);
    for index in 0..wheel.len() {
        let mut member = wheel.by_index(index)?;
        let path = format!("{SITE}/{}", names::text(member.name_raw()));
        let size = member.size();
        expansion.add_unpacked(size)?;
        if member.is_file() {
            let content = &mut member;
            builder.add(&path, LayerEntry::File { size, content })?;
            // The checksum is compared only at the end.
            io::copy(&mut member.take(size.saturating_add(1)), &mut io::sink())?;
        }
    }
    Ok(())
}
