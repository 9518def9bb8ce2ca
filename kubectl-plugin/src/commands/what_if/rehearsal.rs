//! Judges every workload before and after a change.

use super::{
    change::{Change, Swap},
    drivers::Drivers,
    effect::{Effect, first_message},
};
use crate::{
    inventory::View,
    judging::Judges,
    prospects::Prospects,
    workloads::{Name, Workload, Workloads},
};
use cudafit_cluster::{
    fleet::{Place, Profile},
    placement::{Assessment, Fit, JudgedContainer, JudgedPod},
    pod::{GpuRequest, Template},
};
use cudafit_compat::{Finding, Severity};
use serde::Serialize;
use std::{collections::HashMap, sync::Arc};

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

/// What one of a workload's requests goes through on some places.
struct Outcome {
    effect: Effect,
    pods: usize,
    reason: String,
    /// After the change.
    findings: Vec<Finding>,
}

/// How a pod is judged: as one that is yet to be placed, or as one that has its node.
type Assess = fn(&[JudgedContainer], &Profile) -> Option<Assessment>;

/// One of a workload's requests.
struct Part<'a> {
    workload: &'a Workload,
    /// Given if new pods will have this request.
    template: Option<&'a Template>,
    containers: Vec<JudgedContainer>,
    /// How many pods with this request each node has.
    hosts: HashMap<&'a str, usize>,
}

impl Part<'_> {
    fn pods_on(&self, places: &[Arc<Place>]) -> usize {
        pods_on(&self.hosts, places)
    }
}

