//! The fleet, put together from the sources that the operator has and by its code.

use crate::{
    cluster::{Cluster, ClusterFlags, for_each, if_available},
    manifests::Manifest,
    output,
    rules::Rules,
};
use anyhow::Context;
use cudafit_cluster::{
    Interner,
    crd::GpuNode,
    decode::Decoded,
    fleet::{
        FactSource, Facts, Fleet, NodeName, NodeReader, NodeRecord, NodeStates, Place, ProbeRecord,
        Profile, Silences, SliceRecord, Sources,
    },
};
use cudafit_compat::RuntimeMode;
use k8s_openapi::{
    api::{core::v1::Node, resource::v1::ResourceSlice},
    jiff::Timestamp,
};
use kube::{
    Api, ResourceExt,
    api::{ApiResource, ListParams},
};
use std::{collections::BTreeMap, path::Path, sync::Arc};

type Records<T> = BTreeMap<NodeName, Arc<T>>;

pub(crate) struct Inventory {
    pub(crate) rules: Rules,
    pub(crate) nodes: NodeStates,
    pub(crate) fleet: Fleet,
    /// The right to list them was not missing.
    pub(crate) saw_nodes: bool,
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
        Ok((Self::read(&cluster, rules, None).await?, Some(cluster)))
    }

    pub(crate) fn saved(file: &Path, runtime: Option<RuntimeMode>) -> anyhow::Result<Self> {
        let mut reader = NodeReader::default();
        let mut nodes = Records::new();
        for (at, node) in Manifest::read(file)?.nodes()?.iter().enumerate() {
            // A file may join the nodes of several clusters, whose names need not differ.
            let mut key = node.name_any();
            if nodes.contains_key(key.as_str()) {
                key += &format!("/{at}");
            }
            nodes.insert(key.into(), Arc::new(reader.read(node)));
        }
        let mut rules = Rules::default();
        rules.policy.runtime = runtime;
        Ok(Self::of(
            rules,
            &Sources {
                nodes: &nodes,
                probes: None,
                slices: Vec::new(),
            },
        ))
    }

    /// With a selector, only the nodes that have those labels.
    pub(crate) async fn read(
        cluster: &Cluster,
        mut rules: Rules,
        selector: Option<&str>,
    ) -> anyhow::Result<Self> {
        let (nodes, probes, slices) = tokio::try_join!(
            read_nodes(cluster, selector),
            read_probes(cluster),
            read_slices(cluster)
        )?;
        let saw_nodes = nodes.is_some();
        let nodes = nodes.unwrap_or_default();
        let has_operator = nodes.values().any(|node| node.marks.facts.is_some());
        if has_operator && !rules.are_published {
            if rules.are_forbidden {
                cluster.note_missing("get fleets.cudafit.dev in the whole cluster".to_owned());
            }
            output::warn(
                "the operator's Fleet cannot be read, so the default settings apply and no pools are known",
            );
        }
        // A node that we cannot see may be the one that fits.
        let kinds = [
            ApiResource::erase::<Node>(&()),
            ApiResource::erase::<ResourceSlice>(&()),
        ];
        rules.is_complete &= !kinds.iter().any(|kind| cluster.has_skipped(kind));
        let sources = Sources {
            nodes: &nodes,
            probes: probes.as_ref(),
            slices: slices.iter().collect(),
        };
        let mut inventory = Self::of(rules, &sources);
        if !saw_nodes {
            // The pools alone would pass for the whole fleet.
            inventory.fleet = Fleet::default();
            inventory.saw_nodes = false;
        }
        Ok(inventory)
    }

    /// One node that has no labels.
    pub(crate) fn imagined(profile: Profile) -> Self {
        let place = Place {
            name: "imagined".to_owned(),
            ..Place::default()
        };
        let facts = Facts {
            profile: Arc::new(profile),
            source: FactSource::Declared,
        };
        let fleet = Fleet::of_places([(Arc::new(place), Some(facts))], true);
        Self {
            rules: Rules::default(),
            nodes: NodeStates::new(),
            fleet,
            saw_nodes: true,
        }
    }

    fn of(mut rules: Rules, sources: &Sources) -> Self {
        if !rules.are_published {
            rules.policy.runtime = rules
                .policy
                .runtime
                .or_else(|| recorded_runtime(sources.nodes));
        }
        let nodes = sources.states(&rules.policy, &mut Silences::new(), Timestamp::now());
        let fleet = Fleet::of(
            &nodes,
            &rules.pools,
            rules.policy.runtime,
            rules.is_complete,
        );
        Self {
            rules,
            nodes,
            fleet,
            saw_nodes: true,
        }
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

async fn read_nodes(
    cluster: &Cluster,
    selector: Option<&str>,
) -> anyhow::Result<Option<Records<NodeRecord>>> {
    let kind = ApiResource::erase::<Node>(&());
    let mut reader = NodeReader::default();
    let mut nodes = Records::new();
    let listing = cluster.list(
        Api::all(cluster.client.clone()),
        &kind,
        selector,
        |node: Node| {
            nodes.insert(node.name_any().into(), Arc::new(reader.read(&node)));
        },
    );
    Ok(listing.await?.then_some(nodes))
}

// Neither of these is missed much: the operator records on each node what it has from them.

async fn read_probes(cluster: &Cluster) -> anyhow::Result<Option<Records<ProbeRecord>>> {
    let api = Api::all(cluster.client.clone());
    let mut profiles = Interner::default();
    let mut probes = Records::new();
    let kind = ApiResource::erase::<GpuNode>(&());
    let listing = for_each(&api, ListParams::default(), |probe: Decoded<GpuNode>| {
        if let Some(probe) = cluster.readable(&kind, probe) {
            let record = ProbeRecord::of(&probe.spec, &mut profiles);
            probes.insert(probe.name_any().into(), Arc::new(record));
        }
    });
    let is_listed = if_available(listing.await)
        .context("cannot list the GpuNodes")?
        .is_some();
    Ok(is_listed.then_some(probes))
}

async fn read_slices(cluster: &Cluster) -> anyhow::Result<Vec<SliceRecord>> {
    let api = Api::all(cluster.client.clone());
    let of_nvidia = ListParams::default().fields(SliceRecord::SELECTOR);
    let mut slices = Vec::new();
    let kind = ApiResource::erase::<ResourceSlice>(&());
    let listing = for_each(&api, of_nvidia, |slice: Decoded<ResourceSlice>| {
        let slice = cluster.readable(&kind, slice);
        slices.extend(slice.as_ref().and_then(SliceRecord::of))
    });
    if_available(listing.await).context("cannot list the ResourceSlices")?;
    Ok(slices)
}
