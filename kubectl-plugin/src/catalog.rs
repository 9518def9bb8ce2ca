//! Gets the reports of images: those that the operator would use where they exist, and otherwise by scanning here.

use crate::{
    cluster::Cluster, images::Images, inventory::Inventory, output, precedents, stand_ins::StandIns,
};
use cudafit_cluster::{
    crd::ImageReport,
    fleet::Fleet,
    names::is_object_name,
    placement::{Amendments, ImageJudge},
    policy::Policy,
};
use cudafit_compat::{Container, Report};
use cudafit_gather::{
    exceptions::Exceptions,
    pull_secrets::{self, Access},
    reports::{self, Existing, ReportFinder},
};
use cudafit_image::{Digest, Error, Keychain, Keyring, Reference, RemoteImage, Source};
use cudafit_text as text;
use futures::TryFutureExt;
use k8s_openapi::api::core::v1::{Secret, ServiceAccount};
use kube::{Api, ResourceExt, api::ApiResource};
use std::{
    cell::Cell,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};
use tokio::sync::OnceCell;

/// Whether the operator has to scan before it can judge. Of several builds, the greatest counts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum NeedsScan {
    #[default]
    No,
    /// It may have a report that could not be read from here.
    Perhaps,
    Yes,
}

#[derive(Default)]
pub(crate) struct Builds {
    /// By architecture. `None` for a build that no node could need.
    reports: BTreeMap<String, Option<Report>>,
    /// All that it goes by in its registry.
    pub(crate) digests: Vec<String>,
    pub(crate) needs_scan: NeedsScan,
}

impl Builds {
    pub(crate) fn judge(
        &self,
        start: &Container,
        amendments: Amendments,
        policy: &Policy,
    ) -> ImageJudge {
        let reports = self
            .reports
            .iter()
            .map(|(architecture, report)| (architecture.as_str(), report.as_ref()));
        ImageJudge::new(reports, start, amendments, policy)
    }
}

pub(crate) struct Catalog<'a> {
    pub(crate) images: &'a Images,
    pub(crate) cluster: Option<&'a Cluster>,
    pub(crate) inventory: &'a Inventory,
    pub(crate) stand_ins: StandIns,
    /// One that the inventory's may turn into.
    future_fleet: Option<&'a Fleet>,
    finder: Option<ReportFinder>,
    all_stored: OnceCell<Vec<ImageReport>>,
    exceptions: OnceCell<Arc<Exceptions>>,
}

impl<'a> Catalog<'a> {
    pub(crate) fn new(
        images: &'a Images,
        cluster: Option<&'a Cluster>,
        inventory: &'a Inventory,
    ) -> Self {
        let finder = cluster
            .map(|cluster| ReportFinder::new(cluster.client.clone(), &inventory.rules.policy));
        Self {
            images,
            cluster,
            inventory,
            stand_ins: StandIns::default(),
            future_fleet: None,
            finder,
            all_stored: OnceCell::new(),
            exceptions: OnceCell::new(),
        }
    }

    /// It may have processors that today's fleet lacks.
    pub(crate) fn also_read_for(&mut self, fleet: &'a Fleet) {
        self.future_fleet = Some(fleet);
    }

    fn fleets(&self) -> impl Iterator<Item = &Fleet> {
        std::iter::once(&self.inventory.fleet).chain(self.future_fleet)
    }

    pub(crate) async fn exceptions(&self) -> anyhow::Result<Arc<Exceptions>> {
        let read = precedents::exceptions(self.cluster, &self.inventory.rules).map_ok(Arc::new);
        self.exceptions.get_or_try_init(|| read).await.cloned()
    }

    /// For what the user names, under the exceptions of the user's namespace. With `platform`, it has no other build.
    pub(crate) async fn judge_of_source(
        &self,
        source: &str,
        platform: Option<&str>,
        start: &Container,
    ) -> anyhow::Result<ImageJudge> {
        let builds = self.of_source(source, platform).await?;
        let namespace = self.cluster.map(|cluster| cluster.namespace.as_str());
        let amendments = Amendments {
            exceptions: self
                .exceptions()
                .await?
                .of_image(namespace, source, &builds.digests),
            ..Amendments::default()
        };
        Ok(builds.judge(start, amendments, &self.inventory.rules.policy))
    }

