//! The first cell of each row and column, and the legend.

use super::html::{escaped, popover};
use crate::commands::matrix::{grid::Column, row::Row};
use cudafit_text as text;
use std::collections::BTreeSet;

pub(super) fn of_column(column: &Column) -> String {
    let heading = &column.heading;
    let label = format!(
        "<i>{}</i> <b>{}</b> <small>{}</small> <small>{}</small>",
        escaped(column.title()),
        escaped(&heading.models),
        heading.drivers,
        heading.places
    );
    let details = format!(
        "<h2>Column {}</h2>\n{}",
        column.letter,
        legend(std::slice::from_ref(column))
    );
    let id = format!("column-{}", column.letter);
    format!("<th scope=col>{}</th>\n", popover(&id, &label, &details))
}

/// The filter searches the cells of the class `fact`.
pub(super) fn legend(columns: &[Column]) -> String {
    let mut html = "<table class=legend>\n\
        <tr><th>Column<th>GPU<th>Driver<th>Processor<th>Nodes<th>Profile\n"
        .to_owned();
    for member in columns.iter().flat_map(|column| &column.members) {
        let profile = &member.group.profile;
        html += &format!(
            "<tr><td>{}<td class=fact>{}<td class=fact>{}<td class=fact>{}<td>{}<td>{}\n",
            member.name,
            escaped(member.group.profile.gpus_in_words()),
            profile.node.driver,
            escaped(&profile.architecture),
            escaped(member.places_and_health()),
            escaped(&member.group.label)
        );
    }
    html + "</table>\n"
}

pub(super) fn of_row(id: &str, row: &Row) -> String {
    let image = escaped(&row.image);
    let mut label = format!("<code class=fact>{image}</code>");
    let mut details = format!("<h2>{image}</h2>\n");
    if row.workloads.is_empty() {
        details += "<p>It was named on the command line.</p>\n";
    } else {
        label += &format!(" <small>{}</small>", escaped(users(row)));
        details += &workloads(row);
    }
    format!("<th scope=row>{}</th>\n", popover(id, &label, &details))
}

/// "vision: deployment/trainer", or "speech, vision: 3 workloads".
fn users(row: &Row) -> String {
    let namespaces = BTreeSet::from_iter(row.workloads.iter().map(|it| it.namespace.as_str()));
    let workloads = match row.workloads.first() {
        Some(only) if row.workloads.len() == 1 => only.to_string(),
        _ => text::count(row.workloads.len(), "workload"),
    };
    format!("{}: {workloads}", Vec::from_iter(namespaces).join(", "))
}

fn workloads(row: &Row) -> String {
    let mut html = "<table class=legend>\n<tr><th>Namespace<th>Workload\n".to_owned();
    for workload in &row.workloads {
        html += &format!(
            "<tr><td class=fact>{}<td class=fact>{}\n",
            escaped(&workload.namespace),
            escaped(workload)
        );
    }
    html + "</table>\n"
}
