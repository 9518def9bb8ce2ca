//! Reads the input ahead of the decoder, so that a helper can work on what is to come.

use super::helper::Helper;
use std::{
    collections::VecDeque,
    io::{self, BufRead, Read},
    sync::Arc,
};

/// The helper gets every other one. Three of those ride out a moment in which it has no core.
pub(super) const PIECES: usize = 6;

pub(super) struct Pieces<R> {
    source: R,
    pub(super) helper: Helper,
    piece_bytes: usize,
    queue: VecDeque<Arc<Vec<u8>>>,
    /// How much of the first in the queue has been consumed.
    consumed: usize,
    pieces_read: u64,
    has_all: bool,
}

impl<R: Read> Pieces<R> {
    pub(super) fn new(source: R, piece_bytes: usize, helper: Helper) -> Self {
        Self {
            source,
            helper,
            piece_bytes,
            queue: VecDeque::new(),
            consumed: 0,
            pieces_read: 0,
            has_all: false,
        }
    }

    /// It reads into the memory of `piece`, unless the helper still has that.
    fn read_piece(&mut self, mut piece: Arc<Vec<u8>>) -> io::Result<()> {
        let bytes = Arc::make_mut(&mut piece);
        bytes.clear();
        bytes.reserve_exact(self.piece_bytes);
        let mut source = (&mut self.source).take(self.piece_bytes as u64);
        self.has_all = source.read_to_end(bytes)? < self.piece_bytes;
        if self.pieces_read % 2 == 1 {
            let offset = self.pieces_read * self.piece_bytes as u64;
            self.helper.offer(&piece, 8 * offset);
        }
        self.pieces_read += 1;
        self.queue.push_back(piece);
        Ok(())
    }
}

impl<R: Read> BufRead for Pieces<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        let mut used = self.queue.pop_front_if(|it| it.len() == self.consumed);
        if used.is_some() {
            self.consumed = 0;
        }
        while !self.has_all && self.queue.len() < PIECES {
            self.read_piece(used.take().unwrap_or_default())?;
        }
        Ok(match self.queue.front() {
            Some(piece) => &piece[self.consumed..],
            None => &[],
        })
    }

    fn consume(&mut self, count: usize) {
        self.consumed += count;
    }
}

impl<R: Read> Read for Pieces<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}
