//! `matrix`: images against profiles.

mod causes;
mod grid;
mod heading;
mod outcome;
mod page;
mod row;
mod terminal;

use crate::{
    catalog::Catalog,
    claims::Claims,
    cluster::{Cluster, ClusterFlags, Scope},
    help::FLEET_HELP,
    images::{ImageFlags, Images},
    inventory::Inventory,
    judging::{Judges, Reading},
    output::{Answer, Format, Output, SCHEMA_VERSION},
    workloads::{Name, Workloads},
};
use cudafit_compat::Container;
use grid::Grid;
use k8s_openapi::jiff::Timestamp;
use row::Row;
use serde_json::json;
use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

/// Show images against the kinds of node, as a table or a web page
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubectl cudafit matrix -A
  kubectl cudafit matrix ghcr.io/team/trainer:v3 ghcr.io/team/trainer:v4 --fleet fleet.json
  kubectl cudafit matrix -A -o html > matrix.html

Each image is judged as it starts by itself. The exit status does not depend on the verdicts.")]
pub(crate) struct Arguments {
    /// Any that inspect takes. Without one, the images of the GPU workloads
    #[arg(value_name = "SOURCE")]
    sources: Vec<String>,
    #[command(flatten)]
    scope: Scope,
    #[arg(long, value_name = "FILE", help = FLEET_HELP)]
    fleet: Option<PathBuf>,
    /// The output format
    #[arg(short, long, default_value = "text", value_parser = ["text", "wide", "json", "yaml", "html"])]
    output: String,
    #[command(flatten)]
    images: ImageFlags,
}

pub(crate) async fn run(arguments: Arguments, flags: &ClusterFlags) -> anyhow::Result<Answer> {
    let images = arguments.images.open()?;
    let (mut inventory, cluster) =
        Inventory::saved_or_live(arguments.fleet.as_deref(), flags, None).await?;
    let knows_any_gpu = inventory.knows_any_gpu()?;
    let groups = &mut inventory.fleet.groups;
    groups.sort_by_key(|group| {
        (
            group.profile.node.gpus.first().map(|gpu| gpu.capability),
            group.profile.node.driver,
        )
    });

    let rows = if arguments.sources.is_empty() {
        let cluster = match cluster {
            Some(cluster) => cluster,
            None => flags.connect().await?,
        };
        rows_of_workloads(&arguments.scope, &images, &cluster, &inventory).await?
    } else {
        rows_of_sources(&arguments.sources, &images, cluster.as_ref(), &inventory).await?
    };
    let grid = Grid::of(&inventory.fleet, &rows);
    let answer = match <Format as clap::ValueEnum>::from_str(&arguments.output, false) {
        Ok(format) => {
            let data = json!({ "schemaVersion": SCHEMA_VERSION, "images": rows });
            Output { format }.answer(&data, || terminal::render(&grid, format == Format::Wide))?
        }
        Err(_) => Answer::of(page::render(&grid, Timestamp::now())),
    };
    Ok(answer.with_outcome(false, knows_any_gpu))
}

async fn rows_of_sources<'a>(
    sources: &[String],
    images: &Images,
    cluster: Option<&Cluster>,
    inventory: &'a Inventory,
) -> anyhow::Result<Vec<Row<'a>>> {
    let catalog = Catalog::new(images, cluster, inventory);
    let mut rows = Vec::new();
    for source in sources {
        let judge = catalog
            .judge_of_source(source, None, &Container::default())
            .await?;
        rows.push(Row::judged(source, &judge, &inventory.fleet));
    }
    Ok(rows)
}

async fn rows_of_workloads<'a>(
    scope: &Scope,
    images: &Images,
    cluster: &Cluster,
    inventory: &'a Inventory,
) -> anyhow::Result<Vec<Row<'a>>> {
    let namespace = cluster.namespace_in(scope);
    let workloads = Workloads::read(
        cluster,
        namespace,
        scope.selector.as_deref(),
        &inventory.rules.policy,
    )
    .await?;
    let mut requests = Vec::new();
    for (name, workload) in &workloads.all {
        requests.extend(
            workload
                .templates
                .iter()
                .map(|template| (name.namespace.as_str(), &template.request)),
        );
    }
    let catalog = Catalog::new(images, Some(cluster), inventory);
    let judges = Judges::read(&catalog, requests.iter().copied(), Claims::default()).await?;

    let mut rows = Vec::new();
    for (image, users) in users_by_image(&workloads) {
        let row = match judges.image(namespace, image) {
            Reading::NoGpu => continue,
            Reading::Failed(error) => Row::unread(image, error),
            Reading::Done(judge) => Row::judged(image, &judge, &inventory.fleet),
        };
        rows.push(row.used_by(users));
    }
    Ok(rows)
}

fn users_by_image(workloads: &Workloads) -> BTreeMap<&str, BTreeSet<Name>> {
    let mut users: BTreeMap<&str, BTreeSet<Name>> = BTreeMap::new();
    for (name, workload) in &workloads.all {
        for template in &workload.templates {
            for container in &template.request.containers {
                users
                    .entry(&container.image)
                    .or_default()
                    .insert(name.clone());
            }
        }
    }
    users
}
