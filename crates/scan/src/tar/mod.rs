//! Walks a tar stream as Go's `archive/tar` does, since container runtimes unpack layers with that.
//!
//! Readers disagree on where a member ends and what it is called, and Rust's tar crates side with others than Go. A
//! library that a runtime unpacks and we do not see would count as missing. Fields that we have no use for, such as
//! owners and times, are not checked, so this reads a few archives that Go refuses.

mod content;
mod header;
mod pax;
mod sparse;
mod stream;

pub(crate) use content::Content;
pub(crate) use header::Kind;
pub(crate) use stream::{Seekable, Sequential, Stream};

use crate::{Error, limits, names};
use header::{BLOCK, Flag, Header};
use pax::Records;
use sparse::Extents;
use std::io::{self, Read};

pub(crate) struct Member {
    pub(crate) path: String,
    /// Of a link.
    pub(crate) target: String,
    pub(crate) kind: Kind,
    /// With its holes.
    pub(crate) size: u64,
    /// Where its first header lies. A walk that starts there finds it first.
    pub(crate) offset: u64,
}

/// What earlier headers say of the next member. A header replaces an earlier one of its type.
#[derive(Default)]
struct Announced {
    records: Records,
    path: Vec<u8>,
    target: Vec<u8>,
}

pub(crate) struct Walker<S> {
    content: Content<S>,
}

impl<S: Stream> Walker<S> {
    pub(crate) fn new(stream: S) -> Self {
        Self {
            content: Content::new(stream),
        }
    }

    /// That of the last member.
    pub(crate) fn content(&mut self) -> &mut Content<S> {
        &mut self.content
    }

    pub(crate) fn into_content(self) -> Content<S> {
        self.content
    }

    /// Errors of our own come wrapped, as [`Error::from_stream`] expects.
    pub(crate) fn next_member(&mut self) -> io::Result<Option<Member>> {
        self.content.pass()?;
        let offset = self.content.offset();
        let mut announced = Announced::default();
        while let Some(header) = self.read_header()? {
            match header.flag() {
                Flag::Records => announced.records = Records::parse(&self.read_body(&header)?)?,
                Flag::LongPath => announced.path = self.read_name(&header)?,
                Flag::LongTarget => announced.target = self.read_name(&header)?,
                // Go gives it as a member of its own, which runtimes pass over.
                Flag::GlobalRecords => {
                    self.read_body(&header)?;
                    announced = Announced::default();
                }
                Flag::Member => return self.open(&header, announced, offset).map(Some),
            }
        }
        Ok(None)
    }

    /// An archive ends with two blocks of zeros, or with one, or with none.
    fn read_header(&mut self) -> io::Result<Option<Header>> {
        let Some(block) = self.content.read_block()? else {
            return Ok(None);
        };
        if block != [0; BLOCK] {
            return Header::checked(block).map(Some);
        }
        match self.content.read_block()? {
            Some(block) if block != [0; BLOCK] => Err(malformed("it goes on after its end")),
            _ => Ok(None),
        }
    }

    /// Of a header that describes the next member.
    fn read_body(&mut self, header: &Header) -> io::Result<Vec<u8>> {
        let size = header.size()?;
        check_header_bytes(size)?;
        self.content.start(size);
        let mut body = vec![0; size as usize];
        self.content.read_exact(&mut body)?;
        self.content.pass()?;
        Ok(body)
    }

    fn read_name(&mut self, header: &Header) -> io::Result<Vec<u8>> {
        Ok(header::until_nul(&self.read_body(header)?).to_vec())
    }

    fn open(&mut self, header: &Header, announced: Announced, offset: u64) -> io::Result<Member> {
        let records = &announced.records;
        let own_path = header.path();
        let mut path = first_given([&announced.path, &records.path, &own_path]);
        let target = first_given([&announced.target, &records.target, header.target()]);
        let kind = header.kind(path);
        let mut size = 0;
        if header.has_body(path) {
            size = records.size()?.map_or_else(|| header.size(), Ok)?;
            check_member_bytes(size)?;
        }
        self.content.start(size);
        if let Some(extents) = Extents::read(header, records, size, &mut self.content)? {
            if !header.is_old_sparse() {
                path = first_given([&records.sparse.path, path]);
            }
            size = extents.file_size;
            if i64::try_from(size).is_err() {
                return Err(malformed("a sparse member is larger than any file"));
            }
            self.content.spread(extents)?;
        }
        Ok(Member {
            path: names::text(path).into_owned(),
            target: names::text(target).into_owned(),
            kind,
            size,
            offset,
        })
    }
}

fn first_given<const N: usize>(names: [&[u8]; N]) -> &[u8] {
    let given = names.into_iter().find(|name| !name.is_empty());
    given.unwrap_or_default()
}

fn check_header_bytes(bytes: u64) -> io::Result<()> {
    if bytes > limits::TAR_HEADER_BYTES {
        return Err(Error::limit_in_stream(
            "bytes in one tar header",
            limits::TAR_HEADER_BYTES,
        ));
    }
    Ok(())
}

fn check_member_bytes(bytes: u64) -> io::Result<()> {
    if bytes > limits::LAYER_BYTES {
        return Err(Error::limit_in_stream(
            "bytes in one layer",
            limits::LAYER_BYTES,
        ));
    }
    Ok(())
}

/// It quotes nothing of the archive, which may be any bytes at all.
fn malformed(reason: &'static str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, reason)
}
