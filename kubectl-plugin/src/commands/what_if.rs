//! `what-if`: rehearses a change of driver or GPU.

use crate::{
    cluster::ClusterFlags,
    images::ImageFlags,
    judging::{Judged, Judges},
    output::{self, Answer, Output, SCHEMA_VERSION},
    workloads::{Name, Workload, Workloads, distinct_demands},
};
use anyhow::{Context, ensure};
use cudafit_cluster::{Fleet, Place, Profile};
use cudafit_compat::{
    DriverVersion, Finding, Gpu, Severity, Verdict, tables::gpus::ARCHITECTURES, tables::releases,
};
use cudafit_text as text;
use kube::ResourceExt;
use serde::Serialize;
use serde_json::json;
use std::collections::{BTreeSet, HashSet};

/// Show which workloads would break, or be fixed, if nodes got another driver or GPU
#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("change").required(true).multiple(true)))]
#[command(after_help = "Examples:
  kubectl cudafit what-if --driver 580.65.06
  kubectl cudafit what-if --gpu B200 --driver 580 -l pool=training

It looks in every namespace unless -n names one.
Exit status: 1 if anything would break. Otherwise 3 if something could not be read, and else 0.")]
pub(crate) struct Arguments {
    /// The driver that the nodes would get
    #[arg(long, group = "change", value_name = "VERSION")]
    driver: Option<DriverVersion>,
    /// The GPU that the nodes would get
    #[arg(long, group = "change", value_name = "MODEL")]
    gpu: Option<Gpu>,
    /// Change only the nodes with these labels
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    selector: Option<String>,
    /// Look in every namespace, even with -n
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    images: ImageFlags,
}

/// The gravest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
enum Effect {
    NowhereToRun,
    Breaks,
    Degrades,
    Fixed,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Affected<'a> {
    #[serde(flatten)]
    name: &'a Name,
    effect: Effect,
    pods_on_changed_nodes: usize,
    reason: String,
    findings: Vec<Finding>,
}

/// The nodes of one profile that change, and those that stay.
struct Change<'a> {
    before: &'a Profile,
    after: Profile,
    changed: Vec<&'a Place>,
    kept: Vec<&'a Place>,
}

fn with_driver(profile: &Profile, driver: DriverVersion) -> Profile {
    let mut profile = profile.clone();
    if profile.node.driver != driver {
        (profile.node.driver, profile.node.cuda, profile.node.ptx) = (driver, None, None);
    }
    profile
}

/// Why the driver would not even find the GPU.
fn unsupported(profile: &Profile) -> Option<String> {
    profile.node.gpus.iter().find_map(|gpu| {
        let branches = ARCHITECTURES
            .iter()
            .find(|it| it.capability == gpu.capability)?
            .branches();
        let (driver, (first, last)) = (profile.node.driver, branches.into_inner());
        let limit = if driver.branch() < first {
            format!("the first branch that does is {first}")
        } else {
            format!("the last branch that does is {last}")
        };
        (!(first..=last).contains(&driver.branch()))
            .then(|| format!("driver {driver} does not support {gpu}; {limit}"))
    })
}

/// `None` if the image is not built for that processor.
fn fares(judged: &Judged, profile: &Profile) -> Option<(Verdict, String, Vec<Finding>)> {
    let judgement = judged.on(profile)?.judgement;
    Some(match unsupported(profile) {
        Some(reason) => (Verdict::Incompatible, reason, Vec::new()),
        None => (
            judgement.verdict,
            judgement
                .findings
                .first()
                .map(|it| it.message.clone())
                .unwrap_or_default(),
            judgement.findings,
        ),
    })
}

struct Rehearsal<'a> {
    changes: Vec<Change<'a>>,
    fleet: &'a Fleet,
    judges: &'a Judges,
    /// The listed drivers on which everything so far runs.
    drivers: BTreeSet<DriverVersion>,
    /// The workloads that no driver would help.
    hopeless: BTreeSet<&'a Name>,
}

