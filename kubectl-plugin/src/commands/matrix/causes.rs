//! The findings of one cell, with what several of its profiles share said once.

use super::{grid::Column, row::Row};
use cudafit_cluster::placement::CauseKey;
use cudafit_compat::{Code, Finding};
use std::{
    cmp::Reverse,
    collections::{BTreeSet, HashMap},
};

/// Positions among a column's members.
pub(super) type Members = BTreeSet<usize>;

/// Findings that differ at most in what they say of the node, such as its driver.
pub(super) struct Cause<'a> {
    /// The first of them.
    pub(super) finding: &'a Finding,
    pub(super) members: Members,
    /// The messages, then the symptom, then the remedies.
    pub(super) sentences: Vec<Sentence>,
}

pub(super) struct Sentence {
    pub(super) text: String,
    pub(super) members: Members,
    /// Which of its finding's lines it is.
    line: usize,
}

/// The gravest first.
pub(super) fn of<'a>(row: &'a Row, column: &Column) -> Vec<Cause<'a>> {
    let mut positions = HashMap::new();
    let mut alike: Vec<Vec<(usize, &Finding)>> = Vec::new();
    for (at, member) in column.members.iter().enumerate() {
        let Some(on) = row.on(member.index) else {
            continue;
        };
        for finding in &on.judgement.findings {
            // It is not about the image, and it names a node. The legend counts such nodes.
            if finding.code == Code::NodeUnhealthy {
                continue;
            }
            let identity = (CauseKey::of(finding), &finding.symptom);
            let position = *positions.entry(identity).or_insert(alike.len());
            if position == alike.len() {
                alike.push(Vec::new());
            }
            alike[position].push((at, finding));
        }
    }
    let mut causes = Vec::from_iter(alike.iter().map(|findings| merged(findings)));
    causes.sort_by_key(|cause| Reverse((cause.finding.severity, cause.finding.certainty)));
    causes
}

fn merged<'a>(findings: &[(usize, &'a Finding)]) -> Cause<'a> {
    let mut members_of: HashMap<(usize, String), Members> = HashMap::new();
    for &(member, finding) in findings {
        for (line, text) in finding.to_string().lines().enumerate() {
            let members = members_of.entry((line, text.to_owned())).or_default();
            members.insert(member);
        }
    }
    let mut sentences = Vec::new();
    for ((line, text), members) in members_of {
        sentences.push(Sentence {
            text,
            members,
            line,
        });
    }
    sentences.sort_by(|a, b| (a.line, &a.members, &a.text).cmp(&(b.line, &b.members, &b.text)));
    Cause {
        finding: findings[0].1,
        members: findings.iter().map(|(member, _)| *member).collect(),
        sentences,
    }
}