pub(super) struct Rehearsal<'a> {
    change: &'a Change,
    judges: &'a Judges<'a>,
    /// The gravest first.
    pub(super) affected: Vec<Affected<'a>>,
    pub(super) drivers: Drivers<'a>,
    /// The workloads of which something could not be judged, and why.
    pub(super) not_judged: Vec<(&'a Name, &'a str)>,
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
        let hosts = hosts_of(workload, |_| true);
        let pods_on_changed_nodes =
            pods_on(&hosts, self.change.changed().chain(&self.change.retired));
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
            self.not_judged.push((name, refusal));
        }
        let Some(containers) = self.judges.containers(&name.namespace, request).done() else {
            return Vec::new();
        };
        let part = Part {
            workload,
            template,
            containers,
            hosts: hosts_of(workload, |own| own == request),
        };
        let mut outcomes = Vec::new();
        for swap in &self.change.swaps {
            outcomes.extend(self.on_swap(name, &part, swap));
        }
        if let Some(broken) = outcomes.iter_mut().find(|it| it.effect == Effect::Breaks)
            && template.is_some_and(|template| self.has_nowhere_left(template, &part))
        {
            broken.effect = Effect::NowhereToRun;
        }
        outcomes.extend(self.on_retirement(&part));
        outcomes
    }

    fn on_swap(&mut self, name: &'a Name, part: &Part, swap: &Swap) -> Option<Outcome> {
        let pods = part.pods_on(&swap.places);
        let may_land = part
            .template
            .is_some_and(|template| may_land_on(template, swap));
        if !may_land && pods == 0 {
            return None;
        }
        let assess: Assess = if may_land && !part.workload.is_placed_for_good() {
            Assessment::of
        } else {
            Assessment::of_running
        };
        let after = assess(&part.containers, &swap.after)?;
        let (effect, obstacle_today) = match &swap.before {
            Some(profile) => {
                let before = assess(&part.containers, profile)?;
                (
                    Effect::between(&before, &after),
                    first_message(&before.judgement).to_owned(),
                )
            }
            None if part.workload.is_placed_for_good() => return None,
            None => {
                let today = self.today(part, part.template?);
                let finding = today.findings().first();
                let obstacle = finding.map_or("no node that it selects fits", |it| &it.message);
                (Effect::of_new_pool(&today, &after), obstacle.to_owned())
            }
        };
        let is_helped = self
            .drivers
            .narrow(swap, |profile| assess(&part.containers, profile));
        if !is_helped && (pods > 0 || effect.is_some()) {
            self.drivers.helped_by_none.insert(name);
        }
        let reason = match effect? {
            Effect::Fixed => format!("on {}. Today, {obstacle_today}", swap.in_words()),
            _ => format!(
                "on {}: {}",
                swap.in_words(),
                first_message(&after.judgement)
            ),
        };
        Some(Outcome {
            effect: effect?,
            pods,
            reason,
            findings: after.judgement.findings,
        })
    }

    fn today(&self, part: &Part, template: &Template) -> Prospects<'a> {
        let inventory = self.judges.inventory;
        let judged = JudgedPod::new(
            part.containers.clone(),
            &template.request.selector,
            &inventory.fleet,
        );
        Prospects::of(&judged, template, inventory)
    }

    fn judged_after(&self, part: &Part, template: &Template) -> JudgedPod {
        JudgedPod::new(
            part.containers.clone(),
            &template.request.selector,
            &self.change.fleet_after,
        )
    }

    /// For a template that breaks on some of the changed nodes.
    fn has_nowhere_left(&self, template: &Template, part: &Part) -> bool {
        template.traits.node.is_some()
            || matches!(self.judged_after(part, template).fit, Fit::Nowhere(_))
    }

    /// It is not counted on that an autoscaler finds other machines.
    fn on_retirement(&self, part: &Part) -> Option<Outcome> {
        let retired = &self.change.retired;
        let pods = part.pods_on(retired);
        let mut outcome = Outcome {
            effect: Effect::Moves,
            pods,
            reason: "its pods have to be made again elsewhere".to_owned(),
            findings: Vec::new(),
        };
        let Some(template) = part.template else {
            return (pods > 0).then_some(outcome);
        };
        let selector = template.request.selector.unsteered();
        let loses_place = match &template.traits.node {
            Some(named) => retired.iter().any(|node| node.name == *named),
            None => retired.iter().any(|place| selector.selects(place)),
        };
        if !loses_place || template.traits.belongs_to_its_node {
            return None;
        }
        let today = self.today(part, template);
        let judged = self.judged_after(part, template);
        let after = Prospects::in_fleet(&judged, &selector, &self.change.fleet_after);
        let is_shut_out = template.traits.node.is_some() || judged.is_barred_everywhere();
        let had_place = !today.room().0.is_empty();
        if had_place && (is_shut_out || after.room().0.is_empty()) {
            outcome.effect = Effect::NowhereToRun;
        } else if had_place
            && Effect::of_grades(today.grade(), after.grade()) == Some(Effect::Degrades)
        {
            outcome.effect = Effect::Degrades;
        } else {
            return (pods > 0).then_some(outcome);
        }
        match after.profiles.first() {
            Some(best) if !is_shut_out => {
                outcome.reason = format!(
                    "what is left is at best {}: {}",
                    best.place(),
                    first_message(&best.judgement)
                );
                outcome.findings.clone_from(&best.judgement.findings);
            }
            _ => "no other node is open to it".clone_into(&mut outcome.reason),
        }
        Some(outcome)
    }
}

fn hosts_of(workload: &Workload, counts: impl Fn(&GpuRequest) -> bool) -> HashMap<&str, usize> {
    let mut hosts = HashMap::new();
    for pod in workload.pods.iter().filter(|pod| counts(&pod.request)) {
        if let Some(node) = pod.node() {
            *hosts.entry(node).or_default() += 1;
        }
    }
    hosts
}

fn pods_on<'p>(
    hosts: &HashMap<&str, usize>,
    places: impl IntoIterator<Item = &'p Arc<Place>>,
) -> usize {
    let nodes = places.into_iter().filter(|place| !place.is_pool());
    nodes.filter_map(|node| hosts.get(node.name.as_str())).sum()
}

fn may_land_on(template: &Template, swap: &Swap) -> bool {
    if let Some(named) = &template.traits.node {
        return swap.places.iter().any(|node| node.name == *named);
    }
    let selector = template.request.selector.unsteered();
    match swap.before {
        Some(_) => swap.places.iter().any(|place| selector.selects(place)),
        // It has just the labels that it was given.
        None => swap.places.iter().any(|pool| selector.surely_selects(pool)),
    }
}
