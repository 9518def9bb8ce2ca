//! What the owners of a held pod are told.

use crate::{
    condition::{Condition, PodReason},
    pod::Controller,
};

impl Controller {
    /// `controller` is the pod's own, which is this one or is owned by it.
    pub fn held_pod_message(
        &self,
        pod: &str,
        controller: &Self,
        condition: &Condition<PodReason>,
    ) -> String {
        let heading = if self.kind == "CronJob" {
            format!(
                "Job {} cannot start, because its pod {pod} is held. Later Jobs will pile up or be skipped",
                controller.name
            )
        } else {
            format!("Pod {pod} cannot start")
        };
        format!("{heading}\n{}", condition.message)
    }
}
