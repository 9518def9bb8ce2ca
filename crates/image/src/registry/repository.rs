//! One repository, as one credential sees it.

use super::{
    auth,
    transport::{self, Request, Transport},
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
    Arc, Mutex, PoisonError,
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
        Self {
            host: if host == DOCKER_HUB {
                "registry-1.docker.io"
            } else {
                host
            }
            .to_owned(),
            scope: format!("repository:{path}:pull{}", if push { ",push" } else { "" }),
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

    pub(super) fn request(&self, method: Method, below: &str) -> Result<Request, Error> {
        let url = |scheme: &str| {
            Url::parse(&format!(
                "{scheme}://{}/v2/{}/{below}",
                self.host, self.path
            ))
        };
        let secure = url("https").map_err(|error| Error::Reference {
            text: self.host.clone(),
            reason: error.to_string(),
        })?;
        let plain = url("http")
            .ok()
            .filter(|url| self.transport.may_be_plain(url) && !self.wants_tls.load(Relaxed));
        Ok(Request::new(method, plain.unwrap_or(secure)))
    }

    /// Logs in when asked to, which also renews a token that has expired.
    pub(super) async fn send(&self, mut request: Request) -> Result<Response, Error> {
        let own = self.request(Method::GET, "")?.url.origin();
        let authorization = || {
            self.authorization
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
        };
        let known = authorization()
            .clone()
            .filter(|_| request.url.origin() == own);
        request
            .headers
            .extend(known.map(|value| (AUTHORIZATION, value)));
        let response = self.transport.send(&request).await?;
        // A challenge from wherever we were redirected to gets no credentials.
        if response.status() != StatusCode::UNAUTHORIZED || response.url().origin() != own {
            return Ok(response);
        }
        let Some(value) = auth::answer(
            &self.transport,
            &response,
            self.credential.as_ref(),
            &self.scope,
        )
        .await?
        else {
            return Ok(response);
        };
        *authorization() = Some(value.clone());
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
        let mut outcome = self.send(request).await;
        // This is how TLS servers take a plain request.
        let is_rebuffed = match &outcome {
            Ok(response) => response.status() == StatusCode::BAD_REQUEST,
            Err(Error::Unreachable { source, .. }) => !source.is_timeout(),
            Err(_) => false,
        };
        if is_plain && is_rebuffed {
            self.wants_tls.store(true, Relaxed);
            outcome = self
                .send(self.manifest_request(Method::HEAD, version)?)
                .await;
        }
        let response = outcome?;
        if response.status() == StatusCode::TOO_MANY_REQUESTS
            || response.status().is_server_error()
                && response.status() != StatusCode::NOT_IMPLEMENTED
        {
            return transport::successful(response).await.map(|_| None);
        }
        let digest = response
            .headers()
            .get("docker-content-digest")
            .filter(|_| response.status().is_success());
        Ok(digest.and_then(|digest| digest.to_str().ok()?.parse().ok()))
    }

    pub(super) async fn get_manifest(&self, version: &str) -> Result<Vec<u8>, Error> {
        self.fetch(self.manifest_request(Method::GET, version)?, MAX_DOCUMENT)
            .await
    }

    pub(super) async fn fetch(&self, request: Request, limit: u64) -> Result<Vec<u8>, Error> {
        transport::read_body(
            transport::successful(self.send(request).await?).await?,
            limit,
        )
        .await
    }

    /// Succeeds if this credential could pull the blob from this repository.
    pub(crate) async fn confirm_blob(&self, digest: &Digest) -> Result<(), Error> {
        let ask = async |method| {
            transport::successful(
                self.send(self.request(method, &format!("blobs/{digest}"))?)
                    .await?,
            )
            .await
        };
        match ask(Method::HEAD).await {
            // Some blob stores sign their URLs for GET alone. The body is never read.
            Err(Error::Denied { .. } | Error::Status { .. }) => ask(Method::GET).await.map(drop),
            other => other.map(drop),
        }
    }
}

impl Documents for Repository {
    async fn manifest(&self, digest: &Digest) -> Result<Vec<u8>, Error> {
        self.get_manifest(&digest.to_string()).await
    }

    async fn blob(&self, digest: &Digest) -> Result<Vec<u8>, Error> {
        self.fetch(
            self.request(Method::GET, &format!("blobs/{digest}"))?,
            MAX_DOCUMENT,
        )
        .await
    }
}
