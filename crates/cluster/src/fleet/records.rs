//! What is kept of each Node, GpuNode and ResourceSlice. Whole objects would not fit in memory.

use super::{
    machines, mixed,
    place::{Label, Place},
    profile::{Facts, Profile},
};
use crate::{
    Interner,
    condition::{Condition, NodeReason},
    crd::{GpuNodeSpec, State},
    dra::Device,
    names,
};
use cudafit_text as text;
use k8s_openapi::{
    api::{core::v1::Node, resource::v1::ResourceSlice},
    jiff::Timestamp,
};
use kube::ResourceExt;
use std::{collections::BTreeSet, sync::Arc};

/// A probe's message goes into a condition and an event.
const MAX_MESSAGE_BYTES: usize = 500;

/// What the operator has written on a Node, besides labels and taints.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Marks {
    pub facts: Option<Facts>,
    pub condition: Option<Condition<NodeReason>>,
}

#[derive(Debug, PartialEq)]
pub struct NodeRecord {
    pub place: Arc<Place>,
    pub marks: Arc<Marks>,
    /// From GPU Feature Discovery's labels.
    pub(super) labelled: Option<Arc<Profile>>,
    /// From its cloud's.
    pub(super) of_cloud: Option<Arc<Profile>>,
    /// So that may be wrong.
    pub(super) is_model_hand_written: bool,
}

/// Makes records that share their labels and profiles.
#[derive(Default)]
pub struct NodeReader {
    labels: Interner<Label>,
    profiles: Interner<Profile>,
}

impl NodeReader {
    pub fn read(&mut self, node: &Node) -> NodeRecord {
        let recorded = Profile::recorded_on(node);
        let marks = Marks {
            facts: recorded.map(|(profile, source)| Facts {
                profile: self.profiles.share(profile),
                source,
            }),
            condition: our_condition(node),
        };
        let mut labelled = Profile::from_labels(node.labels());
        let is_told_by_cloud = machines::model_told_by_cloud(node).is_some();
        // A cloud's machine has one model, however it is shared.
        if !is_told_by_cloud && let Some(profile) = &mut labelled {
            profile.node.has_unseen_gpus = mixed::labels_leave_out_gpus(node);
        }
        NodeRecord {
            place: Arc::new(Place::of(node, &mut self.labels)),
            marks: Arc::new(marks),
            labelled: labelled.map(|profile| self.profiles.share(profile)),
            of_cloud: Profile::from_cloud(node).map(|profile| self.profiles.share(profile)),
            is_model_hand_written: !is_told_by_cloud,
        }
    }
}

fn our_condition(node: &Node) -> Option<Condition<NodeReason>> {
    let conditions = node.status.as_ref()?.conditions.as_ref()?;
    let ours = conditions
        .iter()
        .find(|condition| condition.type_ == names::HEALTHY)?;
    Condition::parse(
        &ours.status,
        ours.reason.as_deref(),
        ours.message.as_deref(),
    )
}

#[derive(Debug, PartialEq)]
pub struct ProbeRecord {
    pub(super) profile: Option<Arc<Profile>>,
    pub(crate) state: State,
    pub(crate) message: String,
    pub(super) passed: Option<u32>,
    /// A device has failed once, and the next round will tell.
    pub(crate) is_repeating: bool,
    pub(super) is_between_drivers: bool,
    /// It is restarting, on a node that has had a driver or has a fault.
    pub(super) awaits_gpu_container: bool,
    pub(super) probed_at: Option<Timestamp>,
}

impl ProbeRecord {
    pub fn of(spec: &GpuNodeSpec, profiles: &mut Interner<Profile>) -> Self {
        Self {
            profile: Profile::from_probe(spec).map(|profile| profiles.share(profile)),
            state: spec.state,
            message: text::tidy(&spec.message, MAX_MESSAGE_BYTES),
            passed: spec.passed,
            is_repeating: !spec.state.is_fault()
                && spec.gpus.iter().any(|gpu| gpu.state.is_fault()),
            is_between_drivers: spec.is_between_drivers(),
            awaits_gpu_container: spec.restarting
                && (spec.driver.is_some() || spec.state.is_fault()),
            probed_at: spec.probed_at.as_ref().map(|at| at.0),
        }
    }
}

#[derive(Debug, PartialEq)]
pub struct SliceRecord {
    pub(super) node: String,
    pub(super) profile: Profile,
    /// One of each kind.
    pub(super) devices: Vec<Arc<Device>>,
}

impl SliceRecord {
    /// The field selector for the slices of NVIDIA's DRA driver.
    pub const SELECTOR: &str = "spec.driver=gpu.nvidia.com";

    /// `None` unless it describes the GPUs of one node.
    pub fn of(slice: &ResourceSlice, known: &mut Interner<Device>) -> Option<Self> {
        let kinds = BTreeSet::from_iter(slice.spec.devices.iter().flatten().map(Device::of));
        Some(Self {
            node: slice.spec.node_name.clone()?,
            profile: Profile::from_slice(slice)?,
            devices: kinds.into_iter().map(|it| known.share(it)).collect(),
        })
    }
}
