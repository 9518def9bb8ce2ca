//! `check`: does this image run on that GPU and driver, or on these nodes?

use super::check_files::Templates;
use crate::{
    cli::{FLEET_HELP, SOURCE_HELP},
    cluster::{Cluster, ClusterFlags},
    images::{ImageFlags, Images, pair},
    judging::{OnProfile, rank},
    output::{self, Answer, Output, SCHEMA_VERSION},
};
use anyhow::bail;
use cudafit_cluster::{FactSource, Fleet, Place, Profile};
use cudafit_compat::{
    Container, DriverVersion, Finding, Gpu, Judge, Judgement, Node, RuntimeMode, Verdict,
};
use cudafit_text as text;
use serde::Serialize;
use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

/// Judge an image or manifests on one GPU and driver, or on every kind of node in a cluster
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubectl cudafit check vllm/vllm-openai:v0.11.2 --gpu H100 --driver 550.144.03
  kubectl cudafit check dir:./rootfs --gpu sm_86 --driver 535 --env LD_LIBRARY_PATH=/opt/conda/lib
  kubectl cudafit check ghcr.io/team/trainer:v3 -- python -m trainer
  kubectl get nodes -o json > fleet.json && kubectl cudafit check report:trainer.json --fleet fleet.json
  helm template ./chart | kubectl cudafit check -f - --fleet fleet.json

Exit status: 0 compatible or degraded, 1 incompatible, 2 usage or I/O error, 3 unknown.
Against nodes, the verdict is the best that any of them gets. Of manifests, it is the worst template's.")]
pub(crate) struct Arguments {
    #[arg(help = SOURCE_HELP, required_unless_present = "filename", default_value = "", hide_default_value = true)]
    source: String,
    /// Judge the pod templates in these manifests; - is standard input
    #[arg(short, long, value_name = "FILE|DIR", conflicts_with_all = ["source", "env", "uses", "command"])]
    filename: Vec<PathBuf>,
    /// Also read the directories below those of -f
    #[arg(short = 'R', long, requires = "filename")]
    recursive: bool,
    #[arg(long, value_name = "FILE", help = FLEET_HELP)]
    fleet: Option<PathBuf>,
    /// A compute capability (8.6, sm_86) or a model name. Without it, the cluster's nodes are used
    #[arg(long, requires = "driver", conflicts_with = "fleet")]
    gpu: Option<Gpu>,
    /// A driver branch (535) or version (535.104.05)
    #[arg(long, requires = "gpu", value_name = "VERSION")]
    driver: Option<DriverVersion>,
    /// Set a variable in the container
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair)]
    env: Vec<(String, String)>,
    /// The mode of the NVIDIA container runtime. Without it, only what fails in both is an error
    #[arg(long, value_name = "legacy|cdi")]
    runtime: Option<RuntimeMode>,
    /// Take this package as the one that the workload runs
    #[arg(long, value_name = "PACKAGE", value_delimiter = ',')]
    uses: Vec<String>,
    /// The container's command, in place of the image's
    #[arg(last = true)]
    command: Vec<String>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    images: ImageFlags,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Checked<'a> {
    schema_version: u32,
    source: &'a str,
    verdict: Verdict,
    findings: &'a [Finding],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    profiles: &'a [OnProfile<'a>],
}

impl Arguments {
    fn node(&self) -> Option<Node> {
        let mut node = Node::new(self.gpu.clone()?, self.driver?);
        node.runtime = self.runtime;
        Some(node)
    }

    async fn fleet(&self, flags: &ClusterFlags) -> anyhow::Result<(Fleet, Option<Cluster>)> {
        if let Some(node) = self.node() {
            let profile = Profile {
                architecture: self
                    .images
                    .platform
                    .clone()
                    .unwrap_or_else(|| "amd64".to_owned()),
                node,
            };
            let place = Place {
                name: "imagined".to_owned(),
                ..Place::of(&Default::default())
            };
            return Ok((
                Fleet::new(
                    [(
                        Arc::new(place),
                        Some((Arc::new(profile), FactSource::Declared)),
                    )],
                    true,
                ),
                None,
            ));
        }
        let (fleet, cluster) = flags.fleet(self.fleet.as_deref(), self.runtime).await?;
        if fleet.groups.is_empty() {
            bail!(
                "no node has labels from cudafit or GPU Feature Discovery; give --gpu and --driver"
            );
        }
        Ok((fleet, cluster))
    }
}

