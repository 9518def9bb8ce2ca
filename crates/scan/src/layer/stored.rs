//! A layer's facts as the cache holds them: lines of JSON, so that neither way needs all of the text in memory.

use super::{Change, Hashed, Layer, Software, collector::Collector};
use crate::{Memory, limits, return_free_memory};
use serde::{Deserialize, Serialize};
use std::{
    io::{self, BufRead, Read, Write},
    sync::Arc,
};

/// That makes a short line.
const HASHES_PER_LINE: usize = 2048;

/// Above the JSON of any one file's facts, so only a damaged entry has a longer line.
const MAX_LINE_BYTES: u64 = limits::BUFFER_BYTES / 2;

/// Nearly every line is shorter, and needs no loan. One of shell takes fifty times its length while it is parsed.
const SHORT_LINE_BYTES: u64 = 64 << 10;

#[derive(Serialize, Deserialize)]
enum Line {
    Change(Arc<str>, Change),
    Whiteout(String),
    Opaque(String),
    Hashes(Hashed, Vec<u64>),
    TooMuchSoftware,
}

impl Layer {
    /// Only for one that [may be cached](Self::may_be_cached).
    pub fn write_to(&self, writer: &mut impl Write) -> io::Result<()> {
        for (path, change) in &self.changes {
            Line::Change(path.clone(), change.clone()).write_to(writer)?;
        }
        for path in &self.whiteouts {
            Line::Whiteout(path.clone()).write_to(writer)?;
        }
        for dir in &self.opaque {
            Line::Opaque(dir.clone()).write_to(writer)?;
        }
        for kind in [Hashed::File, Hashed::Dir, Hashed::ImpliedDir] {
            let mut hashes = self.hashes(kind).iter().copied().peekable();
            while hashes.peek().is_some() {
                let some = hashes.by_ref().take(HASHES_PER_LINE).collect();
                Line::Hashes(kind, some).write_to(writer)?;
            }
        }
        if self.lacks_software() {
            Line::TooMuchSoftware.write_to(writer)?;
        }
        Ok(())
    }

    /// The facts are paid for as they are when a layer is read. After an error the image has its memory back.
    pub fn read_from(reader: impl BufRead, memory: &Memory) -> io::Result<Self> {
        let mut facts = Collector::new(memory);
        match add_lines(&mut facts, reader, memory) {
            Ok(()) => Ok(facts.layer),
            Err(error) => {
                facts.abandon();
                Err(error)
            }
        }
    }
}

fn add_lines(facts: &mut Collector, mut reader: impl BufRead, memory: &Memory) -> io::Result<()> {
    let lender = memory.lender(0);
    loop {
        let mut loan = None;
        let mut text = Vec::new();
        if (&mut reader)
            .take(SHORT_LINE_BYTES)
            .read_until(b'\n', &mut text)?
            == 0
        {
            return Ok(());
        }
        if !text.ends_with(b"\n") {
            loan = Some(lender.lend(lender.most()));
            (&mut reader)
                .take(MAX_LINE_BYTES)
                .read_until(b'\n', &mut text)?;
        }
        let line: Line = serde_json::from_slice(&text)?;
        line.add_to(facts).map_err(io::Error::other)?;
        if loan.is_some() {
            drop(text);
            return_free_memory();
        }
    }
}

impl Line {
    fn write_to(&self, writer: &mut impl Write) -> io::Result<()> {
        serde_json::to_writer(&mut *writer, self)?;
        writer.write_all(b"\n")
    }

    fn add_to(self, facts: &mut Collector) -> Result<(), crate::Error> {
        match self {
            Self::Change(path, change) => {
                // Software that is left out keeps its place, since twins go by index.
                if !facts.add_change(&path, compacted(change))? {
                    facts.add_change(&path, Change::Inert)?;
                }
            }
            Self::Whiteout(path) => facts.add_whiteout(path)?,
            Self::Opaque(dir) => facts.add_opaque(dir)?,
            Self::Hashes(kind, hashes) => {
                for hash in hashes {
                    facts.add_hash(kind, hash)?;
                }
            }
            Self::TooMuchSoftware => facts.layer.software = Software::TooLarge,
        }
        Ok(())
    }
}

fn compacted(change: Change) -> Change {
    match change {
        Change::File(facts) => Change::File(Arc::new(Arc::unwrap_or_clone(facts).compacted())),
        other => other,
    }
}
