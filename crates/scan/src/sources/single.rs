//! Scans one wheel, ELF file or fatbin.

use super::blob::check_expansion;
use crate::{
    Error, Layer, elf, fatbin,
    layer::{Builder, LayerEntry},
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
    let unreadable = |source| Error::Open {
        path: path.to_owned(),
        source,
    };
    // Opening a pipe would wait for a writer.
    let size = match path.metadata().map_err(unreadable)? {
        metadata if metadata.is_file() => metadata.len(),
        _ => return Err(Error::UnknownFormat(path.to_owned())),
    };
    let mut file = File::open(path).map_err(unreadable)?;
    let mut start = Vec::new();
    (&file)
        .take(8)
        .read_to_end(&mut start)
        .and_then(|_| file.rewind())
        .map_err(unreadable)?;

    let mut builder = Builder::default();
    if start.starts_with(b"PK") {
        add_wheel(&mut builder, file, size).map_err(Error::from_stream)?;
    } else if start.starts_with(&elf::MAGIC[..4]) || start.starts_with(&fatbin::MAGIC) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        builder
            .add(
                &name,
                LayerEntry::File {
                    size,
                    content: &mut file,
                },
            )
            .map_err(unreadable)?;
    } else {
        return Err(Error::UnknownFormat(path.to_owned()));
    }
    Ok(builder.finish())
}

fn add_wheel(builder: &mut Builder, file: File, stored: u64) -> io::Result<()> {
    let mut wheel = zip::ZipArchive::new(BufReader::with_capacity(64 << 10, file))?;
    let mut unpacked: u64 = 0;
    for index in 0..wheel.len() {
        let mut member = wheel.by_index(index)?;
        let (path, size) = (
            format!("{SITE}/{}", String::from_utf8_lossy(member.name_raw())),
            member.size(),
        );
        unpacked = unpacked.saturating_add(size);
        check_expansion(stored, unpacked).map_err(io::Error::other)?;
        if member.is_file() {
            builder.add(
                &path,
                LayerEntry::File {
                    size,
                    content: &mut member,
                },
            )?;
            // The checksum is compared only at the end.
            io::copy(&mut member.take(size.saturating_add(1)), &mut io::sink())?;
        }
    }
    Ok(())
}
