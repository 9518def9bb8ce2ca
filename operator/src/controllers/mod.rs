//! The controllers. They run on the leader alone, and start afresh from the cluster's state with each new leader.

mod collect;
mod events;
mod nodes;
mod pods;
pub(crate) mod steer;

use crate::operator::Operator;
use std::sync::Arc;

pub(crate) async fn lead_until(operator: &Arc<Operator>, stop: impl Future<Output = ()>) {
    let mut claim = operator.leases.claim("leader");
    let campaign = async {
        loop {
            if claim.try_hold().await == Some(true) {
                tracing::info!("leading");
                operator.metrics.leader.set(1);
                // Dropping the set stops them all.
                let mut controllers = tokio::task::JoinSet::new();
                controllers.spawn(nodes::run(operator.clone()));
                controllers.spawn(pods::run(operator.clone()));
                controllers.spawn(collect::run(operator.clone()));
                tokio::select! {
                    () = claim.keep() => tracing::warn!("no longer leading"),
                    _ = controllers.join_next() => tracing::error!("a controller stopped; starting them again"),
                }
                operator.metrics.leader.set(0);
                operator.metrics.pods.clear();
            }
            tokio::time::sleep(claim.retry_period()).await;
        }
    };
    tokio::select! {
        () = stop => {}
        _ = campaign => {}
    }
    claim.release().await;
}
