//! `check`: does this image run on that GPU and driver, or on these nodes?

mod templates;

use crate::{
    catalog::Catalog,
    cluster::{Cluster, ClusterFlags},
    help::{FLEET_HELP, SOURCE_HELP},
    images::{ImageFlags, Images, pair},
    inventory::Inventory,
    output::{self, Answer, Output, SCHEMA_VERSION},
    prospects::{OnProfile, Prospects},
    why::Why,
};
use anyhow::{Context, ensure};
use cudafit_cluster::{
    fleet::{Fleet, PlaceCount, Profile},
    names,
    placement::{JudgedContainer, JudgedPod},
    pod::Selector,
};
use cudafit_compat::{Container, DriverVersion, Finding, Gpu, Judge, Node, RuntimeMode, Verdict};
use cudafit_text as text;
use serde::Serialize;
use std::{path::PathBuf, sync::Arc};
use templates::Templates;

/// Judge an image or manifests on one GPU and driver, or on every kind of node in a cluster
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubectl cudafit check vllm/vllm-openai:v0.11.2 --gpu H100 --driver 550.144.03
  kubectl cudafit check dir:./rootfs --gpu sm_86 --driver 535 --env LD_LIBRARY_PATH=/opt/conda/lib
  kubectl cudafit check ghcr.io/team/trainer:v3 --why -- python -m trainer
  kubectl get nodes -o json > fleet.json && kubectl cudafit check report:trainer.json --fleet fleet.json
  helm template ./chart | kubectl cudafit check -f - --fleet fleet.json

Exit status: 0 compatible or degraded, 1 incompatible, 2 usage or I/O error, 3 unknown.
Against nodes, the verdict is the best that any of them gets. Of manifests, it is the worst template's.
Against a cluster, the operator's settings and pools apply.")]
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
    /// The mode of the NVIDIA container runtime. Without it, only what fails in every mode is an error
    #[arg(long, value_name = "legacy|cdi|none")]
    runtime: Option<RuntimeMode>,
    /// Take this package as the one that the workload runs
    #[arg(long, value_name = "PACKAGE", value_delimiter = ',')]
    uses: Vec<String>,
    /// The container's command, in place of the image's
    #[arg(last = true)]
    command: Vec<String>,
    #[command(flatten)]
    why: Why,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    advice: Option<&'a str>,
}

impl Arguments {
    fn node(&self) -> Option<Node> {
        let mut node = Node::new(self.gpu.clone()?, self.driver?);
        node.runtime = self.runtime;
        Some(node)
    }

    fn start(&self) -> Container {
        let mut start = Container::default();
        start.env = self
            .env
            .iter()
            .map(|(name, value)| (name.clone(), Some(value.clone())))
            .collect();
        start.command = self.command.clone();
        start.uses = self.uses.clone();
        start
    }

    async fn inventory(
        &self,
        flags: &ClusterFlags,
    ) -> anyhow::Result<(Inventory, Option<Cluster>)> {
        if let Some(node) = self.node() {
            let architecture = self
                .images
                .platform
                .as_deref()
                .unwrap_or(names::DEFAULT_ARCHITECTURE);
            return Ok((Inventory::imagined(Profile::of(architecture, node)), None));
        }
        let (inventory, cluster) =
            Inventory::saved_or_live(self.fleet.as_deref(), flags, self.runtime).await?;
        inventory
            .knows_any_gpu()
            .context("give --gpu and --driver")?;
        Ok((inventory, cluster))
    }
}

