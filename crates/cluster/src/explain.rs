//! Puts a placement into words.

use crate::{Assessment, Group, Place, Selector};
use cudafit_compat::{Judgement, Severity};
use cudafit_text as text;
use std::{fmt::Write, sync::Arc};

/// A message has to fit an event and a screen.
const MAX_GROUPS: usize = 3;
const MAX_FINDINGS: usize = 2;

/// A heading, and under it the first findings of at least this severity.
pub fn describe(heading: &str, judgement: &Judgement, least: Severity) -> String {
    let mut message = text::printable(heading).into_owned();
    for finding in judgement
        .findings
        .iter()
        .filter(|finding| finding.severity >= least)
        .take(MAX_FINDINGS)
    {
        let _ = write!(
            message,
            "\n  {}: {}",
            finding.code,
            finding.to_string().replace('\n', "\n  ")
        );
    }
    message
}

/// "12 nodes", "pool gpu-a" or "2 nodes and pool gpu-a".
fn count<'a>(places: impl Iterator<Item = &'a Arc<Place>>) -> String {
    let (pools, nodes): (Vec<_>, Vec<_>) = places.partition(|place| place.is_pool);
    let nodes = (!nodes.is_empty()).then(|| text::count(nodes.len(), "node"));
    text::list(
        nodes
            .into_iter()
            .chain(pools.iter().map(|pool| format!("pool {}", pool.name))),
    )
}

/// Why none of the groups that a pod selects will do, and which others would.
pub(crate) fn unfit<'a>(
    unfit: &[&(&Group, Assessment)],
    elsewhere: impl Iterator<Item = &'a Group>,
    selector: &Selector,
) -> String {
    let mut lines: Vec<String> = (unfit.iter().take(MAX_GROUPS))
        .map(
            |(
                group,
                Assessment {
                    container,
                    judgement,
                    ..
                },
            )| {
                let selected = count(group.places.iter().filter(|place| selector.selects(place)));
                let gravest = judgement
                    .findings
                    .first()
                    .map_or(Severity::Error, |finding| finding.severity);
                let verb = if gravest == Severity::Error {
                    "cannot run"
                } else {
                    "is degraded, which this cluster refuses,"
                };
                describe(
                    &format!("{container}: {verb} on {selected} with {}", group.profile),
                    judgement,
                    gravest,
                )
            },
        )
        .collect();
    if unfit.len() > MAX_GROUPS {
        lines.push(format!(
            "Nor can it run on {}",
            text::count(unfit.len() - MAX_GROUPS, "other profile")
        ));
    }
    lines.extend(elsewhere.take(MAX_GROUPS).filter_map(|group| {
        let objection = selector.objection_to(group.places.first()?)?;
        let line = format!(
            "It would run on {} with {}, which {objection} excludes",
            count(group.places.iter()),
            group.profile
        );
        Some(text::shorten(&text::printable(&line), 400).into_owned())
    }));
    lines.join("\n")
}
