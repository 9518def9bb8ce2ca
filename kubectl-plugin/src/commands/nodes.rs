//! `nodes`: the fleet, grouped by profile.

use crate::{
    cluster::ClusterFlags,
    manifests::Manifest,
    output::{self, Answer, Output, SCHEMA_VERSION},
};
use anyhow::Context;
use cudafit_cluster::{FactSource, Fleet, Group, Health, Place, Profile, names};
use serde::Serialize;
use serde_json::json;
use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

/// Show the GPU nodes, grouped by everything that a verdict depends on
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubectl cudafit nodes
  kubectl cudafit nodes -l topology.kubernetes.io/zone=a -o wide")]
pub(crate) struct Arguments {
    /// Take only the nodes with these labels
    #[arg(short = 'l', long, value_name = "SELECTOR", conflicts_with = "fleet")]
    selector: Option<String>,
    #[arg(long, value_name = "FILE", help = crate::cli::FLEET_HELP)]
    fleet: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
struct Row<'a> {
    /// `None` for the nodes of which nothing is known.
    profile: Option<&'a str>,
    #[serde(flatten)]
    facts: Option<&'a Profile>,
    sources: Vec<FactSource>,
    health: BTreeMap<Health, usize>,
    nodes: Vec<&'a str>,
}

impl<'a> Row<'a> {
    fn of(group: Option<&'a Group>, places: &'a [Arc<Place>]) -> Self {
        let mut health = BTreeMap::new();
        places
            .iter()
            .for_each(|place| *health.entry(place.health()).or_default() += 1);
        Self {
            profile: group.map(|group| group.label.as_str()),
            facts: group.map(|group| &*group.profile),
            sources: group
                .iter()
                .flat_map(|group| &group.sources)
                .copied()
                .collect(),
            nodes: places.iter().map(|place| place.name.as_str()).collect(),
            health,
        }
    }

    fn cells(&self) -> Vec<String> {
        let fact = |of: fn(&Profile) -> Option<String>| self.facts.and_then(of).unwrap_or_default();
        vec![
            self.profile.unwrap_or("(not probed)").to_owned(),
            self.nodes.len().to_string(),
            fact(|it| Some(output::commas(&it.node.gpus))),
            fact(|it| Some(it.node.driver.to_string())),
            fact(|it| it.labels().remove(names::CUDA)),
            output::commas(
                self.health
                    .iter()
                    .map(|(health, count)| format!("{count} {}", health.as_str())),
            ),
            output::commas(self.sources.iter().map(|source| format!("{source:?}"))),
            fact(|it| Some(it.architecture.clone())),
            fact(|it| Some(it.node.ptx?.to_string())),
            output::commas(&self.nodes),
        ]
    }
}

pub(crate) async fn run(arguments: Arguments, flags: &ClusterFlags) -> anyhow::Result<Answer> {
    let nodes = match &arguments.fleet {
        Some(file) => Manifest::read(file)?.nodes()?,
        None => flags
            .connect()
            .await?
            .nodes(arguments.selector.as_deref())
            .await?
            .context("nothing is left to show")?,
    };
    let fleet = Fleet::of_nodes(&nodes, None);
    let mut rows: Vec<Row> = fleet
        .groups
        .iter()
        .map(|group| Row::of(Some(group), &group.places))
        .collect();
    rows.extend((!fleet.unprobed.is_empty()).then(|| Row::of(None, &fleet.unprobed)));
    arguments.output.answer(
        &json!({ "schemaVersion": SCHEMA_VERSION, "profiles": rows }),
        || {
            let columns = "PROFILE,NODES,GPU,DRIVER,CUDA,HEALTH,SOURCE,+ARCH,+PTX,+NAMES";
            arguments.output.listing(
                columns,
                rows.iter().map(Row::cells),
                "No GPU nodes were found",
            )
        },
    )
}