pub(crate) async fn run(arguments: Arguments, flags: &ClusterFlags) -> anyhow::Result<Answer> {
    let images = arguments.images.open()?;
    if let Some(node) = arguments.node()
        && arguments.filename.is_empty()
    {
        return on_node(&arguments, &images, &node).await;
    }
    let (mut inventory, cluster) = arguments.inventory(flags).await?;
    if arguments.filename.is_empty() {
        let catalog = Catalog::new(&images, cluster.as_ref(), &inventory);
        return on_fleet(&arguments, &catalog, &inventory).await;
    }
    let namespace = match &cluster {
        Some(cluster) => &cluster.namespace,
        None => flags.namespace.as_deref().unwrap_or("default"),
    };
    let mut templates = Templates::read(
        &arguments.filename,
        arguments.recursive,
        namespace,
        &inventory.rules.policy,
    )?;
    if arguments.gpu.is_some() {
        templates.forget_selectors();
    }
    inventory.fleet.classes.0.append(&mut templates.classes.0);
    let catalog = Catalog::new(&images, cluster.as_ref(), &inventory);
    templates
        .check(&catalog, &arguments.output, arguments.why)
        .await
}

async fn on_node(arguments: &Arguments, images: &Images, node: &Node) -> anyhow::Result<Answer> {
    let report = images
        .scan(&arguments.source, arguments.images.platform.as_deref())
        .await?;
    let judge = Judge::new(&report, &arguments.start());
    let judgement = judge.on(node);
    let checked = Checked {
        schema_version: SCHEMA_VERSION,
        source: &arguments.source,
        verdict: judgement.verdict,
        findings: &judgement.findings,
        profiles: &[],
        advice: None,
    };
    let place = format!("{} with driver {}", node.gpus[0], node.driver);
    let answer = arguments.output.answer(&checked, || {
        output::section(&arguments.source, &place, &judgement)
            + &arguments.why.describe(&[&judgement], &[judge.grounds()])
    })?;
    Ok(answer.with_verdict(judgement.verdict))
}

async fn on_fleet(
    arguments: &Arguments,
    catalog: &Catalog<'_>,
    inventory: &Inventory,
) -> anyhow::Result<Answer> {
    let source = &arguments.source;
    let platform = arguments.images.platform.as_deref();
    let image = Arc::new(
        catalog
            .judge_of_source(source, platform, &arguments.start())
            .await?,
    );
    let grounds = image.grounds();
    let container = JudgedContainer {
        name: String::new(),
        digest: None,
        image,
        claims: Vec::new(),
    };
    let anywhere = Selector::default();
    let judged = JudgedPod::new(vec![container], &anywhere, &inventory.fleet);
    let prospects = Prospects::in_fleet(&judged, &anywhere, &inventory.fleet);
    ensure!(
        !prospects.profiles.is_empty() || inventory.fleet.groups.is_empty(),
        "{source} is not built for the processor of any GPU node"
    );

    let checked = Checked {
        schema_version: SCHEMA_VERSION,
        source,
        verdict: prospects.verdict,
        findings: prospects.findings(),
        profiles: &prospects.profiles,
        advice: prospects.advice.as_deref(),
    };
    let answer = arguments.output.answer(&checked, || {
        let sections: String = prospects
            .profiles
            .iter()
            .map(|profile| profile.describe(source))
            .collect();
        let why = arguments.why.describe(&prospects.judgements(), &[grounds]);
        let advice = output::lines(&prospects.advice);
        sections + &not_judged(&prospects, &inventory.fleet) + &prospects.caveat() + &advice + &why
    })?;
    Ok(answer.with_verdict(prospects.verdict))
}

fn not_judged(prospects: &Prospects, fleet: &Fleet) -> String {
    let mut lines = Vec::new();
    for group in &fleet.groups {
        if prospects
            .profiles
            .iter()
            .all(|judged| judged.profile != group.label)
        {
            let places = PlaceCount::of(&group.places);
            let profile = &group.profile;
            lines.push(format!(
                "Not judged on {places} with {profile}: it has no {} build",
                profile.architecture
            ));
        }
    }
    if !fleet.unprobed.is_empty() {
        let nodes = text::count(fleet.unprobed.len(), "node");
        lines.push(format!("Not judged on {nodes} whose GPU is not known"));
    }
    output::lines(lines)
}
