//! The matrix as text that fits a terminal.

use super::{
    grid::{Column, Grid},
    outcome::{Outcome, Standing},
};
use crate::output;
use cudafit_text as text;
use std::collections::HashSet;

/// It is fixed, so that a pipe gets what a terminal gets.
const LINE_WIDTH: usize = 120;

/// Four columns of verdicts. Names that leave less, as those with a digest do, make the lines longer instead.
const LEAST_ROOM: usize = 60;

/// With more bands than this, an image's verdicts lie too far apart, so marks take the place of words.
const MAX_BANDS: usize = 2;

/// Longer than the name of any real image, with its digest.
const MAX_INDENT: usize = 400;

/// The spaces before each further column of [`output::table`].
const GAP: usize = 3;

/// The lines of one column, from its heading down.
type Strip = Vec<String>;

pub(super) fn render(grid: &Grid, is_wide: bool) -> String {
    if grid.rows.is_empty() {
        return "No images of GPU workloads were found\n".to_owned();
    }
    if grid.columns.is_empty() {
        return "No node's GPU is known\n".to_owned();
    }
    let images = image_strip(grid);
    let strips = grid.columns.iter().map(|it| strip(grid, it, is_wide));
    let room = LINE_WIDTH.saturating_sub(width(&images)).max(LEAST_ROOM);
    let bands = bands(strips, room);

    let mut parts = Vec::new();
    if bands.len() > MAX_BANDS && !is_wide {
        parts.push(marks(grid));
        parts.push(key(grid));
    } else {
        parts.extend(bands.iter().map(|band| side_by_side(&images, band)));
        if grid.standings().contains(&Standing::LikelyToFail) {
            parts.push("! Failure is likely\n".to_owned());
        }
    }
    if !is_wide && has_lookalikes(grid) {
        parts.push("Columns that look alike differ in a reason, which -o wide shows\n".to_owned());
    }
    parts.push(legend(grid, is_wide));
    parts.join("\n")
}

fn image_strip(grid: &Grid) -> Strip {
    let mut strip = Vec::from(["", "", "", "IMAGE"].map(str::to_owned));
    strip.extend(grid.rows.iter().map(|row| row.image.clone()));
    strip
}

fn strip(grid: &Grid, column: &Column, is_wide: bool) -> Strip {
    let heading = &column.heading;
    let mut strip = vec![
        column.title(),
        heading.models.clone(),
        heading.drivers.clone(),
        heading.places.clone(),
    ];
    for row in grid.rows {
        strip.push(cell(column.outcome(row), is_wide));
    }
    strip
}

fn cell(outcome: Outcome, is_wide: bool) -> String {
    // A cell starts with its verdict, which gives it its colour.
    let words = match outcome.standing {
        Standing::LikelyToFail => "degraded!",
        standing => standing.words(),
    };
    match outcome.code {
        Some(code) if is_wide => format!("{words} {code}"),
        _ => words.to_owned(),
    }
}

fn printed_width(line: &str) -> usize {
    text::printable(line).chars().count()
}

fn width(strip: &Strip) -> usize {
    strip.iter().map(|it| printed_width(it)).max().unwrap_or(0)
}

/// A band is as many columns as fit beside the images' names. The next is printed below it.
fn bands(strips: impl Iterator<Item = Strip>, room: usize) -> Vec<Vec<Strip>> {
    let mut bands = Vec::new();
    let mut band = Vec::new();
    let mut used = 0;
    for strip in strips {
        let needed = GAP + width(&strip);
        if used + needed > room && !band.is_empty() {
            bands.push(std::mem::take(&mut band));
            used = 0;
        }
        used += needed;
        band.push(strip);
    }
    bands.push(band);
    bands
}

fn side_by_side(images: &Strip, band: &[Strip]) -> String {
    let mut lines = Vec::new();
    for (down, image) in images.iter().enumerate() {
        let mut line = vec![image.clone()];
        line.extend(band.iter().map(|strip| strip[down].clone()));
        lines.push(line);
    }
    output::table("", &lines)
}

/// One character for each cell.
fn marks(grid: &Grid) -> String {
    const TITLE: &str = "IMAGE";
    let widths = grid.rows.iter().map(|row| printed_width(&row.image));
    let indent = widths.fold(TITLE.len(), usize::max).min(MAX_INDENT) + GAP;
    let letters = Vec::from_iter(grid.columns.iter().map(|column| column.letter.as_str()));
    let mut table = format!("{}{}\n", padded(TITLE, indent), letters.join(" "));
    for row in grid.rows {
        let mut line = padded(&row.image, indent);
        for column in &grid.columns {
            line += &coloured_mark(column.outcome(row).standing);
            line += &" ".repeat(column.letter.len());
        }
        table += &format!("{}\n", line.trim_end());
    }
    table
}

/// A name that is too long only shifts its own line.
fn padded(name: &str, width: usize) -> String {
    let spaces = width.saturating_sub(printed_width(name)).max(GAP);
    format!("{}{}", text::printable(name), " ".repeat(spaces))
}

/// In the colour that its verdict has as a word.
fn coloured_mark(standing: Standing) -> String {
    let colour = match standing {
        Standing::Compatible => 32,
        Standing::Degraded | Standing::LikelyToFail => 33,
        Standing::Incompatible => 31,
        _ => return standing.mark().to_string(),
    };
    format!("\x1b[{colour}m{}\x1b[0m", standing.mark())
}

fn key(grid: &Grid) -> String {
    let mut entries = Vec::new();
    for standing in grid.standings() {
        entries.push(format!("{} {}", coloured_mark(standing), standing.words()));
    }
    entries.join("   ") + "\n"
}

/// Whether two columns differ only in their codes.
fn has_lookalikes(grid: &Grid) -> bool {
    let mut looks = HashSet::new();
    for column in &grid.columns {
        let standings = grid.rows.iter().map(|row| column.outcome(row).standing);
        looks.insert(Vec::from_iter(standings));
    }
    looks.len() < grid.columns.len()
}

/// Every profile, under its column's letter.
fn legend(grid: &Grid, is_wide: bool) -> String {
    let mut titles = vec!["COLUMN", "GPU", "DRIVER", "ARCH", "NODES"];
    if is_wide {
        titles.push("PROFILE");
    }
    let mut lines = vec![Vec::from_iter(titles.into_iter().map(str::to_owned))];
    for column in &grid.columns {
        for member in &column.members {
            let profile = &member.group.profile;
            let mut line = vec![
                column.letter.clone(),
                profile.gpus_in_words(),
                profile.node.driver.to_string(),
                profile.architecture.clone(),
                member.places_and_health(),
            ];
            if is_wide {
                line.push(member.group.label.clone());
            }
            lines.push(line);
        }
    }
    output::table("", &lines)
}
