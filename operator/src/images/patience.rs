//! How far a caller will go for an answer about an image. Nobody waits for a scan.

use crate::turns::Priority;
use std::time::Duration;
use tokio::time::Instant;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Patience {
    pub(crate) until: Instant,
    /// What a registry said before this is asked again.
    pub(crate) asked_after: Option<Instant>,
    pub(crate) may_scan: bool,
    pub(crate) priority: Priority,
}

impl Patience {
    /// A reconcile's: it starts what is needed, and waits for no registry.
    pub(crate) fn none() -> Self {
        Self {
            until: Instant::now(),
            asked_after: None,
            may_scan: true,
            priority: Priority::Background,
        }
    }

    /// Whether a registry's answer of this age is recent enough for the caller.
    pub(super) fn accepts(&self, age: Duration) -> bool {
        self.asked_after.is_none_or(|after| age <= after.elapsed())
    }
}
