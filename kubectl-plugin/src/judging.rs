//! Judges many demands against a fleet, reading each image once.

use crate::{
    catalog::{Builds, Catalog, Credentials},
    cluster::Cluster,
    images::Images,
    output,
};
use cudafit_cluster::{
    Assessment, Claim, Demand, Fleet, GpuContainer, Group, Place, Policy, Profile, Selector,
    Subject,
};
use cudafit_compat::{Container, Judgement, Verdict};
use cudafit_text as text;
use futures::StreamExt;
use serde::Serialize;
use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet, HashMap},
    rc::Rc,
    sync::Arc,
};

const CONCURRENCY: usize = 8;

#[derive(Default)]
pub(crate) struct Judges {
    images: HashMap<String, Result<Builds, String>>,
    /// By namespace: whether each claim is for a GPU.
    pub(crate) claims: HashMap<(String, Claim), bool>,
    subjects: RefCell<HashMap<(String, Container), Rc<Subject>>>,
}

/// The containers of one demand that get a GPU. It has at least one.
pub(crate) struct Judged<'a>(pub(crate) Vec<(&'a GpuContainer, Rc<Subject>)>);

impl Judges {
    /// Reads the claims and images of demands, each given with its namespace. Failures are warned of.
    pub(crate) async fn read<'a>(
        &mut self,
        demands: impl Iterator<Item = (&'a str, &'a Demand)>,
        images: &Images,
        cluster: Option<&Cluster>,
        fleet: &Fleet,
    ) -> anyhow::Result<()> {
        let mut wanted: BTreeMap<&str, BTreeSet<Credentials>> = BTreeMap::new();
        for (namespace, demand) in demands {
            for container in &demand.containers {
                for key in container
                    .claims
                    .iter()
                    .map(|claim| (namespace.to_owned(), claim.clone()))
                {
                    if let Some(cluster) = cluster.filter(|_| !self.claims.contains_key(&key)) {
                        let object = cluster
                            .get(&key.1.resource(), Some(namespace), key.1.name())
                            .await?;
                        self.claims.insert(
                            key,
                            object.is_some_and(|object| Claim::is_for_gpu(&object.data)),
                        );
                    }
                }
                if self.gets_gpu(namespace, container) {
                    wanted.entry(&container.image).or_default().insert((
                        namespace,
                        &demand.pull_secrets,
                        demand.service_account.as_deref(),
                    ));
                }
            }
        }
        let catalog = Catalog::new(
            images,
            cluster,
            fleet
                .groups
                .iter()
                .map(|group| &*group.profile.architecture)
                .collect(),
        );
        let reads = wanted.iter().map(async |(name, credentials)| {
            ((*name).to_owned(), catalog.builds(name, credentials).await)
        });
        let read: Vec<_> = images
            .with_progress(futures::stream::iter(reads).buffered(CONCURRENCY).collect())
            .await;
        read.iter()
            .filter_map(|(_, builds)| builds.as_ref().err())
            .for_each(|error| output::warn(error));
        self.images.extend(read);
        Ok(())
    }

    pub(crate) fn has_read_all(&self) -> bool {
        self.images.values().all(Result::is_ok)
    }

    fn gets_gpu(&self, namespace: &str, container: &GpuContainer) -> bool {
        let is_for_gpu =
            |claim: &Claim| self.claims.get(&(namespace.to_owned(), claim.clone())) == Some(&true);
        container.claims.is_empty() || container.claims.iter().any(is_for_gpu)
    }

    /// The error says why the image could not be read.
    pub(crate) fn subject(
        &self,
        image: &str,
        settings: &Container,
    ) -> Option<Result<Rc<Subject>, &str>> {
        Some(
            self.images
                .get(image)?
                .as_ref()
                .map_err(String::as_str)
                .map(|builds| {
                    let builds = builds
                        .iter()
                        .map(|(architecture, report)| (architecture.as_str(), report.as_ref()));
                    let new = || Rc::new(Subject::new(builds, settings, &Policy::default()));
                    self.subjects
                        .borrow_mut()
                        .entry((image.to_owned(), settings.clone()))
                        .or_insert_with(new)
                        .clone()
                }),
        )
    }

    /// `None` if no container gets a GPU after all.
    pub(crate) fn of<'a>(
        &self,
        namespace: &str,
        demand: &'a Demand,
    ) -> Option<Result<Judged<'a>, &str>> {
        let containers = demand
            .containers
            .iter()
            .filter(|container| self.gets_gpu(namespace, container));
        let subjects = containers.filter_map(|it| {
            Some(
                self.subject(&it.image, &it.settings)?
                    .map(|subject| (it, subject)),
            )
        });
        subjects
            .collect::<Result<Vec<_>, _>>()
            .map(|all| (!all.is_empty()).then_some(Judged(all)))
            .transpose()
    }
}

