//! Opens the members of a saved image, which is a tar file of manifests and layers.

use super::{compression, expansion::Expansion};
use crate::{
    Error, names,
    tar::{Kind, Seekable, Sequential, Stream, Walker},
};
use cudafit_facts::path;
use std::{
    collections::HashMap,
    fs::File,
    io::{self, BufRead, BufReader, Read, Seek},
    path::{Path, PathBuf},
};

/// A saved image has a few members for each layer.
const MAX_MEMBERS: usize = 10_000;

/// Large enough that few reads of the file are needed.
const BUFFER_BYTES: usize = 256 << 10;

#[derive(Debug)]
pub struct Archive {
    file: PathBuf,
    members: HashMap<String, Place>,
    links: HashMap<String, String>,
}

#[derive(Debug, Clone, Copy)]
struct Place {
    /// Of its first header.
    offset: u64,
    size: u64,
}

impl Archive {
    pub fn open(file: &Path) -> Result<Self, Error> {
        let stored = file.metadata().map_err(Error::open(file))?;
        if !stored.is_file() {
            return Err(Error::open(file)(io::Error::other(
                "it is not a regular file",
            )));
        }
        let reader = File::open(file).map_err(Error::open(file))?;
        let mut archive = Self {
            file: file.to_owned(),
            members: HashMap::new(),
            links: HashMap::new(),
        };
        archive
            .list(reader, &Expansion::of_stored(stored.len()))
            .map_err(Error::from_stream)?;
        Ok(archive)
    }

    fn list(&mut self, file: File, expansion: &Expansion) -> io::Result<()> {
        let mut walker = Walker::new(unpacked(file)?);
        let mut count = 0;
        while let Some(member) = walker.next_member()? {
            count += 1;
            if count > MAX_MEMBERS {
                return Err(Error::limit_in_stream(
                    "members in a saved image",
                    MAX_MEMBERS as u64,
                ));
            }
            // With its holes, which are not in the stream.
            expansion.add_unpacked(member.size)?;
            if names::is_too_long(&member.path) || names::is_too_long(&member.target) {
                continue;
            }
            let name = path::clean(&member.path);
            // A later member replaces an earlier one of its name.
            self.links.remove(&name);
            if member.kind == Kind::Symlink {
                // `docker save` writes a layer that occurs twice as a link to the first.
                self.links.insert(name, member.target);
            } else if member.kind == Kind::HardLink {
                self.links.insert(name, path::clean(&member.target));
            } else {
                let place = Place {
                    offset: member.offset,
                    size: member.size,
                };
                self.members.insert(name, place);
            }
        }
        Ok(())
    }

    fn find(&self, name: &str) -> Option<Place> {
        let name = path::resolve(name, |link| self.links.get(link).map(String::as_str))?;
        self.members.get(&name).copied()
    }

    pub fn size_of(&self, name: &str) -> Option<u64> {
        self.find(name).map(|place| place.size)
    }

    pub fn read(&self, name: &str) -> io::Result<Box<dyn Read + Send>> {
        let place = self.find(name).ok_or_else(|| {
            io::Error::new(io::ErrorKind::NotFound, "the archive has no such member")
        })?;
        let mut stream = unpacked(File::open(&self.file)?)?;
        stream.skip(place.offset)?;
        let mut walker = Walker::new(stream);
        walker.next_member()?;
        Ok(Box::new(walker.into_content()))
    }
}

/// In a compressed archive, as after `docker save | gzip`, each member is reached by unpacking all before it.
fn unpacked(file: File) -> io::Result<Box<dyn Stream + Send>> {
    let expansion = Expansion::of_stored(file.metadata()?.len());
    let mut stored = BufReader::with_capacity(BUFFER_BYTES, file);
    if compression::is_plain(stored.fill_buf()?) {
        let mut file = stored.into_inner();
        file.rewind()?;
        return Ok(Box::new(Seekable(file)));
    }
    let inner = compression::decompress(stored)?;
    let counted = CountUnpacked { inner, expansion };
    Ok(Box::new(Sequential(BufReader::new(counted))))
}

struct CountUnpacked<R> {
    inner: R,
    expansion: Expansion,
}

impl<R: Read> Read for CountUnpacked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.expansion.add_unpacked(count as u64)?;
        Ok(count)
    }
}
