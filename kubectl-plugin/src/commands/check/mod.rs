//! `check`: does this image run on that GPU and driver, or on these nodes?

mod gate;
mod image;
mod result;
mod templates;

use crate::{
    catalog::Catalog,
    cluster::{Cluster, ClusterFlags},
    formats::ReportOutput,
    help::{FLEET_HELP, SOURCE_HELP},
    images::ImageFlags,
    inventory::Inventory,
    output::Answer,
    templates::ManifestFlags,
    values,
    why::Why,
};
use anyhow::{Context, ensure};
use cudafit_cluster::{fleet::Profile, names, pod::LabelSelector};
use cudafit_compat::{Code, Container, DriverVersion, Gpu, Node, RuntimeMode};
use gate::{FailOn, Gate, Require};
use std::path::PathBuf;

/// Judge an image or manifests on one GPU and driver, or on every kind of node in a cluster
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubectl cudafit check vllm/vllm-openai:v0.11.2 --gpu H100 --driver 550.144.03
  kubectl cudafit check dir:./rootfs --gpu sm_86 --driver 535 --env LD_LIBRARY_PATH=/opt/conda/lib
  kubectl cudafit check ghcr.io/team/trainer:v3 --why -- python -m trainer
  kubectl cudafit check ghcr.io/team/trainer:v3 --fleet pools.yaml --require all --fail-on likely
  kubectl cudafit check -f deploy/ --fleet fleet.yaml --image ghcr.io/team/trainer=docker-archive:new.tar -o sarif
  helm template ./chart | kubectl cudafit check -f - --fleet fleet.yaml

Exit status: 0 if it passes, 1 if it fails, 2 for a usage or I/O error, 3 if it could not be judged.
Of manifests, the worst template decides. With a cluster or a saved Fleet, the operator's settings and pools apply.")]
pub(crate) struct Arguments {
    #[arg(help = SOURCE_HELP, required_unless_present = "filename", conflicts_with = "filename", default_value = "", hide_default_value = true)]
    source: String,
    #[command(flatten)]
    manifests: ManifestFlags,
    #[arg(long, value_name = "FILE", help = FLEET_HELP)]
    fleet: Option<PathBuf>,
    /// Take only the nodes and pools with these labels
    #[arg(short = 'l', long, value_name = "SELECTOR", conflicts_with = "gpu")]
    selector: Option<LabelSelector>,
    /// A compute capability (8.6, sm_86) or a model name; it can be repeated. Without it, the cluster's nodes are used
    #[arg(long, requires = "driver", conflicts_with = "fleet")]
    gpu: Vec<Gpu>,
    /// A driver branch (535) or version (535.104.05)
    #[arg(long, requires = "gpu", value_name = "VERSION", value_parser = values::driver)]
    driver: Option<DriverVersion>,
    /// Whether one of the nodes that it selects has to pass, or all of them [default: any, but all for several --gpu]
    #[arg(long, value_enum)]
    require: Option<Require>,
    /// The mildest outcome that fails
    #[arg(long, value_enum, default_value_t)]
    fail_on: FailOn,
    /// Leave out the findings with this code
    #[arg(long, value_name = "CODE", value_delimiter = ',')]
    ignore: Vec<Code>,
    /// Set a variable in the container
    #[arg(long, value_name = "NAME=VALUE", value_parser = values::pair, conflicts_with = "filename")]
    env: Vec<(String, String)>,
    /// The mode of the NVIDIA container runtime. Without it, a finding is an error only if it holds in every mode
    #[arg(long, value_name = "legacy|cdi|none")]
    runtime: Option<RuntimeMode>,
    /// Take this package as the one that the workload runs
    #[arg(
        long,
        value_name = "PACKAGE",
        value_delimiter = ',',
        conflicts_with = "filename"
    )]
    uses: Vec<String>,
    /// The container's command, in place of the image's
    #[arg(last = true, conflicts_with = "filename")]
    command: Vec<String>,
    #[command(flatten)]
    why: Why,
    #[command(flatten)]
    output: ReportOutput,
    #[command(flatten)]
    images: ImageFlags,
}

impl Arguments {
    /// One for each `--gpu`.
    fn nodes(&self) -> Vec<Node> {
        let mut nodes = Vec::new();
        for gpu in &self.gpu {
            let mut node = Node::new(gpu.clone(), self.driver.unwrap_or(DriverVersion::unknown()));
            node.runtime = self.runtime;
            nodes.push(node);
        }
        nodes
    }

    fn gate(&self) -> Gate {
        let usual = if self.gpu.len() > 1 {
            Require::All
        } else {
            Require::Any
        };
        Gate {
            require: self.require.unwrap_or(usual),
            fail_on: self.fail_on,
        }
    }

    /// Otherwise what the operator would do does not follow from the answer.
    fn asks_as_the_operator_would(&self) -> bool {
        self.selector.is_none() && self.ignore.is_empty()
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
        start.ignore.extend(&self.ignore);
        start
    }

    async fn inventory(
        &self,
        flags: &ClusterFlags,
    ) -> anyhow::Result<(Inventory, Option<Cluster>)> {
        if !self.gpu.is_empty() {
            let platform = self.images.platform.as_deref();
            let architecture = platform.unwrap_or(names::DEFAULT_ARCHITECTURE);
            let profiles = self
                .nodes()
                .into_iter()
                .map(|node| Profile::of(architecture, node));
            return Ok((Inventory::imagined(profiles), None));
        }
        let (mut inventory, cluster) =
            Inventory::saved_or_live(self.fleet.as_deref(), flags, self.runtime).await?;
        if let Some(selector) = &self.selector
            && !inventory.is_hidden()
        {
            inventory.narrow(selector)?;
            let has_places = inventory.fleet.places().next().is_some();
            ensure!(has_places, "no GPU node and no pool has the labels of -l");
        }
        inventory
            .knows_any_gpu()
            .context("give --gpu and --driver")?;
        Ok((inventory, cluster))
    }
}

pub(crate) async fn run(arguments: Arguments, flags: &ClusterFlags) -> anyhow::Result<Answer> {
    let images = arguments.images.open()?;
    if let [node] = &arguments.nodes()[..]
        && !arguments.manifests.are_given()
    {
        return image::on_node(&arguments, &images, node).await;
    }
    let (mut inventory, cluster) = arguments.inventory(flags).await?;
    if !arguments.manifests.are_given() {
        let catalog = Catalog::new(&images, cluster.as_ref(), &inventory);
        return image::on_fleet(&arguments, &catalog).await;
    }
    let namespace = flags.default_namespace(cluster.as_ref());
    let mut templates = arguments
        .manifests
        .read(namespace, &inventory.rules.policy)?;
    inventory.fleet.classes.0.append(&mut templates.classes.0);
    let mut catalog = Catalog::new(&images, cluster.as_ref(), &inventory);
    catalog.stand_ins = templates.stand_ins.clone();
    templates::check(&arguments, templates, &catalog).await
}
