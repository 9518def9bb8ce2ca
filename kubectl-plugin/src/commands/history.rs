//! `history`: what the operator has done to workloads or would have, and how their pods have fared.

use crate::{
    cluster::ClusterFlags,
    history::{self, Row},
    output::{self, Answer, Output, SCHEMA_VERSION},
    precedents::Listing,
    rules::Rules,
};
use anyhow::bail;
use cudafit_text as text;
use k8s_openapi::jiff::Timestamp;
use serde_json::json;
use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

/// Show what was rejected, held, steered or evicted, or would have been, with crashes and contradictions
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubectl cudafit history -A --since 7d
  kubectl cudafit history -n research -o wide

An action that starts with would_ is what mode enforce would have done. A contradiction is a pod that was
called incompatible, and that completed or stayed Ready. A count is of all the pods or crashes since a row
was first seen, whatever --since says.

Exit status: 0, or 2 if the history cannot be read.")]
pub(crate) struct Arguments {
    /// Look in every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Show only what was last seen within this time, such as 7d or 12h
    #[arg(long, value_name = "DURATION", value_parser = humantime_serde::re::humantime::parse_duration)]
    since: Option<Duration>,
    #[command(flatten)]
    output: Output,
}

pub(crate) async fn run(arguments: Arguments, flags: &ClusterFlags) -> anyhow::Result<Answer> {
    let cluster = flags.connect().await?;
    let policy = Rules::read(&cluster).await?.policy.outcomes;
    let namespace = (!arguments.all_namespaces).then_some(cluster.namespace.as_str());
    let now = Timestamp::now();
    let (listing, mut rows) = history::read(&cluster, namespace, &policy).await?;
    match listing {
        Listing::Done => {}
        Listing::Forbidden => bail!("the history cannot be read without that right"),
        Listing::NotServed => {
            bail!("the cluster has no WorkloadReports, which the operator's chart defines")
        }
    }
    rows.retain(|row| arguments.since.is_none_or(|since| row.age(now) <= since));
    rows.sort_by(|a, b| a.order().cmp(&b.order()));

    let data = json!({ "schemaVersion": SCHEMA_VERSION, "history": rows });
    arguments.output.answer(&data, || {
        let columns = "NAMESPACE,WORKLOAD,IMAGE,WHAT,COUNT,CODES,LAST SEEN,+FIRST SEEN,+MESSAGE";
        let cells = rows.iter().map(|row| row.cells(now));
        let table = arguments
            .output
            .listing(columns, cells, "Nothing is on record");
        table + &summary(&rows)
    })
}

/// How many workloads each thing has happened to.
fn summary(rows: &[Row]) -> String {
    let mut workloads: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for row in rows {
        workloads.entry(&row.what).or_default().insert(&row.name);
    }
    if workloads.is_empty() {
        return String::new();
    }
    let counts = workloads
        .iter()
        .map(|(what, all)| format!("{what} in {}", text::count(all.len(), "workload")));
    output::lines([String::new(), format!("In all: {}", output::commas(counts))])
}
