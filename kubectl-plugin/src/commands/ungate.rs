//! `ungate`: releases our gate from pods, for when the operator is gone.

use crate::{
    cluster::{Cluster, ClusterFlags, Scope},
    output::{self, Answer, Output, SCHEMA_VERSION},
};
use anyhow::ensure;
use cudafit_cluster::pod;
use futures::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::{
    ResourceExt,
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
    scope: Scope,
    /// Only say which pods would be released
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    output: Output,
}

struct Gated {
    namespace: String,
    name: String,
}

pub(crate) async fn run(arguments: Arguments, flags: &ClusterFlags) -> anyhow::Result<Answer> {
    let cluster = flags.connect().await?;
    let gated = gated_pods(&cluster, flags, &arguments.scope).await?;
    let releases = gated
        .iter()
        .map(|pod| release(&cluster, pod, arguments.dry_run));
    let outcomes: Vec<bool> = futures::stream::iter(releases)
        .buffered(CONCURRENCY)
        .collect()
        .await;

    let mut released = Vec::new();
    let mut left = Vec::new();
    for (Gated { namespace, name }, is_released) in gated.iter().zip(outcomes) {
        let list = if is_released {
            &mut released
        } else {
            &mut left
        };
        list.push(format!("{namespace}/{name}"));
    }
    let data = json!({
        "schemaVersion": SCHEMA_VERSION,
        "dryRun": arguments.dry_run,
        "released": released,
        "stillGated": left,
    });
    let answer = arguments.output.answer(&data, || {
        if gated.is_empty() {
            return output::lines(["No pod has cudafit's gate"]);
        }
        let verb = if arguments.dry_run {
            "would be released"
        } else {
            "released"
        };
        let released = released.iter().map(|pod| format!("{pod} {verb}"));
        output::lines(released.chain(left.iter().map(|pod| format!("{pod} is still gated"))))
    })?;
    Ok(if left.is_empty() {
        answer
    } else {
        answer.failed()
    })
}

async fn gated_pods(
    cluster: &Cluster,
    flags: &ClusterFlags,
    scope: &Scope,
) -> anyhow::Result<Vec<Gated>> {
    let api = cluster.pods(flags.named_namespace(scope.all_namespaces));
    let kind = ApiResource::erase::<Pod>(&());
    let mut gated = Vec::new();
    let listing = cluster.list_all(api, &kind, scope.selector.as_deref(), |pod| {
        let pod = pod.0.unwrap_or_else(|unreadable| pod::outline(&unreadable));
        if pod::is_gated(&pod) {
            gated.push(Gated {
                namespace: pod.namespace().unwrap_or_default(),
                name: pod.name_any(),
            });
        }
    });
    ensure!(listing.await?, "no pod was released");
    Ok(gated)
}

/// Whether the pod is rid of our gate.
async fn release(cluster: &Cluster, Gated { namespace, name }: &Gated, dry_run: bool) -> bool {
    let options = PatchParams {
        dry_run,
        ..PatchParams::default()
    };
    let patch = Patch::Strategic(pod::patch::without_gate());
    let outcome = cluster
        .pods(Some(namespace))
        .patch(name, &options, &patch)
        .await;
    if matches!(&outcome, Err(kube::Error::Api(status)) if status.code == 404) {
        return true;
    }
    match cluster.allowed(
        outcome,
        "patch",
        &ApiResource::erase::<Pod>(&()),
        Some(namespace),
    ) {
        Ok(patched) => patched.is_some(),
        Err(error) => {
            output::warn(&format!("{name}: {error:#}"));
            false
        }
    }
}
