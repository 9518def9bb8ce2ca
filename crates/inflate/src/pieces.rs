//! Reads the input ahead of the decoder, so that a helper can work on what is to come.

use super::helper::Helper;
use std::{
    collections::VecDeque,
    io::{self, BufRead, Read},
    mem,
    sync::Arc,
};

/// The helper gets every other one. Three of those ride out a moment in which it has no core.
pub(super) const PIECES: usize = 6;

pub(super) struct Pieces<R> {
    source: R,
    pub(super) helper: Helper,
    /// While it is not, nothing more is read ahead.
    pub(super) is_helped: bool,
    piece_bytes: usize,
    queue: VecDeque<Arc<Vec<u8>>>,
    /// How much of the first in the queue has been consumed.
    consumed: usize,
    /// The memory of a consumed piece, for the next one.
    spare: Vec<u8>,
    bytes_read: u64,
    is_helpers_turn: bool,
    has_all: bool,
}

impl<R: Read> Pieces<R> {
    pub(super) fn new(source: R, piece_bytes: usize) -> Self {
        Self {
            source,
            helper: Helper::new(),
            is_helped: false,
            piece_bytes,
            queue: VecDeque::new(),
            consumed: 0,
            spare: Vec::new(),
            bytes_read: 0,
            is_helpers_turn: false,
            has_all: false,
        }
    }

    fn read_piece(&mut self) -> io::Result<()> {
        let mut bytes = mem::take(&mut self.spare);
        bytes.clear();
        bytes.reserve_exact(self.piece_bytes);
        let mut source = (&mut self.source).take(self.piece_bytes as u64);
        self.has_all = source.read_to_end(&mut bytes)? < self.piece_bytes;
        let piece = Arc::new(bytes);
        if self.is_helped && self.is_helpers_turn {
            self.helper.offer(&piece, 8 * self.bytes_read);
        }
        self.is_helpers_turn = !self.is_helpers_turn;
        self.bytes_read += piece.len() as u64;
        self.queue.push_back(piece);
        Ok(())
    }
}

impl<R: Read> BufRead for Pieces<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        let wanted = if self.is_helped { PIECES } else { 1 };
        while !self.has_all && self.queue.len() < wanted {
            self.read_piece()?;
        }
        Ok(match self.queue.front() {
            Some(piece) => &piece[self.consumed..],
            None => &[],
        })
    }

    fn consume(&mut self, count: usize) {
        self.consumed += count;
        if let Some(used) = self.queue.pop_front_if(|it| it.len() == self.consumed) {
            self.consumed = 0;
            // The helper may still have it.
            self.spare = Arc::into_inner(used).unwrap_or_default();
        }
    }
}

impl<R: Read> Read for Pieces<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // A piece would only be one more copy.
        if !self.is_helped && self.queue.is_empty() {
            let count = self.source.read(buffer)?;
            self.bytes_read += count as u64;
            return Ok(count);
        }
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}
