//! Writes reports to the cluster, and notes there that they are in use.

use super::{build::Build, loaded::Loaded};
use cudafit_cluster::{crd::ImageReport, decode::Decoded, names};
use k8s_openapi::jiff::Timestamp;
use kube::{
    Api, Client, ResourceExt,
    api::{Patch, PatchParams, PostParams},
    core::PartialObjectMeta,
};
use serde_json::json;
use std::time::Duration;

/// A report's use is noted this often in the time after which it would be collected.
const USES_NOTED_IN_A_LIFE: u32 = 10;

#[derive(Clone)]
pub(super) struct Storage {
    client: Client,
    keep_reports: Duration,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error("it is too large")]
    TooLarge,
    #[error(transparent)]
    Api(#[from] kube::Error),
}

impl Storage {
    pub(super) fn new(client: Client, keep_reports: Duration) -> Self {
        Self {
            client,
            keep_reports,
        }
    }

    fn api(&self) -> Api<ImageReport> {
        Api::all(self.client.clone())
    }

    /// If this fails the report may be collected, which costs a scan.
    pub(super) async fn note_use(&self, build: &Build, last_used: Timestamp) {
        let now = Timestamp::now();
        if last_used < now - self.keep_reports / USES_NOTED_IN_A_LIFE {
            let touch =
                json!({ "metadata": { "annotations": { names::LAST_USED: now.to_string() } } });
            let _ = self
                .api()
                .patch(&build.name, &PatchParams::default(), &Patch::Merge(touch))
                .await;
        }
    }

    /// A failure is logged, since the report is still used.
    pub(super) async fn store(&self, build: &Build, loaded: &Loaded) -> Result<(), Error> {
        let stored = self.create_or_replace(build, loaded).await;
        if let Err(error) = &stored {
            tracing::warn!(%error, report = &*build.name, "cannot store the report");
        }
        stored
    }

    async fn create_or_replace(&self, build: &Build, loaded: &Loaded) -> Result<(), Error> {
        let mut object = object_of(build, loaded).ok_or(Error::TooLarge)?;
        let present: Api<Decoded<PartialObjectMeta<ImageReport>>> = Api::all(self.client.clone());
        let options = PostParams::default();
        match present.get_opt(&build.name).await? {
            None => self.api().create(&options, &object).await?,
            Some(old) => {
                old.prepare_replacement(&mut object.metadata);
                self.api().replace(&build.name, &options, &object).await?
            }
        };
        Ok(())
    }
}

fn object_of(build: &Build, loaded: &Loaded) -> Option<ImageReport> {
    let Build { remote, digest, .. } = build;
    let origin = if loaded.is_attached {
        ImageReport::ATTACHED
    } else {
        ImageReport::SCANNED
    };
    let digest = digest.to_string();
    let mut object = ImageReport::of(&remote.repository, &digest, origin, &loaded.report)?;
    let by_digest = format!("{}@{}", remote.repository, remote.image.digest);
    object.spec.references = vec![remote.reference.to_string(), by_digest];
    object
        .annotations_mut()
        .insert(names::LAST_USED.to_owned(), Timestamp::now().to_string());
    Some(object)
}
