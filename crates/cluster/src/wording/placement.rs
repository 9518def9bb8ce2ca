//! Says why a pod does not fit, and where it would.

use super::{
    because,
    causes::{Causes, MAX_FINDINGS, subject},
};
use crate::{
    fleet::PlaceCount,
    placement::{
        Alternative, Assessment, Cause, Grade, Misfit, Obstacle, ProfileSet, Risk, Unfit,
        deciding_findings,
    },
    pod::Exclusion,
};
use cudafit_compat::{Code, Finding, Judgement};
use cudafit_text as text;
use std::fmt::{self, Display, Formatter};

/// A message has to fit an event and a screen.
const MAX_ALTERNATIVES: usize = 3;
const MAX_ALTERNATIVE_BYTES: usize = 500;
const MAX_POOL_NAMES: usize = 4;

/// A heading, and under it the first of the findings that decide.
pub(super) fn write_findings(
    f: &mut Formatter,
    heading: &str,
    judgement: &Judgement,
) -> fmt::Result {
    f.write_str(&text::printable(heading))?;
    for finding in deciding_findings(judgement).take(MAX_FINDINGS) {
        write!(
            f,
            "\n  {}: {}",
            finding.code,
            finding.to_string().replace('\n', "\n  ")
        )?;
    }
    Ok(())
}

pub(super) fn write_because(f: &mut Formatter, judgement: &Judgement) -> fmt::Result {
    match because::line(judgement) {
        Some(line) => write!(f, "\n{line}"),
        None => Ok(()),
    }
}

/// Whoever set `uses` to get out of a verdict must learn that it had no effect.
pub(super) fn write_unmatched_uses(f: &mut Formatter, findings: &[Finding]) -> fmt::Result {
    for line in unmatched_uses(findings) {
        write!(f, "\n{line}")?;
    }
    Ok(())
}

pub(super) fn unmatched_uses(findings: &[Finding]) -> impl Iterator<Item = String> {
    let notes = findings
        .iter()
        .filter(|finding| finding.code == Code::UnmatchedUses)
        .take(MAX_FINDINGS);
    notes.map(|note| format!("{}: {}. {}", note.code, note.message, note.remedy))
}

/// For a pod that runs all the same, one line is enough.
pub(super) fn write_warning(f: &mut Formatter, assessment: &Assessment) -> fmt::Result {
    let findings = &assessment.judgement.findings;
    let message = findings.first().map_or("", |finding| &finding.message);
    write!(
        f,
        "It can run, but {} has a warning: {message}",
        subject(assessment)
    )?;
    write_unmatched_uses(f, findings)
}

/// For a pod that has no better place.
pub(super) fn write_risks(f: &mut Formatter, risks: &[Risk]) -> fmt::Result {
    let mut causes = Causes::default();
    for risk in risks {
        causes.add(&risk.profile, &risk.places, &risk.assessment);
    }
    write!(
        f,
        "It may go where {} is likely to fail, because no better place is sure to take it\n{}",
        text::choices(causes.subjects()),
        causes.lines().join("\n")
    )?;
    match risks.first() {
        Some(first) => write_unmatched_uses(f, &first.assessment.judgement.findings),
        None => Ok(()),
    }
}

