//! `check`: does this image run on that GPU and driver, or on these nodes?

use crate::{
    cli::SOURCE_HELP,
    cluster::ClusterFlags,
    images::{ImageFlags, Images, pair},
    output::{self, Answer, Output, SCHEMA_VERSION},
};
use anyhow::bail;
use cudafit_cluster::{Fleet, Profile};
use cudafit_compat::{Container, DriverVersion, Finding, Gpu, Judge, Judgement, Node, RuntimeMode, Verdict, text};
use serde::Serialize;
use std::collections::BTreeMap;

/// Judge an image on one GPU and driver, or on every kind of node in a cluster
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubectl cudafit check vllm/vllm-openai:v0.11.2 --gpu H100 --driver 550.144.03
  kubectl cudafit check dir:./rootfs --gpu sm_86 --driver 535 --env LD_LIBRARY_PATH=/opt/conda/lib
  kubectl cudafit check ghcr.io/team/trainer:v3 -- python -m trainer
  kubectl get nodes -o json > fleet.json && kubectl cudafit check report:trainer.json --fleet fleet.json

Exit status: 0 compatible or degraded, 1 incompatible, 2 usage or I/O error, 3 unknown.
Against nodes, the verdict is the best that any of them gets.")]
pub(crate) struct Arguments {
    #[arg(help = SOURCE_HELP)]
    source: String,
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
    #[command(flatten)]
    cluster: ClusterFlags,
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

#[derive(Serialize)]
struct OnProfile<'a> {
    profile: &'a str,
    #[serde(flatten)]
    facts: &'a Profile,
    nodes: Vec<&'a str>,
    #[serde(flatten)]
    judgement: Judgement,
}

pub(crate) async fn run(arguments: Arguments) -> anyhow::Result<Answer> {
    let mut container = Container::default();
    container.env = arguments.env.iter().map(|(name, value)| (name.clone(), Some(value.clone()))).collect();
    (container.command, container.uses) = (arguments.command.clone(), arguments.uses.clone());
    let images = arguments.images.open()?;
    let Some((gpu, driver)) = arguments.gpu.clone().zip(arguments.driver) else {
        let fleet = Fleet::of_nodes(&arguments.cluster.nodes().await?, arguments.runtime);
        return on_fleet(&arguments, &images, &container, &fleet).await;
    };

    let place = format!("{gpu} with driver {driver}");
    let mut node = Node::new(gpu, driver);
    node.runtime = arguments.runtime;
    let report = images.scan(&arguments.source, arguments.images.platform.as_deref()).await?;
    let judgement = Judge::new(&report, &container).on(&node);
    answer(&arguments, &judgement, &[], || section(&arguments.source, &place, &judgement))
}

async fn on_fleet(
    arguments: &Arguments,
    images: &Images,
    container: &Container,
    fleet: &Fleet,
) -> anyhow::Result<Answer> {
    if fleet.groups.is_empty() {
        bail!("no node has labels from cudafit or GPU Feature Discovery; give --gpu and --driver");
    }
    let mut judges: BTreeMap<&str, Option<Judge>> = BTreeMap::new();
    let mut profiles = Vec::new();
    let mut skipped = Vec::new();
    for group in &fleet.groups {
        let architecture = group.profile.architecture.as_str();
        if !judges.contains_key(architecture) {
            let is_wanted = arguments.images.platform.as_deref().is_none_or(|only| only == architecture);
            let report =
                if is_wanted { images.scan_if_built_for(&arguments.source, architecture).await? } else { None };
            judges.insert(architecture, report.map(|report| Judge::new(&report, container)));
        }
        let nodes: Vec<&str> = group.places.iter().map(|place| place.name.as_str()).collect();
        match &judges[architecture] {
            Some(judge) => profiles.push(OnProfile {
                profile: &group.label,
                facts: &group.profile,
                nodes,
                judgement: judge.on(&group.profile.node),
            }),
            None => skipped.push(format!(
                "Not judged on {} with {}: it has no {architecture} build\n",
                text::count(nodes.len(), "node"),
                group.profile
            )),
        }
    }
    let rank = |verdict| {
        [Verdict::Compatible, Verdict::Degraded, Verdict::Unknown, Verdict::Incompatible]
            .iter()
            .position(|v| *v == verdict)
    };
    profiles.sort_by_key(|profile| rank(profile.judgement.verdict));
    let Some(mut best) = profiles.first().map(|profile| profile.judgement.clone()) else {
        bail!("{} is not built for the processor of any GPU node", arguments.source);
    };
    if !fleet.unprobed.is_empty() {
        skipped.push(format!(
            "Not judged on {} whose GPU or driver is not known\n",
            text::count(fleet.unprobed.len(), "node")
        ));
        if best.verdict == Verdict::Incompatible {
            best = Judgement::new(Vec::new(), Verdict::Unknown);
        }
    }
    answer(arguments, &best, &profiles, || {
        let place =
            |profile: &OnProfile| format!("{} with {}", text::count(profile.nodes.len(), "node"), profile.facts);
        profiles
            .iter()
            .map(|profile| section(&arguments.source, &place(profile), &profile.judgement))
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
    Ok(arguments.output.answer(&checked, as_text)?.with_verdict(judgement.verdict))
}

fn section(source: &str, place: &str, judgement: &Judgement) -> String {
    let phrase = match judgement.verdict {
        Verdict::Compatible => "runs on",
        Verdict::Degraded => "runs, with warnings, on",
        Verdict::Incompatible => "cannot run on",
        Verdict::Unknown => "cannot be judged on",
    };
    let heading = format!("{source}: {phrase} {place}: {}", judgement.verdict);
    format!("{}\n{}", text::printable(&heading), output::findings(&judgement.findings))
}
