//! The two kinds of input that a walk can pass over bytes of.

use std::{
    fs::File,
    io::{self, BufRead, Read, Seek, SeekFrom},
};

pub(crate) trait Stream: Read {
    /// Gives how many bytes there were to pass over.
    fn skip(&mut self, count: u64) -> io::Result<u64>;
}

pub(crate) struct Sequential<R>(pub(crate) R);

impl<R: BufRead> Stream for Sequential<R> {
    fn skip(&mut self, count: u64) -> io::Result<u64> {
        let mut skipped = 0;
        while skipped < count {
            let step = (count - skipped).min(self.0.fill_buf()?.len() as u64);
            if step == 0 {
                break;
            }
            self.0.consume(step as usize);
            skipped += step;
        }
        Ok(skipped)
    }
}

impl<R: Read> Read for Sequential<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

pub(crate) struct Seekable(pub(crate) File);

impl Stream for Seekable {
    fn skip(&mut self, count: u64) -> io::Result<u64> {
        let position = self.0.stream_position()?;
        let step = count.min(self.0.metadata()?.len().saturating_sub(position));
        self.0.seek(SeekFrom::Start(position + step))?;
        Ok(step)
    }
}

impl Read for Seekable {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl<S: Stream + ?Sized> Stream for Box<S> {
    fn skip(&mut self, count: u64) -> io::Result<u64> {
        (**self).skip(count)
    }
}
