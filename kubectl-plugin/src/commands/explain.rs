//! `explain`: why one pod or workload is gated, steered or failing, and what to do.

use crate::{
    cluster::{Cluster, ClusterFlags},
    images::ImageFlags,
    judging::{Judged, Judges, OnProfile, groups_by_node, rank},
    manifests,
    output::{self, Answer, Output, SCHEMA_VERSION},
    workloads::{self, GpuPod, Name, Workloads},
};
use anyhow::{Context, anyhow};
use cudafit_cluster::{Demand, Fleet, names, place, why_waiting};
use cudafit_compat::Verdict;
use cudafit_text as text;
use k8s_openapi::api::core::v1::Pod;
use kube::{Discovery, api::ApiResource};
use serde::Serialize;
use serde_json::json;
use std::collections::BTreeMap;

const SHORT_NAMES: [(&str, &str); 6] = [
    ("po", "pods"),
    ("deploy", "deployments"),
    ("rs", "replicasets"),
    ("sts", "statefulsets"),
    ("ds", "daemonsets"),
    ("cj", "cronjobs"),
];

/// Say why a pod or workload is gated, steered or failing, and what to do about it
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubectl cudafit explain pod/trainer-0
  kubectl cudafit explain -n research deployment/inference
  kubectl cudafit explain pytorchjob mnist

Exit status: 1 if it cannot run where it is or anywhere that it selects, 3 if that is not known, and else 0.")]
pub(crate) struct Arguments {
    /// KIND/NAME, or a pod's name, or a kind that the name follows
    #[arg(value_name = "KIND/NAME")]
    target: String,
    name: Option<String>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    images: ImageFlags,
}

/// Pods of which the same can be said.
#[derive(Serialize)]
struct Alike<'a> {
    pods: Vec<&'a str>,
    status: String,
}

#[derive(Serialize)]
struct OfContainer<'a> {
    container: &'a str,
    image: &'a str,
    profiles: Vec<OnProfile<'a>>,
}

async fn kind_named(cluster: &Cluster, word: &str) -> anyhow::Result<ApiResource> {
    let word = word.to_lowercase();
    let (name, group) = word
        .split_once('.')
        .map_or((&*word, None), |(name, group)| (name, Some(group)));
    let name = SHORT_NAMES
        .iter()
        .find(|(short, _)| *short == name)
        .map_or(name, |(_, long)| long);
    let is_it = |kind: &ApiResource| {
        (kind.plural == name || kind.kind.eq_ignore_ascii_case(name))
            && group.is_none_or(|it| it == kind.group)
    };
    if let Some(kind) = workloads::built_in_kinds()
        .into_iter()
        .chain([ApiResource::erase::<Pod>(&())])
        .find(is_it)
    {
        return Ok(kind);
    }
    let discovery = Discovery::new(cluster.client.clone())
        .run_aggregated()
        .await?;
    let mut served = discovery
        .groups()
        .flat_map(|group| group.recommended_resources())
        .map(|(kind, _)| kind);
    served
        .find(is_it)
        .with_context(|| format!("the cluster has no kind named {word}"))
}