    /// It may be a file.
    async fn of_source(&self, source: &str, platform: Option<&str>) -> anyhow::Result<Builds> {
        if let Source::Registry(_) = source.parse()? {
            let builds = self
                .images
                .with_progress(self.of_image(source, &BTreeSet::new(), platform))
                .await;
            return builds.map_err(anyhow::Error::msg);
        }
        let groups = self.fleets().flat_map(|fleet| &fleet.groups);
        let architectures: BTreeSet<&str> = groups
            .map(|group| group.profile.architecture.as_str())
            .collect();
        let mut builds = Builds::default();
        for architecture in architectures {
            if platform.is_none_or(|only| only == architecture)
                && let Some(report) = self.images.scan_if_built_for(source, architecture).await?
            {
                builds.reports.insert(architecture.to_owned(), Some(report));
            }
        }
        Ok(builds)
    }

    /// Of what pods name, or of what the user has put in its place.
    pub(crate) async fn of_pods(
        &self,
        name: &str,
        accesses: &BTreeSet<Access>,
    ) -> Result<Builds, String> {
        let Some(source) = self.stand_ins.source_for(name) else {
            return self.of_image(name, accesses, None).await;
        };
        let builds = self.of_source(source, None).await;
        builds.map_err(|error| text::error_chain(error.as_ref()))
    }

    /// The name is a reference and nothing else: `dir:/` in a pod must not make us read this machine.
    async fn of_image(
        &self,
        name: &str,
        accesses: &BTreeSet<Access>,
        platform: Option<&str>,
    ) -> Result<Builds, String> {
        let builds = self.read(name, accesses, platform).await;
        let mut builds = builds.map_err(|error| {
            format!(
                "{name} could not be inspected: {}",
                text::error_chain(&error)
            )
        })?;
        builds
            .reports
            .retain(|architecture, _| platform.is_none_or(|only| only == architecture));
        Ok(builds)
    }

    async fn read(
        &self,
        name: &str,
        accesses: &BTreeSet<Access>,
        platform: Option<&str>,
    ) -> Result<Builds, Error> {
        let reference: Reference = name.parse()?;
        let image = match self.resolve(&reference, accesses).await {
            Ok(image) => image,
            Err(error) => return self.remembered(&reference, &error).await.ok_or(error),
        };
        let mut builds = Builds {
            digests: image.digests(),
            ..Builds::default()
        };
        for (architecture, digest) in &image.platforms {
            let is_needed =
                !self.inventory.is_hidden() && self.fleets().any(|it| it.may_use(architecture));
            let mut report = None;
            if is_needed && platform.is_none_or(|only| only == architecture) {
                report = match self.existing(&reference.name(), &image, digest).await {
                    Ok(existing) => Some(existing),
                    Err(needs_scan) => {
                        builds.needs_scan = builds.needs_scan.max(needs_scan);
                        Some(self.images.scanner.scan_remote(&image, digest).await?)
                    }
                };
            }
            builds.reports.insert(architecture.clone(), report);
        }
        Ok(builds)
    }

    /// If there is none to be had here, the error says whether the operator lacks one too.
    async fn existing(
        &self,
        repository: &str,
        image: &RemoteImage,
        digest: &Digest,
    ) -> Result<Report, NeedsScan> {
        let finder = self.finder.as_ref().ok_or(NeedsScan::Perhaps)?;
        let needs_scan = Cell::new(NeedsScan::Yes);
        let existing = finder.existing(repository, image, digest, |error| {
            needs_scan.set(NeedsScan::Perhaps);
            self.note(error);
        });
        match existing.await {
            None => Err(needs_scan.get()),
            Some(Existing::Stored(stored)) if stored.is_copy_of_attached => {
                let correction = finder.correction_of(&stored.report, repository, image, digest);
                match correction.await {
                    Ok(correction) => Ok(correction.unwrap_or(stored.report)),
                    Err(error) => {
                        self.note(error);
                        Ok(stored.report)
                    }
                }
            }
            Some(Existing::Stored(stored)) => Ok(stored.report),
            Some(Existing::Attached(report)) => Ok(report),
        }
    }

