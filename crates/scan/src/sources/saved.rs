//! Opens the members of a saved image, which is a tar file of manifests and layers.

use super::{
    archive::{Rationed, admit, names},
    blob::check_expansion,
    decompress,
};
use crate::{Error, limits};
use cudafit_facts::path;
use std::{
    cell::Cell,
    collections::HashMap,
    fs::File,
    io::{self, BufReader, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
};

/// A saved image has a few members for each layer.
const MAX_MEMBERS: usize = 10_000;

#[derive(Debug)]
pub struct Archive {
    file: PathBuf,
    /// As after `docker save | gzip`. Each member is then reached by unpacking all before it.
    is_compressed: bool,
    /// Offset and size.
    members: HashMap<String, (u64, u64)>,
    links: HashMap<String, String>,
}

impl Archive {
    pub fn open(file: &Path) -> Result<Self, Error> {
        let stored = file.metadata().map_err(Error::open(file))?;
        if !stored.is_file() {
            return Err(Error::open(file)(io::Error::other(
                "it is not a regular file",
            )));
        }
        let mut reader = File::open(file).map_err(Error::open(file))?;
        let mut archive = Self {
            file: file.to_owned(),
            is_compressed: is_compressed(&mut reader).map_err(Error::Corrupt)?,
            members: HashMap::new(),
            links: HashMap::new(),
        };
        archive
            .read_members(reader, stored.len())
            .map_err(Error::from_stream)?;
        Ok(archive)
    }

    fn read_members(&mut self, file: File, stored: u64) -> io::Result<()> {
        let ration = &Cell::new(limits::TAR_HEADER_BYTES);
        if self.is_compressed {
            let inner = decompress(BufReader::new(file))?;
            let mut tar = tar::Archive::new(Rationed { inner, ration });
            self.list(tar.entries()?, ration, stored)
        } else {
            let mut tar = tar::Archive::new(Rationed {
                inner: file,
                ration,
            });
            self.list(tar.entries_with_seek()?, ration, stored)
        }
    }

    fn list(
        &mut self,
        members: tar::Entries<impl Read>,
        ration: &Cell<u64>,
        stored: u64,
    ) -> io::Result<()> {
        for (count, member) in members.enumerate() {
            if count >= MAX_MEMBERS {
                return Err(Error::limit_in_stream(
                    "members in a saved image",
                    MAX_MEMBERS as u64,
                ));
            }
            let member = member?;
            let offset = member.raw_file_position();
            let size = admit(&member, ration)?;
            check_expansion(stored, offset.saturating_add(size)).map_err(io::Error::other)?;
            let (name, target) = names(&member);
            if name.len().max(target.len()) > limits::PATH_BYTES {
                continue;
            }
            let name = path::clean(&name);
            let kind = member.header().entry_type();
            if kind.is_symlink() {
                // `docker save` writes a layer that occurs twice as a link to the first.
                self.links.insert(name, target);
            } else if kind.is_hard_link() {
                self.links.insert(name, path::clean(&target));
            } else {
                self.members.insert(name, (offset, size));
            }
        }
        Ok(())
    }

    fn find(&self, name: &str) -> Option<(u64, u64)> {
        let name = path::resolve(name, |link| self.links.get(link).map(String::as_str))?;
        self.members.get(&name).copied()
    }

    pub fn size_of(&self, name: &str) -> Option<u64> {
        self.find(name).map(|(_, size)| size)
    }

    pub fn read(&self, name: &str) -> io::Result<Box<dyn Read + Send>> {
        let (offset, size) = self.find(name).ok_or_else(|| {
            io::Error::new(io::ErrorKind::NotFound, "the archive has no such member")
        })?;
        let mut file = File::open(&self.file)?;
        if !self.is_compressed {
            file.seek(SeekFrom::Start(offset))?;
            return Ok(Box::new(file.take(size)));
        }
        let mut stream = decompress(BufReader::with_capacity(256 << 10, file))?;
        io::copy(&mut stream.by_ref().take(offset), &mut io::sink())?;
        Ok(Box::new(stream.take(size)))
    }
}

/// By the magic number of gzip or zstd. It leaves the file at its start.
fn is_compressed(file: &mut File) -> io::Result<bool> {
    let mut start = [0; 2];
    file.read_exact(&mut start)?;
    file.rewind()?;
    Ok(matches!(start, [0x1f, 0x8b] | [0x28, 0xb5]))
}
