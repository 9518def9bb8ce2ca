//! The fleet, put together from the sources that the operator has and by its code.

mod live;
mod saved;

use crate::{
    cluster::{Cluster, ClusterFlags},
    output,
    rules::Rules,
};
use anyhow::{Context, ensure};
use cudafit_cluster::{
    dra::GpuClasses,
    fleet::{
        FactSource, Facts, Fleet, NodeMemory, NodeName, NodeRecord, NodeStates, Place, Profile,
        Sources,
    },
    pod::LabelSelector,
};
use cudafit_compat::RuntimeMode;
use k8s_openapi::jiff::Timestamp;
use std::{collections::BTreeMap, path::Path, sync::Arc};

pub(crate) const NOTHING_JUDGED: &str = "nothing could be judged, because no node that could be used is known to have an NVIDIA GPU of a known model; \
    install the probe or GPU Feature Discovery, or declare the pools";

type Records<T> = BTreeMap<NodeName, Arc<T>>;

/// How much of the fleet is seen.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum View {
    Nodes,
    /// Through the operator's `Fleet`, which names no node.
    Published,
    /// Through a list of pools, which may leave out labels that their nodes have.
    Pools,
    /// The rights to the nodes and to the `Fleet` are missing.
    Hidden,
}

pub(crate) struct Inventory {
    pub(crate) rules: Rules,
    pub(crate) nodes: NodeStates,
    pub(crate) fleet: Fleet,
    pub(crate) view: View,
}

impl Inventory {
    /// The nodes in a saved file, or else the cluster's. `runtime` outranks the operator's setting.
    pub(crate) async fn saved_or_live(
        saved: Option<&Path>,
        flags: &ClusterFlags,
        runtime: Option<RuntimeMode>,
    ) -> anyhow::Result<(Self, Option<Cluster>)> {
        if let Some(file) = saved {
            return Ok((Self::saved(file, runtime)?, None));
        }
        let cluster = flags
            .connect()
            .await
            .context("give --fleet, or a kubeconfig")?;
        let mut rules = Rules::read(&cluster).await?;
        rules.policy.runtime = runtime.or(rules.policy.runtime);
        Ok((Self::read(&cluster, rules).await?, Some(cluster)))
    }

    /// For each profile, one node that has no labels.
    pub(crate) fn imagined(profiles: impl IntoIterator<Item = Profile>) -> Self {
        let place = Arc::new(Place {
            name: "imagined".to_owned(),
            ..Place::default()
        });
        let places = profiles.into_iter().map(|profile| {
            let facts = Facts {
                profile: Arc::new(profile),
                source: FactSource::Declared,
            };
            (place.clone(), Some(facts))
        });
        let mut fleet = Fleet::default().with_places(places);
        fleet.is_complete = true;
        Self {
            rules: Rules::default(),
            nodes: NodeStates::new(),
            fleet,
            view: View::Nodes,
        }
    }

    fn of_sources(mut rules: Rules, sources: &Sources, classes: GpuClasses) -> Self {
        if !rules.are_published() {
            rules.policy.runtime = rules
                .policy
                .runtime
                .or_else(|| recorded_runtime(sources.nodes));
        }
        let nodes = sources.states(&rules.policy, &mut NodeMemory::default(), Timestamp::now());
        let fleet = Fleet::of(&nodes, &rules.growth, classes, &rules.policy);
        Self {
            rules,
            nodes,
            fleet,
            view: View::Nodes,
        }
    }

    fn of_published(rules: Rules) -> anyhow::Result<Self> {
        let spec = rules.published.as_ref().context("there is no Fleet")?;
        Ok(Self {
            fleet: spec.fleet(rules.policy.runtime)?,
            rules,
            nodes: NodeStates::new(),
            view: View::Published,
        })
    }

    /// Leaves only the nodes and pools with these labels. The question is then about those, whatever may be added.
    pub(crate) fn narrow(&mut self, selector: &LabelSelector) -> anyhow::Result<()> {
        let mut kept = Vec::new();
        for (place, mut facts) in self.fleet.places() {
            // A group does not remember which of its sources each node has.
            if let Some(node) = self.nodes.get(place.name.as_str())
                && Arc::ptr_eq(&node.place, &place)
            {
                facts.clone_from(&node.facts);
            }
            if selector.matches(&place, facts.as_ref().map(|it| &*it.profile))? {
                kept.push((place, facts));
            }
        }
        self.fleet = self.fleet.with_places(kept);
        self.fleet.is_complete = true;
        Ok(())
    }

    pub(crate) fn is_hidden(&self) -> bool {
        self.view == View::Hidden
    }

    /// It warns if there are nodes and none of their GPUs is known, and fails if there are none at all.
    pub(crate) fn knows_any_gpu(&self) -> anyhow::Result<bool> {
        if self.fleet.groups.is_empty() {
            let has_nodes = !self.nodes.is_empty() || self.view == View::Published;
            ensure!(has_nodes, "there are no nodes to judge by");
            output::warn(NOTHING_JUDGED);
        }
        Ok(!self.fleet.groups.is_empty())
    }

    pub(crate) fn profile_of(&self, node: &str) -> Option<&Arc<Profile>> {
        self.nodes.get(node)?.profile()
    }
}

/// The operator writes its setting into every node's facts.
fn recorded_runtime(nodes: &Records<NodeRecord>) -> Option<RuntimeMode> {
    nodes
        .values()
        .find_map(|node| node.marks.facts.as_ref()?.profile.node.runtime)
}
