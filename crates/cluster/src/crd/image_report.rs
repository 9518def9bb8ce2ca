//! An image's facts, stored in the cluster.

use super::any_object;
use base64::{Engine, prelude::BASE64_STANDARD};
use cudafit_compat::Report;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::io::Read;

/// Larger reports are compressed, and if they are still over the second size they are not stored. etcd takes 1.5 MiB.
const MAX_PLAIN: usize = 128 << 10;
const MAX_COMPRESSED: usize = 384 << 10;
const MAX_UNPACKED: u64 = 64 << 20;

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema, kube::CustomResource)]
#[kube(
    group = "cudafit.dev",
    version = "v1alpha1",
    kind = "ImageReport",
    category = "cudafit"
)]
#[kube(
    doc = "The CUDA code in one image. It holds facts and no verdicts, so new nodes need no new scan."
)]
#[kube(printcolumn = r#"{"name": "Repository", "type": "string", "jsonPath": ".spec.repository"}"#)]
#[kube(printcolumn = r#"{"name": "Image", "type": "string", "jsonPath": ".spec.references[0]"}"#)]
#[kube(printcolumn = r#"{"name": "Arch", "type": "string", "jsonPath": ".spec.architecture"}"#)]
#[kube(printcolumn = r#"{"name": "Origin", "type": "string", "jsonPath": ".spec.origin"}"#)]
#[kube(
    printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct ImageReportSpec {
    /// The version of this format.
    pub schema_version: u32,
    /// The report is used for this repository only.
    pub repository: String,
    /// The digest of one platform's manifest.
    pub digest: String,
    pub architecture: String,
    /// The names that led to it when it was stored. The plugin falls back on them when it cannot reach the registry.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub references: Vec<String>,
    /// "scan", or "attached" for a report that was published beside the image.
    pub origin: String,
    /// As `kubectl cudafit inspect -o json` prints it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_object")]
    pub report: Option<serde_json::Value>,
    /// A large report: the same JSON, compressed with zstd, in base64.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub compressed_report: Option<String>,
}

impl ImageReport {
    pub const SCANNED: &str = "scan";
    pub const ATTACHED: &str = "attached";

    /// A report holds for one repository: another may list the same layers without being able to pull them.
    pub fn name_for(repository: &str, digest: &str) -> String {
        format!(
            "{}-{:016x}",
            digest.replace(':', "-"),
            xxhash_rust::xxh3::xxh3_64(repository.as_bytes())
        )
    }

    /// `None` if it is too large to store.
    pub fn of(repository: &str, digest: &str, origin: &str, report: &Report) -> Option<Self> {
        let json = serde_json::to_vec(report).ok()?;
        let mut spec = ImageReportSpec {
            schema_version: 1,
            repository: repository.to_owned(),
            digest: digest.to_owned(),
            architecture: report.architecture.clone(),
            origin: origin.to_owned(),
            ..ImageReportSpec::default()
        };
        if json.len() <= MAX_PLAIN {
            spec.report = Some(serde_json::from_slice(&json).ok()?);
        } else {
            let packed = zstd::encode_all(&json[..], 9).ok().filter(|packed| {
                packed.len() <= MAX_COMPRESSED && json.len() as u64 <= MAX_UNPACKED
            })?;
            spec.compressed_report = Some(BASE64_STANDARD.encode(packed));
        }
        Some(Self::new(&Self::name_for(repository, digest), spec))
    }

    /// `None` if it cannot be read, which calls for a new scan.
    pub fn report(&self) -> Option<Report> {
        let mut json = Vec::new();
        match (&self.spec.report, &self.spec.compressed_report) {
            (Some(report), _) => serde_json::to_writer(&mut json, report).ok()?,
            (None, packed) => {
                let packed = BASE64_STANDARD.decode(packed.as_ref()?).ok()?;
                zstd::Decoder::new(&packed[..])
                    .ok()?
                    .take(MAX_UNPACKED)
                    .read_to_end(&mut json)
                    .ok()?;
            }
        }
        Report::from_json(&json).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use cudafit_facts::Binary;

    fn report(files: u64) -> Report {
        let mut report = Report::default();
        report.schema_version = 1;
        let path = |n: u64| format!("/{:032x}", xxhash_rust::xxh3::xxh3_128(&n.to_le_bytes()));
        report.binaries = (0..files)
            .map(|n| Binary {
                path: path(n),
                ..Binary::default()
            })
            .collect();
        report
    }

    #[test]
    fn reports_of_any_storable_size_read_back_whole_and_stay_small() {
        for (files, is_compressed) in [(10, false), (10_000, true)] {
            let stored =
                ImageReport::of("a.io/b", "sha256:0", ImageReport::SCANNED, &report(files))
                    .unwrap();
            assert_eq!(stored.spec.compressed_report.is_some(), is_compressed);
            assert!(serde_json::to_vec(&stored).unwrap().len() < 600 << 10);
            assert_eq!(stored.report(), Some(report(files)));
        }
        assert!(
            ImageReport::of("a.io/b", "sha256:0", ImageReport::SCANNED, &report(40_000)).is_none()
        );
    }
}
