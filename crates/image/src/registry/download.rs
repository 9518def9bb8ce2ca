//! Streams a layer to a blocking reader, and resumes where a connection breaks.

use super::{Repository, response, transport};
use crate::{Error, manifest::Blob};
use bytes::{Buf, Bytes};
use reqwest::{
    Method, Response, StatusCode,
    header::{CONTENT_RANGE, RANGE},
};
use std::{
    io::{self, Read},
    time::Duration,
};
use tokio::sync::mpsc;

const QUEUED_CHUNKS: usize = 16;

/// Breaks in a row that brought no new byte, and breaks in all.
const MAX_STALLS: u32 = 4;
const MAX_BREAKS: u32 = 200;

/// The wait before resuming is this, times the square of the stalls.
const STALL_DELAY: Duration = Duration::from_millis(200);

pub(crate) struct BlobReader {
    chunks: mpsc::Receiver<Bytes>,
    current: Bytes,
}

impl BlobReader {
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

impl Repository {
    /// The future feeds the reader. It ends early, without an error, if the reader is dropped.
    pub(crate) fn download(
        &self,
        blob: &Blob,
    ) -> (impl Future<Output = Result<(), Error>>, BlobReader) {
        let (sender, chunks) = mpsc::channel(QUEUED_CHUNKS);
        let reader = BlobReader {
            chunks,
            current: Bytes::new(),
        };
        (self.download_resuming(blob, sender), reader)
    }

    async fn download_resuming(
        &self,
        blob: &Blob,
        sender: mpsc::Sender<Bytes>,
    ) -> Result<(), Error> {
        let mut offset = 0;
        let mut stalls = 0;
        let mut breaks = 0;
        loop {
            let before = offset;
            let error = match self.download_from(blob, &mut offset, &sender).await {
                Err(error @ Error::Unreachable { .. }) => error,
                other => return other,
            };
            breaks += 1;
            stalls = if offset > before { 0 } else { stalls + 1 };
            if stalls >= MAX_STALLS || breaks >= MAX_BREAKS {
                return Err(error);
            }
            tracing::debug!(%error, offset, layer = %blob.digest, "resuming a download");
            tokio::time::sleep(STALL_DELAY * stalls * stalls).await;
        }
    }

    /// One connection's share. `offset` counts the bytes that the reader has been given.
    async fn download_from(
        &self,
        blob: &Blob,
        offset: &mut u64,
        sender: &mpsc::Sender<Bytes>,
    ) -> Result<(), Error> {
        let mut request = self.blob_request(Method::GET, &blob.digest)?;
        if *offset > 0
            && let Ok(range) = format!("bytes={offset}-").parse()
        {
            request.headers.insert(RANGE, range);
        }
        let mut response = self.send_ok(request).await?;
        let broken = transport::unreachable(response.url());
        let mut position = match first_byte_of(&response) {
            Some(start) if start <= *offset => start,
            _ => return Err(self.misbehaves("sends another range than was asked for")),
        };
        while let Some(mut chunk) = response.chunk().await.map_err(&broken)? {
            let known = (*offset - position).min(chunk.len() as u64);
            position += chunk.len() as u64;
            if position > blob.size {
                return Err(
                    self.misbehaves("sends more of a layer than the manifest says there is")
                );
            }
            chunk.advance(known as usize);
            *offset += chunk.len() as u64;
            if !chunk.is_empty() && sender.send(chunk).await.is_err() {
                break;
            }
        }
        Ok(())
    }
}

/// Where in the blob the answer starts. A server that ignores the range starts again from the first byte.
fn first_byte_of(response: &Response) -> Option<u64> {
    if response.status() != StatusCode::PARTIAL_CONTENT {
        return Some(0);
    }
    let range = response::header(response, CONTENT_RANGE)?.strip_prefix("bytes ")?;
    range.split('-').next()?.parse().ok()
}
