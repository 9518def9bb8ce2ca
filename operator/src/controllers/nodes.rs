//! Writes each node's state onto it: labels, the facts behind them, a condition, taints and events.

use super::events;
use crate::{
    config,
    inventory::{Marks, NodeState},
    operator::Operator,
};
use cudafit_cluster::{Health, Place, crd::State, names};
use futures::StreamExt;
use k8s_openapi::{
    api::core::v1::{Node, Taint},
    jiff::Timestamp,
};
use kube::{
    Api, Resource, ResourceExt,
    api::{Patch, PatchParams},
};
use serde_json::{Map, Value, json};
use std::{sync::Arc, time::Duration};

const CONCURRENCY: usize = 8;

/// A pass is short, so that it never works from an old snapshot.
const WRITES_PER_PASS: usize = 500;
const RETRY: Duration = Duration::from_secs(1);

pub(super) async fn run(operator: Arc<Operator>) {
    let mut snapshots = operator.inventory.subscribe();
    let mut skip = 0;
    loop {
        let snapshot = snapshots.borrow_and_update().clone();
        let is_outdated = |node: &&NodeState| {
            metadata_patch(node, &node.place, &node.marks, &operator.config.health).is_some()
                || condition(node) != node.marks.condition
        };
        let outdated: Vec<&NodeState> = snapshot.nodes.values().filter(is_outdated).collect();
        // Nodes that always refuse the write must not keep the others waiting.
        skip = if skip < outdated.len() { skip } else { 0 };
        let writes: Vec<_> = outdated
            .iter()
            .skip(skip)
            .take(WRITES_PER_PASS)
            .map(|node| write(&operator, node))
            .collect();
        let outcomes: Vec<_> = futures::stream::iter(writes)
            .buffer_unordered(CONCURRENCY)
            .collect()
            .await;
        let errors: Vec<_> = outcomes.into_iter().filter_map(Result::err).collect();
        skip += errors.len();
        if let Some(error) = errors.iter().find(
            |error| !matches!(error, kube::Error::Api(status) if matches!(status.code, 404 | 409)),
        ) {
            tracing::warn!(%error, nodes = errors.len(), "cannot write to nodes");
        }
        let pause = if outdated.is_empty() {
            Duration::MAX
        } else {
            RETRY
        };
        drop(outdated);
        drop(snapshot);
        let _ = tokio::time::timeout(pause, snapshots.changed()).await;
    }
}

/// Compares with the node as it is now, because the snapshot may not show our last write yet.
async fn write(operator: &Operator, state: &NodeState) -> kube::Result<()> {
    let (api, name): (Api<Node>, _) = (Api::all(operator.client.clone()), &state.place.name);
    let node = api.get(name).await?;
    let marks = Marks::on(&node);
    if let Some(mut patch) =
        metadata_patch(state, &Place::of(&node), &marks, &operator.config.health)
    {
        // The taints are replaced as a whole.
        patch["metadata"]["resourceVersion"] = json!(node.resource_version());
        api.patch_metadata(name, &PatchParams::default(), &Patch::Merge(patch))
            .await?;
    }
    let wanted = condition(state);
    if wanted == marks.condition {
        return Ok(());
    }
    let mut entry = json!({ "type": names::HEALTHY, "$patch": "delete" });
    if let Some([status, reason, message]) = &wanted {
        entry = json!({ "type": names::HEALTHY, "status": status, "reason": reason, "message": message });
        if marks
            .condition
            .as_ref()
            .is_none_or(|[before, ..]| before != status)
        {
            entry["lastTransitionTime"] = json!(Timestamp::now().strftime("%FT%TZ").to_string());
        }
    }
    api.patch_status(
        name,
        &PatchParams::default(),
        &Patch::Strategic(json!({ "status": { "conditions": [entry] } })),
    )
    .await?;

    let Some([_, _, message]) = &wanted else {
        return Ok(());
    };
    let (is_warning, reason) = match state.health {
        Some(Health::Unhealthy) => (true, "NodeUnhealthy"),
        Some(Health::Suspect) => (true, "HealthSteeringSuspended"),
        Some(Health::Stale) => (true, "ProbeStale"),
        Some(Health::Healthy) if marks.condition.is_some_and(|[before, ..]| before != "True") => {
            (false, "NodeHealthy")
        }
        _ => return Ok(()),
    };
    events::record(
        &operator.client,
        node.object_ref(&()),
        is_warning,
        reason,
        message,
    )
    .await;
    Ok(())
}

/// Its status, reason and message. Only nodes with a probe have one.
fn condition(state: &NodeState) -> Option<[String; 3]> {
    let (probed, message) = state.probe.as_ref()?;
    let (status, reason, message) = match state.health? {
        Health::Healthy => ("True", format!("{probed:?}"), message.to_string()),
        Health::Unhealthy => ("False", format!("{probed:?}"), message.to_string()),
        Health::Unknown => ("Unknown", format!("{probed:?}"), message.to_string()),
        Health::Stale => (
            "Unknown",
            "Stale".to_owned(),
            "The probe has stopped reporting.".to_owned(),
        ),
        Health::Suspect => {
            let why = "So many nodes fail together that pods are not steered away from them.";
            (
                "Unknown",
                "ManyNodesFail".to_owned(),
                format!("{message} {why}"),
            )
        }
    };
    Some([status.to_owned(), reason, message])
}

/// The merge patch that gives a node with this place and marks the state, if it needs one.
fn metadata_patch(
    state: &NodeState,
    place: &Place,
    marks: &Marks,
    config: &config::Health,
) -> Option<Value> {
    let mut patch = json!({});
    let mut wanted = state
        .facts
        .as_ref()
        .map(|(profile, _)| profile.labels())
        .unwrap_or_default();
    wanted.extend(
        state
            .health
            .map(|health| (names::HEALTH, health.as_str().to_owned())),
    );
    let outdated = names::NODE_LABELS
        .into_iter()
        .filter(|key| place.labels.get(key) != wanted.get(key).map(String::as_str));
    let labels: Map<String, Value> = outdated
        .map(|key| (key.to_owned(), json!(wanted.get(key))))
        .collect();
    if !labels.is_empty() {
        patch["metadata"]["labels"] = labels.into();
    }
    let facts = state
        .facts
        .as_ref()
        .map(|(profile, source)| (&**profile, source));
    if facts
        != marks
            .facts
            .as_ref()
            .map(|(profile, source)| (profile, source))
    {
        patch["metadata"]["annotations"][names::FACTS] =
            json!(facts.map(|(profile, source)| profile.annotation(*source)));
    }

    let is_probed = state
        .probe
        .as_ref()
        .is_some_and(|(probed, _)| *probed != State::NotProbed);
    let should_taint = config.taint && state.health == Some(Health::Unhealthy);
    let mut taints = place.taints.clone();
    taints.retain(|taint| !(is_probed && Some(&taint.key) == config.startup_taint.as_ref()));
    taints.retain(|taint| should_taint || taint.key != names::UNHEALTHY_TAINT);
    if should_taint
        && taints
            .iter()
            .all(|taint| taint.key != names::UNHEALTHY_TAINT)
    {
        taints.push(Taint {
            key: names::UNHEALTHY_TAINT.to_owned(),
            effect: "NoSchedule".to_owned(),
            ..Taint::default()
        });
    }
    if taints != place.taints {
        patch["spec"]["taints"] = json!(taints);
    }
    Some(patch).filter(|patch| *patch != json!({}))
}