/// How something fares on one group of nodes.
#[derive(Serialize)]
pub(crate) struct OnProfile<'a> {
    pub(crate) profile: &'a str,
    #[serde(flatten)]
    pub(crate) facts: &'a Profile,
    #[serde(serialize_with = "names")]
    pub(crate) nodes: Vec<&'a Arc<Place>>,
    /// The container that fares worst.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) container: String,
    #[serde(flatten)]
    pub(crate) judgement: Judgement,
}

fn names<S: serde::Serializer>(places: &[&Arc<Place>], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(places.iter().map(|place| &place.name))
}

impl<'a> OnProfile<'a> {
    pub(crate) fn new(group: &'a Group, container: String, mut judgement: Judgement) -> Self {
        judgement.findings.extend(group.health_finding());
        Self {
            profile: &group.label,
            facts: &group.profile,
            nodes: group.places.iter().collect(),
            container,
            judgement,
        }
    }

    pub(crate) fn describe(&self, subject: &str) -> String {
        let place = format!(
            "{} with {}",
            text::count(self.nodes.len(), "node"),
            self.facts
        );
        output::section(subject, &place, &self.judgement)
    }
}

/// From the best to the worst place to run.
pub(crate) fn rank(verdict: Verdict) -> usize {
    [Verdict::Compatible, Verdict::Degraded, Verdict::Unknown]
        .iter()
        .position(|it| *it == verdict)
        .unwrap_or(3)
}

/// Where a demand could be scheduled.
pub(crate) struct Prospects<'a> {
    /// The best that it gets on any node that it selects.
    pub(crate) verdict: Verdict,
    /// The best first.
    pub(crate) profiles: Vec<OnProfile<'a>>,
}

impl Judged<'_> {
    pub(crate) fn subjects(&self) -> Vec<(&str, &Subject)> {
        self.0
            .iter()
            .map(|(container, subject)| (container.name.as_str(), &**subject))
            .collect()
    }

    pub(crate) fn on(&self, profile: &Profile) -> Option<Assessment> {
        Assessment::of(&self.subjects(), profile)
    }

    /// What the operator added to the selector is left out: a new pod would be steered afresh.
    pub(crate) fn prospects<'a>(&self, selector: &Selector, fleet: &'a Fleet) -> Prospects<'a> {
        let selector = selector.unsteered();
        let on_group = |group: &'a Group| {
            let nodes: Vec<_> = group
                .places
                .iter()
                .filter(|place| selector.selects(place))
                .collect();
            let Assessment {
                container,
                judgement,
                ..
            } = nodes.first().and_then(|_| self.on(&group.profile))?;
            Some(OnProfile {
                nodes,
                ..OnProfile::new(group, container, judgement)
            })
        };
        let mut profiles: Vec<OnProfile> = fleet.groups.iter().filter_map(on_group).collect();
        profiles.sort_by_key(|profile| rank(profile.judgement.verdict));
        let unprobed = fleet
            .unprobed
            .iter()
            .any(|place| selector.selects(place))
            .then_some(Verdict::Unknown);
        let verdicts = profiles
            .iter()
            .map(|profile| profile.judgement.verdict)
            .chain(unprobed);
        Prospects {
            verdict: verdicts
                .min_by_key(|verdict| rank(*verdict))
                .unwrap_or(Verdict::Unknown),
            profiles,
        }
    }
}

pub(crate) fn groups_by_node(fleet: &Fleet) -> HashMap<&str, &Group> {
    fleet
        .groups
        .iter()
        .flat_map(|group| {
            group
                .places
                .iter()
                .map(move |place| (place.name.as_str(), group))
        })
        .collect()
}