/// It follows "because".
impl Display for Misfit {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let (unfit, elsewhere, unknown) = match self {
            Self::AnyGpu(assessment) => {
                let heading = format!("{} cannot run on any GPU", subject(assessment));
                write_findings(f, &heading, &assessment.judgement)?;
                write_because(f, &assessment.judgement)?;
                return write_unmatched_uses(f, &assessment.judgement.findings);
            }
            Self::Selected {
                unfit,
                elsewhere,
                unknown,
            } => (unfit, elsewhere, unknown),
        };
        let mut causes = Causes::default();
        for it in unfit {
            causes.add(&it.profile, &it.places, &it.assessment);
        }
        let mut lines = vec![heading(&causes.subjects(), unfit, unknown)];
        lines.extend(causes.lines());
        if let Some(first) = unfit.first() {
            lines.extend(unmatched_uses(&first.assessment.judgement.findings));
        }
        lines.extend(
            Alternative::sentences(elsewhere)
                .into_iter()
                .take(MAX_ALTERNATIVES),
        );
        if !unknown.is_empty() {
            let line = format!("It might run on {unknown}, whose GPU or driver is not known");
            lines.push(text::tidy(&line, MAX_ALTERNATIVE_BYTES));
        }
        let mut judgements = unfit.iter().map(|it| &it.assessment.judgement);
        lines.extend(judgements.find_map(because::line));
        f.write_str(&lines.join("\n"))
    }
}

fn heading(subjects: &[String], unfit: &[Unfit], unknown: &PlaceCount) -> String {
    let is_proven = unfit
        .iter()
        .all(|it| it.assessment.grade() == Grade::Incompatible);
    let verb = if is_proven {
        "cannot run"
    } else {
        "may not be placed"
    };
    let together = if subjects.len() > 1 { " together" } else { "" };
    let node = if unknown.is_empty() {
        "node"
    } else {
        "known node"
    };
    format!(
        "{} {verb}{together} on any {node} open to it",
        text::list(subjects)
    )
}

impl Alternative {
    /// One for all those that the same thing excludes.
    pub fn sentences<'a>(all: impl IntoIterator<Item = &'a Self>) -> Vec<String> {
        let mut alike: Vec<(&Self, ProfileSet)> = Vec::new();
        for it in all {
            let known = alike.iter().position(|(first, _)| {
                first.exclusion == it.exclusion && first.is_likely_to_fail == it.is_likely_to_fail
            });
            let at = known.unwrap_or(alike.len());
            if known.is_none() {
                alike.push((it, ProfileSet::default()));
            }
            alike[at].1.add(&it.profile, &it.places);
        }
        alike
            .iter()
            .map(|(first, places)| first.sentence(places))
            .collect()
    }

    fn sentence(&self, places: &ProfileSet) -> String {
        let verb = if self.is_likely_to_fail {
            "might run, though it is likely to fail,"
        } else {
            "would run"
        };
        let exclusion = &self.exclusion;
        let mut line = format!("It {verb} on {places}, which {exclusion} excludes");
        if matches!(exclusion, Exclusion::Obstacle(it) if it.is_passing) {
            line += " for now";
        }
        text::tidy(&line, MAX_ALTERNATIVE_BYTES)
    }
}

impl Display for Exclusion {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::NodeSelector(requirement) => write!(f, "the nodeSelector {requirement}"),
            Self::NodeAffinity(requirement) => write!(f, "the node affinity {requirement}"),
            Self::Obstacle(obstacle) => obstacle.fmt(f),
        }
    }
}

impl Display for Obstacle {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match &self.cause {
            Cause::Cordon => f.write_str("a cordon"),
            Cause::NotReady => f.write_str("the state NotReady"),
            Cause::Taint(taint) => match taint.value.as_deref() {
                None | Some("") => write!(f, "the taint {}:{}", taint.key, taint.effect),
                Some(value) => write!(f, "the taint {}={value}:{}", taint.key, taint.effect),
            },
            Cause::Resource(resource) => write!(f, "its request for {resource}"),
            Cause::Claim(claim) => write!(f, "its resource claim {claim}"),
        }
    }
}

impl Display for PlaceCount {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let mut parts = Vec::new();
        if self.nodes > 0 || self.pools.is_empty() {
            parts.push(text::count(self.nodes, "node"));
        }
        match &self.pools[..] {
            [] => {}
            [only] => parts.push(format!("pool {only}")),
            many if many.len() > MAX_POOL_NAMES => parts.push(text::count(many.len(), "pool")),
            few => parts.push(format!("pools {}", text::list(few))),
        }
        f.write_str(&text::list(parts))
    }
}
