//! Judges every workload before and after a change.

use super::change::{Change, Swap};
use crate::{
    judging::Judges,
    workloads::{Name, Workload, Workloads},
};
use cudafit_cluster::{
    fleet::{Place, Profile},
    placement::{Assessment, Fit, JudgedContainer, JudgedPod, deciding_findings},
    pod::{GpuRequest, Template},
};
use cudafit_compat::{DriverVersion, Finding, Severity, Verdict, tables::releases};
use serde::Serialize;
use std::{
    cmp::Ordering,
    collections::{BTreeSet, HashSet},
};

/// The gravest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Effect {
    NowhereToRun,
    Breaks,
    Degrades,
    Fixed,
}

impl Effect {
    fn between(before: &Assessment, after: &Assessment) -> Option<Self> {
        match (before.verdict(), after.verdict()) {
            (Verdict::Degraded, Verdict::Degraded) => match after.grade().cmp(&before.grade()) {
                Ordering::Greater => Some(Self::Degrades),
                Ordering::Less => Some(Self::Fixed),
                Ordering::Equal => None,
            },
            (Verdict::Incompatible, Verdict::Incompatible) => None,
            (_, Verdict::Incompatible) => Some(Self::Breaks),
            (Verdict::Compatible, Verdict::Degraded) => Some(Self::Degrades),
            (Verdict::Incompatible, _) | (Verdict::Degraded, Verdict::Compatible) => {
                Some(Self::Fixed)
            }
            _ => None,
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Affected<'a> {
    #[serde(flatten)]
    pub(super) name: &'a Name,
    pub(super) effect: Effect,
    pub(super) pods_on_changed_nodes: usize,
    pub(super) reason: String,
    findings: Vec<Finding>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct DriverRange {
    pub(super) from: DriverVersion,
    /// `None` is an open end.
    pub(super) to_branch: Option<u16>,
}

/// What one of a workload's requests goes through on one swap's nodes.
struct Outcome {
    effect: Effect,
    before: Assessment,
    after: Assessment,
}

/// How a pod is judged: as one that is yet to be placed, or as one that has its node.
type Assess = fn(&[JudgedContainer], &Profile) -> Option<Assessment>;

pub(super) struct Rehearsal<'a> {
    change: &'a Change<'a>,
    judges: &'a Judges<'a>,
    /// The gravest first.
    pub(super) affected: Vec<Affected<'a>>,
    /// The listed drivers on which everything runs.
    drivers: BTreeSet<DriverVersion>,
    pub(super) helped_by_no_driver: BTreeSet<&'a Name>,
}

impl<'a> Rehearsal<'a> {
    pub(super) fn of(change: &'a Change, judges: &'a Judges, workloads: &'a Workloads) -> Self {
        let mut rehearsal = Self {
            change,
            judges,
            affected: Vec::new(),
            drivers: change.supporting_drivers(),
            helped_by_no_driver: BTreeSet::new(),
        };
        for (name, workload) in &workloads.all {
            rehearsal.add(name, workload);
        }
        rehearsal.affected.sort_by_key(|affected| affected.effect);
        rehearsal
    }

    fn add(&mut self, name: &'a Name, workload: &Workload) {
        let mut outcomes = Vec::new();
        for template in &workload.templates {
            outcomes.extend(self.play(name, workload, &template.request, Some(template)));
        }
        for request in workload.earlier_requests() {
            outcomes.extend(self.play(name, workload, request, None));
        }
        let Some(Outcome {
            effect,
            before,
            after,
        }) = outcomes.into_iter().min_by_key(|outcome| outcome.effect)
        else {
            return;
        };
        let reason = match effect {
            Effect::Fixed => format!("until then, {}", first_message(&before)),
            _ => first_message(&after).to_owned(),
        };
        let mut findings = after.judgement.findings;
        findings.retain(|finding| finding.severity > Severity::Note);
        let nodes = workload.pods.iter().filter_map(|pod| pod.node());
        let pods_on_changed_nodes = nodes
            .filter(|node| self.change.nodes.contains(node))
            .count();
        self.affected.push(Affected {
            name,
            effect,
            pods_on_changed_nodes,
            reason,
            findings,
        });
    }

    /// `template` is given if new pods will have this request.
    fn play(
        &mut self,
        name: &'a Name,
        workload: &Workload,
        request: &GpuRequest,
        template: Option<&Template>,
    ) -> Vec<Outcome> {
        let Some(containers) = self.judges.containers(&name.namespace, request).done() else {
            return Vec::new();
        };
        let own_pods = workload.pods.iter().filter(|pod| *pod.request == *request);
        let hosts: HashSet<&str> = own_pods.filter_map(|pod| pod.node()).collect();
        let mut outcomes = Vec::new();
        for swap in &self.change.swaps {
            let has_pods = swap
                .nodes
                .iter()
                .any(|node| hosts.contains(node.name.as_str()));
            let may_land = template.is_some_and(|template| may_land_on(template, &swap.nodes));
            if !may_land && !has_pods {
                continue;
            }
            let assess: Assess = if may_land && !workload.is_placed_for_good() {
                Assessment::of
            } else {
                Assessment::of_running
            };
            let (Some(before), Some(after)) = (
                assess(&containers, swap.before),
                assess(&containers, &swap.after),
            ) else {
                continue;
            };
            if has_pods || before.fits {
                self.narrow_drivers(name, swap, &containers, assess);
            }
            if let Some(effect) = Effect::between(&before, &after) {
                outcomes.push(Outcome {
                    effect,
                    before,
                    after,
                });
            }
        }
        if let Some(broken) = outcomes
            .iter_mut()
            .find(|outcome| outcome.effect == Effect::Breaks)
            && template.is_some_and(|template| self.has_nowhere_left(template, containers))
        {
            broken.effect = Effect::NowhereToRun;
        }
        outcomes
    }

    /// For a template that breaks on some of the changed nodes.
    fn has_nowhere_left(&self, template: &Template, containers: Vec<JudgedContainer>) -> bool {
        let judged = JudgedPod::new(
            containers,
            &template.request.selector,
            &self.change.fleet_after,
        );
        template.traits.node.is_some() || matches!(judged.fit, Fit::Nowhere(_))
    }

    /// A workload that no driver helps is left out, or no driver would be left to recommend.
    fn narrow_drivers(
        &mut self,
        name: &'a Name,
        swap: &Swap,
        containers: &[JudgedContainer],
        assess: Assess,
    ) {
        let mut working = releases::milestones();
        working.retain(|&driver| {
            assess(containers, &swap.with_driver(driver)).is_some_and(|it| it.fits)
        });
        if working.is_empty() {
            self.helped_by_no_driver.insert(name);
        } else {
            self.drivers.retain(|driver| working.contains(driver));
        }
    }

    pub(super) fn driver_ranges(&self) -> Vec<DriverRange> {
        let listed = Vec::from_iter(releases::milestones());
        let mut ranges = Vec::new();
        for run in listed.chunk_by(|a, b| self.drivers.contains(a) == self.drivers.contains(b)) {
            if self.drivers.contains(&run[0]) {
                let is_open = run.last() == listed.last();
                let to_branch = if is_open {
                    None
                } else {
                    run.last().map(|last| last.branch())
                };
                ranges.push(DriverRange {
                    from: run[0],
                    to_branch,
                });
            }
        }
        ranges
    }
}

fn may_land_on(template: &Template, nodes: &[&Place]) -> bool {
    if let Some(named) = &template.traits.node {
        return nodes.iter().any(|node| node.name == *named);
    }
    let selector = template.request.selector.unsteered();
    nodes.iter().any(|node| selector.selects(node))
}

fn first_message(assessment: &Assessment) -> &str {
    deciding_findings(&assessment.judgement)
        .next()
        .map_or("", |finding| &finding.message)
}
