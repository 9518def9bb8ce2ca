//! Collects a layer from a tar stream.

use super::expansion::Expansion;
use crate::{
    layer::{Builder, LayerEntry},
    tar::{Content, Kind, Sequential, Stream, Walker},
};
use std::io::{self, BufRead, Read};

pub(super) fn add_members(
    builder: &mut Builder,
    stream: impl BufRead,
    expansion: &Expansion,
) -> io::Result<()> {
    let mut walker = Walker::new(Sequential(stream));
    while let Some(member) = walker.next_member()? {
        let mut content = CountHoles {
            content: walker.content(),
            expansion,
        };
        let entry = match member.kind {
            Kind::Dir => LayerEntry::Dir,
            // Unpackers differ on this, and as a file it would hide all that lower layers have there.
            Kind::File if member.size == 0 && member.path.ends_with('/') => LayerEntry::Dir,
            Kind::File => LayerEntry::File {
                size: member.size,
                content: &mut content,
            },
            Kind::Symlink => LayerEntry::Symlink(&member.target),
            Kind::HardLink => LayerEntry::HardLink(&member.target),
            Kind::Special => LayerEntry::Other,
        };
        builder.add(&member.path, entry)?;
    }
    Ok(())
}

/// Holes that are read count as unpacked bytes. The others cost nothing, such as the terabyte of a `lastlog`.
struct CountHoles<'a, S> {
    content: &'a mut Content<S>,
    expansion: &'a Expansion,
}

impl<S: Stream> Read for CountHoles<'_, S> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let zeros = self.content.hole_ahead().min(buffer.len() as u64);
        if zeros > 0 {
            self.expansion.add_unpacked(zeros)?;
        }
        self.content.read(buffer)
    }
}