pub(crate) async fn run(arguments: Arguments, flags: &ClusterFlags) -> anyhow::Result<Answer> {
    let (cluster, images) = (flags.connect().await?, arguments.images.open()?);
    let (kind, name) = match &arguments.name {
        Some(name) => (&*arguments.target, &**name),
        None => arguments
            .target
            .split_once('/')
            .unwrap_or(("pod", &arguments.target)),
    };
    let (kind, namespace) = (
        kind_named(&cluster, kind).await?,
        cluster.namespace.as_str(),
    );
    let target = Name {
        namespace: namespace.to_owned(),
        kind: kind.kind.clone(),
        name: name.to_owned(),
    };
    let object = cluster
        .get(&kind, Some(namespace), name)
        .await?
        .with_context(|| format!("cannot find {target} in namespace {namespace}"))?;
    let (pods, mut demands): (Vec<GpuPod>, Vec<Demand>) = if kind.kind == "Pod" {
        (Vec::from_iter(GpuPod::of(&object.try_parse()?)), Vec::new())
    } else {
        let templates =
            manifests::templates(&object.data).map_err(|problem| anyhow!("{target}: {problem}"))?;
        let all = Workloads::read(&cluster, Some(namespace), None)
            .await?
            .all
            .into_values()
            .flat_map(|it| it.pods);
        (
            all.filter(|pod| pod.lineage.contains(&target)).collect(),
            templates.into_iter().map(|it| it.demand).collect(),
        )
    };
    if demands.is_empty() {
        demands.extend(
            workloads::distinct_demands(&pods)
                .iter()
                .map(|demand| Demand::clone(demand)),
        );
    }
    let (fleet, mut judges) = (
        Fleet::of_nodes(&cluster.nodes(None).await?.unwrap_or_default(), None),
        Judges::default(),
    );
    let all = demands
        .iter()
        .chain(pods.iter().map(|pod| &*pod.demand))
        .map(|demand| (namespace, demand));
    judges.read(all, &images, Some(&cluster), &fleet).await?;

    let mut story = Story {
        fleet: &fleet,
        verdicts: Vec::new(),
        containers: Vec::new(),
        advice: Vec::new(),
    };
    let mut alike: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for pod in &pods {
        let judged = judges.of(namespace, &pod.demand).and_then(Result::ok);
        alike
            .entry(story.status_of(pod, judged.as_ref()))
            .or_default()
            .push(&pod.lineage[0].name);
    }
    for demand in &demands {
        judges
            .of(namespace, demand)
            .into_iter()
            .for_each(|judged| story.add(demand, judged));
    }
    let pods: Vec<Alike> = alike
        .into_iter()
        .map(|(status, pods)| Alike { pods, status })
        .collect();
    let verdict = story
        .verdicts
        .iter()
        .copied()
        .max_by_key(|verdict| rank(*verdict))
        .unwrap_or(Verdict::Unknown);
    let data = json!({
        "schemaVersion": SCHEMA_VERSION, "workload": target, "verdict": verdict, "pods": pods,
        "containers": story.containers, "advice": story.advice, "missingRights": cluster.missing_rights(),
    });
    Ok(arguments
        .output
        .answer(&data, || story.describe(&target, verdict, &pods))?
        .with_verdict(verdict))
}

struct Story<'a> {
    fleet: &'a Fleet,
    verdicts: Vec<Verdict>,
    containers: Vec<OfContainer<'a>>,
    advice: Vec<String>,
}

impl<'a> Story<'a> {
    fn advise(&mut self, advice: impl Into<String>) {
        let advice = advice.into();
        if !self.advice.contains(&advice) {
            self.advice.push(advice);
        }
    }

    fn status_of(&mut self, pod: &GpuPod, judged: Option<&Judged>) -> String {
        let (reason, message) = pod.condition.clone().unwrap_or_default();
        let mut status = if let Some(node) = &pod.node {
            let group = groups_by_node(self.fleet).get(node.as_str()).copied();
            let verdict = judged
                .zip(group)
                .and_then(|(judged, group)| judged.on(&group.profile))
                .map_or(Verdict::Unknown, |it| it.judgement.verdict);
            self.verdicts.push(verdict);
            if verdict == Verdict::Incompatible {
                self.advise("A pod stays on its node. Delete it, so that it can be made again where it fits");
            }
            group.map_or(format!("on node {node}, of which nothing is known"), |it| {
                format!("on a node with {}: {verdict}", it.profile)
            })
        } else if pod.gates.iter().any(|gate| gate == names::GATE) {
            if reason.is_empty() {
                self.advise("If it stays gated, the operator is not running. `kubectl cudafit ungate` releases it");
            }
            if matches!(&*reason, "" | "Inspecting") {
                "gated until its images are inspected"
            } else {
                "held by the operator"
            }
            .to_owned()
        } else if !pod.gates.is_empty() {
            format!("gated by {}", text::list(&pod.gates))
        } else {
            let waiting = judged.map(Judged::subjects).and_then(|subjects| {
                why_waiting(
                    &subjects,
                    &place(&subjects, &pod.demand.selector.unsteered(), self.fleet),
                    &pod.demand.selector,
                    self.fleet,
                )
            });
            let status = if waiting.is_some() {
                "waiting, with no node that it can take"
            } else {
                "waiting for the scheduler"
            };
            waiting
                .filter(|(reason, _)| !reason.starts_with("NothingFits"))
                .into_iter()
                .for_each(|(_, why)| self.advise(why));
            status.to_owned()
        };
        status.extend(
            pod.demand
                .selector
                .steering()
                .iter()
                .map(|rule| format!("\nsteered by {rule}")),
        );
        // The operator's last line is its own decision. The lines above it are the findings, which are shown anyway.
        let decision = message
            .lines()
            .last()
            .filter(|line| !line.starts_with(' ') && !matches!(&*reason, "Steered" | "Fits"));
        status.extend(decision.map(|line| {
            format!(
                "\nthe operator says: {}",
                if reason == "ScanFailed" {
                    message.replace('\n', ". ")
                } else {
                    line.to_owned()
                }
            )
        }));
        status
    }

