//! Fetches the rest of a layer over several connections, a range each, and hands the parts on in order.

use super::{
    first_byte_of,
    link::{Link, Traffic},
    pace::{Pace, Rate, Setback, Trial},
};
use crate::registry::{Repository, retry, transport::Request};
use bytes::Bytes;
use futures::{FutureExt, StreamExt, stream::FuturesOrdered};
use reqwest::{Method, Response, StatusCode, Url};
use std::{ops::Range, time::Instant};
use tokio::sync::{MutexGuard, mpsc};

/// At 20 MB/s it takes 200 ms, so a request's latency is a small share.
const PART_BYTES: u64 = 4 << 20;

/// With less to come, one connection is done before more would pay off.
const LEAST_PARTS: u64 = 3;

/// The reader's queue counts chunks, so whole parts would fill far more memory.
const CHUNK_BYTES: usize = 256 << 10;

pub(super) struct Parts<'a> {
    source: Source<'a>,
    pace: MutexGuard<'a, Pace>,
    rest: Range<u64>,
    /// The server has agreed to send the first part.
    first: Response,
    trial: Trial,
}

struct Source<'a> {
    repository: &'a Repository,
    /// Where the registry's redirects ended, so that parts do not count against its limit of requests.
    url: Url,
    traffic: &'a Traffic,
}

impl<'a> Parts<'a> {
    /// `None` if one connection had better go on.
    pub(super) async fn begin(
        repository: &'a Repository,
        link: &'a Link<'a>,
        url: &Url,
        rest: Range<u64>,
        rate_before: Rate,
    ) -> Option<Self> {
        let mut pace = link.pace.try_lock().ok()?;
        if rest.end - rest.start < LEAST_PARTS * PART_BYTES || !pace.allows_parts(Instant::now()) {
            return None;
        }
        let source = Source {
            repository,
            url: url.clone(),
            traffic: link.traffic,
        };
        let trial = Trial::new(rate_before, Instant::now(), link.traffic.bytes());
        let range = ranges(&rest).next()?;
        let wait = trial.longest_wait(pace.connections() as u64 * PART_BYTES);
        let answer = tokio::time::timeout(wait, source.ask(&range)).await;
        match answer.unwrap_or(Err(Setback::Failed)) {
            Ok(first) => Some(Self {
                source,
                pace,
                rest,
                first,
                trial,
            }),
            Err(setback) => {
                pace.note(setback, Instant::now());
                None
            }
        }
    }

    /// Goes on for as long as parts work and help. Returns the offset that the reader has come to.
    pub(super) async fn deliver_to(mut self, reader: &mpsc::Sender<Bytes>) -> u64 {
        let source = &self.source;
        let traffic = source.traffic;
        let mut offset = self.rest.start;
        let mut unasked = ranges(&self.rest).skip(1);
        let mut under_way = FuturesOrdered::new();
        under_way.push_back(source.read(self.first, PART_BYTES).boxed());
        let mut setback = None;
        loop {
            while setback.is_none()
                && under_way.len() < self.pace.connections()
                && let Some(range) = unasked.next()
            {
                under_way.push_back(source.fetch(range).boxed());
            }
            let part = match under_way.next().await {
                Some(Ok(part)) => part,
                Some(Err(failure)) => {
                    setback = Some(failure);
                    break;
                }
                None => break,
            };
            offset += part.len() as u64;
            if self.trial.falls_behind(Instant::now(), traffic.bytes()) {
                setback = Some(Setback::NoGain);
            }
            if hand_over(part, reader).await.is_err() {
                break;
            }
        }
        drop(under_way);

        if self.trial.has_paid_off(Instant::now(), traffic.bytes()) {
            self.pace.note_gain();
        }
        if let Some(setback) = setback {
            tracing::debug!(?setback, offset, "going back to one connection");
            self.pace.note(setback, Instant::now());
        }
        if let Some(Setback::TooManyRequests(wait)) = setback {
            tokio::time::sleep(wait).await;
        }
        offset
    }
}

fn ranges(rest: &Range<u64>) -> impl Iterator<Item = Range<u64>> + use<> {
    let end = rest.end;
    let starts = rest.clone().step_by(PART_BYTES as usize);
    starts.map(move |start| start..end.min(start.saturating_add(PART_BYTES)))
}

async fn hand_over(
    mut part: Bytes,
    reader: &mpsc::Sender<Bytes>,
) -> Result<(), mpsc::error::SendError<Bytes>> {
    while !part.is_empty() {
        let chunk = part.split_to(CHUNK_BYTES.min(part.len()));
        reader.send(chunk).await?;
    }
    Ok(())
}

impl Source<'_> {
    async fn fetch(&self, range: Range<u64>) -> Result<Bytes, Setback> {
        let response = self.ask(&range).await?;
        self.read(response, range.end - range.start).await
    }

    async fn ask(&self, range: &Range<u64>) -> Result<Response, Setback> {
        let mut request = Request::new(Method::GET, self.url.clone());
        request.set_range(range);
        let answer = self.repository.send_without_retries(request).await;
        let response = answer.map_err(|_| Setback::Failed)?;
        match response.status() {
            StatusCode::PARTIAL_CONTENT if first_byte_of(&response) == Some(range.start) => {
                Ok(response)
            }
            // Blob stores say "slow down" with 503.
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
                Err(Setback::TooManyRequests(retry::bounded_wait(&response)))
            }
            status if status.is_success() || status == StatusCode::RANGE_NOT_SATISFIABLE => {
                Err(Setback::RangeIgnored)
            }
            _ => Err(Setback::Failed),
        }
    }

    async fn read(&self, mut response: Response, length: u64) -> Result<Bytes, Setback> {
        let length = length as usize;
        let mut part = Vec::with_capacity(length);
        while let Some(chunk) = response.chunk().await.map_err(|_| Setback::Failed)? {
            self.traffic.count(chunk.len());
            if part.len() + chunk.len() > length {
                return Err(Setback::RangeIgnored);
            }
            part.extend_from_slice(&chunk);
        }
        if part.len() < length {
            return Err(Setback::Failed);
        }
        Ok(part.into())
    }
}
