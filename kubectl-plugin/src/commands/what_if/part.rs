//! What one of a workload's requests goes through on the places that change.

use super::{
    change::{Change, Swap},
    effect::{Effect, first_message},
};
use crate::{
    inventory::{Inventory, View},
    prospects::{Doubt, Prospects},
    workloads::Workload,
};
use cudafit_cluster::{
    fleet::{Place, Profile},
    placement::{Assessment, Fit, JudgedContainer, JudgedPod},
    pod::{GpuRequest, Selector, Template},
};
use cudafit_compat::Finding;
use std::{collections::HashMap, sync::Arc};

/// How many pods each node has.
pub(super) struct Hosts<'a>(HashMap<&'a str, usize>);

impl<'a> Hosts<'a> {
    pub(super) fn of(workload: &'a Workload, counts: impl Fn(&GpuRequest) -> bool) -> Self {
        let mut hosts = HashMap::new();
        for pod in workload.pods.iter().filter(|pod| counts(&pod.request)) {
            if let Some(node) = pod.node() {
                *hosts.entry(node).or_default() += 1;
            }
        }
        Self(hosts)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn pods_on<'p>(&self, places: impl IntoIterator<Item = &'p Arc<Place>>) -> usize {
        let nodes = places.into_iter().filter(|place| !place.is_pool());
        nodes
            .filter_map(|node| self.0.get(node.name.as_str()))
            .sum()
    }
}

/// On some places.
pub(super) struct Outcome {
    pub(super) effect: Effect,
    pub(super) pods: usize,
    pub(super) reason: String,
    /// After the change.
    pub(super) findings: Vec<Finding>,
}

/// The template from which new pods with a request will be made.
struct Next<'a> {
    template: &'a Template,
    selector: Selector,
    today: JudgedPod,
}

pub(super) struct Part<'a> {
    inventory: &'a Inventory,
    workload: &'a Workload,
    next: Option<Next<'a>>,
    containers: Vec<JudgedContainer>,
    /// Of the pods with this request.
    pub(super) hosts: Hosts<'a>,
}

impl<'a> Part<'a> {
    pub(super) fn new(
        inventory: &'a Inventory,
        workload: &'a Workload,
        request: &GpuRequest,
        template: Option<&'a Template>,
        containers: Vec<JudgedContainer>,
    ) -> Self {
        let next = template.map(|template| Next {
            template,
            selector: request.selector.unsteered(),
            today: JudgedPod::new(containers.clone(), &request.selector, &inventory.fleet),
        });
        Self {
            inventory,
            workload,
            next,
            containers,
            hosts: Hosts::of(workload, |own| own == request),
        }
    }

    /// Why it is not known which places its new pods select.
    pub(super) fn doubt(&self) -> Option<Doubt> {
        let next = self.next.as_ref()?;
        Doubt::of(&next.today, next.template, self.inventory)
    }

    /// Whether a new pod could be scheduled there today, if it fitted.
    fn may_land_on(&self, place: &Place) -> bool {
        let Some(Next {
            template,
            selector,
            today,
        }) = &self.next
        else {
            return false;
        };
        match &template.traits.node {
            Some(named) => place.name == *named || self.inventory.view != View::Nodes,
            None => selector.selects(place) && !today.is_barred_from(place, &self.inventory.fleet),
        }
    }

    pub(super) fn may_land_in(&self, swap: &Swap) -> bool {
        if swap.before.is_some() {
            return swap.places.iter().any(|place| self.may_land_on(place));
        }
        if self.workload.is_placed_for_good() {
            return false;
        }
        // A new pool has just the labels that it was given.
        self.next.as_ref().is_some_and(
            |Next {
                 template, selector, ..
             }| {
                template.traits.node.is_none()
                    && swap.places.iter().any(|it| selector.surely_selects(it))
            },
        )
    }

    /// As a pod that is yet to be placed if one may land, and otherwise as one that has its node.
    pub(super) fn assess(&self, profile: &Profile, may_land: bool) -> Option<Assessment> {
        if may_land && !self.workload.is_placed_for_good() {
            Assessment::of(&self.containers, profile)
        } else {
            Assessment::of_running(&self.containers, profile)
        }
    }

