//! `check SOURCE`: one image, on one GPU and driver or on a fleet.

use super::{Arguments, gate::Gate, result::Checked};
use crate::{
    catalog::Catalog,
    formats::{Cause, Entry, Origin},
    images::Images,
    output::{self, Answer, SCHEMA_VERSION},
    prospects::{OnProfile, Prospects},
    sections,
};
use anyhow::ensure;
use cudafit_cluster::{
    placement::{Grade, JudgedContainer, JudgedPod},
    pod::Selector,
};
use cudafit_compat::{Finding, Judge, Node, Verdict};
use serde::Serialize;
use std::sync::Arc;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Data<'a> {
    schema_version: u32,
    source: &'a str,
    verdict: Verdict,
    passed: bool,
    gate: Gate,
    findings: &'a [Finding],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    profiles: &'a [OnProfile<'a>],
    #[serde(skip_serializing_if = "Option::is_none")]
    advice: Option<&'a str>,
}

pub(super) async fn on_node(
    arguments: &Arguments,
    images: &Images,
    node: &Node,
) -> anyhow::Result<Answer> {
    let source = &arguments.source;
    let report = images
        .scan(source, arguments.images.platform.as_deref())
        .await?;
    let judge = Judge::new(&report, &arguments.start());
    let judgement = judge.on(node);
    let gate = arguments.gate();
    let outcome = gate.on_one(Grade::of(&judgement));
    let data = Data {
        schema_version: SCHEMA_VERSION,
        source,
        verdict: judgement.verdict,
        passed: outcome.has_passed(),
        gate,
        findings: &judgement.findings,
        profiles: &[],
        advice: None,
    };
    let place = format!("{} with driver {}", node.gpus[0], node.driver);
    let details = sections::on_one("It", &place, &judgement)
        + &arguments.why.describe(&[&judgement], &[judge.grounds()])
        + &output::lines(gate.remark(outcome, false));
    let entry = Entry {
        subject: source.clone(),
        origin: Origin::Named(source.clone()),
        verdict: outcome.verdict,
        fails: outcome.fails,
        summary: details.lines().next().unwrap_or_default().to_owned(),
        details: details.clone(),
        causes: Cause::all_on(&place, &judgement.findings),
    };
    let as_text = || output::heading(source, outcome.verdict) + &details;
    Ok(outcome.status_of(arguments.output.answer(&data, as_text, || vec![entry])?))
}

pub(super) async fn on_fleet(
    arguments: &Arguments,
    catalog: &Catalog<'_>,
) -> anyhow::Result<Answer> {
    let source = &arguments.source;
    let fleet = &catalog.inventory.fleet;
    let platform = arguments.images.platform.as_deref();
    let image = catalog
        .judge_of_source(source, platform, &arguments.start())
        .await?;
    let container = JudgedContainer {
        name: String::new(),
        image_name: source.clone(),
        digest: None,
        image: Arc::new(image),
        claims: Vec::new(),
    };
    let anywhere = Selector::default();
    let judged = JudgedPod::new(vec![container], &anywhere, fleet);
    let prospects = Prospects::in_fleet(&judged, &anywhere, fleet);
    ensure!(
        !prospects.profiles.is_empty() || fleet.groups.is_empty(),
        "{source} is not built for the processor of any GPU node"
    );

    let checked = Checked::new(arguments, prospects, judged.containers);
    let outcome = checked.outcome;
    let data = Data {
        schema_version: SCHEMA_VERSION,
        source,
        verdict: outcome.verdict,
        passed: outcome.has_passed(),
        gate: arguments.gate(),
        findings: checked.findings(),
        profiles: &checked.prospects.profiles,
        advice: checked.prospects.advice.as_deref(),
    };
    let answer = arguments.output.answer(
        &data,
        || output::heading(source, outcome.verdict) + &checked.describe(),
        || vec![checked.entry(source.clone(), Origin::Named(source.clone()))],
    )?;
    Ok(outcome.status_of(answer))
}