    fn add(&mut self, demand: &'a Demand, judged: Result<Judged<'a>, &str>) {
        demand
            .mistakes
            .iter()
            .for_each(|mistake| self.advise(mistake));
        let judged = match judged {
            Ok(judged) => judged,
            Err(error) => {
                self.verdicts.push(Verdict::Unknown);
                return self.advise(error);
            }
        };
        for (container, subject) in &judged.0 {
            let groups = self.fleet.groups.iter();
            let mut profiles: Vec<_> = groups
                .filter_map(|it| Some(OnProfile::new(it, String::new(), subject.on(&it.profile)?)))
                .collect();
            profiles.sort_by_key(|profile| rank(profile.judgement.verdict));
            self.containers.push(OfContainer {
                container: &container.name,
                image: &container.image,
                profiles,
            });
        }
        let prospects = judged.prospects(&demand.selector, self.fleet);
        self.verdicts.push(prospects.verdict);
        if prospects.verdict == Verdict::Incompatible {
            let why = place(&judged.subjects(), &demand.selector.unsteered(), self.fleet)
                .nothing_fits
                .unwrap_or_default();
            why.lines()
                .filter(|line| line.starts_with("It would run on"))
                .for_each(|line| self.advise(line));
            let findings = prospects
                .profiles
                .iter()
                .filter_map(|profile| profile.judgement.findings.first());
            findings.for_each(|finding| self.advise(&finding.remedy));
            self.advise(format!(
                "If this verdict is wrong, give the pod the annotation {}=true",
                names::SKIP
            ));
        } else if prospects.profiles.is_empty() {
            self.advise(
                "It selects no node whose GPU and driver are known; see `kubectl cudafit nodes`",
            );
        }
    }

    fn describe(&self, target: &Name, verdict: Verdict, pods: &[Alike]) -> String {
        if self.verdicts.is_empty() {
            return format!(
                "{} asks for no GPU, or is annotated to be skipped\n",
                text::printable(&target.to_string())
            );
        }
        let mut parts = vec![format!(
            "{}\n",
            text::printable(&format!(
                "{target} in namespace {}: {verdict}",
                target.namespace
            ))
        )];
        parts.extend(pods.iter().map(|Alike { pods, status }| {
            let who = if let [only] = pods[..] {
                format!("Pod {only} is")
            } else {
                format!("{} pods, such as {}, are", pods.len(), pods[0])
            };
            let (first, rest) = status.split_once('\n').unwrap_or((status, ""));
            format!(
                "{}\n{}",
                text::printable(&format!("{who} {first}")),
                output::indented_text(rest)
            )
        }));
        parts.extend(self.containers.iter().map(
            |OfContainer {
                 container,
                 image,
                 profiles,
             }| {
                let sections: String = profiles
                    .iter()
                    .map(|profile| profile.describe(container))
                    .collect();
                format!(
                    "{}\n{}",
                    text::printable(&format!("Container {container}, {image}")),
                    output::indented(&sections)
                )
            },
        ));
        parts.extend((!self.advice.is_empty()).then(|| {
            format!(
                "What to do\n{}",
                output::indented_text(&self.advice.join("\n"))
            )
        }));
        parts.join("\n")
    }
}
