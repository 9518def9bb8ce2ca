//! One repository, as one credential sees it.

use super::{
    auth, response,
    transport::{Request, Transport},
};
use crate::{
    Error,
    credentials::Credential,
    manifest::{self, Documents, MAX_DOCUMENT},
    reference::DOCKER_HUB,
};
use cudafit_scan::Digest;
use reqwest::{
    Method, Response, StatusCode, Url,
    header::{ACCEPT, AUTHORIZATION, HeaderValue},
};
use std::sync::{
    Arc, Mutex, MutexGuard, PoisonError,
    atomic::{AtomicBool, Ordering::Relaxed},
};

#[derive(Debug)]
pub(crate) struct Repository {
    transport: Arc<Transport>,
    host: String,
    path: String,
    credential: Option<Credential>,
    scope: String,
    authorization: Mutex<Option<HeaderValue>>,
    /// Set once a host that may speak plain HTTP has asked for TLS.
    wants_tls: AtomicBool,
}

impl Repository {
    /// `name` is a host and a path.
    pub(super) fn new(
        transport: Arc<Transport>,
        name: &str,
        credential: Option<Credential>,
        push: bool,
    ) -> Self {
        let (host, path) = name.split_once('/').unwrap_or((name, ""));
        let host = if host == DOCKER_HUB {
            "registry-1.docker.io"
        } else {
            host
        };
        let actions = if push { "pull,push" } else { "pull" };
        Self {
            host: host.to_owned(),
            scope: format!("repository:{path}:{actions}"),
            path: path.to_owned(),
            authorization: Mutex::default(),
            wants_tls: AtomicBool::new(false),
            transport,
            credential,
        }
    }

    pub(crate) fn host(&self) -> &str {
        &self.host
    }

    /// The registry has broken the protocol.
    pub(super) fn misbehaves(&self, problem: &'static str) -> Error {
        Error::Protocol {
            host: self.host.clone(),
            problem,
        }
    }

    /// In plain HTTP where that is allowed, until the host asks for TLS.
    pub(super) fn request(&self, method: Method, below: &str) -> Result<Request, Error> {
        let secure = self.url("https", below)?;
        if let Ok(plain) = self.url("http", below)
            && self.transport.may_be_plain(&plain)
            && !self.wants_tls.load(Relaxed)
        {
            return Ok(Request::new(method, plain));
        }
        Ok(Request::new(method, secure))
    }

    fn url(&self, scheme: &str, below: &str) -> Result<Url, Error> {
        let url = format!("{scheme}://{}/v2/{}/{below}", self.host, self.path);
        Url::parse(&url).map_err(|error| Error::Reference {
            text: self.host.clone(),
            reason: error.to_string(),
        })
    }

    fn authorization(&self) -> MutexGuard<'_, Option<HeaderValue>> {
        self.authorization
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// As [`Self::send`], but a refusal is an error.
    pub(super) async fn send_ok(&self, request: Request) -> Result<Response, Error> {
        response::successful(self.send(request).await?).await
    }

    /// With the login that it has. For a request that can be done without.
    pub(super) async fn send_without_retries(
        &self,
        mut request: Request,
    ) -> Result<Response, Error> {
        self.authorize(&mut request)?;
        self.transport.follow_redirects(request).await
    }

    fn is_own(&self, url: &Url) -> Result<bool, Error> {
        Ok(url.origin() == self.request(Method::GET, "")?.url.origin())
    }

    fn authorize(&self, request: &mut Request) -> Result<(), Error> {
        if self.is_own(&request.url)?
            && let Some(known) = self.authorization().clone()
        {
            request.headers.insert(AUTHORIZATION, known);
        }
        Ok(())
    }

    /// Logs in when asked to, which also renews a token that has expired.
    async fn send(&self, mut request: Request) -> Result<Response, Error> {
        self.authorize(&mut request)?;
        let response = self.transport.send(&request).await?;
        // A challenge from wherever we were redirected to gets no credentials.
        if response.status() != StatusCode::UNAUTHORIZED || !self.is_own(response.url())? {
            return Ok(response);
        }
        let credential = self.credential.as_ref();
        let answer = auth::answer(&self.transport, &response, credential, &self.scope).await?;
        let Some(value) = answer else {
            return Ok(response);
        };
        *self.authorization() = Some(value.clone());
        request.headers.insert(AUTHORIZATION, value);
        self.transport.send(&request).await
    }

    fn manifest_request(&self, method: Method, version: &str) -> Result<Request, Error> {
        let mut request = self.request(method, &format!("manifests/{version}"))?;
        request
            .headers
            .insert(ACCEPT, HeaderValue::from_static(manifest::ACCEPT));
        Ok(request)
    }

    /// The first contact. It gives the digest if the registry tells it; a refusal is left for a GET to explain.
    pub(super) async fn head_manifest(&self, version: &str) -> Result<Option<Digest>, Error> {
        let request = self.manifest_request(Method::HEAD, version)?;
        let is_plain = request.url.scheme() == "http";
        let mut result = self.send(request).await;
        if is_plain && looks_like_tls_server(&result) {
            self.wants_tls.store(true, Relaxed);
            let request = self.manifest_request(Method::HEAD, version)?;
            result = self.send(request).await;
        }
        let response = result?;
        if is_unavailable(response.status()) {
            return Err(response::refusal(response).await);
        }
        if !response.status().is_success() {
            return Ok(None);
        }
        let digest = response::header(&response, "docker-content-digest");
        Ok(digest.and_then(|digest| digest.parse().ok()))
    }

    pub(super) async fn get_manifest(&self, version: &str) -> Result<Vec<u8>, Error> {
        self.fetch(self.manifest_request(Method::GET, version)?, MAX_DOCUMENT)
            .await
    }

    pub(super) async fn fetch(&self, request: Request, limit: u64) -> Result<Vec<u8>, Error> {
        response::read_body(self.send_ok(request).await?, limit).await
    }

    pub(super) fn blob_request(&self, method: Method, digest: &Digest) -> Result<Request, Error> {
        self.request(method, &format!("blobs/{digest}"))
    }

    /// Succeeds if this credential could pull the blob from this repository.
    pub(crate) async fn confirm_blob(&self, digest: &Digest) -> Result<(), Error> {
        let mut result = self.send_ok(self.blob_request(Method::HEAD, digest)?).await;
        // Some blob stores sign their URLs for GET alone. The body is never read.
        if let Err(Error::Denied { .. } | Error::Status { .. }) = result {
            result = self.send_ok(self.blob_request(Method::GET, digest)?).await;
        }
        result?;
        Ok(())
    }
}

/// Whether a plain request was taken as TLS servers take one.
fn looks_like_tls_server(result: &Result<Response, Error>) -> bool {
    match result {
        Ok(response) => response.status() == StatusCode::BAD_REQUEST,
        Err(Error::Unreachable { source, .. }) => !source.is_timeout(),
        Err(_) => false,
    }
}

/// Whether a GET would fare no better than the HEAD that got this status.
fn is_unavailable(status: StatusCode) -> bool {
    status == StatusCode::TOO_MANY_REQUESTS
        || (status.is_server_error() && status != StatusCode::NOT_IMPLEMENTED)
}

impl Documents for Repository {
    async fn manifest(&self, digest: &Digest) -> Result<Vec<u8>, Error> {
        self.get_manifest(&digest.to_string()).await
    }

    async fn blob(&self, digest: &Digest) -> Result<Vec<u8>, Error> {
        self.fetch(self.blob_request(Method::GET, digest)?, MAX_DOCUMENT)
            .await
    }
}
