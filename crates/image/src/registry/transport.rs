//! Sends one request: through the guard, along redirects, and again after a passing failure.

use super::{RegistryOptions, guard};
use crate::Error;
use bytes::Bytes;
use cudafit_text as text;
use reqwest::{
    Certificate, Client, Method, Response, StatusCode, Url,
    header::{AUTHORIZATION, HeaderMap, LOCATION, RETRY_AFTER},
};
use serde::Deserialize;
use std::{
    sync::OnceLock,
    time::{Duration, SystemTime},
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// The longest silence, before or during an answer.
const READ_TIMEOUT: Duration = Duration::from_secs(30);

/// For the whole of a manifest, a configuration or a token.
const DOCUMENT_TIMEOUT: Duration = Duration::from_secs(60);

const MAX_REDIRECTS: usize = 10;
const MAX_RETRIES: u32 = 4;
const FIRST_DELAY: Duration = Duration::from_millis(100);

/// A registry that asks for a longer wait is reported, and not waited for.
const MAX_DELAY: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub(super) struct Transport {
    authorities: Vec<Certificate>,
    plain_http: Vec<String>,
    /// Built when first needed: loading the system's certificates takes longer than a cached scan.
    /// There is one for each of plain and secure, proxied and direct.
    clients: [[OnceLock<Client>; 2]; 2],
}

#[derive(Clone)]
pub(super) struct Request {
    pub(super) method: Method,
    pub(super) url: Url,
    pub(super) headers: HeaderMap,
    pub(super) body: Option<Bytes>,
}

impl Request {
    pub(super) fn new(method: Method, url: Url) -> Self {
        Self {
            method,
            url,
            headers: HeaderMap::new(),
            body: None,
        }
    }
}

/// reqwest needs a provider for the whole process. It may be called more than once.
#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange, but it builds with a C compiler alone"
)]
pub fn install_tls_provider() {
    drop(rustls::crypto::ring::default_provider().install_default());
}

pub(super) fn host_of(url: &Url) -> String {
    url.authority()
        .rsplit('@')
        .next()
        .unwrap_or_default()
        .to_owned()
}

impl Transport {
    pub(super) fn new(options: &RegistryOptions) -> Result<Self, Error> {
        install_tls_provider();
        let mut authorities = Vec::new();
        for file in &options.ca_files {
            let found =
                Certificate::from_pem_bundle(&std::fs::read(file).map_err(Error::file(file))?)
                    .unwrap_or_default();
            if found.is_empty() {
                return Err(Error::file(file)(std::io::Error::other(
                    "it holds no PEM certificate",
                )));
            }
            authorities.extend(found);
        }
        Ok(Self {
            authorities,
            plain_http: options.plain_http.clone(),
            clients: Default::default(),
        })
    }

    pub(super) fn may_be_plain(&self, url: &Url) -> bool {
        guard::is_loopback(url) || self.plain_http.contains(&host_of(url))
    }