impl<'a> Rehearsal<'a> {
    fn play(&mut self, name: &'a Name, workload: &Workload) -> Option<Affected<'a>> {
        let nodes: HashSet<&str> = workload
            .pods
            .iter()
            .filter_map(|pod| pod.node.as_deref())
            .collect();
        let mut effects = Vec::new();
        // Its pods may run an earlier image than its template names.
        let running = distinct_demands(&workload.pods)
            .into_iter()
            .filter(|demand| !workload.demands.contains(demand));
        for (demand, is_template) in workload
            .demands
            .iter()
            .map(|it| (it.clone(), true))
            .chain(running.map(|it| (it, false)))
        {
            let Some(Ok(judged)) = self.judges.of(&name.namespace, &demand) else {
                continue;
            };
            let selector = demand.selector.unsteered();
            let hosts: HashSet<&str> = workload
                .pods
                .iter()
                .filter(|pod| pod.demand == demand)
                .filter_map(|pod| pod.node.as_deref())
                .collect();
            let reaches = |places: &[&Place]| {
                places
                    .iter()
                    .any(|it| hosts.contains(&*it.name) || (is_template && selector.selects(it)))
            };
            let mut has_place = !is_template
                || self
                    .fleet
                    .unprobed
                    .iter()
                    .any(|place| selector.selects(place));
            let mut own = Vec::new();
            for change in &self.changes {
                let Some((before, old_reason, _)) = fares(&judged, change.before) else {
                    continue;
                };
                has_place |= before != Verdict::Incompatible && reaches(&change.kept);
                let Some((after, reason, findings)) =
                    fares(&judged, &change.after).filter(|_| reaches(&change.changed))
                else {
                    continue;
                };
                has_place |= after != Verdict::Incompatible;
                own.extend(match (before, after) {
                    (Verdict::Incompatible, Verdict::Incompatible) => None,
                    (_, Verdict::Incompatible) => Some((Effect::Breaks, reason, findings)),
                    (Verdict::Compatible, Verdict::Degraded) => {
                        Some((Effect::Degrades, reason, findings))
                    }
                    (Verdict::Incompatible, _) | (Verdict::Degraded, Verdict::Compatible) => {
                        Some((Effect::Fixed, format!("until then, {old_reason}"), findings))
                    }
                    _ => None,
                });
                let is_here = change
                    .changed
                    .iter()
                    .any(|place| nodes.contains(&*place.name));
                if is_here || before != Verdict::Incompatible {
                    let works = |driver: &DriverVersion| {
                        fares(&judged, &with_driver(&change.after, *driver))
                            .is_some_and(|it| it.0 != Verdict::Incompatible)
                    };
                    match releases::milestones().iter().rev().any(works) {
                        true => self.drivers.retain(works),
                        false => drop(self.hopeless.insert(name)),
                    }
                }
            }
            effects.extend(own.into_iter().map(|(effect, reason, findings)| {
                (
                    if effect == Effect::Breaks && !has_place {
                        Effect::NowhereToRun
                    } else {
                        effect
                    },
                    reason,
                    findings,
                )
            }));
        }
        let (effect, reason, mut findings) =
            effects.into_iter().min_by_key(|(effect, ..)| *effect)?;
        findings.retain(|finding| finding.severity > Severity::Note);
        let changed: HashSet<&str> = self
            .changes
            .iter()
            .flat_map(|change| &change.changed)
            .map(|place| &*place.name)
            .collect();
        let pods = workload.pods.iter().filter(|pod| {
            pod.node
                .as_deref()
                .is_some_and(|node| changed.contains(node))
        });
        Some(Affected {
            name,
            effect,
            pods_on_changed_nodes: pods.count(),
            reason,
            findings,
        })
    }

    /// Each from a version up to a branch. `None` is an open end.
    fn ranges(&self) -> Vec<(DriverVersion, Option<u16>)> {
        let all = Vec::from_iter(releases::milestones());
        let runs = all
            .chunk_by(|a, b| self.drivers.contains(a) == self.drivers.contains(b))
            .filter(|run| self.drivers.contains(&run[0]));
        runs.map(|run| {
            (
                run[0],
                run.last()
                    .filter(|last| Some(*last) != all.last())
                    .map(|last| last.branch()),
            )
        })
        .collect()
    }
}

pub(crate) async fn run(arguments: Arguments, flags: &ClusterFlags) -> anyhow::Result<Answer> {
    let (cluster, images) = (flags.connect().await?, arguments.images.open()?);
    let nodes = cluster
        .nodes(None)
        .await?
        .context("there are no nodes to change")?;
    let chosen = if arguments.selector.is_some() {
        cluster.nodes(arguments.selector.as_deref()).await?
    } else {
        None
    };
    let chosen: HashSet<String> = chosen
        .as_ref()
        .unwrap_or(&nodes)
        .iter()
        .map(ResourceExt::name_any)
        .collect();
    let fleet = Fleet::of_nodes(&nodes, None);
    let changes = Vec::from_iter(fleet.groups.iter().map(|group| {
        let (changed, kept) = group
            .places
            .iter()
            .map(|place| &**place)
            .partition(|place| chosen.contains(&place.name));
        let mut after = with_driver(
            &group.profile,
            arguments.driver.unwrap_or(group.profile.node.driver),
        );
        after.node.gpus = arguments
            .gpu
            .clone()
            .map_or(after.node.gpus, |gpu| vec![gpu]);
        Change {
            before: &group.profile,
            after,
            changed,
            kept,
        }
    }));
    let changing = || changes.iter().filter(|change| !change.changed.is_empty());
    let count: usize = changing().map(|change| change.changed.len()).sum();
    ensure!(
        count > 0,
        "no node that would change has a known GPU and driver"
    );
    let unknown = fleet
        .unprobed
        .iter()
        .filter(|place| chosen.contains(&place.name))
        .count();
    if unknown > 0 {
        output::warn(&format!(
            "{} with an unknown GPU or driver could not be judged",
            text::count(unknown, "node")
        ));
    }
    let dropped: BTreeSet<String> = changing()
        .filter_map(|change| unsupported(&change.after))
        .collect();
    let mut drivers = releases::milestones();
    drivers.retain(|driver| {
        changing().all(|change| unsupported(&with_driver(&change.after, *driver)).is_none())
    });

    let namespace = flags
        .namespace
        .as_deref()
        .filter(|_| !arguments.all_namespaces);
    let (workloads, mut judges) = (
        Workloads::read(&cluster, namespace, None).await?,
        Judges::default(),
    );
    judges
        .read(workloads.demands(), &images, Some(&cluster), &fleet)
        .await?;
    let mut rehearsal = Rehearsal {
        changes,
        fleet: &fleet,
        judges: &judges,
        drivers,
        hopeless: BTreeSet::new(),
    };
    let mut affected: Vec<Affected> = workloads
        .all
        .iter()
        .filter_map(|(name, it)| rehearsal.play(name, it))
        .collect();
    affected.sort_by_key(|it| it.effect);

    let breaks = !dropped.is_empty() || affected.iter().any(|it| it.effect <= Effect::Breaks);
    let data = json!({
        "schemaVersion": SCHEMA_VERSION, "changedNodes": count, "breaks": breaks, "unsupported": dropped, "workloads": affected,
        "drivers": Vec::from_iter(rehearsal.ranges().iter().map(|(from, to)| json!({ "from": from, "toBranch": to }))),
        "helpedByNoDriver": rehearsal.hopeless, "missingRights": cluster.missing_rights(),
    });
    let answer = arguments.output.answer(&data, || {
        let new = [
            arguments.gpu.as_ref().map(Gpu::to_string),
            arguments.driver.map(|driver| format!("driver {driver}")),
        ];
        let heading = format!(
            "If {} had {}:",
            text::count(count, "node"),
            text::list(new.into_iter().flatten())
        );
        let lines: String = [heading]
            .iter()
            .chain(&dropped)
            .map(|line| format!("{}\n", text::printable(line)))
            .collect();
        let columns = "EFFECT,NAMESPACE,WORKLOAD,PODS THERE,REASON";
        format!(
            "{lines}\n{}\n{}",
            arguments.output.listing(
                columns,
                affected.iter().map(cells),
                "No workload would be affected"
            ),
            advice(&rehearsal)
        )
    })?;
    Ok(answer.with_outcome(
        breaks,
        workloads.is_complete && judges.has_read_all() && unknown == 0,
    ))
}

fn cells(it: &Affected) -> Vec<String> {
    let effect = match it.effect {
        Effect::NowhereToRun => "nowhere to run",
        Effect::Breaks => "breaks",
        Effect::Degrades => "degrades",
        Effect::Fixed => "fixed",
    };
    vec![
        effect.to_owned(),
        it.name.namespace.clone(),
        it.name.to_string(),
        it.pods_on_changed_nodes.to_string(),
        it.reason.clone(),
    ]
}

fn advice(rehearsal: &Rehearsal) -> String {
    let range = |(from, to): (DriverVersion, Option<u16>)| {
        to.map_or(format!("{from} and newer"), |to| {
            format!("{from} to branch {to}")
        })
    };
    let mut line = match rehearsal.ranges() {
        ranges if ranges.is_empty() => "No one driver suits everything on those nodes".to_owned(),
        ranges => {
            format!(
                "Drivers that suit everything on those nodes: {}",
                output::commas(ranges.into_iter().map(range))
            )
        }
    };
    if !rehearsal.hopeless.is_empty() {
        line += &format!(
            ", leaving out {}, which no driver helps",
            text::list(&rehearsal.hopeless)
        );
    }
    format!("{}\n", text::printable(&line))
}
