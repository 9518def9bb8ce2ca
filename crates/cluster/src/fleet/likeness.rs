//! What the nodes of one kind have in common.

use super::{Place, clouds, naming::NodeNames, withheld::MASK};
use crate::dra::Device;
use k8s_openapi::api::core::v1::Taint;
use std::sync::Arc;

/// Machines of one model differ a little in what they offer, so sizes are compared in steps of this ratio.
const SIZE_STEP: f64 = 1.05;

/// Its key, value and effect.
type ShownTaint<'a> = (&'a str, Option<&'a str>, &'a str);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Likeness<'a> {
    pub(super) profile: &'a str,
    pub(super) labels: Vec<(&'a str, &'a str)>,
    pub(super) taints: Vec<ShownTaint<'a>>,
    /// The steps of its processors and of its memory.
    size: [Option<u32>; 2],
    extended_resources: Vec<(String, u64)>,
    capacity: Vec<(&'a str, u64)>,
    pub(super) devices: &'a [Arc<Device>],
    pub(super) is_cordoned: bool,
    pub(super) is_down: bool,
    pub(super) is_dead: bool,
}

impl<'a> Likeness<'a> {
    pub(super) fn of(
        profile: &'a str,
        node: &'a Place,
        names: &NodeNames,
        shows_label: impl Fn(&str) -> bool,
    ) -> Self {
        let labels = node.labels.iter().filter(|(key, _)| shows_label(key));
        let barring = node
            .taints
            .iter()
            .filter(|it| it.effect != "PreferNoSchedule");
        Self {
            profile,
            labels: labels.collect(),
            taints: barring.map(|taint| shown(taint, names)).collect(),
            size: ["cpu", "memory"].map(|it| node.resources.get(it).map(step_of)),
            extended_resources: node.resources.devices().collect(),
            capacity: node.capacity.iter().collect(),
            devices: &node.devices,
            is_cordoned: node.is_cordoned,
            is_down: node.down_since.is_some(),
            is_dead: node.is_dead,
        }
    }
}

fn step_of(amount: u64) -> u32 {
    (amount as f64).log(SIZE_STEP) as u32
}

fn shown<'a>(taint: &'a Taint, names: &NodeNames) -> ShownTaint<'a> {
    let key = if names.are_in_key(&taint.key) {
        MASK
    } else {
        &taint.key
    };
    let value = match taint.value.as_deref() {
        // The value of a passing one may be the time at which it was put on.
        Some(value) if clouds::is_passing(taint) || names.are_in_value(key, value) => Some(MASK),
        value => value,
    };
    (key, value, &taint.effect)
}