    fn note(&self, error: reports::Error) {
        match error {
            reports::Error::Stored(error) => {
                self.optional::<(), ImageReport>(Err(error), None);
            }
            reports::Error::Attached(_) => output::warn(&error.to_string()),
        }
    }

    /// The outcome of getting a `K` that is not indispensable. A missing right is noted.
    fn optional<T, K: kube::Resource<DynamicType = ()>>(
        &self,
        outcome: kube::Result<T>,
        namespace: Option<&str>,
    ) -> Option<T> {
        self.cluster?
            .allowed(outcome, "get", &ApiResource::erase::<K>(&()), namespace)
            .ok()?
    }

    /// Secrets are read only if the user's own credentials do not do.
    async fn resolve(
        &self,
        reference: &Reference,
        accesses: &BTreeSet<Access>,
    ) -> Result<RemoteImage, Error> {
        let registries = &self.images.registries;
        let mut outcome = registries.resolve(reference, &self.images.keychain).await;
        for access in accesses {
            if !matches!(
                outcome,
                Err(Error::Denied { .. } | Error::NotFound { .. } | Error::Credentials { .. })
            ) {
                break;
            }
            let keyrings = self.keyrings(access).await.unwrap_or_default();
            if !keyrings.is_empty() {
                outcome = registries
                    .resolve(
                        reference,
                        &Keychain {
                            keyrings,
                            ..Keychain::default()
                        },
                    )
                    .await;
            }
        }
        outcome
    }

    async fn keyrings(&self, access: &Access) -> Option<Vec<Keyring>> {
        let client = &self.cluster?.client;
        let namespace = &access.namespace;
        if !is_object_name(namespace) {
            return None;
        }
        let mut keyrings = Vec::new();
        for name in
            self.optional::<_, ServiceAccount>(access.secret_names(client).await, Some(namespace))?
        {
            let keyring = pull_secrets::keyring(client, namespace, &name).await;
            keyrings.extend(
                self.optional::<_, Secret>(keyring, Some(namespace))
                    .flatten(),
            );
        }
        Some(keyrings)
    }

    /// For a registry that only the cluster can reach: the operator's newest reports under this name.
    async fn remembered(&self, reference: &Reference, error: &Error) -> Option<Builds> {
        let wanted = match &reference.digest {
            Some(digest) => format!("{}@{digest}", reference.name()),
            None => reference.to_string(),
        };
        let all = self.all_stored.get_or_init(|| self.list_stored()).await;
        let mut found: Vec<&ImageReport> = all
            .iter()
            .filter(|stored| goes_by(stored, &wanted))
            .collect();
        found.sort_by_key(|stored| stored.creation_timestamp());
        let stored_at = found.last()?.creation_timestamp()?.0;
        if reference.digest.is_none() {
            let caveat = format!(
                "using the operator's report of {stored_at}, though the tag may have moved"
            );
            output::warn(&format!("{reference}: {error}; {caveat}"));
        }
        let digests = found.iter().map(|it| it.spec.digest.clone()).collect();
        let reports = found
            .into_iter()
            .map(|stored| (stored.spec.architecture.clone(), stored.report()));
        Some(Builds {
            reports: reports.collect(),
            digests,
            needs_scan: NeedsScan::No,
        })
    }

    async fn list_stored(&self) -> Vec<ImageReport> {
        let mut all = Vec::new();
        let (Some(cluster), Some(finder)) = (self.cluster, &self.finder) else {
            return all;
        };
        let kind = ApiResource::erase::<ImageReport>(&());
        // If this fails, the registry's error is the one to tell.
        let _ = cluster
            .list(Api::all(cluster.client.clone()), &kind, None, |stored| {
                all.push(stored)
            })
            .await;
        if self.inventory.rules.are_published() {
            all.retain(|stored| finder.believes(stored));
        }
        all
    }
}

fn goes_by(stored: &ImageReport, name: &str) -> bool {
    let spec = &stored.spec;
    spec.references.iter().any(|known| known == name)
        || name == format!("{}@{}", spec.repository, spec.digest)
}