    fn client(&self, url: &Url) -> Result<&Client, Error> {
        let (is_direct, is_plain) = (guard::is_loopback(url), url.scheme() == "http");
        let slot = &self.clients[usize::from(is_direct)][usize::from(is_plain)];
        if let Some(client) = slot.get() {
            return Ok(client);
        }
        let builder = Client::builder()
            .user_agent(concat!("cudafit/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .dns_resolver(guard::Resolver)
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(READ_TIMEOUT);
        let builder = if is_direct {
            builder.no_proxy()
        } else {
            builder
        };
        let builder = if is_direct && is_plain {
            builder.tls_certs_only([])
        } else {
            builder.tls_certs_merge(self.authorities.clone())
        };
        let client = builder.build().map_err(Error::Tls)?;
        Ok(slot.get_or_init(|| client))
    }

    /// Any answer but a redirect is returned, whatever its status.
    pub(super) async fn send(&self, request: &Request) -> Result<Response, Error> {
        let mut retries = 0;
        loop {
            let outcome = self.follow(request.clone()).await;
            let backoff = FIRST_DELAY * 3u32.pow(retries);
            let delay = match &outcome {
                Ok(response) if matches!(response.status().as_u16(), 429 | 500 | 502..=504) => {
                    Some(retry_after(response).unwrap_or(backoff))
                }
                // A connection that broke, and not a host that is down or silent.
                Err(Error::Unreachable { source, .. })
                    if !source.is_connect() && !source.is_timeout() =>
                {
                    Some(backoff)
                }
                _ => None,
            };
            match delay.filter(|delay| retries < MAX_RETRIES && *delay <= MAX_DELAY) {
                Some(delay) => tokio::time::sleep(delay).await,
                None => return outcome,
            }
            retries += 1;
        }
    }

    async fn follow(&self, mut request: Request) -> Result<Response, Error> {
        for _ in 0..=MAX_REDIRECTS {
            guard::check(&request.url)?;
            let builder = self
                .client(&request.url)?
                .request(request.method.clone(), request.url.clone())
                .headers(request.headers.clone());
            let builder = request
                .body
                .clone()
                .into_iter()
                .fold(builder, |builder, body| builder.body(body));
            let response = builder.send().await.map_err(unreachable(&request.url))?;
            let Some(location) = response
                .headers()
                .get(LOCATION)
                .filter(|_| response.status().is_redirection())
            else {
                return Ok(response);
            };
            let protocol = |problem| Error::Protocol {
                host: host_of(&request.url),
                problem,
            };
            let next = location
                .to_str()
                .ok()
                .and_then(|location| request.url.join(location).ok())
                .ok_or_else(|| protocol("redirects to an invalid URL"))?;
            if next.origin() != request.url.origin() {
                // A blob store needs no credentials, and must not see them. A body may hold some too.
                if request.body.is_some() {
                    return Err(protocol("redirects an upload or a login to another host"));
                }
                request.headers.remove(AUTHORIZATION);
            }
            request.url = next;
        }
        Err(Error::Protocol {
            host: host_of(&request.url),
            problem: "redirects without end",
        })
    }
}

/// The URL is dropped from the error: those of blob stores carry signatures.
pub(super) fn unreachable(url: &Url) -> impl Fn(reqwest::Error) -> Error + use<> {
    let host = host_of(url);
    move |source| Error::Unreachable {
        host: host.clone(),
        source: source.without_url(),
    }
}

fn retry_after(response: &Response) -> Option<Duration> {
    let value = response.headers().get(RETRY_AFTER)?.to_str().ok()?;
    let until = || {
        Some(
            httpdate::parse_http_date(value)
                .ok()?
                .duration_since(SystemTime::now())
                .unwrap_or_default(),
        )
    };
    value.parse().ok().map(Duration::from_secs).or_else(until)
}

/// The body of an answer that is expected to be small.
pub(super) async fn read_body(mut response: Response, limit: u64) -> Result<Vec<u8>, Error> {
    let (host, broken) = (host_of(response.url()), unreachable(response.url()));
    let read = async {
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(&broken)? {
            body.extend_from_slice(&chunk);
            if body.len() as u64 > limit {
                return Err(Error::Protocol {
                    host: host.clone(),
                    problem: "sends a document that is far too large",
                });
            }
        }
        Ok(body)
    };
    let outcome = tokio::time::timeout(DOCUMENT_TIMEOUT, read).await;
    outcome.unwrap_or(Err(Error::Protocol {
        host,
        problem: "sends a document too slowly",
    }))
}

/// Turns a refusal into an error. Only a registry's own kind of explanation is passed on, so that a tenant
/// cannot use an image name to read some other service.
pub(super) async fn successful(response: Response) -> Result<Response, Error> {
    #[derive(Deserialize)]
    struct Problems {
        errors: Vec<Problem>,
    }
    #[derive(Deserialize)]
    struct Problem {
        #[serde(rename = "code")]
        _code: String,
        message: String,
    }
    let (status, host) = (response.status(), host_of(response.url()));
    if status.is_success() {
        return Ok(response);
    }
    let problems = read_body(response, 64 << 10)
        .await
        .ok()
        .and_then(|body| serde_json::from_slice::<Problems>(&body).ok());
    let message = problems
        .and_then(|problems| problems.errors.into_iter().next())
        .map(|problem| problem.message);
    let detail = message
        .map(|message| format!(" ({})", text::shorten(&text::printable(&message), 200)))
        .unwrap_or_default();
    Err(match status {
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Error::Denied { host, detail },
        StatusCode::NOT_FOUND => Error::NotFound { host, detail },
        status => Error::Status {
            host,
            status,
            detail,
        },
    })
}
