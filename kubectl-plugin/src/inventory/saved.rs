//! The fleet in a file of `--fleet`: a `Fleet`, a list of pools, or Nodes.

use super::{Inventory, Records, View};
use crate::{
    manifests::{Manifest, Object},
    rules::Rules,
};
use anyhow::{Context, bail};
use cudafit_cluster::{
    dra::GpuClasses,
    fleet::{DeclaredPool, NodeReader, NodeRecord, Pool, Sources},
    names,
    pod::{KeyPath, Malformed, typed},
};
use cudafit_compat::RuntimeMode;
use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use serde::Deserialize;
use std::{path::Path, sync::Arc};

/// The pools are written as in the operator's setting `fleet.pools`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct PoolList {
    schema_version: Option<u32>,
    pools: Vec<DeclaredPool>,
}

impl PoolList {
    const SCHEMA_VERSION: u32 = 1;
}

impl Inventory {
    /// `runtime` outranks a `Fleet`'s setting.
    pub(crate) fn saved(file: &Path, runtime: Option<RuntimeMode>) -> anyhow::Result<Self> {
        let mut manifest = Manifest::read_documents(file)?;
        let mut rules = Rules::default();
        rules.policy.runtime = runtime;
        if let [only] = &manifest.objects[..]
            && is_pool_list(only)
        {
            let pools = pools_in(only).map_err(|it| manifest.error(only, it))?;
            rules.growth.declared = pools.iter().map(with_implied_labels).collect();
            return Ok(Self {
                view: View::Pools,
                ..Self::of_saved_nodes(rules, &Records::new())
            });
        }
        manifest.unpack_lists()?;
        match &manifest.objects[..] {
            [] => bail!("{} holds no nodes", manifest.name),
            [only] if only.value["kind"] == "Fleet" => {
                let mut rules =
                    Rules::of_fleet(&only.value).map_err(|it| manifest.error(only, it))?;
                rules.policy.runtime = runtime.or(rules.policy.runtime);
                Self::of_published(rules).with_context(|| manifest.name.clone())
            }
            _ => Ok(Self::of_saved_nodes(rules, &nodes_in(&manifest)?)),
        }
    }

    fn of_saved_nodes(rules: Rules, nodes: &Records<NodeRecord>) -> Self {
        let sources = Sources {
            nodes,
            probes: None,
            slices: Vec::new(),
            pools: &[],
        };
        Self::of_sources(rules, &sources, GpuClasses::default())
    }
}

/// Its GPU and driver tell some of the labels that its nodes get.
fn with_implied_labels(declared: &DeclaredPool) -> Pool {
    let mut pool = declared.pool();
    let capability = pool.gpu.capability;
    let mut implied = pool.facts(None).profile.labels();
    // A node's own is made of more than a pool declares.
    implied.remove(names::PROFILE);
    implied.extend([
        ("nvidia.com/gpu.present", "true".to_owned()),
        ("nvidia.com/gpu.compute.major", capability.major.to_string()),
        ("nvidia.com/gpu.compute.minor", capability.minor.to_string()),
    ]);
    for (key, value) in implied {
        pool.labels.entry(key.to_owned()).or_insert(value);
    }
    pool
}

fn is_pool_list(document: &Object) -> bool {
    let value = &document.value;
    value.is_array() || (value["kind"].is_null() && value.get("pools").is_some())
}

fn pools_in(document: &Object) -> Result<Vec<DeclaredPool>, Malformed> {
    let mut path = KeyPath::new();
    let pools: Vec<DeclaredPool> = if document.value.is_array() {
        typed(&document.value, &[])?
    } else {
        let list: PoolList = typed(&document.value, &[])?;
        if list
            .schema_version
            .is_some_and(|it| it != PoolList::SCHEMA_VERSION)
        {
            return Err(Malformed {
                path: vec!["schemaVersion".to_owned()],
                problem: format!("this release reads version {}", PoolList::SCHEMA_VERSION),
            });
        }
        path.push("pools".to_owned());
        list.pools
    };
    let problem = match DeclaredPool::first_repeated(&pools) {
        Some(at) => {
            path.extend([at.to_string(), "name".to_owned()]);
            "another pool has this name"
        }
        None if pools.is_empty() => "it lists no pool",
        None => return Ok(pools),
    };
    Err(Malformed {
        path,
        problem: problem.to_owned(),
    })
}

fn nodes_in(manifest: &Manifest) -> anyhow::Result<Records<NodeRecord>> {
    let mut reader = NodeReader::default();
    let mut nodes = Records::new();
    for (at, object) in manifest.objects.iter().enumerate() {
        let node: Node = typed(&object.value, &[]).map_err(|it| manifest.error(object, it))?;
        // A file may join the nodes of several clusters, whose names need not differ.
        let mut key = node.name_any();
        if nodes.contains_key(key.as_str()) {
            key += &format!("/{at}");
        }
        nodes.insert(key.into(), Arc::new(reader.read(&node)));
    }
    Ok(nodes)
}
