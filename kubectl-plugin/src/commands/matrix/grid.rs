//! The rows, and the columns that are left when profiles with equal outcomes are merged.

use super::{
    heading::Heading,
    outcome::{Outcome, Standing},
    row::{GroupIndex, Row},
};
use cudafit_cluster::fleet::{Fleet, Group, Health, PlaceCount};
use std::collections::{BTreeSet, HashMap};

pub(super) struct Grid<'a> {
    pub(super) rows: &'a [Row<'a>],
    /// In the fleet's order of their first profiles.
    pub(super) columns: Vec<Column<'a>>,
}

pub(super) struct Column<'a> {
    /// "A", as in a spreadsheet.
    pub(super) letter: String,
    pub(super) heading: Heading,
    /// At least one.
    pub(super) members: Vec<Member<'a>>,
}

/// One of the profiles that a column stands for.
pub(super) struct Member<'a> {
    pub(super) index: GroupIndex,
    pub(super) group: &'a Group,
    /// "B.2" for the second of column B, or "B" for the only one. Without the dot, "A10" would pass for a GPU.
    pub(super) name: String,
    pub(super) places: PlaceCount,
}

impl<'a> Grid<'a> {
    pub(super) fn of(fleet: &'a Fleet, rows: &'a [Row<'a>]) -> Self {
        let mut positions: HashMap<Vec<Outcome>, usize> = HashMap::new();
        let mut merged: Vec<Vec<(GroupIndex, &Group)>> = Vec::new();
        for (index, group) in GroupIndex::all(fleet) {
            let outcomes = rows.iter().map(|row| row.outcome(index)).collect();
            let position = *positions.entry(outcomes).or_insert(merged.len());
            if position == merged.len() {
                merged.push(Vec::new());
            }
            merged[position].push((index, group));
        }
        let mut columns = Vec::new();
        for (position, groups) in merged.iter().enumerate() {
            columns.push(Column::new(letter(position), groups));
        }
        Self { rows, columns }
    }

    /// Those that some cell has.
    pub(super) fn standings(&self) -> BTreeSet<Standing> {
        let mut standings = BTreeSet::new();
        for row in self.rows {
            standings.extend(self.columns.iter().map(|it| it.outcome(row).standing));
        }
        standings
    }
}

impl<'a> Column<'a> {
    fn new(letter: String, groups: &[(GroupIndex, &'a Group)]) -> Self {
        let mut members = Vec::new();
        for (number, &(index, group)) in (1..).zip(groups) {
            let name = if groups.len() == 1 {
                letter.clone()
            } else {
                format!("{letter}.{number}")
            };
            members.push(Member {
                index,
                group,
                name,
                places: PlaceCount::of(&group.places),
            });
        }
        Self {
            letter,
            heading: Heading::of(&Vec::from_iter(groups.iter().map(|(_, group)| *group))),
            members,
        }
    }

    /// "A", or "A (arm64)".
    pub(super) fn title(&self) -> String {
        match &self.heading.architecture {
            Some(architecture) => format!("{} ({architecture})", self.letter),
            None => self.letter.clone(),
        }
    }

    pub(super) fn outcome(&self, row: &Row) -> Outcome {
        row.outcome(self.members[0].index)
    }
}

impl Member<'_> {
    /// "12 nodes (2 unhealthy)"
    pub(super) fn places_and_health(&self) -> String {
        let nodes = self.group.nodes();
        match nodes.filter(|it| it.health() == Health::Unhealthy).count() {
            0 => self.places.to_string(),
            unhealthy => format!("{} ({unhealthy} unhealthy)", self.places),
        }
    }
}

/// A to Z, then AA, AB and so on.
fn letter(position: usize) -> String {
    const ALPHABET: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZ";
    let mut letters = match position / ALPHABET.len() {
        0 => String::new(),
        rounds => letter(rounds - 1),
    };
    letters.push(ALPHABET[position % ALPHABET.len()].into());
    letters
}
