//! What a Node lacks of its state: labels, the facts behind them, taints, a condition and an event.

use crate::{
    condition::{Condition, EventReason, NodeReason, Status},
    crd::State,
    fleet::{Autoscalers, Facts, Health, Marks, NodeState, Place},
    names,
    policy::{Mode, Policy},
};
use cudafit_compat::{Code, Severity};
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
pub fn plan(
    state: &NodeState,
    place: &Place,
    marks: &Marks,
    policy: &Policy,
    autoscalers: &Autoscalers,
) -> NodePlan {
    let condition = Change::between(marks.condition.as_ref(), condition_of(state));
    let event = match condition {
        Change::Set(_) => event_of(state, marks),
        Change::Keep | Change::Remove => None,
    };
    let taints = taints_of(state, place, policy, autoscalers);
    NodePlan {
        labels: outdated_labels(state, place, marks),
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

fn outdated_labels(
    state: &NodeState,
    place: &Place,
    marks: &Marks,
) -> BTreeMap<&'static str, Option<String>> {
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
        if place.labels.get(key) != value.as_deref() && (value.is_some() || is_ours(key, marks)) {
            outdated.insert(key, value);
        }
    }
    outdated
}

/// An administrator may have put a GPU's or a driver's label into a pool's template. It stays until we know better.
fn is_ours(key: &str, marks: &Marks) -> bool {
    let written = marks.facts.as_ref().map(|facts| facts.profile.labels());
    matches!(key, names::HEALTH | names::PROFILE) || written.is_some_and(|it| it.contains_key(key))
}

fn taints_of(
    state: &NodeState,
    place: &Place,
    policy: &Policy,
    autoscalers: &Autoscalers,
) -> Vec<Taint> {
    let mut taints = place.taints.clone();
    if has_started(state)
        && let Some(startup) = &policy.health.startup_taint
    {
        taints.retain(|taint| taint.key != *startup);
    }
    let wanted = health_taint(state, policy, autoscalers);
    taints.retain(|taint| {
        let key = taint.key.as_str();
        wanted == Some(key) || !names::UNHEALTHY_TAINTS.contains(&key)
    });
    if let Some(key) = wanted
        && taints.iter().all(|taint| taint.key != key)
    {
        taints.push(Taint {
            key: key.to_owned(),
            effect: "NoSchedule".to_owned(),
            ..Taint::default()
        });
    }
    taints
}

/// Under Cluster Autoscaler it takes the place of the pods' affinity.
fn health_taint(
    state: &NodeState,
    policy: &Policy,
    autoscalers: &Autoscalers,
) -> Option<&'static str> {
    if state.health != Some(Health::Unhealthy) || state.may_await_installer {
        return None;
    }
    if !autoscalers.cluster_autoscaler {
        return policy.health.taint.then_some(names::UNHEALTHY_TAINT);
    }
    let steers = policy.mode >= Mode::Steer
        && policy.severities.get(&Code::NodeUnhealthy) != Some(&Severity::Note);
    (policy.health.taint || steers).then_some(names::UNHEALTHY_STATUS_TAINT)
}

/// A new node's probe often reports before the driver is there, and the node then has no known driver yet.
///
/// The taint itself may be what keeps the driver or the probe away, so it does not wait for them for ever.
fn has_started(state: &NodeState) -> bool {
    if !state.is_new {
        return true;
    }
    let Some(probe) = &state.probe else {
        return false;
    };
    match probe.state {
        State::NotProbed | State::DriverNotLoaded => state.has_told_driver() && !probe.is_repeating,
        _ => true,
    }
}

/// Only nodes with a probe have one.
fn condition_of(state: &NodeState) -> Option<Condition<NodeReason>> {
    let probe = state.probe.as_ref()?;
    let (status, reason) = match state.health? {
        Health::Healthy => (Status::True, NodeReason::Probe(probe.state)),
        Health::Unhealthy if state.is_probe_overdue && !probe.state.is_fault() => {
            (Status::False, NodeReason::ProbeNotBack)
        }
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
