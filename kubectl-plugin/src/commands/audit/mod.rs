//! `audit`: every GPU workload, against where it runs and where it could be scheduled.

mod row;

use crate::{
    catalog::Catalog,
    claims::Claims,
    cluster::{ClusterFlags, Scope},
    examination::{Examination, State},
    formats::{Entry, Origin, ReportOutput},
    images::ImageFlags,
    inventory::{Inventory, NOTHING_JUDGED},
    judging::Judges,
    output::{self, Answer, Output, SCHEMA_VERSION},
    rules::Rules,
    workloads::Workloads,
};
use cudafit_compat::Verdict;
use cudafit_text as text;
use row::Row;
use serde_json::json;
use std::collections::BTreeMap;

/// Judge every GPU workload where it runs, and where it could be scheduled
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubectl cudafit audit -A
  kubectl cudafit audit -n research -l team=vision -o wide
  kubectl cudafit audit -A -o markdown > audit.md

Exit status: 1 if a workload has no node that fits, or a pod is stuck or is on a node where it cannot run.
Otherwise 3 if something could not be read, no workload selects a node whose GPU is known, or one has to wait for
a node that fits to be added or to reopen. Else 0.")]
pub(crate) struct Arguments {
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    output: ReportOutput,
    #[command(flatten)]
    images: ImageFlags,
}

pub(crate) async fn run(arguments: Arguments, flags: &ClusterFlags) -> anyhow::Result<Answer> {
    let cluster = flags.connect().await?;
    let images = arguments.images.open()?;
    let rules = Rules::read(&cluster).await?;
    let namespace = cluster.namespace_in(&arguments.scope);
    let selector = arguments.scope.selector.as_deref();
    let (inventory, workloads) = tokio::try_join!(
        Inventory::read(&cluster, rules.clone()),
        Workloads::read(&cluster, namespace, selector, &rules.policy),
    )?;
    let catalog = Catalog::new(&images, Some(&cluster), &inventory);
    let judges = Judges::read(&catalog, workloads.requests(), Claims::default()).await?;
    let words = judges.last_words(&cluster, namespace).await?;
    let all = workloads.all.iter();
    let examinations =
        Vec::from_iter(all.map(|(name, workload)| Examination::of(&judges, name, workload)));
    let rows = Vec::from_iter(examinations.iter().filter_map(|it| Row::of(it, &words)));

    let data = json!({
        "schemaVersion": SCHEMA_VERSION,
        "workloads": rows,
        "summary": counts(&rows),
        "missingRights": cluster.missing_rights(),
    });
    let has_rights = workloads.is_complete && !inventory.is_hidden();
    let unseen = (!has_rights).then(|| entry_for_missing(&cluster.missing_rights()));
    let answer = arguments.output.answer(
        &data,
        || describe(&rows, &arguments.output.usual()),
        || rows.iter().map(Row::entry).chain(unseen).collect(),
    )?;
    let has_judged = rows.is_empty() || rows.iter().any(Row::was_judged);
    let is_settled = !rows.iter().any(Row::is_open);
    if !has_judged && is_settled && !inventory.is_hidden() {
        output::warn(NOTHING_JUDGED);
    }
    let has_failures = rows.iter().any(|row| row.verdict == Verdict::Incompatible);
    let saw_all = has_rights && has_judged && is_settled;
    Ok(answer.with_outcome(has_failures, saw_all))
}

/// A report is read without the warnings and the exit status, and must not seem whole.
fn entry_for_missing(rights: &[String]) -> Entry {
    Entry {
        subject: "whatever could not be listed".to_owned(),
        origin: Origin::Named("cluster".to_owned()),
        verdict: Verdict::Unknown,
        fails: false,
        summary: "Rights are missing".to_owned(),
        details: output::lines(
            rights
                .iter()
                .map(|it| format!("You lack the right to {it}")),
        ),
        causes: Vec::new(),
    }
}

fn counts(rows: &[Row]) -> BTreeMap<State, usize> {
    let mut counts = BTreeMap::new();
    for row in rows {
        *counts.entry(row.state).or_default() += 1;
    }
    counts
}

fn describe(rows: &[Row], output: &Output) -> String {
    let table = output.listing(
        row::COLUMNS,
        rows.iter().map(Row::cells),
        "No GPU workloads were found",
    );
    let Some(gravest) = rows.iter().min_by_key(|row| row.state) else {
        return table;
    };
    let states = counts(rows)
        .into_iter()
        .map(|(state, count)| format!("{count} {}", state.in_summary()));
    let mut summary = vec![
        String::new(),
        format!(
            "{}: {}",
            text::count(rows.len(), "GPU workload"),
            output::commas(states)
        ),
    ];
    if gravest.state != State::Fits {
        let name = gravest.name;
        summary.push(format!(
            "For the reasons: kubectl cudafit explain -n {} {name}",
            name.namespace
        ));
    }
    table + &output::lines(summary)
}
