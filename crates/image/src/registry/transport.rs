//! Sends one request: through the guard, along redirects, and again after a passing failure.

use super::{RegistryOptions, guard, response, retry};
use crate::Error;
use bytes::Bytes;
use reqwest::{
    Certificate, Client, Method, Response, Url,
    header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue, LOCATION, RANGE},
};
use std::{io, ops::Range, path::Path, sync::OnceLock, time::Duration};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// The longest silence, before or during an answer.
const READ_TIMEOUT: Duration = Duration::from_secs(30);

const MAX_REDIRECTS: usize = 10;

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

    pub(super) fn set_body(&mut self, media_type: &'static str, body: Bytes) {
        self.headers
            .insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
        self.body = Some(body);
    }

    /// With its end, since some registries know no open range.
    pub(super) fn set_range(&mut self, range: &Range<u64>) {
        let last = range.end.saturating_sub(1);
        if let Ok(value) = format!("bytes={}-{last}", range.start).parse() {
            self.headers.insert(RANGE, value);
        }
    }

    fn redirect_to(&mut self, next: Url) -> Result<(), Error> {
        if next.origin() != self.url.origin() {
            // A blob store needs no credentials, and must not see them. A body may hold some too.
            if self.body.is_some() {
                return Err(misbehaves(
                    &self.url,
                    "redirects an upload or a login to another host",
                ));
            }
            self.headers.remove(AUTHORIZATION);
        }
        self.url = next;
        Ok(())
    }
}

/// reqwest needs a provider for the whole process. It may be called more than once.
#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange, but it builds with a C compiler alone"
)]
pub fn install_tls_provider() {
    let _ = rustls::crypto::ring::default_provider().install_default();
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
            authorities.extend(read_certificates(file).map_err(Error::file(file))?);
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
        let is_direct = guard::is_loopback(url);
        let is_plain = url.scheme() == "http";
        let slot = &self.clients[usize::from(is_direct)][usize::from(is_plain)];
        if let Some(client) = slot.get() {
            return Ok(client);
        }
        let mut builder = Client::builder()
            .user_agent(concat!("cudafit/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .dns_resolver(guard::Resolver)
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(READ_TIMEOUT);
        if is_direct {
            builder = builder.no_proxy();
        }
        if is_direct && is_plain {
            builder = builder.tls_certs_only([]);
        } else {
            builder = builder.tls_certs_merge(self.authorities.clone());
        }
        let client = builder.build().map_err(Error::Tls)?;
        Ok(slot.get_or_init(|| client))
    }

    /// Any answer but a redirect is returned, whatever its status.
    pub(super) async fn send(&self, request: &Request) -> Result<Response, Error> {
        let mut retries = 0;
        loop {
            let result = self.follow_redirects(request.clone()).await;
            let Some(delay) = retry::delay(&result, retries) else {
                return result;
            };
            tokio::time::sleep(delay).await;
            retries += 1;
        }
    }

    pub(super) async fn follow_redirects(&self, mut request: Request) -> Result<Response, Error> {
        for _ in 0..=MAX_REDIRECTS {
            let response = self.send_once(&request).await?;
            if !response.status().is_redirection() || !response.headers().contains_key(LOCATION) {
                return Ok(response);
            }
            let location = response::header(&response, LOCATION);
            let Some(next) = location.and_then(|location| request.url.join(location).ok()) else {
                return Err(misbehaves(&request.url, "redirects to an invalid URL"));
            };
            request.redirect_to(next)?;
        }
        Err(misbehaves(&request.url, "redirects without end"))
    }

    async fn send_once(&self, request: &Request) -> Result<Response, Error> {
        guard::check(&request.url)?;
        let mut builder = self
            .client(&request.url)?
            .request(request.method.clone(), request.url.clone())
            .headers(request.headers.clone());
        if let Some(body) = &request.body {
            builder = builder.body(body.clone());
        }
        builder.send().await.map_err(unreachable(&request.url))
    }
}

fn read_certificates(file: &Path) -> io::Result<Vec<Certificate>> {
    let found = Certificate::from_pem_bundle(&std::fs::read(file)?).unwrap_or_default();
    if found.is_empty() {
        return Err(io::Error::other("it holds no PEM certificate"));
    }
    Ok(found)
}

/// The host at `url` has broken the protocol.
pub(super) fn misbehaves(url: &Url, problem: &'static str) -> Error {
    Error::Protocol {
        host: host_of(url),
        problem,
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
