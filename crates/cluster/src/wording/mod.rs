//! Puts placements and plans into words. Nothing reads these words again.

mod placement;
mod plans;

use crate::condition::NodeReason;

/// For a node's condition. `probed` is the probe's own sentence.
pub(crate) fn node_message(reason: NodeReason, probed: &str) -> String {
    match reason {
        NodeReason::Probe(_) => probed.to_owned(),
        NodeReason::Stale => "The probe has stopped reporting.".to_owned(),
        NodeReason::ManyNodesFail => {
            format!(
                "{probed} So many nodes fail together that pods are not steered away from them."
            )
        }
    }
}
