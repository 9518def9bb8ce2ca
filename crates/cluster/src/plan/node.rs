//! What a Node lacks of its state: labels, the facts behind them, taints, a condition and an event.

use crate::{
    condition::{Condition, EventReason, NodeReason, Status},
    crd::State,
    fleet::{Facts, Health, Marks, NodeState, Place},
    names,
    policy::HealthPolicy,
};
use k8s_openapi::api::core::v1::Taint;
use serde_json::{Value, json};
use std::collections::BTreeMap;

#[derive(Debug, Clone, Default, PartialEq)]
pub enum Change<T> {
    #[default]
    Keep,
    Set(T),
    Remove,
}

impl<T: PartialEq> Change<T> {
    fn between(present: Option<&T>, wanted: Option<T>) -> Self {
        if present == wanted.as_ref() {
            return Self::Keep;
        }
        wanted.map_or(Self::Remove, Self::Set)
    }
}

#[derive(Debug, Default, PartialEq)]
pub struct NodePlan {
    /// `None` removes one.
    pub labels: BTreeMap<&'static str, Option<String>>,
    pub facts: Change<Facts>,
    /// All of them, if any is to change.
    pub taints: Option<Vec<Taint>>,
    pub condition: Change<Condition<NodeReason>>,
    /// It takes the new condition's message.
    pub event: Option<EventReason>,
}

/// `place` and `marks` are how the Node is now, which may be newer than `state`.
pub fn plan(state: &NodeState, place: &Place, marks: &Marks, policy: &HealthPolicy) -> NodePlan {
    let condition = Change::between(marks.condition.as_ref(), condition_of(state));
    let event = match condition {
        Change::Set(_) => event_of(state, marks),
        Change::Keep | Change::Remove => None,
    };
    let taints = taints_of(state, place, policy);
    NodePlan {
        labels: outdated_labels(state, place),
        facts: Change::between(marks.facts.as_ref(), state.facts.clone()),
        taints: if taints == place.taints {
            None
        } else {
            Some(taints)
        },
        condition,
        event,
    }
}

impl NodePlan {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The merge patch for everything but the status, if one is needed.
    pub fn patch(&self) -> Option<Value> {
        let mut patch = Value::Null;
        if !self.labels.is_empty() {
            patch["metadata"]["labels"] = json!(self.labels);
        }
        match &self.facts {
            Change::Keep => {}
            Change::Set(facts) => {
                patch["metadata"]["annotations"][names::FACTS] = facts.annotation().into()
            }
            Change::Remove => patch["metadata"]["annotations"][names::FACTS] = Value::Null,
        }
        if let Some(taints) = &self.taints {
            patch["spec"]["taints"] = json!(taints);
        }
        if patch.is_null() { None } else { Some(patch) }
    }
}

fn outdated_labels(state: &NodeState, place: &Place) -> BTreeMap<&'static str, Option<String>> {
    let mut wanted = state
        .profile()
        .map(|profile| profile.labels())
        .unwrap_or_default();
    if let Some(health) = state.health {
        wanted.insert(names::HEALTH, health.to_string());
    }
    let mut outdated = BTreeMap::new();
    for key in names::NODE_LABELS {
        let value = wanted.remove(key);
        if place.labels.get(key) != value.as_deref() {
            outdated.insert(key, value);
        }
    }
    outdated
}

fn taints_of(state: &NodeState, place: &Place, policy: &HealthPolicy) -> Vec<Taint> {
    let mut taints = place.taints.clone();
    if has_started(state)
        && let Some(startup) = &policy.startup_taint
    {
        taints.retain(|taint| taint.key != *startup);
    }
    let should_taint = policy.taint && state.health == Some(Health::Unhealthy);
    if !should_taint {
        taints.retain(|taint| taint.key != names::UNHEALTHY_TAINT);
    } else if taints
        .iter()
        .all(|taint| taint.key != names::UNHEALTHY_TAINT)
    {
        taints.push(Taint {
            key: names::UNHEALTHY_TAINT.to_owned(),
            effect: "NoSchedule".to_owned(),
            ..Taint::default()
        });
    }
    taints
}

/// A new node's probe often reports before the driver is there, and the node then has no profile yet.
fn has_started(state: &NodeState) -> bool {
    match state.probe.as_ref().map(|probe| probe.state) {
        None | Some(State::NotProbed) => false,
        Some(State::DriverNotLoaded) => state.profile().is_some(),
        Some(_) => true,
    }
}

/// Only nodes with a probe have one.
fn condition_of(state: &NodeState) -> Option<Condition<NodeReason>> {
    let probe = state.probe.as_ref()?;
    let (status, reason) = match state.health? {
        Health::Healthy => (Status::True, NodeReason::Probe(probe.state)),
        Health::Unhealthy => (Status::False, NodeReason::Probe(probe.state)),
        Health::Unknown => (Status::Unknown, NodeReason::Probe(probe.state)),
        Health::Stale => (Status::Unknown, NodeReason::Stale),
        Health::Suspect => (Status::Unknown, NodeReason::ManyNodesFail),
    };
    Some(Condition {
        status,
        reason,
        message: reason.message(&probe.message),
    })
}

fn event_of(state: &NodeState, marks: &Marks) -> Option<EventReason> {
    let was_in_doubt = marks
        .condition
        .as_ref()
        .is_some_and(|before| before.status != Status::True);
    match state.health? {
        Health::Unhealthy => Some(EventReason::NodeUnhealthy),
        Health::Suspect => Some(EventReason::HealthSteeringSuspended),
        Health::Stale => Some(EventReason::ProbeStale),
        Health::Healthy if was_in_doubt => Some(EventReason::NodeHealthy),
        Health::Healthy | Health::Unknown => None,
    }
}
