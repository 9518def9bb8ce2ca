//! Streams a layer to a blocking reader, and resumes where a connection breaks.

use super::{Repository, transport};
use crate::{Error, manifest::Blob};
use bytes::{Buf, Bytes};
use reqwest::{
    Method, StatusCode,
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
        let download = async move {
            let (mut offset, mut stalls, mut breaks) = (0, 0, 0);
            loop {
                let before = offset;
                match self.download_from(blob, &mut offset, &sender).await {
                    Err(error @ Error::Unreachable { .. }) => {
                        (stalls, breaks) =
                            (if offset > before { 0 } else { stalls + 1 }, breaks + 1);
                        if stalls >= MAX_STALLS || breaks >= MAX_BREAKS {
                            return Err(error);
                        }
                        tracing::debug!(%error, offset, layer = %blob.digest, "resuming a download");
                        tokio::time::sleep(Duration::from_millis(200) * stalls * stalls).await;
                    }
                    other => return other,
                }
            }
        };
        (
            download,
            BlobReader {
                chunks,
                current: Bytes::new(),
            },
        )
    }

    async fn download_from(
        &self,
        blob: &Blob,
        offset: &mut u64,
        sender: &mpsc::Sender<Bytes>,
    ) -> Result<(), Error> {
        let protocol = |problem| Error::Protocol {
            host: self.host().to_owned(),
            problem,
        };
        let mut request = self.request(Method::GET, &format!("blobs/{}", blob.digest))?;
        if *offset > 0 {
            request.headers.extend(
                format!("bytes={offset}-")
                    .parse()
                    .ok()
                    .map(|range| (RANGE, range)),
            );
        }
        let mut response = transport::successful(self.send(request).await?).await?;
        let broken = transport::unreachable(response.url());
        // A server that ignores the range starts again from the first byte.
        let mut position = 0;
        if response.status() == StatusCode::PARTIAL_CONTENT {
            let range = response.headers().get(CONTENT_RANGE).and_then(|range| {
                range
                    .to_str()
                    .ok()?
                    .strip_prefix("bytes ")?
                    .split('-')
                    .next()?
                    .parse()
                    .ok()
            });
            position = range
                .filter(|start: &u64| *start <= *offset)
                .ok_or_else(|| protocol("sends another range than was asked for"))?;
        }
        while let Some(mut chunk) = response.chunk().await.map_err(&broken)? {
            let known = (*offset - position).min(chunk.len() as u64);
            position += chunk.len() as u64;
            if position > blob.size {
                return Err(protocol(
                    "sends more of a layer than the manifest says there is",
                ));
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
