//! What the controller keeps of a pod.

use cudafit_cluster::{Demand, pod};
use k8s_openapi::{api::core::v1::Pod, jiff::Timestamp};
use std::{collections::HashSet, sync::Arc};

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Condition {
    /// `None` is the status Unknown.
    pub(super) fits: Option<bool>,
    pub(super) reason: String,
    pub(super) message: String,
}

#[derive(Debug, PartialEq)]
pub(super) struct PodView {
    pub(super) uid: String,
    pub(super) created: Timestamp,
    /// On a node, it names the images that the node really pulled.
    pub(super) demand: Option<Arc<Demand>>,
    pub(super) node: Option<String>,
    pub(super) is_gated: bool,
    pub(super) is_unschedulable: bool,
    pub(super) is_ready: bool,
    pub(super) has_controller: bool,
    pub(super) belongs_to_its_node: bool,
    pub(super) condition: Option<Condition>,
}

impl PodView {
    /// `None` for a pod that is of no concern.
    pub(super) fn of(pod: &Pod, allow_annotations: bool) -> Option<Self> {
        let (demand, is_gated) = (
            Demand::as_running(pod, allow_annotations),
            pod::is_gated(pod),
        );
        if pod.metadata.deletion_timestamp.is_some() || (demand.is_none() && !is_gated) {
            return None;
        }
        let condition = pod::condition(pod, cudafit_cluster::names::COMPATIBLE)
            .cloned()
            .map(|condition| Condition {
                fits: condition.status.to_ascii_lowercase().parse().ok(),
                reason: condition.reason.unwrap_or_default(),
                message: condition.message.unwrap_or_default(),
            });
        Some(Self {
            uid: pod.metadata.uid.clone()?,
            created: pod.metadata.creation_timestamp.as_ref()?.0,
            demand: demand.map(Arc::new),
            node: pod::node_of(pod).map(str::to_owned),
            is_unschedulable: pod::condition(pod, "PodScheduled")
                .is_some_and(|c| c.reason.as_deref() == Some("Unschedulable")),
            is_ready: pod::condition(pod, "Ready")
                .is_some_and(|condition| condition.status == "True"),
            has_controller: pod::controller_of(pod).is_some(),
            belongs_to_its_node: pod::belongs_to_its_node(pod),
            is_gated,
            condition,
        })
    }

    pub(super) fn is_marked_unfit(&self) -> bool {
        self.condition
            .as_ref()
            .is_some_and(|condition| condition.fits == Some(false))
    }
}

/// Makes views in which the replicas of a workload share one demand.
pub(super) struct Viewer {
    allow_annotations: bool,
    demands: HashSet<Arc<Demand>>,
    in_use: usize,
}

impl Viewer {
    pub(super) fn new(allow_annotations: bool) -> Self {
        Self {
            allow_annotations,
            demands: HashSet::new(),
            in_use: 0,
        }
    }

    pub(super) fn view(&mut self, pod: &Pod) -> Option<PodView> {
        if self.demands.len() > 2 * self.in_use {
            self.demands.retain(|demand| Arc::strong_count(demand) > 1);
            self.in_use = self.demands.len();
        }
        let mut view = PodView::of(pod, self.allow_annotations)?;
        if let Some(demand) = &mut view.demand {
            *demand = self.demands.get(demand).unwrap_or(demand).clone();
            self.demands.insert(demand.clone());
        }
        Some(view)
    }
}
