//! Reports stored beside their image, as OCI referrers.

use super::{RemoteImage, Repository};
use crate::{
    Error,
    manifest::{self, Document, Documents, MAX_DOCUMENT, OCI_INDEX, OCI_MANIFEST},
};
use bytes::Bytes;
use cudafit_facts::Report;
use cudafit_scan::{Digest, REPORT_VERSION};
use oci_spec::image::{Descriptor, ImageIndex};
use reqwest::Method;
use serde_json::{Value, json};

const ARTIFACT_TYPE: &str = "application/vnd.cudafit.report.v1+json";
const EMPTY_TYPE: &str = "application/vnd.oci.empty.v1+json";
const EMPTY_CONFIG: &[u8] = b"{}";

/// Reports tried for one image, the last attached first.
const MAX_CANDIDATES: usize = 8;

/// Registries without the referrers API keep an index of them under this tag.
fn fallback_tag(subject: &Digest) -> String {
    format!("{}-{}", subject.algorithm_name(), &subject.hex()[..64])
}

fn descriptor(media_type: &str, content: &[u8]) -> Value {
    json!({ "mediaType": media_type, "digest": Digest::sha256(content), "size": content.len() })
}

/// The manifest that ties a report to the manifest that it is of.
fn referrer_manifest(subject: &Digest, subject_bytes: &[u8], report: &[u8]) -> Vec<u8> {
    let parsed: Value = serde_json::from_slice(subject_bytes).unwrap_or_default();
    let subject_type = parsed["mediaType"].as_str().unwrap_or(OCI_MANIFEST);
    let referrer = json!({
        "schemaVersion": 2,
        "mediaType": OCI_MANIFEST,
        "artifactType": ARTIFACT_TYPE,
        "config": descriptor(EMPTY_TYPE, EMPTY_CONFIG),
        "layers": [descriptor(ARTIFACT_TYPE, report)],
        "subject": { "mediaType": subject_type, "digest": subject, "size": subject_bytes.len() },
    });
    referrer.to_string().into_bytes()
}

/// Some registries list the type of the empty configuration in place of the artifact's.
fn may_be_report(entry: &Descriptor) -> bool {
    let kind = entry.artifact_type().as_ref();
    kind.is_some_and(|kind| matches!(kind.as_ref(), ARTIFACT_TYPE | EMPTY_TYPE))
}

fn candidates_in(index: ImageIndex) -> Vec<Digest> {
    let reports = index.manifests().iter().filter(|it| may_be_report(it));
    let digests = reports.filter_map(|entry| manifest::digest_of(entry).ok());
    digests.rev().take(MAX_CANDIDATES).collect()
}

/// The blob of a referrer that holds a report.
fn report_blob_in(bytes: Vec<u8>) -> Result<Option<Digest>, Error> {
    let Document::Manifest(referrer) = Document::parse(&bytes)? else {
        return Ok(None);
    };
    let mut layers = referrer.layers().iter();
    let layer = layers.find(|layer| layer.media_type().as_ref() == ARTIFACT_TYPE);
    layer.map(manifest::digest_of).transpose()
}

impl RemoteImage {
    /// Publishes the report of one of the image's manifests, and returns the referrer's digest.
    /// The same report always gives the same referrer.
    pub async fn attach(&self, subject: &Digest, report: &Report) -> Result<Digest, Error> {
        let repository = &*self.repository;
        let subject_bytes = repository.verified_manifest(subject).await?;
        let content =
            serde_json::to_vec(report).map_err(|error| Error::malformed("the report", error))?;
        let referrer = referrer_manifest(subject, &subject_bytes, &content);
        let digest = Digest::sha256(&referrer);
        let mut entry = descriptor(OCI_MANIFEST, &referrer);
        entry["artifactType"] = ARTIFACT_TYPE.into();

        repository.upload(Bytes::from_static(EMPTY_CONFIG)).await?;
        repository.upload(content.into()).await?;
        let stored = repository
            .put_manifest(&digest.to_string(), OCI_MANIFEST, referrer)
            .await?;
        let has_referrers_api = stored.headers().contains_key("oci-subject");
        if !has_referrers_api {
            repository.add_to_fallback_index(subject, entry).await?;
        }
        Ok(digest)
    }

    /// The report attached to one of the image's manifests, unless an older scanner wrote it.
    pub async fn attached_report(&self, subject: &Digest) -> Result<Option<Report>, Error> {
        let index = self.repository.referrers(subject).await?;
        for referrer in index.map(candidates_in).unwrap_or_default() {
            if let Some(report) = self.repository.report_in(&referrer).await?
                && report.scanner >= REPORT_VERSION
                && report.digest == Some(subject.to_string())
            {
                return Ok(Some(report));
            }
        }
        Ok(None)
    }
}

impl Repository {
    /// From the referrers API, or else from the fallback tag.
    async fn referrers(&self, subject: &Digest) -> Result<Option<ImageIndex>, Error> {
        let mut request = self.request(Method::GET, &format!("referrers/{subject}"))?;
        request
            .url
            .query_pairs_mut()
            .append_pair("artifactType", ARTIFACT_TYPE);
        let listing = match self.fetch(request, MAX_DOCUMENT).await {
            Ok(bytes) => Some(bytes),
            // The API may be there, so an empty fallback does not tell that nothing is attached.
            Err(error @ Error::Status { .. }) if error.is_transient() => {
                Some(self.fallback_index(subject).await?.ok_or(error)?)
            }
            Err(Error::NotFound { .. } | Error::Status { .. }) => {
                self.fallback_index(subject).await?
            }
            Err(error) => return Err(error),
        };
        let Some(bytes) = listing else {
            return Ok(None);
        };
        match Document::parse(&bytes)? {
            Document::Index(index) => Ok(Some(*index)),
            Document::Manifest(_) => Ok(None),
        }
    }

    /// `None` if the referrer is another tool's, or holds a report that this release cannot read.
    async fn report_in(&self, referrer: &Digest) -> Result<Option<Report>, Error> {
        let Some(blob) = report_blob_in(self.verified_manifest(referrer).await?)? else {
            return Ok(None);
        };
        let content = self.verified_blob(&blob).await?;
        Ok(Report::from_json(&content).ok())
    }

    async fn fallback_index(&self, subject: &Digest) -> Result<Option<Vec<u8>>, Error> {
        match self.get_manifest(&fallback_tag(subject)).await {
            Err(Error::NotFound { .. }) => Ok(None),
            other => other.map(Some),
        }
    }

    /// Edits the index as plain JSON, so that other tools' signatures and attestations stay as they are.
    async fn add_to_fallback_index(&self, subject: &Digest, entry: Value) -> Result<(), Error> {
        const WHAT: &str = "the index of referrers";
        let mut index = match self.fallback_index(subject).await? {
            Some(bytes) => {
                serde_json::from_slice(&bytes).map_err(|error| Error::malformed(WHAT, error))?
            }
            None => json!({ "schemaVersion": 2, "mediaType": OCI_INDEX, "manifests": [] }),
        };
        let Some(Value::Array(entries)) = index.get_mut("manifests") else {
            return Err(Error::malformed(WHAT, "its tag names something else"));
        };
        if entries
            .iter()
            .any(|other| other["digest"] == entry["digest"])
        {
            return Ok(());
        }
        entries.push(entry);
        let content = index.to_string().into_bytes();
        self.put_manifest(&fallback_tag(subject), OCI_INDEX, content)
            .await?;
        Ok(())
    }
}
