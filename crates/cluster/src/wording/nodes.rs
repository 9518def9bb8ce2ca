//! The message of a node's condition.

use crate::condition::NodeReason;

impl NodeReason {
    /// `probed` is the probe's own sentence.
    pub(crate) fn message(self, probed: &str) -> String {
        match self {
            Self::Probe(_) => probed.to_owned(),
            Self::Stale => "The probe has stopped reporting.".to_owned(),
            Self::ProbeNotBack => "The driver changed, and no new container for the probe has started since. Its pod's events may say why.".to_owned(),
            Self::ManyNodesFail => {
                format!(
                    "{probed} So many nodes fail together that pods are not steered away from them."
                )
            }
        }
    }
}
