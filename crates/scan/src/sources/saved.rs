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
        let unreadable = |source| Error::Open {
            path: file.to_owned(),
            source,
        };
        let stored = file.metadata().map_err(unreadable)?;
        if !stored.is_file() {
            return Err(unreadable(io::Error::other("it is not a regular file")));
        }
        let mut start = [0; 2];
        let mut reader = File::open(file).map_err(unreadable)?;
        reader
            .read_exact(&mut start)
            .and_then(|()| reader.rewind())
            .map_err(Error::Corrupt)?;
        let is_compressed = matches!(start, [0x1f, 0x8b] | [0x28, 0xb5]);
        let mut archive = Self {
            file: file.to_owned(),
            is_compressed,
            members: HashMap::new(),
            links: HashMap::new(),
        };

        let ration = Cell::new(limits::TAR_HEADER_BYTES);
        let listed = if is_compressed {
            let inner = decompress(BufReader::new(reader)).map_err(Error::Corrupt)?;
            tar::Archive::new(Rationed {
                inner,
                ration: &ration,
            })
            .entries()
            .and_then(|members| archive.list(members, &ration, stored.len()))
        } else {
            tar::Archive::new(Rationed {
                inner: reader,
                ration: &ration,
            })
            .entries_with_seek()
            .and_then(|members| archive.list(members, &ration, stored.len()))
        };
        listed.map_err(Error::from_stream)?;
        Ok(archive)
    }

    fn list(
        &mut self,
        members: tar::Entries<impl Read>,
        ration: &Cell<u64>,
        stored: u64,
    ) -> io::Result<()> {
        for (count, member) in members.enumerate() {
            if count >= MAX_MEMBERS {
                return Err(io::Error::other(Error::Limit {
                    what: "members in a saved image",
                    limit: MAX_MEMBERS as u64,
                }));
            }
            let member = member?;
            let (offset, size) = (member.raw_file_position(), admit(&member, ration)?);
            check_expansion(stored, offset.saturating_add(size)).map_err(io::Error::other)?;
            let (name, target) = names(&member);
            if name.len().max(target.len()) > limits::PATH_BYTES {
                continue;
            }
            match member.header().entry_type() {
                // `docker save` writes a layer that occurs twice as a link to the first.
                tar::EntryType::Symlink => drop(self.links.insert(path::clean(&name), target)),
                tar::EntryType::Link => {
                    drop(self.links.insert(path::clean(&name), path::clean(&target)))
                }
                _ => drop(self.members.insert(path::clean(&name), (offset, size))),
            }
        }
        Ok(())
    }

    fn find(&self, name: &str) -> Option<(u64, u64)> {
        self.members
            .get(&path::resolve(name, |link| {
                self.links.get(link).map(String::as_str)
            })?)
            .copied()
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
