//! Walks a tar stream.

use crate::{
    Error, Layer,
    layer::{Builder, LayerEntry},
    limits,
};
use std::{
    cell::Cell,
    io::{self, Read, Seek, SeekFrom},
};
use tar::EntryType;

/// The tar crate keeps long names and extended headers in memory, however long they claim to be.
/// So it may read only the current entry, and a bounded amount beyond.
pub(super) struct Rationed<'a, R> {
    pub(super) inner: R,
    pub(super) ration: &'a Cell<u64>,
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        let Some(left) = self.ration.get().checked_sub(count as u64) else {
            return Err(Error::limit_in_stream(
                "bytes in one tar header",
                limits::TAR_HEADER_BYTES,
            ));
        };
        self.ration.set(left);
        Ok(count)
    }
}

impl<R: Seek> Seek for Rationed<'_, R> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.inner.seek(to)
    }
}

/// Allows a member's content to be read, and returns its size in the archive.
pub(super) fn admit(member: &tar::Entry<impl Read>, ration: &Cell<u64>) -> io::Result<u64> {
    let size = if member.header().entry_type().is_gnu_sparse() {
        member.header().entry_size()?
    } else {
        member.size()
    };
    if size > limits::LAYER_BYTES {
        return Err(Error::limit_in_stream(
            "bytes in one layer",
            limits::LAYER_BYTES,
        ));
    }
    ration.set(size + limits::TAR_HEADER_BYTES);
    Ok(size)
}

/// A member's path, and its target if it is a link.
pub(super) fn names(member: &tar::Entry<impl Read>) -> (String, String) {
    let path = member.path_bytes();
    let target = member.link_name_bytes().unwrap_or_default();
    (
        String::from_utf8_lossy(&path).into_owned(),
        String::from_utf8_lossy(&target).into_owned(),
    )
}

pub(super) fn scan_tar(stream: impl Read) -> io::Result<Layer> {
    let ration = Cell::new(limits::TAR_HEADER_BYTES);
    let mut archive = tar::Archive::new(Rationed {
        inner: stream,
        ration: &ration,
    });
    let mut builder = Builder::default();
    for member in archive.entries()? {
        let mut member = member?;
        let size = admit(&member, &ration)?;
        let (path, target) = names(&member);
        let entry = match member.header().entry_type() {
            EntryType::XGlobalHeader => continue,
            EntryType::Directory => LayerEntry::Dir,
            EntryType::Regular if path.ends_with('/') => LayerEntry::Dir,
            EntryType::Regular | EntryType::Continuous => LayerEntry::File {
                size,
                content: &mut member,
            },
            EntryType::Symlink => LayerEntry::Symlink(&target),
            EntryType::Link => LayerEntry::HardLink(&target),
            _ => LayerEntry::Other,
        };
        builder.add(&path, entry)?;
    }
    Ok(builder.finish())
}
