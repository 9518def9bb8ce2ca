//! A pod with our gate: it is steered and released, held with a reason, or released unjudged.

use super::{Next, turn::Turn, view::Condition};
use crate::{controllers::steer, decide::Decision, images::Unread};
use cudafit_cluster::{Mode, pod};
use k8s_openapi::jiff::Timestamp;
use kube::api::{Patch, PatchParams};
use std::{sync::Arc, time::Duration};

const POLL: Duration = Duration::from_millis(200);

/// A pod that is released sooner is spared a write.
const EXPLAIN_AFTER: Duration = Duration::from_secs(3);

/// A new leader gets this long to look, however old a pod is.
const GRACE: Duration = Duration::from_secs(30);

/// A held pod's tag may be moved to an image that fits.
const RECHECK: Duration = Duration::from_secs(15);

pub(super) async fn step(turn: &Turn<'_>, leading_for: Duration) -> Next {
    let Some(demand) = turn.demand().filter(|_| turn.mode >= Mode::Steer) else {
        return release(
            turn,
            None,
            None,
            "NotJudged",
            "Its namespace or its annotations exempt it.",
        )
        .await;
    };
    let scans = &turn.operator.config.scans;
    let may_hold = turn.mode == Mode::Enforce;
    let is_held = may_hold && turn.view.is_marked_unfit();
    let age =
        Duration::try_from(Timestamp::now().duration_since(turn.view.created)).unwrap_or_default();

    let failure = match turn.decide(demand).await {
        Ok(decision) => return settle(turn, &decision, may_hold).await,
        Err(Unread::Pending) if turn.view.is_marked_unfit() => return Ok(Some(POLL)),
        Err(Unread::Failed(failure)) if is_held && failure.is_transient => {
            return Ok(Some(RECHECK));
        }
        Err(Unread::Failed(failure)) => failure.message,
        Err(Unread::Pending) if age < scans.deadline || leading_for < GRACE.min(scans.deadline) => {
            if age >= EXPLAIN_AFTER.min(scans.deadline) {
                turn.mark(None, "Inspecting", "Its images are being read.")
                    .await?;
            }
            return Ok(Some(POLL));
        }
        Err(Unread::Pending) => {
            let deadline = humantime_serde::re::humantime::format_duration(scans.deadline);
            Arc::from(format!("Its images were not inspected within {deadline}"))
        }
    };
    if may_hold && scans.hold_on_failure {
        turn.mark(
            Some(false),
            "ScanFailed",
            &format!("{failure}\nThis cluster holds such pods"),
        )
        .await?;
        return Ok(Some(RECHECK));
    }
    release(
        turn,
        None,
        None,
        "ScanFailed",
        &format!("{failure}\nIt is scheduled unjudged"),
    )
    .await
}

async fn settle(turn: &Turn<'_>, decision: &Decision, may_hold: bool) -> Next {
    let placement = &decision.placement;
    match (&placement.nothing_fits, &placement.nothing_fits_yet) {
        (Some(why), _) if may_hold => turn
            .mark(Some(false), "NothingFits", why)
            .await
            .map(|()| Some(RECHECK)),
        (Some(why), _) => release(turn, None, Some(false), "NothingFits", why).await,
        (None, Some(why)) => {
            release(turn, Some(decision), Some(false), "NothingFitsYet", why).await
        }
        (None, None) => match &placement.degraded {
            Some(why) => release(turn, Some(decision), Some(true), "Degraded", why).await,
            None => {
                release(
                    turn,
                    Some(decision),
                    Some(true),
                    "Steered",
                    "It is kept to nodes that can run it.",
                )
                .await
            }
        },
    }
}

/// Affinity is frozen once the last gate is gone, so both go in one write.
async fn release(
    turn: &Turn<'_>,
    decision: Option<&Decision>,
    fits: Option<bool>,
    reason: &str,
    message: &str,
) -> Next {
    let Some(pod) = turn.whole().await? else {
        return Ok(None);
    };
    let ungate = async |decision: Option<&Decision>| {
        let mut patch = pod::ungate(&pod);
        patch.0.extend(
            decision
                .into_iter()
                .flat_map(|it| steer::apply(&pod, it, turn.operator.config.pin_digests).0),
        );
        turn.api()
            .patch(
                turn.name,
                &PatchParams::default(),
                &Patch::<()>::Json(patch),
            )
            .await
    };
    let mut condition = Condition {
        fits,
        reason: reason.to_owned(),
        message: message.to_owned(),
    };
    match ungate(decision).await {
        // Some policy of the cluster forbids the change. The pod must not be left gated for that.
        Err(kube::Error::Api(status))
            if decision.is_some() && matches!(status.code, 400 | 403 | 422) =>
        {
            ungate(None).await?;
            let message = format!(
                "It is scheduled unsteered, because the change was refused: {}",
                status.message
            );
            condition = Condition {
                fits: None,
                reason: "NotSteered".to_owned(),
                message,
            };
        }
        other => drop(other?),
    }
    let is_warning = !matches!(condition.reason.as_str(), "Steered" | "NotJudged");
    turn.event(is_warning, &condition.reason, &condition.message)
        .await;
    turn.write_condition(&condition).await.map(|()| None)
}
