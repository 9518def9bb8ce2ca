//! Writes manifests and small blobs to a repository.

use super::{Repository, response, transport::Request};
use crate::Error;
use bytes::Bytes;
use cudafit_scan::Digest;
use reqwest::{Method, Response, Url, header::LOCATION};

impl Repository {
    pub(super) async fn put_manifest(
        &self,
        version: &str,
        media_type: &'static str,
        content: Vec<u8>,
    ) -> Result<Response, Error> {
        let mut request = self.request(Method::PUT, &format!("manifests/{version}"))?;
        request.set_body(media_type, content.into());
        self.send_ok(request).await
    }

    pub(super) async fn upload(&self, content: Bytes) -> Result<(), Error> {
        let mut url = self.start_upload().await?;
        url.query_pairs_mut()
            .append_pair("digest", &Digest::sha256(&content).to_string());
        let mut request = Request::new(Method::PUT, url);
        request.set_body("application/octet-stream", content);
        self.send_ok(request).await?;
        Ok(())
    }

    /// Gives the place to send the content to.
    async fn start_upload(&self) -> Result<Url, Error> {
        let mut request = self.request(Method::POST, "blobs/uploads/")?;
        request.body = Some(Bytes::new());
        let started = self.send_ok(request).await?;
        let location = response::header(&started, LOCATION);
        location
            .and_then(|location| started.url().join(location).ok())
            .ok_or_else(|| self.misbehaves("names no place to upload to"))
    }
}
