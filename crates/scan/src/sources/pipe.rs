//! Hands a stream from one thread to the next, in a few buffers that go round.

use std::{
    io::{self, BufRead, Read},
    ops::Range,
    sync::mpsc::{Receiver, Sender, channel},
};

const BUFFER_BYTES: usize = 1 << 20;

/// A buffer, and the part of it that holds the stream.
type Piece = (Vec<u8>, Range<usize>);

pub(super) struct Writer {
    full: Sender<io::Result<Piece>>,
    empty: Receiver<Vec<u8>>,
}

pub(super) struct Reader {
    full: Receiver<io::Result<Piece>>,
    empty: Sender<Vec<u8>>,
    current: Vec<u8>,
    unread: Range<usize>,
}

pub(super) fn pipe(buffers: usize) -> (Writer, Reader) {
    let (full_in, full_out) = channel();
    let (empty_in, empty_out) = channel();
    for _ in 1..buffers {
        // The receiver is right here.
        let _ = empty_in.send(Vec::new());
    }
    (
        Writer {
            full: full_in,
            empty: empty_out,
        },
        Reader {
            full: full_out,
            empty: empty_in,
            current: Vec::new(),
            unread: 0..0,
        },
    )
}

impl Writer {
    /// Sends pieces until the source ends or fails, or the reader is dropped. `fill` puts each into a buffer and says
    /// where. `inspect` sees every piece, and an empty one at the end. Errors go to the reader.
    pub(super) fn pump(
        self,
        mut fill: impl FnMut(&mut Vec<u8>) -> io::Result<Range<usize>>,
        mut inspect: impl FnMut(&[u8]) -> io::Result<()>,
    ) {
        while let Ok(mut buffer) = self.empty.recv() {
            let filled = fill(&mut buffer).and_then(|part| {
                inspect(&buffer[part.clone()])?;
                Ok(part)
            });
            let is_last = !filled.as_ref().is_ok_and(|part| !part.is_empty());
            if self.full.send(filled.map(|part| (buffer, part))).is_err() || is_last {
                return;
            }
        }
    }
}

pub(super) fn fill_from(source: &mut impl Read, buffer: &mut Vec<u8>) -> io::Result<Range<usize>> {
    buffer.resize(BUFFER_BYTES, 0);
    let mut length = 0;
    while length < buffer.len() {
        match source.read(&mut buffer[length..]) {
            Ok(0) => break,
            Ok(count) => length += count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(0..length)
}

impl BufRead for Reader {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.unread.is_empty()
            && let Ok(piece) = self.full.recv()
        {
            let (buffer, part) = piece?;
            // The writer may have finished.
            let _ = self
                .empty
                .send(std::mem::replace(&mut self.current, buffer));
            self.unread = part;
        }
        Ok(&self.current[self.unread.clone()])
    }

    fn consume(&mut self, count: usize) {
        self.unread.start += count;
    }
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}
