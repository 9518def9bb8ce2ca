//! The fleet of a cluster: from the operator's own sources, or from its `Fleet` for whoever may not list nodes.

use super::{Inventory, Records, View};
use crate::{
    cluster::{Cluster, for_each, if_available},
    output,
    rules::Rules,
};
use anyhow::Context;
use cudafit_cluster::{
    Interner,
    crd::{GpuNode, ImageReport},
    decode::Decoded,
    dra::GpuClasses,
    fleet::{NodeReader, NodeRecord, ProbeRecord, SliceRecord, Sources},
};
use k8s_openapi::api::{
    core::v1::Node,
    resource::v1::{DeviceClass, ResourceSlice},
};
use kube::{
    Api, ResourceExt,
    api::{ApiResource, ListParams},
};
use std::sync::Arc;

const FLEET_RIGHT: &str = "get fleets.cudafit.dev in the whole cluster";

impl Inventory {
    pub(crate) async fn read(cluster: &Cluster, mut rules: Rules) -> anyhow::Result<Self> {
        let published = rules.published.clone();
        if published.is_some() {
            cluster.do_without::<Node>();
        }
        let (nodes, probes, slices, classes) = tokio::try_join!(
            read_nodes(cluster),
            read_probes(cluster),
            read_slices(cluster),
            read_classes(cluster)
        )?;
        let Some(nodes) = nodes else {
            return Self::without_nodes(cluster, rules);
        };
        let has_operator = nodes.values().any(|node| node.marks.facts.is_some());
        if has_operator && published.is_none() {
            if rules.are_forbidden {
                cluster.note_missing(FLEET_RIGHT.to_owned());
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
        // With neither, only NVIDIA's own classes are known to be for GPUs.
        let classes = classes.or(published.map(|spec| spec.device_classes.clone()));
        Ok(Self::of_sources(
            rules,
            &sources,
            classes.unwrap_or_default(),
        ))
    }

    fn without_nodes(cluster: &Cluster, rules: Rules) -> anyhow::Result<Self> {
        if rules.are_published() {
            // Tenants scan for themselves, since the reports would show them each other's images.
            cluster.do_without::<ImageReport>();
            return Self::of_published(rules).context("the operator's Fleet cannot be used");
        }
        if rules.are_forbidden {
            cluster.note_missing(FLEET_RIGHT.to_owned());
        }
        Ok(Self {
            rules,
            nodes: Default::default(),
            fleet: Default::default(),
            view: View::Hidden,
        })
    }
}

async fn read_nodes(cluster: &Cluster) -> anyhow::Result<Option<Records<NodeRecord>>> {
    let kind = ApiResource::erase::<Node>(&());
    let mut reader = NodeReader::default();
    let mut nodes = Records::new();
    let listing = cluster.list(
        Api::all(cluster.client.clone()),
        &kind,
        None,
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

async fn read_classes(cluster: &Cluster) -> anyhow::Result<Option<GpuClasses>> {
    let kind = ApiResource::erase::<DeviceClass>(&());
    let api = cluster.api(&kind, None);
    let mut classes = GpuClasses::default();
    let listing = for_each(&api, ListParams::default(), |class| {
        if let Some(class) = cluster.readable(&kind, class) {
            classes.add(&class.name_any(), &class.data["spec"]);
        }
    });
    let listed = if_available(listing.await).context("cannot list the DeviceClasses")?;
    Ok(listed.map(|()| classes))
}