    /// `None` if it fares there as before.
    pub(super) fn on_swap(
        &self,
        swap: &Swap,
        after: Assessment,
        may_land: bool,
    ) -> Option<Outcome> {
        let (effect, obstacle_today) = match &swap.before {
            Some(profile) => {
                let before = self.assess(profile, may_land)?;
                let obstacle = first_message(&before.judgement);
                (Effect::between(&before, &after)?, obstacle.to_owned())
            }
            None => {
                let today = self.today()?;
                let finding = today.findings().first();
                let obstacle = finding.map_or("no node that it selects fits", |it| &it.message);
                (Effect::of_new_pool(&today, &after)?, obstacle.to_owned())
            }
        };
        let reason = match effect {
            Effect::Fixed => format!("on {}. Today, {obstacle_today}", swap.in_words()),
            _ => format!(
                "on {}: {}",
                swap.in_words(),
                first_message(&after.judgement)
            ),
        };
        Some(Outcome {
            effect,
            pods: self.hosts.pods_on(&swap.places),
            reason,
            findings: after.judgement.findings,
        })
    }

    fn today(&self) -> Option<Prospects<'a>> {
        let next = self.next.as_ref()?;
        Some(Prospects::of(&next.today, next.template, self.inventory))
    }

    fn judged_after(&self, template: &Template, change: &Change) -> JudgedPod {
        JudgedPod::new(
            self.containers.clone(),
            &template.request.selector,
            &change.fleet_after,
        )
    }

    fn names_known_node(&self, template: &Template) -> bool {
        template.traits.node.is_some() && self.inventory.view == View::Nodes
    }

    /// Whether it may select a retired place on which it could run.
    pub(super) fn may_lose_a_place(&self, change: &Change) -> bool {
        let mut retired = change.retired.iter().zip(&change.retired_profiles);
        retired.any(|(place, profile)| {
            let there = profile.as_ref().and_then(|it| self.assess(it, true));
            there.is_none_or(|it| it.fits) && self.may_land_on(place)
        })
    }

    /// For one that breaks on some of the changed nodes.
    pub(super) fn has_nowhere_left(&self, change: &Change) -> bool {
        self.next.as_ref().is_some_and(|Next { template, .. }| {
            self.names_known_node(template)
                || matches!(self.judged_after(template, change).fit, Fit::Nowhere(_))
        })
    }

    pub(super) fn on_retirement(&self, change: &Change) -> Option<Outcome> {
        let pods = self.hosts.pods_on(&change.retired);
        if let Some(Next { template, .. }) = &self.next {
            if template.traits.belongs_to_its_node {
                return None;
            }
            if change.retired.iter().any(|place| self.may_land_on(place))
                && let Some(loss) = self.loss_by_retirement(template, change)
            {
                return Some(Outcome { pods, ..loss });
            }
        }
        (pods > 0).then(|| Outcome {
            effect: Effect::Moves,
            pods,
            reason: "its pods have to be made again elsewhere".to_owned(),
            findings: Vec::new(),
        })
    }

    /// `None` if it fares no worse on what is left. It is not counted on that an autoscaler finds other machines.
    fn loss_by_retirement(&self, template: &Template, change: &Change) -> Option<Outcome> {
        let today = self.today()?;
        if today.room().0.is_empty() {
            return None;
        }
        let judged = self.judged_after(template, change);
        let after = Prospects::in_fleet(&judged, &template.request.selector, &change.fleet_after);
        let is_shut_out = self.names_known_node(template) || judged.is_barred_everywhere();
        let effect = if is_shut_out || after.room().0.is_empty() {
            Effect::NowhereToRun
        } else {
            Effect::of_grades(today.grade(), after.grade()).filter(|it| *it == Effect::Degrades)?
        };
        let best = if is_shut_out {
            None
        } else {
            after.profiles.first()
        };
        let rest = match (best, after.not_judged.first()) {
            (Some(best), _) => format!(
                ", and the best that is left is {}: {}",
                best.place(),
                first_message(&best.judgement)
            ),
            (None, Some(why)) => format!(". {why}"),
            (None, None) => ", and no other is open to it".to_owned(),
        };
        Some(Outcome {
            effect,
            pods: 0,
            reason: format!("it loses the nodes that suit it{rest}"),
            findings: best
                .map(|it| it.judgement.findings.clone())
                .unwrap_or_default(),
        })
    }
}
