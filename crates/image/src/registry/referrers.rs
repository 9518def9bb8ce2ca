//! Reports stored beside their image, as OCI referrers.

use super::{RemoteImage, Repository, transport};
use crate::{
    Error,
    manifest::{self, Document, Documents, MAX_DOCUMENT, OCI_INDEX, OCI_MANIFEST},
};
use bytes::Bytes;
use cudafit_facts::Report;
use cudafit_scan::{Digest, REPORT_VERSION};
use reqwest::{
    Method, Response,
    header::{CONTENT_TYPE, HeaderValue, LOCATION},
};
use serde_json::{Value, json};

const ARTIFACT_TYPE: &str = "application/vnd.cudafit.report.v1+json";
const EMPTY_TYPE: &str = "application/vnd.oci.empty.v1+json";

/// Reports tried for one image, the last attached first.
const MAX_CANDIDATES: usize = 8;

/// Registries without the referrers API keep an index of them under this tag.
fn fallback_tag(subject: &Digest) -> String {
    format!("{}-{}", subject.algorithm_name(), &subject.hex()[..64])
}

fn descriptor(media_type: &str, content: &[u8]) -> Value {
    json!({ "mediaType": media_type, "digest": Digest::sha256(content), "size": content.len() })
}

impl RemoteImage {
    /// Publishes the report of one of the image's manifests, and returns the referrer's digest.
    /// The same report always gives the same referrer.
    pub async fn attach(&self, subject: &Digest, report: &Report) -> Result<Digest, Error> {
        let repository = &*self.repository;
        let subject_bytes = manifest::verified(subject, repository.manifest(subject).await?)?;
        let subject_type = serde_json::from_slice::<Value>(&subject_bytes)
            .ok()
            .and_then(|manifest| Some(manifest["mediaType"].as_str()?.to_owned()));
        let content =
            serde_json::to_vec(report).map_err(|error| Error::malformed("the report", error))?;
        let referrer = json!({
            "schemaVersion": 2,
            "mediaType": OCI_MANIFEST,
            "artifactType": ARTIFACT_TYPE,
            "config": descriptor(EMPTY_TYPE, b"{}"),
            "layers": [descriptor(ARTIFACT_TYPE, &content)],
            "subject": { "mediaType": subject_type.as_deref().unwrap_or(OCI_MANIFEST), "digest": subject, "size": subject_bytes.len() },
        });
        let referrer = referrer.to_string().into_bytes();
        let digest = Digest::sha256(&referrer);
        let mut entry = descriptor(OCI_MANIFEST, &referrer);
        entry["artifactType"] = ARTIFACT_TYPE.into();

        repository.upload(Bytes::from_static(b"{}")).await?;
        repository.upload(content.into()).await?;
        let stored = repository
            .put_manifest(&digest.to_string(), OCI_MANIFEST, referrer)
            .await?;
        if !stored.headers().contains_key("oci-subject") {
            repository.add_to_fallback_index(subject, entry).await?;
        }
        Ok(digest)
    }

    /// The report attached to one of the image's manifests, unless an older scanner wrote it.
    pub async fn attached_report(&self, subject: &Digest) -> Result<Option<Report>, Error> {
        let repository = &*self.repository;
        let mut listing = repository.request(Method::GET, &format!("referrers/{subject}"))?;
        listing
            .url
            .query_pairs_mut()
            .append_pair("artifactType", ARTIFACT_TYPE);
        let index = match repository.fetch(listing, MAX_DOCUMENT).await {
            Err(Error::NotFound { .. } | Error::Status { .. }) => {
                repository.fallback_index(subject).await?
            }
            listed => Some(listed?),
        };
        let Some(Document::Index(index)) = index.as_deref().map(Document::parse).transpose()?
        else {
            return Ok(None);
        };
        // Some registries list the type of the empty configuration in place of the artifact's.
        let may_be_ours = |kind: &String| kind == ARTIFACT_TYPE || kind == EMPTY_TYPE;
        let ours = index.manifests().iter().filter(|entry| {
            entry
                .artifact_type()
                .as_ref()
                .is_some_and(|kind| may_be_ours(&kind.to_string()))
        });
        for entry in ours.rev().take(MAX_CANDIDATES).collect::<Vec<_>>() {
            let digest = manifest::digest_of(entry)?;
            let Document::Manifest(referrer) = Document::parse(&manifest::verified(
                &digest,
                repository.manifest(&digest).await?,
            )?)?
            else {
                continue;
            };
            let Some(layer) = referrer
                .layers()
                .iter()
                .find(|layer| layer.media_type().to_string() == ARTIFACT_TYPE)
            else {
                continue;
            };
            let digest = manifest::digest_of(layer)?;
            let report = Report::from_json(&manifest::verified(
                &digest,
                repository.blob(&digest).await?,
            )?)
            .ok();
            if let Some(report) = report.filter(|report| {
                report.scanner >= REPORT_VERSION && report.digest == Some(subject.to_string())
            }) {
                return Ok(Some(report));
            }
        }
        Ok(None)
    }
}

impl Repository {
    async fn fallback_index(&self, subject: &Digest) -> Result<Option<Vec<u8>>, Error> {
        match self.get_manifest(&fallback_tag(subject)).await {
            Err(Error::NotFound { .. }) => Ok(None),
            other => other.map(Some),
        }
    }

    /// Edits the index as plain JSON, so that other tools' signatures and attestations stay as they are.
    async fn add_to_fallback_index(&self, subject: &Digest, entry: Value) -> Result<(), Error> {
        let malformed =
            |reason: &dyn std::fmt::Display| Error::malformed("the index of referrers", reason);
        let mut index = match self.fallback_index(subject).await? {
            Some(bytes) => serde_json::from_slice(&bytes).map_err(|error| malformed(&error))?,
            None => json!({ "schemaVersion": 2, "mediaType": OCI_INDEX, "manifests": [] }),
        };
        let entries = index
            .get_mut("manifests")
            .and_then(Value::as_array_mut)
            .ok_or_else(|| malformed(&"its tag names something else"))?;
        if entries
            .iter()
            .all(|other| other["digest"] != entry["digest"])
        {
            entries.push(entry);
            self.put_manifest(
                &fallback_tag(subject),
                OCI_INDEX,
                index.to_string().into_bytes(),
            )
            .await?;
        }
        Ok(())
    }

    async fn put_manifest(
        &self,
        version: &str,
        media_type: &'static str,
        content: Vec<u8>,
    ) -> Result<Response, Error> {
        let mut request = self.request(Method::PUT, &format!("manifests/{version}"))?;
        request
            .headers
            .insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
        request.body = Some(content.into());
        transport::successful(self.send(request).await?).await
    }

    async fn upload(&self, content: Bytes) -> Result<(), Error> {
        let mut start = self.request(Method::POST, "blobs/uploads/")?;
        start.body = Some(Bytes::new());
        let started = transport::successful(self.send(start).await?).await?;
        let location = started
            .headers()
            .get(LOCATION)
            .and_then(|location| started.url().join(location.to_str().ok()?).ok());
        let mut url = location.ok_or_else(|| Error::Protocol {
            host: self.host().to_owned(),
            problem: "names no place to upload to",
        })?;
        url.query_pairs_mut()
            .append_pair("digest", &Digest::sha256(&content).to_string());
        let mut finish = transport::Request::new(Method::PUT, url);
        finish.headers.insert(
            CONTENT_TYPE,
            HeaderValue::from_static("application/octet-stream"),
        );
        finish.body = Some(content);
        transport::successful(self.send(finish).await?)
            .await
            .map(drop)
    }
}