pub(crate) async fn run(arguments: Arguments, flags: &ClusterFlags) -> anyhow::Result<Answer> {
    let images = arguments.images.open()?;
    if !arguments.filename.is_empty() {
        let (fleet, cluster) = arguments.fleet(flags).await?;
        let namespace = cluster
            .as_ref()
            .map(|it| &*it.namespace)
            .or(flags.namespace.as_deref())
            .unwrap_or("default");
        let templates = Templates::read(&arguments.filename, arguments.recursive, namespace)?;
        return templates
            .check(
                &images,
                cluster.as_ref(),
                (&fleet, arguments.gpu.is_some()),
                &arguments.output,
            )
            .await;
    }
    let mut container = Container::default();
    container.env = arguments
        .env
        .iter()
        .map(|(name, value)| (name.clone(), Some(value.clone())))
        .collect();
    (container.command, container.uses) = (arguments.command.clone(), arguments.uses.clone());
    let Some(node) = arguments.node() else {
        let (fleet, cluster) = arguments.fleet(flags).await?;
        return on_fleet(&arguments, &images, &container, &fleet, cluster.as_ref()).await;
    };
    let place = format!("{} with driver {}", node.gpus[0], node.driver);
    let report = images
        .scan(&arguments.source, arguments.images.platform.as_deref())
        .await?;
    let judgement = Judge::new(&report, &container).on(&node);
    answer(&arguments, &judgement, &[], || {
        output::section(&arguments.source, &place, &judgement)
    })
}

async fn on_fleet(
    arguments: &Arguments,
    images: &Images,
    container: &Container,
    fleet: &Fleet,
    cluster: Option<&Cluster>,
) -> anyhow::Result<Answer> {
    let mut judges: BTreeMap<&str, Option<Judge>> = BTreeMap::new();
    let mut profiles = Vec::new();
    let mut skipped = Vec::new();
    for group in &fleet.groups {
        let architecture = group.profile.architecture.as_str();
        if !judges.contains_key(architecture) {
            let is_wanted = arguments
                .images
                .platform
                .as_deref()
                .is_none_or(|only| only == architecture);
            let report = if is_wanted {
                images
                    .scan_if_built_for(&arguments.source, architecture, cluster)
                    .await?
            } else {
                None
            };
            judges.insert(
                architecture,
                report.map(|report| Judge::new(&report, container)),
            );
        }

        match &judges[architecture] {
            Some(judge) => profiles.push(OnProfile::new(
                group,
                String::new(),
                judge.on(&group.profile.node),
            )),
            None => skipped.push(format!(
                "Not judged on {} with {}: it has no {architecture} build\n",
                text::count(group.places.len(), "node"),
                group.profile
            )),
        }
    }
    profiles.sort_by_key(|profile| rank(profile.judgement.verdict));
    let Some(mut best) = profiles.first().map(|profile| profile.judgement.clone()) else {
        bail!(
            "{} is not built for the processor of any GPU node",
            arguments.source
        );
    };
    if !fleet.unprobed.is_empty() {
        skipped.push(format!(
            "Not judged on {} whose GPU or driver is not known\n",
            text::count(fleet.unprobed.len(), "node")
        ));
        if best.verdict == Verdict::Incompatible {
            best = Judgement::unknown();
        }
    }
    answer(arguments, &best, &profiles, || {
        profiles
            .iter()
            .map(|profile| profile.describe(&arguments.source))
            .chain(skipped)
            .collect()
    })
}

fn answer(
    arguments: &Arguments,
    judgement: &Judgement,
    profiles: &[OnProfile],
    as_text: impl FnOnce() -> String,
) -> anyhow::Result<Answer> {
    let checked = Checked {
        schema_version: SCHEMA_VERSION,
        source: &arguments.source,
        verdict: judgement.verdict,
        findings: &judgement.findings,
        profiles,
    };
    Ok(arguments
        .output
        .answer(&checked, as_text)?
        .with_verdict(judgement.verdict))
}
