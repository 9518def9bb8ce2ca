//! The drivers that would suit everything on the places that change.

use super::change::{Change, Swap};
use crate::{output, workloads::Name};
use cudafit_cluster::{fleet::Profile, placement::Assessment};
use cudafit_compat::{DriverVersion, tables::releases};
use cudafit_text as text;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct DriverRange {
    from: DriverVersion,
    /// `None` is an open end.
    to_branch: Option<u16>,
    /// The last that suits, if a later one of that branch does not.
    #[serde(skip_serializing_if = "Option::is_none")]
    to: Option<DriverVersion>,
}

pub(super) struct Drivers<'a> {
    /// Each at which a verdict can change, and each that is being tried, with whether it suits all so far.
    suits: BTreeMap<DriverVersion, bool>,
    pub(super) helped_by_none: BTreeSet<&'a Name>,
}

impl<'a> Drivers<'a> {
    /// At first, those that support the GPUs.
    pub(super) fn of(change: &Change) -> Self {
        let mut candidates = releases::milestones();
        // A branch alone stands for all its versions, of which the milestones tell.
        let tried = change.swaps.iter().map(|swap| swap.after.node.driver);
        candidates.extend(tried.filter(|driver| driver.components().count() > 1));
        let mut suits = BTreeMap::new();
        for driver in candidates {
            let mut swaps = change.swaps.iter();
            suits.insert(
                driver,
                swaps.all(|it| it.with_driver(driver).node.unsupported_gpus().is_empty()),
            );
        }
        Self {
            suits,
            helped_by_none: BTreeSet::new(),
        }
    }

    /// Leaves only those under which a workload fares as well as it can there. It returns `false`, and leaves all, if
    /// it runs under none.
    pub(super) fn narrow(
        &mut self,
        swap: &Swap,
        assess: impl Fn(&Profile) -> Option<Assessment>,
    ) -> bool {
        let mut grades = BTreeMap::new();
        for &driver in self.suits.keys() {
            if let Some(assessment) = assess(&swap.with_driver(driver))
                && assessment.fits
            {
                grades.insert(driver, assessment.grade());
            }
        }
        let Some(best) = grades.values().min() else {
            return false;
        };
        for (driver, suits) in &mut self.suits {
            *suits &= grades.get(driver) == Some(best);
        }
        true
    }

    pub(super) fn ranges(&self) -> Vec<DriverRange> {
        let all = Vec::from_iter(self.suits.iter().map(|(driver, suits)| (*driver, *suits)));
        let mut runs = all.chunk_by(|a, b| a.1 == b.1).peekable();
        let mut ranges = Vec::new();
        while let Some(run) = runs.next() {
            let (from, suits) = run[0];
            let (last, _) = run[run.len() - 1];
            let next = runs.peek().map(|run| run[0].0);
            if suits {
                ranges.push(DriverRange {
                    from,
                    to_branch: next.map(|_| last.branch()),
                    to: next
                        .is_some_and(|it| it.branch() == last.branch())
                        .then_some(last),
                });
            }
        }
        ranges
    }

    pub(super) fn advice(&self) -> String {
        let ranges = self.ranges();
        let mut line = if ranges.is_empty() {
            "No one driver suits everything on those nodes".to_owned()
        } else {
            format!(
                "Drivers that suit everything on those nodes: {}",
                output::commas(ranges)
            )
        };
        if !self.helped_by_none.is_empty() {
            line += &format!(
                ", leaving out {}, which no driver helps",
                text::list(&self.helped_by_none)
            );
        }
        line
    }
}

impl std::fmt::Display for DriverRange {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let from = self.from;
        match (self.to, self.to_branch) {
            (Some(to), _) if to == from => write!(f, "{from}"),
            (Some(to), _) => write!(f, "{from} to {to}"),
            (None, Some(branch)) => write!(f, "{from} to branch {branch}"),
            (None, None) => write!(f, "{from} and newer"),
        }
    }
}
