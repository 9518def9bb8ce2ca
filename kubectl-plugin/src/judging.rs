//! Gathers the claims, images and modes of many requests, reading each once, and has the requests judged.

use crate::{
    catalog::{Builds, Catalog, NeedsScan},
    claims::Claims,
    cluster::Cluster,
    history::LastWords,
    inventory::{Inventory, View},
    output, precedents,
};
use cudafit_cluster::{
    dra::ClaimSpec,
    placement::{Amendments, ImageJudge, JudgedContainer, JudgedPod},
    plan::{
        Situation,
        forecast::{self, Arrival, Forecast},
    },
    pod::{GpuContainer, GpuRequest, Template},
    policy::Mode,
};
use cudafit_compat::Container;
use cudafit_gather::{precedents::Precedents, pull_secrets::Access};
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::jiff::Timestamp;
use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

const CONCURRENCY: usize = 8;

pub(crate) enum Reading<'a, T> {
    /// No container gets a GPU after all.
    NoGpu,
    /// Why an image could not be read.
    Failed(&'a str),
    Done(T),
}

impl<'a, T> Reading<'a, T> {
    fn map<U>(self, convert: impl FnOnce(T) -> U) -> Reading<'a, U> {
        match self {
            Self::NoGpu => Reading::NoGpu,
            Self::Failed(error) => Reading::Failed(error),
            Self::Done(value) => Reading::Done(convert(value)),
        }
    }

    pub(crate) fn done(self) -> Option<T> {
        if let Self::Done(value) = self {
            Some(value)
        } else {
            None
        }
    }
}

pub(crate) struct Judges<'a> {
    pub(crate) inventory: &'a Inventory,
    claims: Claims,
    images: HashMap<String, Result<Builds, String>>,
    /// By namespace. It is empty where there is no operator.
    modes: HashMap<String, Mode>,
    precedents: Precedents,
    /// By image, start and amendments.
    image_judges: RefCell<HashMap<(String, Container, Amendments), Arc<ImageJudge>>>,
}

