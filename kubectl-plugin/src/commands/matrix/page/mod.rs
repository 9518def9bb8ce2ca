//! The matrix as one page that loads nothing. Its script adds only the filter and the arrow keys.

mod headers;
mod html;
mod reasons;

use super::{
    grid::{Column, Grid},
    heading,
    outcome::Standing,
    row::Row,
};
use cudafit_text as text;
use k8s_openapi::jiff::Timestamp;

const STYLE: &str = include_str!("style.css");
const SCRIPT: &str = include_str!("script.js");

/// A browser runs no other script. When the script changes, a test fails and gives the new hash.
const SCRIPT_HASH: &str = "sha256-+4YbKda0Zjd2ktv39kfK4O2jmSNtNyVNIbmhF2AwXAQ=";

/// So many columns of words fit in a window of 1400 pixels. More are shown as marks.
const MAX_COLUMNS_OF_WORDS: usize = 8;

/// The script reveals it.
const FILTER: &str = "<search hidden>\n\
    <label>Images <input id=images type=search placeholder=\"name, namespace or workload\"></label>\n\
    <label>GPUs <input id=gpus type=search placeholder=\"model or driver\"></label>\n\
    <label><input id=problems type=checkbox> Only images with a problem</label>\n\
    <output></output>\n</search>\n";

pub(super) fn render(grid: &Grid, now: Timestamp) -> String {
    let summary = summary(grid);
    let date = now.strftime("%F %R UTC");
    let key = key(grid);
    let table = table(grid);
    let legend = headers::legend(&grid.columns);
    format!(
        "<!doctype html>\n<html lang=en>\n<meta charset=utf-8>\n\
         <meta name=viewport content=\"width=device-width\">\n\
         <meta http-equiv=content-security-policy \
         content=\"default-src 'none'; style-src 'unsafe-inline'; script-src '{SCRIPT_HASH}'\">\n\
         <title>cudafit matrix</title>\n<style>\n{STYLE}</style>\n\
         <header>\n<h1>Which images run on which nodes</h1>\n\
         <p>{summary}, as of <time>{date}</time>. \
         Profiles with equal answers share a column. Choose a cell for its reasons.</p>\n\
         {FILTER}{key}</header>\n\
         <main>\n{table}<h2>What the columns stand for</h2>\n{legend}</main>\n\
         <script>{SCRIPT}</script>\n</html>\n"
    )
}

fn summary(grid: &Grid) -> String {
    let members = grid.columns.iter().flat_map(|column| &column.members);
    let groups = Vec::from_iter(members.map(|member| member.group));
    format!(
        "{} on {} ({})",
        text::count(grid.rows.len(), "image"),
        text::count(groups.len(), "profile"),
        heading::places(groups.into_iter())
    )
}

fn key(grid: &Grid) -> String {
    let mut html = "<p class=key>\n".to_owned();
    for standing in grid.standings() {
        html += &format!(
            "<span class={}>{} {}</span>\n",
            class(standing),
            standing.mark(),
            standing.words()
        );
    }
    html + "</p>\n"
}

fn table(grid: &Grid) -> String {
    let look = if grid.columns.len() > MAX_COLUMNS_OF_WORDS {
        "marks"
    } else {
        "words"
    };
    let mut html = format!(
        "<table id=matrix class={look} data-max-words={MAX_COLUMNS_OF_WORDS}>\n\
         <thead><tr><th scope=col>Image</th>\n"
    );
    html.extend(grid.columns.iter().map(headers::of_column));
    html += "</tr></thead>\n<tbody>\n";
    for (number, row) in (1..).zip(grid.rows) {
        html += "<tr>";
        html += &headers::of_row(&format!("row-{number}"), row);
        for column in &grid.columns {
            html += &cell(&format!("{}{number}", column.letter), row, column);
        }
        html += "</tr>\n";
    }
    html + "</tbody>\n</table>\n"
}

fn cell(id: &str, row: &Row, column: &Column) -> String {
    let outcome = column.outcome(row);
    let standing = outcome.standing;
    let code = match outcome.code {
        Some(code) => format!(" <small>{code}</small>"),
        None => String::new(),
    };
    let label = format!(
        "<i aria-hidden=true>{}</i><span>{}{code}</span>",
        standing.mark(),
        standing.words()
    );
    let popover = html::popover(id, &label, &reasons::render(row, column));
    format!("<td class={}>{popover}</td>\n", class(standing))
}

fn class(standing: Standing) -> String {
    standing.words().replace(' ', "-")
}
