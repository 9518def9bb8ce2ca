//! `check -f`: the pod templates in manifests, for a build pipeline.

use super::{Arguments, gate::Outcome, result::Checked};
use crate::{
    catalog::Catalog,
    formats::Origin,
    judging::{Judges, Reading},
    output::{self, Answer, SCHEMA_VERSION},
    prospects::Prospects,
    templates::{Found, Templates},
    workloads::Name,
};
use cudafit_cluster::{plan::forecast::Forecast, pod::Selector};
use cudafit_compat::Finding;
use serde::Serialize;
use serde_json::json;

#[derive(Serialize)]
struct Row<'a> {
    /// FILE:LINE
    location: String,
    #[serde(flatten)]
    name: &'a Name,
    /// To the pod spec.
    path: String,
    passed: bool,
    #[serde(flatten)]
    prospects: &'a Prospects<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    action: Option<Forecast>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a str>,
}

impl<'a> Row<'a> {
    fn of((found, checked): &'a (&Found, Checked)) -> Self {
        Self {
            location: found.location.to_string(),
            name: &found.name,
            path: found.template.path.join("."),
            passed: checked.outcome.has_passed(),
            prospects: &checked.prospects,
            action: checked.action,
            error: checked.error.as_deref(),
        }
    }
}

pub(super) async fn check(
    arguments: &Arguments,
    mut templates: Templates,
    catalog: &Catalog<'_>,
) -> anyhow::Result<Answer> {
    apply_flags(arguments, &mut templates);
    let claims = std::mem::take(&mut templates.claims);
    let judges = Judges::read(catalog, templates.requests(), claims).await?;
    let mut all = Vec::new();
    for found in &templates.found {
        all.extend(checked(arguments, found, &judges).map(|checked| (found, checked)));
    }

    let outcomes = all.iter().map(|(_, checked)| checked.outcome);
    let outcome = outcomes.fold(Outcome::PASSED, Outcome::and);
    let worst = all
        .iter()
        .rfind(|(_, it)| it.outcome.verdict == outcome.verdict);
    let findings: &[Finding] = worst.map_or(&[], |(_, worst)| worst.findings());
    let data = json!({
        "schemaVersion": SCHEMA_VERSION,
        "verdict": outcome.verdict,
        "passed": outcome.has_passed(),
        "gate": arguments.gate(),
        "findings": findings,
        "templates": Vec::from_iter(all.iter().map(Row::of)),
    });
    let entries = all.iter().map(|(found, checked)| {
        checked.entry(
            found.name.to_string(),
            Origin::Manifest(found.location.clone()),
        )
    });
    let answer = arguments
        .output
        .answer(&data, || describe(&all), || entries.collect())?;
    if !outcome.fails && !judges.has_read_all() {
        return Ok(answer.failed());
    }
    Ok(outcome.status_of(answer))
}

fn apply_flags(arguments: &Arguments, templates: &mut Templates) {
    for Found { template, .. } in &mut templates.found {
        for container in &mut template.request.containers {
            container.start.ignore.extend(&arguments.ignore);
        }
        // An imagined node has no name and no labels to select by.
        if !arguments.gpu.is_empty() {
            template.request.selector = Selector::default();
            template.traits.node = None;
        }
    }
}

/// `None` if, after all, the template gets no GPU.
fn checked<'a>(arguments: &'a Arguments, found: &Found, judges: &'a Judges) -> Option<Checked<'a>> {
    let Found {
        location,
        name,
        template,
    } = found;
    let doubt = judges.doubt_of_claims(&name.namespace, &template.request);
    let judged = match judges.pod(&name.namespace, &template.request) {
        Reading::Done(judged) => judged,
        Reading::Failed(error) => return Some(Checked::not_judged(arguments, error.to_owned())),
        Reading::NoGpu => {
            if doubt.is_none() {
                output::warn(&format!(
                    "{location}: none of its claims is known to be for a GPU, so it is not judged"
                ));
            }
            return doubt.map(|reason| Checked::not_judged(arguments, reason));
        }
    };
    let prospects = Prospects::of(&judged, template, judges.inventory);
    let mut action = None;
    if arguments.asks_as_the_operator_would() && !prospects.is_unsure() {
        action = judges.forecast(Some(&name.kind), &name.namespace, template, &judged);
    }
    let mut checked = Checked::new(arguments, prospects, judged.containers);
    checked.action = action;
    if let Some(reason) = doubt {
        checked.leave_open(reason);
    }
    Some(checked)
}

fn describe(all: &[(&Found, Checked)]) -> String {
    if all.is_empty() {
        return output::lines(["No pod template asks for a GPU"]);
    }
    let mut parts = Vec::new();
    for (
        Found {
            location,
            name,
            template,
        },
        checked,
    ) in all
    {
        let subject = format!("{location}: {name} ({})", template.path.join("."));
        parts.push(
            output::heading(&subject, checked.outcome.verdict)
                + &output::indented(&checked.describe()),
        );
    }
    if all.len() > 1 {
        let passed = all.iter().filter(|(_, it)| it.outcome.has_passed()).count();
        let failed = all.iter().filter(|(_, it)| it.outcome.fails).count();
        let unknown = all.len() - passed - failed;
        let summary = format!(
            "{} pod templates: {passed} passed, {failed} failed, {unknown} not judged",
            all.len()
        );
        parts.push(output::lines([summary]));
    }
    parts.join("\n")
}
