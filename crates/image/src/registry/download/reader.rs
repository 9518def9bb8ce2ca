//! The end of a download that a blocking thread reads.

use bytes::{Buf, Bytes};
use std::io::{self, Read};
use tokio::sync::mpsc;

const QUEUED_CHUNKS: usize = 16;

pub(crate) struct BlobReader {
    chunks: mpsc::Receiver<Bytes>,
    current: Bytes,
}

impl BlobReader {
    pub(super) fn new() -> (mpsc::Sender<Bytes>, Self) {
        let (sender, chunks) = mpsc::channel(QUEUED_CHUNKS);
        let current = Bytes::new();
        (sender, Self { chunks, current })
    }

    /// Waits until there is something to read, or the download has ended.
    pub(crate) async fn first_bytes(&mut self) {
        self.current = self.chunks.recv().await.unwrap_or_default();
    }
}

impl Read for BlobReader {
    /// A download that failed looks like one that ended, which the digest then gives away.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.current.is_empty() {
            self.current = self.chunks.blocking_recv().unwrap_or_default();
        }
        let count = buffer.len().min(self.current.len());
        self.current.copy_to_slice(&mut buffer[..count]);
        Ok(count)
    }
}
