//! The fleet, put together from the sources that the operator has and by its code.

use crate::{
    cluster::{Cluster, ClusterFlags, for_each, if_available},
    manifests::Manifest,
    output,
    rules::Rules,
};
use anyhow::{Context, ensure};
use cudafit_cluster::{
    Interner,
    crd::GpuNode,
    decode::Decoded,
    dra::GpuClasses,
    fleet::{
        FactSource, Facts, Fleet, NodeMemory, NodeName, NodeReader, NodeRecord, NodeStates, Place,
        ProbeRecord, Profile, SliceRecord, Sources,
    },
};
use cudafit_compat::RuntimeMode;
use k8s_openapi::{
    api::{
        core::v1::Node,
        resource::v1::{DeviceClass, ResourceSlice},
    },
    jiff::Timestamp,
};
use kube::{
    Api, ResourceExt,
    api::{ApiResource, ListParams},
};
use std::{collections::BTreeMap, path::Path, sync::Arc};

pub(crate) const NOTHING_JUDGED: &str = "nothing could be judged, because no node that could be used is known to have an NVIDIA GPU of a known model; \
    install the probe or GPU Feature Discovery, or declare the pools";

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
                pools: &[],
            },
            GpuClasses::default(),
        ))
    }

    /// With a selector, only the nodes that have those labels.
    pub(crate) async fn read(
        cluster: &Cluster,
        mut rules: Rules,
        selector: Option<&str>,
    ) -> anyhow::Result<Self> {
        let (nodes, probes, slices, classes) = tokio::try_join!(
            read_nodes(cluster, selector),
            read_probes(cluster),
            read_slices(cluster),
            read_classes(cluster)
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
        rules.growth.is_complete &= !kinds.iter().any(|kind| cluster.has_skipped(kind));
        let pools = rules.growth.declared.clone();
        let sources = Sources {
            nodes: &nodes,
            probes: probes.as_ref(),
            slices: slices.iter().collect(),
            pools: &pools,
        };
        let mut inventory = Self::of(rules, &sources, classes);
        if !saw_nodes {
            // The pools alone would pass for the whole fleet.
            inventory.fleet = inventory.fleet.with_places([]);
            inventory.fleet.is_complete = false;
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
        let mut fleet = Fleet::default().with_places([(Arc::new(place), Some(facts))]);
        fleet.is_complete = true;
        Self {
            rules: Rules::default(),
            nodes: NodeStates::new(),
            fleet,
            saw_nodes: true,
        }
    }

    fn of(mut rules: Rules, sources: &Sources, classes: GpuClasses) -> Self {
        if !rules.are_published {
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
            saw_nodes: true,
        }
    }

    /// It warns if there are nodes and none of their GPUs is known, and fails if there are none at all.
    pub(crate) fn knows_any_gpu(&self) -> anyhow::Result<bool> {
        if self.fleet.groups.is_empty() {
            ensure!(!self.nodes.is_empty(), "there are no nodes to judge by");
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
    let mut devices = Interner::default();
    let kind = ApiResource::erase::<ResourceSlice>(&());
    let listing = for_each(&api, of_nvidia, |slice: Decoded<ResourceSlice>| {
        let slice = cluster.readable(&kind, slice);
        slices.extend(slice.and_then(|it| SliceRecord::of(&it, &mut devices)))
    });
    if_available(listing.await).context("cannot list the ResourceSlices")?;
    Ok(slices)
}

/// Without them, only NVIDIA's own classes are known to be for GPUs.
async fn read_classes(cluster: &Cluster) -> anyhow::Result<GpuClasses> {
    let kind = ApiResource::erase::<DeviceClass>(&());
    let api = cluster.api(&kind, None);
    let mut classes = GpuClasses::default();
    let listing = for_each(&api, ListParams::default(), |class| {
        if let Some(class) = cluster.readable(&kind, class) {
            classes.add(&class.name_any(), &class.data["spec"]);
        }
    });
    if_available(listing.await).context("cannot list the DeviceClasses")?;
    Ok(classes)
}
