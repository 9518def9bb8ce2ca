//! `explain`: why one pod or workload is gated, steered or failing, and what to do.

mod kinds;

use crate::{
    catalog::Catalog,
    claims::Claims,
    cluster::{Cluster, ClusterFlags},
    examination::Examination,
    history::LastWords,
    images::ImageFlags,
    inventory::Inventory,
    judging::Judges,
    output::{self, Answer, Format, Output, SCHEMA_VERSION},
    rules::Rules,
    story::Story,
    why::Why,
    workloads::{GpuPod, Name, Workload, Workloads},
};
use anyhow::{Context, anyhow};
use cudafit_cluster::{Interner, pod::Template, policy::Policy};
use cudafit_compat::Verdict;
use cudafit_gather::get_named;
use k8s_openapi::jiff::Timestamp;
use kube::api::{ApiResource, DynamicObject};
use serde_json::json;

/// Say why a pod or workload is held, steered or failing, and what to do about it
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubectl cudafit explain pod/trainer-0
  kubectl cudafit explain -n research deployment/inference
  kubectl cudafit explain pytorchjob mnist --why

With -o wide, each profile is shown by itself, and each pod with the affinity that steers it.
Exit status: 1 if it cannot run where it is or anywhere that it selects, 3 if that is not known, and else 0.")]
pub(crate) struct Arguments {
    /// KIND/NAME, or a pod's name, or a kind that the name follows
    #[arg(value_name = "KIND/NAME")]
    target: String,
    name: Option<String>,
    #[command(flatten)]
    why: Why,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    images: ImageFlags,
}

impl Arguments {
    fn kind_and_name(&self) -> (&str, &str) {
        match &self.name {
            Some(name) => (&self.target, name),
            None => self.target.split_once('/').unwrap_or(("pod", &self.target)),
        }
    }
}

pub(crate) async fn run(arguments: Arguments, flags: &ClusterFlags) -> anyhow::Result<Answer> {
    let cluster = flags.connect().await?;
    let images = arguments.images.open()?;
    let (kind, name) = arguments.kind_and_name();
    let kind = kinds::named(&cluster, kind).await?;
    let target = Name {
        namespace: cluster.namespace.clone(),
        kind: kind.kind.clone(),
        name: name.to_owned(),
    };
    let rules = Rules::read(&cluster).await?;
    let Some(object) = get(&cluster, &kind, &target).await? else {
        return Err(absence_of(&cluster, &target, &rules).await);
    };

    let inventory = Inventory::read(&cluster, rules).await?;
    let workload = workload_of(&cluster, &target, object, &inventory.rules.policy).await?;
    let catalog = Catalog::new(&images, Some(&cluster), &inventory);
    let requests = workload
        .requests()
        .map(|request| (target.namespace.as_str(), request));
    let judges = Judges::read(&catalog, requests, Claims::default()).await?;

    let examination = Examination::of(&judges, &target, &workload);
    let words = judges.last_words(&cluster, Some(&target.namespace)).await?;
    let story = Story::of(&examination, examination.last_word(&words));
    let verdict = examination.verdict();

    let mut data = json!(story);
    data["schemaVersion"] = json!(SCHEMA_VERSION);
    data["workload"] = json!(target);
    data["verdict"] = json!(verdict.unwrap_or(Verdict::Unknown));
    data["state"] = json!(examination.state());
    data["missingRights"] = json!(cluster.missing_rights());
    if let Some(action) = examination.action() {
        data["action"] = json!(action);
    }
    let answer = arguments.output.answer(&data, || match verdict {
        Some(verdict) => {
            let is_wide = arguments.output.format == Format::Wide;
            let subject = format!("{target} in namespace {}", target.namespace);
            output::heading(&subject, verdict) + &story.describe(arguments.why, is_wide)
        }
        None => output::lines([format!(
            "{target} asks for no GPU, or is annotated to be skipped"
        )]),
    })?;
    Ok(answer.with_verdict(verdict.unwrap_or(Verdict::Unknown)))
}

/// What was rejected is only on record.
async fn absence_of(cluster: &Cluster, target: &Name, rules: &Rules) -> anyhow::Error {
    let absence = format!("cannot find {target} in namespace {}", target.namespace);
    if !rules.are_published() {
        return anyhow!(absence);
    }
    let words = LastWords::read(cluster, Some(&target.namespace), &rules.policy.outcomes).await;
    match words.unwrap_or_default().on(target, |_| true) {
        Some(last) => anyhow!("{absence}. {}", last.sentence(Timestamp::now())),
        None => anyhow!(absence),
    }
}

async fn get(
    cluster: &Cluster,
    kind: &ApiResource,
    target: &Name,
) -> anyhow::Result<Option<DynamicObject>> {
    let namespace = &target.namespace;
    let outcome = get_named(&cluster.api(kind, Some(namespace)), &target.name).await;
    let object = cluster
        .allowed(outcome, "get", kind, Some(namespace))?
        .flatten();
    let object = object.map(|it| it.0).transpose();
    object.map_err(|error| anyhow!("{} {error}", target.kind))
}

async fn workload_of(
    cluster: &Cluster,
    target: &Name,
    object: DynamicObject,
    policy: &Policy,
) -> anyhow::Result<Workload> {
    if target.kind == "Pod" {
        let pod = object
            .try_parse()
            .with_context(|| format!("{target} cannot be read"))?;
        return match GpuPod::of(&pod, policy, &mut Interner::default()) {
            Some(pod) => workload_of_pod(cluster, pod, policy).await,
            None => Ok(Workload::new(Vec::new(), Vec::new())),
        };
    }
    let templates = Template::all_in(&target.kind, &object.data, policy)
        .map_err(|it| anyhow!("{target}: {it}"))?;
    let workloads = Workloads::read(cluster, Some(&target.namespace), None, policy).await?;
    let pods = workloads
        .all
        .into_values()
        .flat_map(|workload| workload.pods)
        .chain(workloads.ended_by_crashes);
    Ok(Workload::new(
        pods.filter(|pod| pod.lineage.contains(target)).collect(),
        templates,
    ))
}

/// One that nothing fits is shown with its owner's template, if that has got another image since.
async fn workload_of_pod(
    cluster: &Cluster,
    pod: GpuPod,
    policy: &Policy,
) -> anyhow::Result<Workload> {
    let has_nowhere =
        pod.node().is_none() && pod.verdict_of_operator() == Some(Verdict::Incompatible);
    if has_nowhere && pod.controller().is_some() {
        let name = &pod.lineage[0];
        let workloads = Workloads::read(cluster, Some(&name.namespace), None, policy).await?;
        for mut owner in workloads.all.into_values() {
            owner.pods.retain(|it| it.lineage[0] == *name);
            let has_other_template = owner
                .templates
                .iter()
                .all(|it| !pod.request.may_be_made_from(&it.request));
            if !owner.pods.is_empty() && has_other_template {
                return Ok(owner);
            }
        }
    }
    Ok(Workload::new(vec![pod], Vec::new()))
}
