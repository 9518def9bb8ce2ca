//! Judges every workload before and after a change.

use super::{
    change::{Change, Swap},
    drivers::Drivers,
    effect::Effect,
    part::{Hosts, Outcome, Part},
};
use crate::{
    inventory::View,
    judging::Judges,
    workloads::{Name, Workload, Workloads},
};
use cudafit_cluster::pod::{GpuRequest, Template};
use cudafit_compat::{Finding, Severity};
use serde::Serialize;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Affected<'a> {
    #[serde(flatten)]
    pub(super) name: &'a Name,
    pub(super) effect: Effect,
    /// These two are `None` if it is not known which nodes its pods are on.
    pods_on_changed_nodes: Option<usize>,
    /// Those on the nodes where the change has this effect.
    pub(super) pods_affected: Option<usize>,
    pub(super) reason: String,
    findings: Vec<Finding>,
}

pub(super) struct Rehearsal<'a> {
    change: &'a Change,
    judges: &'a Judges<'a>,
    /// The gravest first.
    pub(super) affected: Vec<Affected<'a>>,
    pub(super) drivers: Drivers<'a>,
    /// The workloads of which something could not be judged, and why.
    pub(super) not_judged: Vec<(&'a Name, String)>,
}

impl<'a> Rehearsal<'a> {
    pub(super) fn of(change: &'a Change, judges: &'a Judges, workloads: &'a Workloads) -> Self {
        let mut rehearsal = Self {
            change,
            judges,
            affected: Vec::new(),
            drivers: Drivers::of(change),
            not_judged: Vec::new(),
        };
        for (name, workload) in &workloads.all {
            rehearsal.add(name, workload);
        }
        rehearsal.affected.sort_by_key(|affected| affected.effect);
        rehearsal
    }

    /// A claim that manifests lack may well be in the cluster that they are meant for.
    pub(super) fn doubt_claims(&mut self, workloads: &'a Workloads) {
        for (name, workload) in &workloads.all {
            let mut requests = workload.requests();
            let doubt = requests.find_map(|it| self.judges.doubt_of_claims(&name.namespace, it));
            self.not_judged.extend(doubt.map(|reason| (name, reason)));
        }
    }

    fn add(&mut self, name: &'a Name, workload: &'a Workload) {
        let mut outcomes = Vec::new();
        for template in &workload.templates {
            outcomes.extend(self.play(name, workload, &template.request, Some(template)));
        }
        for request in workload.earlier_requests() {
            outcomes.extend(self.play(name, workload, request, None));
        }
        let Some(effect) = outcomes.iter().map(|it| it.effect).min() else {
            return;
        };
        let shared = outcomes.iter().filter(|it| it.effect.is_part_of(effect));
        let pods_affected = shared.map(|it| it.pods).sum();
        let hosts = Hosts::of(workload, |_| true);
        let pods_on_changed_nodes =
            hosts.pods_on(self.change.changed().chain(&self.change.retired));
        let sees_pods = self.judges.inventory.view == View::Nodes || hosts.is_empty();
        if let Some(mut gravest) = outcomes.into_iter().find(|it| it.effect == effect) {
            gravest
                .findings
                .retain(|finding| finding.severity > Severity::Note);
            self.affected.push(Affected {
                name,
                effect,
                pods_on_changed_nodes: sees_pods.then_some(pods_on_changed_nodes),
                pods_affected: sees_pods.then_some(pods_affected),
                reason: gravest.reason,
                findings: gravest.findings,
            });
        }
    }

    fn play(
        &mut self,
        name: &'a Name,
        workload: &'a Workload,
        request: &'a GpuRequest,
        template: Option<&'a Template>,
    ) -> Vec<Outcome> {
        if let Some(refusal) = &request.refusal {
            self.not_judged.push((name, refusal.clone()));
        }
        let Some(containers) = self.judges.containers(&name.namespace, request).done() else {
            return Vec::new();
        };
        let part = Part::new(
            self.judges.inventory,
            workload,
            request,
            template,
            containers,
        );
        let change = self.change;
        let mut outcomes = Vec::from_iter(part.on_retirement(change));
        for swap in &change.swaps {
            outcomes.extend(self.on_swap(name, &part, swap));
        }
        if let Some(broken) = outcomes.iter_mut().find(|it| it.effect == Effect::Breaks)
            && part.has_nowhere_left(change)
        {
            broken.effect = Effect::NowhereToRun;
        }
        // That holds whichever of the places it selects.
        let has_nowhere = outcomes.iter().any(|it| it.effect == Effect::NowhereToRun);
        if !has_nowhere
            && let Some(doubt) = part.doubt()
            && (!outcomes.is_empty() || part.may_lose_a_place(change))
        {
            self.not_judged.push((name, doubt.sentence));
            return Vec::new();
        }
        outcomes
    }

    fn on_swap(&mut self, name: &'a Name, part: &Part, swap: &Swap) -> Option<Outcome> {
        let has_pods = part.hosts.pods_on(&swap.places) > 0;
        let may_land = part.may_land_in(swap);
        if !may_land && !has_pods {
            return None;
        }
        let after = part.assess(&swap.after, may_land)?;
        let outcome = part.on_swap(swap, after, may_land);
        let is_helped = self
            .drivers
            .narrow(swap, |profile| part.assess(profile, may_land));
        if !is_helped && (has_pods || outcome.is_some()) {
            self.drivers.helped_by_none.insert(name);
        }
        outcome
    }
}
