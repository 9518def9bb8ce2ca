//! Decides whether a request is sent again, and how soon.

use super::response;
use crate::Error;
use reqwest::{Response, StatusCode, header::RETRY_AFTER};
use std::time::{Duration, SystemTime};

const MAX_RETRIES: u32 = 4;

/// Each later delay is [`GROWTH`] times the one before.
const FIRST_DELAY: Duration = Duration::from_millis(100);
const GROWTH: u32 = 3;

/// A registry that asks for a longer wait is reported, and not waited for.
const MAX_DELAY: Duration = Duration::from_secs(60);

const TRANSIENT_STATUSES: [StatusCode; 5] = [
    StatusCode::TOO_MANY_REQUESTS,
    StatusCode::INTERNAL_SERVER_ERROR,
    StatusCode::BAD_GATEWAY,
    StatusCode::SERVICE_UNAVAILABLE,
    StatusCode::GATEWAY_TIMEOUT,
];

/// How long to wait before the next try, or `None` if this result stands.
pub(super) fn delay(result: &Result<Response, Error>, retries: u32) -> Option<Duration> {
    if retries >= MAX_RETRIES {
        return None;
    }
    let backoff = FIRST_DELAY * GROWTH.pow(retries);
    match result {
        Ok(response) if TRANSIENT_STATUSES.contains(&response.status()) => {
            let delay = retry_after(response).unwrap_or(backoff);
            (delay <= MAX_DELAY).then_some(delay)
        }
        // A connection that broke, and not a host that is down or silent.
        Err(Error::Unreachable { source, .. }) if !source.is_connect() && !source.is_timeout() => {
            Some(backoff)
        }
        _ => None,
    }
}

/// For a request that is not sent again, and that others follow.
pub(super) fn bounded_wait(response: &Response) -> Duration {
    retry_after(response).unwrap_or(FIRST_DELAY).min(MAX_DELAY)
}

/// The header holds seconds or a date.
fn retry_after(response: &Response) -> Option<Duration> {
    let value = response::header(response, RETRY_AFTER)?;
    if let Ok(seconds) = value.parse() {
        return Some(Duration::from_secs(seconds));
    }
    let date = httpdate::parse_http_date(value).ok()?;
    Some(date.duration_since(SystemTime::now()).unwrap_or_default())
}
