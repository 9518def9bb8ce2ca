//! `ungate`: releases our gate from pods, for when the operator is gone.

use crate::{
    cluster::ClusterFlags,
    output::{self, Answer, Output, SCHEMA_VERSION},
};
use anyhow::Context;
use cudafit_cluster::pod;
use cudafit_text as text;
use futures::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, ResourceExt,
    api::{ApiResource, Patch, PatchParams},
};
use serde_json::json;

const CONCURRENCY: usize = 16;

/// Remove cudafit's scheduling gate from pods, so that they are scheduled unjudged
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubectl cudafit ungate --dry-run
  kubectl cudafit ungate -n research -l app=trainer

It looks in every namespace unless -n names one. Other gates stay.")]
pub(crate) struct Arguments {
    #[command(flatten)]
    scope: crate::cluster::Scope,
    /// Only say which pods would be released
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    output: Output,
}

pub(crate) async fn run(arguments: Arguments, flags: &ClusterFlags) -> anyhow::Result<Answer> {
    let (cluster, kind) = (flags.connect().await?, ApiResource::erase::<Pod>(&()));
    let within = |namespace: &str| Api::<Pod>::namespaced(cluster.client.clone(), namespace);
    let api = flags
        .namespace
        .as_deref()
        .filter(|_| !arguments.scope.all_namespaces)
        .map_or(Api::all(cluster.client.clone()), within);
    let name_of = |pod: Pod| {
        pod::is_gated(&pod).then(|| (pod.namespace().unwrap_or_default(), pod.name_any()))
    };
    let gated = cluster
        .list(api, &kind, arguments.scope.selector.as_deref(), name_of)
        .await?
        .context("no pod was released")?;

    let (options, patch) = (
        PatchParams {
            dry_run: arguments.dry_run,
            ..PatchParams::default()
        },
        Patch::Strategic(pod::without_gate()),
    );
    let release = async |(namespace, name): &(String, String)| match within(namespace)
        .patch(name, &options, &patch)
        .await
    {
        Err(kube::Error::Api(status)) if status.code == 404 => true,
        outcome => cluster
            .allowed(outcome, "patch", &kind, Some(namespace))
            .inspect_err(|error| output::warn(&format!("{name}: {error:#}")))
            .is_ok_and(|it| it.is_some()),
    };
    let outcomes: Vec<bool> = futures::stream::iter(gated.iter().map(release))
        .buffered(CONCURRENCY)
        .collect()
        .await;
    let pods = |wanted| {
        gated
            .iter()
            .zip(&outcomes)
            .filter(move |(_, it)| **it == wanted)
            .map(|((namespace, name), _)| format!("{namespace}/{name}"))
    };
    let (released, left): (Vec<_>, Vec<_>) = (pods(true).collect(), pods(false).collect());
    let data = json!({ "schemaVersion": SCHEMA_VERSION, "dryRun": arguments.dry_run, "released": released, "stillGated": left });
    let answer = arguments.output.answer(&data, || {
        let verb = if arguments.dry_run {
            "would be released"
        } else {
            "released"
        };
        let lines = released
            .iter()
            .map(|pod| format!("{pod} {verb}"))
            .chain(left.iter().map(|pod| format!("{pod} is still gated")));
        let lines = lines.chain(
            gated
                .is_empty()
                .then(|| "No pod has cudafit's gate".to_owned()),
        );
        lines
            .map(|line| format!("{}\n", text::printable(&line)))
            .collect()
    })?;
    Ok(if left.is_empty() {
        answer
    } else {
        answer.failed()
    })
}
