//! A pod that the scheduler cannot place. Its affinity is frozen, so all that is left to do is to explain.

use super::{
    Next,
    turn::{AFTER_FAILURE, POLL, Turn},
};
use crate::{decide::subjects, images::Unread};
use cudafit_cluster::why_waiting;
use std::time::Duration;

/// Its tag may be moved.
const RECHECK: Duration = Duration::from_secs(30);

pub(super) async fn step(turn: &Turn<'_>) -> Next {
    let Some(demand) = turn.demand().filter(|_| turn.view.is_unschedulable) else {
        return Ok(None);
    };
    let decision = match turn.decide(demand).await {
        Ok(decision) => decision,
        Err(Unread::Pending) => return Ok(Some(POLL)),
        Err(Unread::Failed(_)) => return Ok(Some(AFTER_FAILURE)),
    };
    match why_waiting(
        &subjects(&decision.containers),
        &decision.placement,
        &demand.selector,
        &turn.snapshot.fleet,
    ) {
        Some((reason, message)) => turn.mark(Some(false), reason, &message).await?,
        None => turn.clear().await?,
    }
    Ok(Some(RECHECK))
}
