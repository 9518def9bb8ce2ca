//! The matrix as one page that loads nothing and runs no script. Each cell opens its reasons as a popover.

use super::Row;
use crate::{judging::OnProfile, output};
use cudafit_cluster::Fleet;
use cudafit_compat::{Finding, Severity};
use cudafit_text as text;

fn escaped(text: &str) -> String {
    let entity = |c| {
        if matches!(c, '&' | '<' | '>' | '"' | '\'') {
            format!("&#{};", u32::from(c))
        } else {
            c.to_string()
        }
    };
    text::printable(text).chars().map(entity).collect()
}

pub(super) fn render(fleet: &Fleet, rows: &[Row]) -> String {
    let headings = fleet.groups.iter().map(|group| {
        let (node, nodes) = (&group.profile.node, text::count(group.places.len(), "node"));
        let below = format!(
            "driver {}, {}, {nodes}",
            node.driver, group.profile.architecture
        );
        format!(
            "<th scope=col>{}<small>{}</small></th>",
            escaped(&output::commas(&node.gpus)),
            escaped(&below)
        )
    });
    let body = rows.iter().enumerate().map(|(down, row)| {
        let cells =
            fleet.groups.iter().enumerate().map(|(across, group)| {
                cell(&format!("r{down}c{across}"), row, row.on(&group.label))
            });
        format!(
            "<tr><th scope=row>{}</th>\n{}</tr>\n",
            escaped(&row.image),
            cells.collect::<String>()
        )
    });
    format!(
        "<!doctype html>\n<html lang=en>\n<meta charset=utf-8>\n<meta name=viewport content=\"width=device-width\">\n\
         <meta http-equiv=content-security-policy content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <title>cudafit matrix</title>\n<style>\n{}</style>\n<h1>Which images run on which nodes</h1>\n\
         <p>{} on {}. Choose a cell for its reasons.</p>\n<table>\n<thead><tr><th scope=col>Image</th>{}</tr></thead>\n{}</table>\n</html>\n",
        include_str!("page.css"),
        text::count(rows.len(), "image"),
        text::count(
            fleet.groups.iter().map(|group| group.places.len()).sum(),
            "node"
        ),
        headings.collect::<String>(),
        body.collect::<String>(),
    )
}

fn cell(id: &str, row: &Row, on: Option<&OnProfile>) -> String {
    let (class, label, reasons) = match (on, &row.error) {
        (Some(on), _) => {
            let (verdict, findings) = (on.judgement.verdict, &on.judgement.findings);
            let code = findings
                .first()
                .filter(|finding| finding.severity > Severity::Note)
                .map(|finding| finding.code.to_string());
            let place = format!(
                "<p>On {} with {}: <b>{verdict}</b></p>",
                text::count(on.nodes.len(), "node"),
                escaped(&on.facts.to_string())
            );
            let reasons = if findings.is_empty() {
                "<p>Nothing was found against it.</p>".to_owned()
            } else {
                findings.iter().map(finding).collect()
            };
            (
                verdict.to_string(),
                format!("{verdict}<small>{}</small>", code.unwrap_or_default()),
                place + &reasons,
            )
        }
        (None, Some(error)) => (
            "unknown".to_owned(),
            "not read".to_owned(),
            format!("<p>{}</p>", escaped(error)),
        ),
        (None, None) => (
            "unknown".to_owned(),
            "no build".to_owned(),
            "<p>It has no build for this processor.</p>".to_owned(),
        ),
    };
    format!(
        "<td><button class={class} popovertarget={id}>{label}</button><div id={id} popover><h2>{}</h2>{reasons}\
         <button class=close popovertarget={id}>Close</button></div></td>\n",
        escaped(&row.image)
    )
}

fn finding(finding: &Finding) -> String {
    let lines: String = finding
        .to_string()
        .lines()
        .map(|line| format!("<p>{}</p>", escaped(line)))
        .collect();
    format!(
        "<section class={0}><h3>{1} <small>{0}</small></h3>{lines}</section>",
        finding.severity, finding.code
    )
}