impl<'a> Judges<'a> {
    /// Each request is given with its namespace. `claims` are those that need not be read. Failures are warned of.
    pub(crate) async fn read<'r>(
        catalog: &Catalog<'a>,
        requests: impl Iterator<Item = (&'r str, &'r GpuRequest)>,
        claims: Claims,
    ) -> anyhow::Result<Self> {
        let requests: Vec<_> = requests.collect();
        let mut judges = Self {
            inventory: catalog.inventory,
            claims,
            images: HashMap::new(),
            modes: HashMap::new(),
            precedents: Precedents {
                exceptions: catalog.exceptions().await?,
                ..Precedents::default()
            },
            image_judges: RefCell::default(),
        };
        judges.claims.knows_all_classes =
            catalog.cluster.is_some() || catalog.inventory.rules.are_published();
        if let Some(cluster) = catalog.cluster {
            for &(namespace, request) in &requests {
                judges.claims.read(cluster, namespace, request).await?;
            }
            let rules = &catalog.inventory.rules;
            if rules.are_published() {
                let namespaces = requests.iter().map(|(namespace, _)| *namespace).collect();
                judges.precedents.observations =
                    precedents::observations(cluster, rules, &namespaces).await?;
                judges.read_modes(cluster, namespaces).await?;
            }
        }
        judges.read_images(catalog, &requests).await;
        Ok(judges)
    }

    async fn read_modes(
        &mut self,
        cluster: &Cluster,
        namespaces: BTreeSet<&str>,
    ) -> anyhow::Result<()> {
        let reads = namespaces
            .iter()
            .map(|namespace| self.inventory.rules.mode_in(cluster, namespace));
        let modes: Vec<Option<Mode>> = stream::iter(reads)
            .buffered(CONCURRENCY)
            .try_collect()
            .await?;
        for (namespace, mode) in namespaces.into_iter().zip(modes) {
            if let Some(mode) = mode {
                self.modes.insert(namespace.to_owned(), mode);
            }
        }
        Ok(())
    }

    async fn read_images(&mut self, catalog: &Catalog<'_>, requests: &[(&str, &GpuRequest)]) {
        let mut wanted: BTreeMap<&str, BTreeSet<Access>> = BTreeMap::new();
        for &(namespace, request) in requests {
            for container in request
                .containers
                .iter()
                .filter(|container| self.needs_image(namespace, container))
            {
                wanted
                    .entry(&container.image)
                    .or_default()
                    .insert(Access::of(namespace, request));
            }
        }
        let reads = wanted
            .iter()
            .map(|(name, accesses)| catalog.of_pods(name, accesses));
        let outcomes: Vec<_> = catalog
            .images
            .with_progress(stream::iter(reads).buffered(CONCURRENCY).collect())
            .await;
        for (name, builds) in wanted.into_keys().zip(outcomes) {
            if let Err(error) = &builds {
                output::warn(error);
            }
            self.images.insert(name.to_owned(), builds);
        }
    }

    pub(crate) fn has_read_all(&self) -> bool {
        self.images.values().all(Result::is_ok)
    }

    /// They are read only where the operator may know more than can be seen from here.
    pub(crate) async fn last_words(
        &self,
        cluster: &Cluster,
        namespace: Option<&str>,
    ) -> anyhow::Result<LastWords> {
        let Inventory { rules, view, .. } = self.inventory;
        if !rules.are_published() || (self.has_read_all() && *view == View::Nodes) {
            return Ok(LastWords::default());
        }
        LastWords::read(cluster, namespace, &rules.policy.outcomes).await
    }

    fn gpu_claims(&self, namespace: &str, container: &GpuContainer) -> Option<Vec<Arc<ClaimSpec>>> {
        self.claims
            .for_gpus(namespace, container, &self.inventory.fleet.classes)
    }

    /// Why a container that is left out may get a GPU after all.
    pub(crate) fn doubt_of_claims(&self, namespace: &str, request: &GpuRequest) -> Option<String> {
        self.claims
            .doubt(namespace, request, &self.inventory.fleet.classes)
    }

    fn needs_image(&self, namespace: &str, container: &GpuContainer) -> bool {
        self.gpu_claims(namespace, container).is_some()
            && !self.amendments(namespace, container).exempt()
    }

    fn digests_of(&self, image: &str) -> Vec<String> {
        match self.images.get(image) {
            Some(Ok(builds)) => builds.digests.clone(),
            _ => Vec::new(),
        }
    }

    fn amendments(&self, namespace: &str, container: &GpuContainer) -> Amendments {
        let digests = self.digests_of(&container.image);
        self.precedents
            .amendments(namespace, container, digests, &self.inventory.fleet)
    }

    /// As it was built. With no namespace, only the exceptions for all of them apply.
    pub(crate) fn image(
        &self,
        namespace: Option<&str>,
        name: &str,
    ) -> Reading<'_, Arc<ImageJudge>> {
        let exceptions = &self.precedents.exceptions;
        let amendments = Amendments {
            exceptions: exceptions.of_image(namespace, name, &self.digests_of(name)),
            ..Amendments::default()
        };
        self.judge(name, &Container::default(), amendments)
    }

    fn judge(
        &self,
        name: &str,
        start: &Container,
        amendments: Amendments,
    ) -> Reading<'_, Arc<ImageJudge>> {
        let unread = Builds::default();
        let builds = match self.images.get(name) {
            _ if amendments.exempt() => &unread,
            None => return Reading::NoGpu,
            Some(Err(error)) => return Reading::Failed(error),
            Some(Ok(builds)) => builds,
        };
        let policy = &self.inventory.rules.policy;
        let mut judges = self.image_judges.borrow_mut();
        let entry = judges.entry((name.to_owned(), start.clone(), amendments.clone()));
        let judge = entry.or_insert_with(|| Arc::new(builds.judge(start, amendments, policy)));
        Reading::Done(judge.clone())
    }

    pub(crate) fn containers<'r>(
        &'r self,
        namespace: &str,
        request: &'r GpuRequest,
    ) -> Reading<'r, Vec<JudgedContainer>> {
        if let Some(refusal) = &request.refusal {
            return Reading::Failed(refusal);
        }
        let mut judged = Vec::new();
        for container in &request.containers {
            let Some(claims) = self.gpu_claims(namespace, container) else {
                continue;
            };
            let amendments = self.amendments(namespace, container);
            match self.judge(&container.image, &container.start, amendments) {
                Reading::NoGpu => {}
                Reading::Failed(error) => return Reading::Failed(error),
                Reading::Done(image) => judged.push(JudgedContainer {
                    name: container.name.clone(),
                    image_name: container.image_as_written().to_owned(),
                    digest: None,
                    image,
                    claims,
                }),
            }
            if let Err(refusal) = JudgedContainer::check_budget(&judged) {
                return Reading::Failed(refusal);
            }
        }
        if judged.is_empty() {
            Reading::NoGpu
        } else {
            Reading::Done(judged)
        }
    }

    pub(crate) fn pod<'r>(
        &'r self,
        namespace: &str,
        request: &'r GpuRequest,
    ) -> Reading<'r, JudgedPod> {
        let containers = self.containers(namespace, request);
        containers
            .map(|containers| JudgedPod::new(containers, &request.selector, &self.inventory.fleet))
    }

    /// What the operator does with a template's new pods. `None` if there is no operator, or too little was seen.
    ///
    /// `applied` is the kind of the template's object, unless that exists already.
    pub(crate) fn forecast(
        &self,
        applied: Option<&str>,
        namespace: &str,
        template: &Template,
        judged: &JudgedPod,
    ) -> Option<Forecast> {
        if self.inventory.is_hidden() {
            return None;
        }
        let situation = Situation {
            policy: &self.inventory.rules.policy,
            mode: *self.modes.get(namespace)?,
            deadline: None,
            fleet: &self.inventory.fleet,
            node: template
                .traits
                .node
                .as_deref()
                .and_then(|name| self.inventory.nodes.get(name)),
            now: Timestamp::now(),
        };
        let needs_scan = self.needs_scan(&template.request);
        let mut arrival = Arrival {
            applied,
            request: &template.request,
            pod: &template.traits,
            needs_scan: needs_scan == NeedsScan::Yes,
        };
        let foretold = forecast::of(&arrival, judged, &situation);
        if needs_scan == NeedsScan::Perhaps {
            arrival.needs_scan = true;
            if forecast::of(&arrival, judged, &situation) != foretold {
                return None;
            }
        }
        Some(foretold)
    }

    fn needs_scan(&self, request: &GpuRequest) -> NeedsScan {
        let mut needs_scan = NeedsScan::No;
        for container in &request.containers {
            if let Some(Ok(builds)) = self.images.get(&container.image) {
                needs_scan = needs_scan.max(builds.needs_scan);
            }
        }
        needs_scan
    }
}
