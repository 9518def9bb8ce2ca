//! `matrix`: images against profiles.

mod page;

use crate::{
    cluster::{ClusterFlags, Scope},
    images::ImageFlags,
    judging::{Judges, OnProfile},
    output::{self, Answer, Format, Output, SCHEMA_VERSION},
    workloads::Workloads,
};
use cudafit_cluster::{Fleet, Policy, Subject};
use cudafit_compat::{Container, Severity};
use cudafit_text as text;
use serde::Serialize;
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
    #[arg(long, value_name = "FILE", help = crate::cli::FLEET_HELP)]
    fleet: Option<PathBuf>,
    /// The output format
    #[arg(short, long, default_value = "text", value_parser = ["text", "wide", "json", "yaml", "html"])]
    output: String,
    #[command(flatten)]
    images: ImageFlags,
}

#[derive(Serialize)]
struct Row<'a> {
    image: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    /// Those of a processor that it is not built for are left out.
    profiles: Vec<OnProfile<'a>>,
}

impl<'a> Row<'a> {
    fn new(image: &str, subject: Result<&Subject, &str>, fleet: &'a Fleet) -> Self {
        let cell = |group: &'a cudafit_cluster::Group| {
            Some(OnProfile::new(
                group,
                String::new(),
                subject.ok()?.on(&group.profile)?,
            ))
        };
        Self {
            image: image.to_owned(),
            error: subject.err().map(str::to_owned),
            profiles: fleet.groups.iter().filter_map(cell).collect(),
        }
    }

    fn on(&self, profile: &str) -> Option<&OnProfile<'a>> {
        self.profiles.iter().find(|cell| cell.profile == profile)
    }
}

pub(crate) async fn run(arguments: Arguments, flags: &ClusterFlags) -> anyhow::Result<Answer> {
    let (images, (mut fleet, cluster)) = (
        arguments.images.open()?,
        flags.fleet(arguments.fleet.as_deref(), None).await?,
    );
    anyhow::ensure!(
        !fleet.groups.is_empty(),
        "no node has labels from cudafit or GPU Feature Discovery"
    );
    fleet.groups.sort_by_key(|group| {
        (
            group.profile.node.gpus.first().map(|gpu| gpu.capability),
            group.profile.node.driver,
        )
    });
    let mut rows = Vec::new();
    for source in &arguments.sources {
        let mut builds = BTreeMap::new();
        for architecture in BTreeSet::from_iter(
            fleet
                .groups
                .iter()
                .map(|group| group.profile.architecture.as_str()),
        ) {
            builds.extend(
                images
                    .scan_if_built_for(source, architecture, cluster.as_ref())
                    .await?
                    .map(|report| (architecture, report)),
            );
        }
        let builds = builds
            .iter()
            .map(|(architecture, report)| (*architecture, Some(report)));
        rows.push(Row::new(
            source,
            Ok(&Subject::new(
                builds,
                &Container::default(),
                &Policy::default(),
            )),
            &fleet,
        ));
    }
    if arguments.sources.is_empty() {
        let cluster = if let Some(cluster) = cluster {
            cluster
        } else {
            flags.connect().await?
        };
        let workloads = Workloads::read(
            &cluster,
            cluster.namespace_in(&arguments.scope),
            arguments.scope.selector.as_deref(),
        )
        .await?;
        let demands = || {
            workloads.all.iter().flat_map(|(name, it)| {
                it.demands
                    .iter()
                    .map(|demand| (&*name.namespace, &**demand))
            })
        };
        let mut judges = Judges::default();
        judges
            .read(demands(), &images, Some(&cluster), &fleet)
            .await?;
        for image in BTreeSet::from_iter(
            demands()
                .flat_map(|(_, demand)| &demand.containers)
                .map(|it| &it.image),
        ) {
            rows.extend(
                judges
                    .subject(image, &Container::default())
                    .map(|it| Row::new(image, it.as_deref().map_err(|error| *error), &fleet)),
            );
        }
    }
    let Ok(format) = <Format as clap::ValueEnum>::from_str(&arguments.output, false) else {
        return Ok(Answer::of(page::render(&fleet, &rows)));
    };
    Output { format }.answer(
        &json!({ "schemaVersion": SCHEMA_VERSION, "images": rows }),
        || table(&fleet, &rows, format == Format::Wide),
    )
}

fn table(fleet: &Fleet, rows: &[Row], is_wide: bool) -> String {
    let heading = |first: &str, of: fn(&cudafit_cluster::Group) -> String| {
        [first.to_owned()]
            .into_iter()
            .chain(fleet.groups.iter().map(of))
            .collect()
    };
    let mut lines: Vec<Vec<String>> = vec![
        heading("", |group| {
            output::commas(
                group
                    .profile
                    .node
                    .gpus
                    .iter()
                    .map(|gpu| gpu.to_string().replace("NVIDIA ", "")),
            )
        }),
        heading("IMAGE", |group| {
            format!(
                "{}, {}",
                group.profile.node.driver,
                text::count(group.places.len(), "node")
            )
        }),
    ];
    lines.extend(rows.iter().map(|row| {
        let cells = fleet.groups.iter().map(|group| {
            match row.on(&group.label).map(|cell| &cell.judgement) {
                Some(judgement) => {
                    let first = judgement
                        .findings
                        .first()
                        .filter(|finding| is_wide && finding.severity > Severity::Note);
                    format!(
                        "{}{}",
                        judgement.verdict,
                        first
                            .map(|finding| format!(" {}", finding.code))
                            .unwrap_or_default()
                    )
                }
                None => if row.error.is_some() {
                    "not read"
                } else {
                    "no build"
                }
                .to_owned(),
            }
        });
        [row.image.clone()].into_iter().chain(cells).collect()
    }));
    output::table("", &lines)
}
