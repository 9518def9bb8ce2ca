//! Streams a layer to a blocking reader, and resumes where a connection breaks.
//!
//! It starts with one connection. Registries limit each, so while the reader waits for that one the rest is fetched in
//! parts, for as long as that is faster. Whatever goes wrong with parts leads back to one connection.

mod link;
mod pace;
mod parts;
mod reader;

pub(crate) use link::Link;
pub use link::Traffic;
pub(crate) use reader::BlobReader;

use super::{Repository, response, transport};
use crate::{Error, manifest::Blob};
use bytes::{Buf, Bytes};
use pace::Meter;
use parts::Parts;
use reqwest::{Method, Response, StatusCode, header::CONTENT_RANGE};
use std::time::{Duration, Instant};
use tokio::sync::mpsc;

/// Breaks in a row that brought no new byte, and breaks in all.
const MAX_STALLS: u32 = 4;
const MAX_BREAKS: u32 = 200;

/// The wait before resuming is this, times the square of the stalls.
const STALL_DELAY: Duration = Duration::from_millis(200);

struct Download<'a> {
    repository: &'a Repository,
    blob: &'a Blob,
    link: &'a Link<'a>,
    reader: mpsc::Sender<Bytes>,
    /// The bytes that the reader has been given.
    offset: u64,
}

/// Why one connection's work has ended.
enum End<'a> {
    /// Its answer has no more, or the reader wants no more.
    Finished,
    GoesOnInParts(Box<Parts<'a>>),
}

impl Repository {
    /// The future feeds the reader. It ends early, without an error, if the reader is dropped.
    pub(crate) fn download<'a>(
        &'a self,
        blob: &'a Blob,
        link: &'a Link<'a>,
    ) -> (impl Future<Output = Result<(), Error>>, BlobReader) {
        let (sender, reader) = BlobReader::new();
        let download = Download {
            repository: self,
            blob,
            link,
            reader: sender,
            offset: 0,
        };
        (download.run(), reader)
    }
}

impl<'a> Download<'a> {
    async fn run(mut self) -> Result<(), Error> {
        let _open = self.link.traffic.open();
        let mut stalls = 0;
        let mut breaks = 0;
        loop {
            let before = self.offset;
            let error = match self.read_one_connection().await {
                Ok(End::Finished) if self.is_done() => return Ok(()),
                Ok(End::Finished) => Error::CutShort(self.repository.host().to_owned()),
                Ok(End::GoesOnInParts(parts)) => {
                    self.offset = parts.deliver_to(&self.reader).await;
                    if self.is_done() {
                        return Ok(());
                    }
                    continue;
                }
                Err(error @ Error::Unreachable { .. }) => error,
                Err(error) => return Err(error),
            };
            breaks += 1;
            stalls = if self.offset > before { 0 } else { stalls + 1 };
            if stalls >= MAX_STALLS || breaks >= MAX_BREAKS {
                return Err(error);
            }
            tracing::debug!(%error, offset = self.offset, layer = %self.blob.digest, "resuming a download");
            tokio::time::sleep(STALL_DELAY * stalls * stalls).await;
        }
    }

    fn is_done(&self) -> bool {
        self.offset == self.blob.size || self.reader.is_closed()
    }

    async fn read_one_connection(&mut self) -> Result<End<'a>, Error> {
        let repository = self.repository;
        let traffic = self.link.traffic;
        let mut response = self.ask_for_the_rest().await?;
        let broken = transport::unreachable(response.url());
        let mut position = match first_byte_of(&response) {
            Some(start) if start <= self.offset => start,
            _ => return Err(repository.misbehaves("sends another range than was asked for")),
        };
        let mut meter = Meter::new(Instant::now());
        while let Some(mut chunk) = response.chunk().await.map_err(&broken)? {
            traffic.count(chunk.len());
            let known = (self.offset - position).min(chunk.len() as u64);
            position += chunk.len() as u64;
            if position > self.blob.size {
                return Err(
                    repository.misbehaves("sends more of a layer than the manifest says there is")
                );
            }
            chunk.advance(known as usize);
            self.offset += chunk.len() as u64;
            let offered = Instant::now();
            if !chunk.is_empty() && self.reader.send(chunk).await.is_err() {
                break;
            }
            meter.waited_for_reader(offered.elapsed());

            let rest = self.offset..self.blob.size;
            if let Some(rate) = meter.rate_if_starved(Instant::now(), traffic.bytes())
                && let Some(parts) =
                    Parts::begin(repository, self.link, response.url(), rest, rate).await
            {
                return Ok(End::GoesOnInParts(Box::new(parts)));
            }
        }
        Ok(End::Finished)
    }

    async fn ask_for_the_rest(&self) -> Result<Response, Error> {
        let repository = self.repository;
        let whole = repository.blob_request(Method::GET, &self.blob.digest)?;
        if self.offset == 0 {
            return repository.send_ok(whole).await;
        }
        let mut rest = whole.clone();
        rest.set_range(&(self.offset..self.blob.size));
        match repository.send_ok(rest).await {
            Err(Error::Status {
                status: StatusCode::RANGE_NOT_SATISFIABLE,
                ..
            }) => repository.send_ok(whole).await,
            answer => answer,
        }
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
