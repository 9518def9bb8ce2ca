//! What a cell shows when it is opened.

use super::html::escaped;
use crate::commands::matrix::{
    causes::{self, Cause, Members},
    grid::Column,
    heading,
    outcome::Standing,
    row::Row,
};

pub(super) fn render(row: &Row, column: &Column) -> String {
    let standing = column.outcome(row).standing;
    let mut html = format!(
        "<h2>{}</h2>\n<p>On {}: <b>{}</b></p>\n",
        escaped(&row.image),
        escaped(place(column)),
        standing.words()
    );
    let causes = causes::of(row, column);
    if causes.is_empty() {
        let remark = match &row.error {
            Some(error) => error,
            None if standing == Standing::NoBuild => "It has no build for this processor.",
            None if standing == Standing::Unknown => "It was not judged.",
            None => "Nothing was found against it.",
        };
        html += &format!("<p>{}</p>\n", escaped(remark));
    }
    for cause in &causes {
        html += &section(cause, column);
    }
    html
}

fn place(column: &Column) -> String {
    let heading = &column.heading;
    match &column.members[..] {
        [only] => format!("{} with {}", only.places, only.group.profile),
        members => format!(
            "the {} profiles of column {} ({}; {}; {})",
            members.len(),
            column.letter,
            heading.models,
            heading.drivers,
            heading.places
        ),
    }
}

/// A sentence names its profiles only if they are fewer than the cause's.
fn section(cause: &Cause, column: &Column) -> String {
    let code = cause.finding.code;
    let severity = cause.finding.severity;
    let scope = match column.members.len() {
        1 => String::new(),
        all if all == cause.members.len() => " on each of them".to_owned(),
        _ => format!(" on {}", tags(&cause.members, column)),
    };
    let mut html =
        format!("<section class={severity}><h3>{code} <small>{severity}{scope}</small></h3>\n");
    for sentence in &cause.sentences {
        let text = escaped(&sentence.text);
        if sentence.members == cause.members {
            html += &format!("<p>{text}</p>\n");
        } else {
            let tags = tags(&sentence.members, column);
            html += &format!("<p class=some>{text}<br>{tags}</p>\n");
        }
    }
    html + "</section>\n"
}

fn tags(members: &Members, column: &Column) -> String {
    let mut tags = Vec::new();
    for &at in members {
        let member = &column.members[at];
        tags.push(format!(
            "<span class=tag>{}: {}, driver {}</span>",
            member.name,
            escaped(heading::models(&[member.group])),
            member.group.profile.node.driver
        ));
    }
    tags.join(" ")
}
