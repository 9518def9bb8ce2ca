//! `audit`: every GPU workload, against where it runs and where it could be scheduled.

use crate::{
    cluster::{ClusterFlags, Scope},
    images::ImageFlags,
    judging::{Judges, groups_by_node, rank},
    output::{self, Answer, Output, SCHEMA_VERSION},
    workloads::{Name, Workload, Workloads},
};
use cudafit_cluster::{Fleet, Group};
use cudafit_compat::{Finding, Severity, Verdict};
use serde::Serialize;
use serde_json::json;
use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    rc::Rc,
};

/// Judge every GPU workload where it runs, and where it could be scheduled
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubectl cudafit audit -A
  kubectl cudafit audit -n research -l team=vision -o wide

Exit status: 1 if a pod is on a node where it cannot run, or a workload has no node that fits.
Otherwise 3 if something could not be read, and else 0.")]
pub(crate) struct Arguments {
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    images: ImageFlags,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row<'a> {
    #[serde(flatten)]
    name: &'a Name,
    /// The worse of how its pods fare on their nodes, and the best that a new pod could get.
    verdict: Verdict,
    pods: usize,
    /// The pods that are on nodes, by their verdict there.
    running: BTreeMap<String, Vec<&'a str>>,
    /// How many of the nodes that it selects can run it, and how many cannot.
    fitting_nodes: usize,
    unfit_nodes: usize,
    images: BTreeSet<&'a str>,
    findings: Vec<Finding>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a str>,
}

struct Auditor<'a> {
    judges: &'a Judges,
    fleet: &'a Fleet,
    groups: HashMap<&'a str, &'a Group>,
}

impl<'a> Auditor<'a> {
    fn row(&self, name: &'a Name, workload: &'a Workload) -> Option<Row<'a>> {
        let (mut verdicts, mut findings, mut error) = (Vec::new(), Vec::new(), None);
        let mut judged = |demand| {
            let judged = self.judges.of(&name.namespace, demand)?;
            error = error.or(judged.as_ref().err().copied());
            Some(judged.ok())
        };

        let (mut running, mut known) = (BTreeMap::<_, Vec<_>>::new(), HashMap::new());
        for (pod, node) in workload
            .pods
            .iter()
            .filter_map(|pod| Some((pod, pod.node.as_deref()?)))
        {
            let group = self.groups.get(node);
            let verdict = *known
                .entry((Rc::as_ptr(&pod.demand), group.map(|it| &it.label)))
                .or_insert_with(|| {
                    let assessment = judged(&*pod.demand)?
                        .zip(group)
                        .and_then(|(judged, group)| judged.on(&group.profile));
                    let verdict = assessment
                        .as_ref()
                        .map_or(Verdict::Unknown, |it| it.judgement.verdict);
                    findings.extend(assessment.into_iter().flat_map(|it| it.judgement.findings));
                    Some(verdict)
                });
            verdicts.extend(verdict);
            verdict.into_iter().for_each(|it| {
                running
                    .entry(it.to_string())
                    .or_default()
                    .push(&*pod.lineage[0].name)
            });
        }

        let mut counts = Vec::new();
        for (demand, judged) in workload
            .demands
            .iter()
            .filter_map(|demand| Some((demand, judged(&**demand)?)))
        {
            let prospects = judged.map(|judged| judged.prospects(&demand.selector, self.fleet));
            verdicts.push(prospects.as_ref().map_or(Verdict::Unknown, |it| it.verdict));
            let profiles = prospects.map(|it| it.profiles).unwrap_or_default();
            let nodes = |fits| {
                profiles
                    .iter()
                    .filter(|it| (it.judgement.verdict != Verdict::Incompatible) == fits)
                    .map(|it| it.nodes.len())
                    .sum()
            };
            counts.push((nodes(true), nodes(false)));
            findings.extend(
                profiles
                    .into_iter()
                    .flat_map(|profile| profile.judgement.findings),
            );
        }
        let (fitting_nodes, unfit_nodes) = counts.into_iter().min().unwrap_or_default();
        let mut seen = BTreeSet::new();
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
        findings.retain(|it| {
            it.severity > Severity::Note && seen.insert((it.code, it.package.clone()))
        });
        Some(Row {
            verdict: verdicts.into_iter().max_by_key(|verdict| rank(*verdict))?,
            pods: workload.pods.len(),
            images: workload
                .demands
                .iter()
                .flat_map(|demand| &demand.containers)
                .map(|it| it.image.as_str())
                .collect(),
            name,
            running,
            fitting_nodes,
            unfit_nodes,
            findings,
            error,
        })
    }
}

impl Row<'_> {
    fn cells(&self) -> Vec<String> {
        let codes: BTreeSet<_> = self.findings.iter().map(|finding| finding.code).collect();
        vec![
            self.name.namespace.clone(),
            self.name.to_string(),
            self.verdict.to_string(),
            self.pods.to_string(),
            output::commas(
                self.running
                    .iter()
                    .map(|(verdict, pods)| format!("{} {verdict}", pods.len())),
            ),
            format!(
                "{} of {}",
                self.fitting_nodes,
                self.fitting_nodes + self.unfit_nodes
            ),
            output::commas(codes),
            output::commas(&self.images),
        ]
    }
}

pub(crate) async fn run(arguments: Arguments, flags: &ClusterFlags) -> anyhow::Result<Answer> {
    let (cluster, images) = (flags.connect().await?, arguments.images.open()?);
    let workloads = Workloads::read(
        &cluster,
        cluster.namespace_in(&arguments.scope),
        arguments.scope.selector.as_deref(),
    );
    let (nodes, workloads) = tokio::try_join!(cluster.nodes(None), workloads)?;
    let (fleet, mut judges) = (
        Fleet::of_nodes(nodes.as_deref().unwrap_or_default(), None),
        Judges::default(),
    );
    judges
        .read(workloads.demands(), &images, Some(&cluster), &fleet)
        .await?;

    let auditor = Auditor {
        judges: &judges,
        groups: groups_by_node(&fleet),
        fleet: &fleet,
    };
    let rows: Vec<Row> = workloads
        .all
        .iter()
        .filter_map(|(name, workload)| auditor.row(name, workload))
        .collect();
    let has_failures = rows.iter().any(|row| row.verdict == Verdict::Incompatible);
    let data = json!({ "schemaVersion": SCHEMA_VERSION, "workloads": rows, "missingRights": cluster.missing_rights() });
    let answer = arguments.output.answer(&data, || {
        let columns =
            "NAMESPACE,WORKLOAD,VERDICT,PODS,ON THEIR NODES,NODES THAT FIT,FINDINGS,+IMAGES";
        let hint = rows
            .iter()
            .find(|row| row.verdict == Verdict::Incompatible)
            .map(|row| {
                let command = format!(
                    "kubectl cudafit explain -n {} {}",
                    row.name.namespace, row.name
                );
                format!("\nFor the reasons: {}\n", cudafit_text::printable(&command))
            });
        arguments.output.listing(
            columns,
            rows.iter().map(Row::cells),
            "No GPU workloads were found",
        ) + &hint.unwrap_or_default()
    })?;
    let saw_fleet = nodes.is_some() && (!fleet.groups.is_empty() || rows.is_empty());
    Ok(answer.with_outcome(
        has_failures,
        workloads.is_complete && saw_fleet && judges.has_read_all(),
    ))
}
