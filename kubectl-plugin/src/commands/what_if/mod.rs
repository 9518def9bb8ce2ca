//! `what-if`: rehearses a change of driver or GPU, a new pool, or retiring one.

mod change;
mod drivers;
mod effect;
mod part;
mod rehearsal;
mod request;

use crate::{
    catalog::Catalog,
    cluster::{Cluster, ClusterFlags},
    help::FLEET_HELP,
    images::ImageFlags,
    inventory::Inventory,
    judging::Judges,
    output::{self, Answer, Output, SCHEMA_VERSION},
    templates::{ManifestFlags, Templates},
    workloads::Workloads,
};
use anyhow::{Context, ensure};
use change::Change;
use cudafit_cluster::fleet::PlaceCount;
use cudafit_compat::Gpu;
use cudafit_text as text;
use effect::Effect;
use rehearsal::{Affected, Rehearsal};
use request::Request;
use serde_json::json;
use std::path::PathBuf;

/// Show which workloads would break, or be fixed, if nodes were changed, added or retired
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubectl cudafit what-if --driver 580.65.06
  kubectl cudafit what-if --gpu B200 --driver 580 -l pool=training
  kubectl cudafit what-if --add L4@580,pool=inference --remove pool=t4
  kubectl cudafit what-if --driver 590 --fleet fleet.yaml -f deploy/

The workloads are those of -f, or else the cluster's in every namespace, unless -n names one. The operator's settings
apply. --driver and --gpu change the pools of --fleet, and leave a cluster's as they are declared.
Exit status: 1 if anything would break. Otherwise 3 if something could not be read, and else 0.")]
pub(crate) struct Arguments {
    #[command(flatten)]
    request: Request,
    #[arg(long, value_name = "FILE", help = FLEET_HELP)]
    fleet: Option<PathBuf>,
    #[command(flatten)]
    manifests: ManifestFlags,
    /// Look in every namespace, even with -n
    #[arg(short = 'A', long, conflicts_with = "filename")]
    all_namespaces: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    images: ImageFlags,
}

pub(crate) async fn run(arguments: Arguments, flags: &ClusterFlags) -> anyhow::Result<Answer> {
    let images = arguments.images.open()?;
    let (mut inventory, mut cluster) =
        Inventory::saved_or_live(arguments.fleet.as_deref(), flags, None).await?;
    ensure!(!inventory.is_hidden(), "there are no nodes to change");
    if cluster.is_none() && !arguments.manifests.are_given() {
        cluster = Some(flags.connect().await.context("give -f, or a kubeconfig")?);
    }
    let (workloads, mut beside) = arguments
        .workloads(flags, cluster.as_ref(), &inventory)
        .await?;
    inventory.fleet.classes.0.append(&mut beside.classes.0);
    let change = Change::new(&inventory, &arguments.request, arguments.fleet.is_some())?;

    let mut catalog = Catalog::new(&images, cluster.as_ref(), &inventory);
    catalog.stand_ins = beside.stand_ins;
    catalog.also_read_for(&change.fleet_after);
    let judges = Judges::read(&catalog, workloads.requests(), beside.claims).await?;
    let mut rehearsal = Rehearsal::of(&change, &judges, &workloads);
    if arguments.manifests.are_given() {
        rehearsal.doubt_claims(&workloads);
    }
    if change.unknown_nodes > 0 {
        let nodes = text::count(change.unknown_nodes, "node");
        output::warn(&format!("{nodes} with an unknown GPU could not be judged"));
    }
    for (name, reason) in &rehearsal.not_judged {
        output::warn(&format!("{name}: {reason}"));
    }

    let unsupported = change.unsupported();
    let breaks = !unsupported.is_empty()
        || rehearsal
            .affected
            .iter()
            .any(|it| it.effect <= Effect::Breaks);
    let has_judged_all = judges.has_read_all() && rehearsal.not_judged.is_empty();
    let has_drivers = !change.swaps.is_empty();
    let data = json!({
        "schemaVersion": SCHEMA_VERSION,
        "changedNodes": PlaceCount::of(change.changed()).nodes,
        "retiredNodes": PlaceCount::of(&change.retired).nodes,
        "breaks": breaks,
        "unsupported": unsupported,
        "workloads": rehearsal.affected,
        "drivers": if has_drivers { rehearsal.drivers.ranges() } else { Vec::new() },
        "helpedByNoDriver": rehearsal.drivers.helped_by_none,
        "missingRights": cluster.as_ref().map(Cluster::missing_rights).unwrap_or_default(),
    });
    let answer = arguments.output.answer(&data, || {
        let columns = "EFFECT,NAMESPACE,WORKLOAD,PODS THERE,REASON";
        let rows = rehearsal.affected.iter().map(cells);
        let none_affected = if has_judged_all {
            "No workload would be affected"
        } else {
            "No workload that could be judged would be affected"
        };
        let mut parts = vec![
            output::lines(
                [heading(&arguments.request, &change)]
                    .iter()
                    .chain(&unsupported),
            ),
            arguments.output.listing(columns, rows, none_affected),
        ];
        if has_drivers {
            parts.push(output::lines([rehearsal.drivers.advice()]));
        }
        parts.join("\n")
    })?;
    let saw_all = workloads.is_complete && has_judged_all && change.unknown_nodes == 0;
    Ok(answer.with_outcome(breaks, saw_all))
}

impl Arguments {
    /// With what lies beside them, if they come from manifests.
    async fn workloads(
        &self,
        flags: &ClusterFlags,
        cluster: Option<&Cluster>,
        inventory: &Inventory,
    ) -> anyhow::Result<(Workloads, Templates)> {
        let policy = &inventory.rules.policy;
        if let Some(cluster) = cluster
            && !self.manifests.are_given()
        {
            let namespace = flags.named_namespace(self.all_namespaces);
            return Ok((
                Workloads::read(cluster, namespace, None, policy).await?,
                Templates::default(),
            ));
        }
        let mut templates = self
            .manifests
            .read(flags.default_namespace(cluster), policy)?;
        let found = std::mem::take(&mut templates.found);
        Ok((Workloads::of_templates(found), templates))
    }
}

fn heading(request: &Request, change: &Change) -> String {
    let mut conditions = Vec::new();
    if request.changes_hardware() {
        let gpu = request.gpu.as_ref().map(Gpu::to_string);
        let driver = request.driver.map(|driver| format!("driver {driver}"));
        let hardware = text::list(gpu.into_iter().chain(driver));
        conditions.push(format!(
            "{} had {hardware}",
            PlaceCount::of(change.changed())
        ));
    }
    for pool in &request.add {
        conditions.push(format!(
            "a pool with {} and driver {} were added",
            pool.gpu, pool.driver
        ));
    }
    if !change.retired.is_empty() {
        conditions.push(format!("{} were retired", PlaceCount::of(&change.retired)));
    }
    format!("If {}:", conditions.join(", and "))
}

fn cells(affected: &Affected) -> Vec<String> {
    vec![
        affected.effect.in_words().to_owned(),
        affected.name.namespace.clone(),
        affected.name.to_string(),
        affected
            .pods_affected
            .map(|it| it.to_string())
            .unwrap_or_default(),
        affected.reason.clone(),
    ]
}
