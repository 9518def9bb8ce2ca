//! A pod on a node: marked if it is proven to fail there, and evicted if that helps.

use super::{
    Next,
    eviction::{self, Ledger},
    turn::{AFTER_FAILURE, POLL, Turn},
};
use crate::images::Unread;
use cudafit_cluster::describe;
use cudafit_compat::Severity;
use std::time::Duration;

/// Budgets and limits free up with no event that we watch.
const RETRY_EVICTION: Duration = Duration::from_secs(10);

/// Looking again is also what keeps a running pod's report from being collected.
const MAX_RECHECK: Duration = Duration::from_secs(24 * 3600);

pub(super) async fn step(turn: &Turn<'_>, name: &str, ledger: &Ledger) -> Next {
    let (Some(demand), Some(node)) = (turn.demand(), turn.snapshot.nodes.get(name)) else {
        return Ok(None);
    };
    let Some((profile, _)) = node.facts.as_ref().filter(|_| node.is_certain) else {
        return Ok(None);
    };
    let containers = match turn
        .operator
        .decider
        .judge(turn.namespace, demand, &turn.snapshot)
        .await
    {
        Ok(containers) => containers,
        Err(Unread::Pending) => return Ok(Some(POLL)),
        Err(Unread::Failed(failure)) => {
            return Ok(Some(
                AFTER_FAILURE / if failure.is_transient { 10 } else { 1 },
            ));
        }
    };
    let failing = containers
        .iter()
        .find(|judged| judged.subject.is_proven_to_fail(profile));
    let Some((judged, judgement)) =
        failing.and_then(|judged| Some((judged, judged.subject.on(profile)?)))
    else {
        turn.clear().await?;
        return Ok(Some(
            (turn.operator.config.scans.keep_reports / 4).min(MAX_RECHECK),
        ));
    };
    let heading = format!(
        "{}: cannot run on node {name} with {profile}",
        judged.container
    );
    let why = describe(&heading, &judgement, Severity::Error);
    // The mark comes first, so that an evicted pod has one.
    if turn
        .view
        .condition
        .as_ref()
        .is_none_or(|condition| condition.reason != "Incompatible")
    {
        return turn
            .mark(Some(false), "Incompatible", &why)
            .await
            .map(|()| Some(POLL));
    }
    match eviction::attempt(turn, &containers, node, ledger).await {
        Ok(()) => {
            turn.operator.metrics.evictions.inc();
            turn.event(true, "Evicted", &why).await;
            Ok(None)
        }
        Err(eviction::Spared::Because(reason)) => {
            turn.mark(
                Some(false),
                "Incompatible",
                &format!("{why}\nIt is not evicted, because {reason}"),
            )
            .await?;
            Ok(Some(RETRY_EVICTION))
        }
        Err(eviction::Spared::Later) => Ok(Some(POLL)),
        Err(eviction::Spared::Error(error)) => Err(error),
    }
}
