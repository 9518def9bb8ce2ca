//! The matrix as one page that loads nothing and runs no script. Each cell opens its reasons as a popover.

use super::row::Row;
use crate::{output, prospects::OnProfile};
use cudafit_cluster::fleet::{Fleet, Group, PlaceCount};
use cudafit_compat::Finding;
use cudafit_text as text;

fn escaped(text: &str) -> String {
    let mut escaped = String::new();
    for c in text::printable(text).chars() {
        match c {
            '&' | '<' | '>' | '"' | '\'' => escaped += &format!("&#{};", u32::from(c)),
            _ => escaped.push(c),
        }
    }
    escaped
}

pub(super) fn render(fleet: &Fleet, rows: &[Row]) -> String {
    let style = include_str!("page.css");
    let images = text::count(rows.len(), "image");
    let places =
        escaped(&PlaceCount::of(fleet.groups.iter().flat_map(|group| &group.places)).to_string());
    let headings: String = fleet.groups.iter().map(heading).collect();
    let mut body = String::new();
    for (down, row) in rows.iter().enumerate() {
        body += &format!("<tr><th scope=row>{}</th>\n", escaped(&row.image));
        for (across, group) in fleet.groups.iter().enumerate() {
            body += &cell(&format!("r{down}c{across}"), row, group);
        }
        body += "</tr>\n";
    }
    format!(
        "<!doctype html>\n<html lang=en>\n<meta charset=utf-8>\n\
         <meta name=viewport content=\"width=device-width\">\n\
         <meta http-equiv=content-security-policy content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <title>cudafit matrix</title>\n<style>\n{style}</style>\n<h1>Which images run on which nodes</h1>\n\
         <p>{images} on {places}. Choose a cell for its reasons.</p>\n\
         <table>\n<thead><tr><th scope=col>Image</th>{headings}</tr></thead>\n{body}</table>\n</html>\n"
    )
}

fn heading(group: &Group) -> String {
    let profile = &group.profile;
    let models = output::commas(&profile.node.gpus);
    let below = format!(
        "driver {}, {}, {}",
        profile.node.driver,
        profile.architecture,
        PlaceCount::of(&group.places)
    );
    format!(
        "<th scope=col>{}<small>{}</small></th>",
        escaped(&models),
        escaped(&below)
    )
}

fn cell(id: &str, row: &Row, group: &Group) -> String {
    let (class, label, reasons) = match row.on(group) {
        Some(on) => {
            let verdict = on.judgement.verdict;
            let code = on
                .gravest_code()
                .map(|code| code.to_string())
                .unwrap_or_default();
            (
                verdict.to_string(),
                format!("{verdict}<small>{code}</small>"),
                reasons(on),
            )
        }
        None => {
            let reason = row
                .error
                .as_deref()
                .unwrap_or("It has no build for this processor.");
            (
                "unknown".to_owned(),
                row.why_not_judged().to_owned(),
                format!("<p>{}</p>", escaped(reason)),
            )
        }
    };
    let image = escaped(&row.image);
    format!(
        "<td><button class={class} popovertarget={id}>{label}</button><div id={id} popover><h2>{image}</h2>{reasons}\
         <button class=close popovertarget={id}>Close</button></div></td>\n"
    )
}

fn reasons(on: &OnProfile) -> String {
    let place = format!(
        "<p>On {}: <b>{}</b></p>",
        escaped(&on.place()),
        on.judgement.verdict
    );
    if on.judgement.findings.is_empty() {
        return place + "<p>Nothing was found against it.</p>";
    }
    place
        + &on
            .judgement
            .findings
            .iter()
            .map(finding)
            .collect::<String>()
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
