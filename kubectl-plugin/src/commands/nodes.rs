//! `nodes`: the nodes and pools, grouped by profile.

use crate::{
    cluster::ClusterFlags,
    help::FLEET_HELP,
    inventory::Inventory,
    output::{self, Answer, Output, SCHEMA_VERSION},
};
use anyhow::ensure;
use cudafit_cluster::{
    fleet::{FactSource, Group, Health, Place, Profile},
    pod::LabelSelector,
};
use cudafit_compat::Finding;
use serde::Serialize;
use serde_json::json;
use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

/// Show the GPU nodes and the pools, grouped by everything that a verdict depends on
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubectl cudafit nodes
  kubectl cudafit nodes -l topology.kubernetes.io/zone=a -o wide")]
pub(crate) struct Arguments {
    /// Take only the nodes and pools with these labels
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    selector: Option<LabelSelector>,
    #[arg(long, value_name = "FILE", help = FLEET_HELP)]
    fleet: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
}

#[derive(Default, Serialize)]
struct Row<'a> {
    /// `None` for the nodes of which nothing is known.
    profile: Option<&'a str>,
    #[serde(flatten)]
    facts: Option<&'a Profile>,
    sources: Vec<FactSource>,
    health: BTreeMap<Health, usize>,
    /// The `Fleet` names none.
    nodes: Vec<&'a str>,
    #[serde(rename = "nodeCount")]
    node_count: usize,
    pools: Vec<&'a str>,
    /// What is wrong whatever the image.
    findings: Vec<Finding>,
}

impl<'a> Row<'a> {
    fn of_group(group: &'a Group) -> Self {
        Self {
            profile: Some(&group.label),
            facts: Some(&group.profile),
            sources: group.sources.iter().copied().collect(),
            health: Health::count(group.nodes()),
            nodes: names_of(group.nodes()),
            node_count: group.nodes().count(),
            pools: group.pools().map(|pool| pool.name.as_str()).collect(),
            findings: group.profile.node.unsupported_gpus(),
        }
    }

    fn of_unprobed(nodes: &'a [Arc<Place>]) -> Self {
        Self {
            health: Health::count(nodes),
            nodes: names_of(nodes.iter()),
            node_count: nodes.len(),
            ..Self::default()
        }
    }

    fn cells(&self) -> Vec<String> {
        let node = self.facts.map(|facts| &facts.node);
        vec![
            self.profile.unwrap_or("(not probed)").to_owned(),
            self.node_count.to_string(),
            output::commas(node.iter().flat_map(|node| &node.gpus)),
            cell(node.map(|node| node.driver)),
            cell(self.facts.and_then(Profile::cuda)),
            output::commas(
                self.health
                    .iter()
                    .map(|(health, count)| format!("{count} {health}")),
            ),
            output::commas(&self.sources),
            output::commas(&self.pools),
            cell(self.facts.map(|facts| &facts.architecture)),
            cell(node.and_then(|node| node.ptx)),
            output::commas(&self.nodes),
        ]
    }

    fn problems(&self) -> impl Iterator<Item = String> {
        let profile = self.profile.unwrap_or_default();
        self.findings
            .iter()
            .map(move |it| format!("{profile}: {} {}: {}", it.severity, it.code, it.message))
    }
}

fn names_of<'a>(nodes: impl Iterator<Item = &'a Arc<Place>>) -> Vec<&'a str> {
    let named = nodes.filter(|node| !node.is_unnamed());
    named.map(|node| node.name.as_str()).collect()
}

fn cell(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

impl Arguments {
    async fn inventory(&self, flags: &ClusterFlags) -> anyhow::Result<Inventory> {
        let (mut inventory, _) =
            Inventory::saved_or_live(self.fleet.as_deref(), flags, None).await?;
        ensure!(
            !inventory.is_hidden(),
            "the nodes cannot be seen without one of those rights"
        );
        if let Some(selector) = &self.selector {
            inventory.narrow(selector)?;
        }
        Ok(inventory)
    }
}

pub(crate) async fn run(arguments: Arguments, flags: &ClusterFlags) -> anyhow::Result<Answer> {
    let fleet = arguments.inventory(flags).await?.fleet;
    let mut rows: Vec<Row> = fleet.groups.iter().map(Row::of_group).collect();
    if !fleet.unprobed.is_empty() {
        rows.push(Row::of_unprobed(&fleet.unprobed));
    }
    arguments.output.answer(
        &json!({ "schemaVersion": SCHEMA_VERSION, "profiles": rows }),
        || {
            let columns = "PROFILE,NODES,GPU,DRIVER,CUDA,HEALTH,SOURCE,POOLS,+ARCH,+PTX,+NAMES";
            let table = arguments.output.listing(
                columns,
                rows.iter().map(Row::cells),
                "No GPU nodes were found",
            );
            let problems = output::lines(rows.iter().flat_map(Row::problems));
            if problems.is_empty() {
                table
            } else {
                format!("{table}\n{problems}")
            }
        },
    )
}
