//! Evicts a pod only if that loses no work and helps. Each check gives the reason that the pod's condition shows.

use super::{owners::Owner, turn::Turn};
use crate::{
    config,
    decide::{Judged, subjects},
    inventory::NodeState,
};
use cudafit_cluster::{Assessment, Health, Mode, Place, Selector, pod, tolerates};
use cudafit_text as text;
use k8s_openapi::api::core::v1::Pod;
use kube::{
    ResourceExt,
    api::{DeleteParams, EvictParams, PostParams, Preconditions},
};
use std::time::{Duration, Instant};
use tokio::sync::Mutex;

const MINUTE: Duration = Duration::from_secs(60);
const HOUR: Duration = Duration::from_secs(3600);

const NOWHERE: &str = "no node that fits could take its replacement";

/// By which a pod asks autoscalers not to be moved.
const PINNING: [(&str, &str); 2] = [
    ("cluster-autoscaler.kubernetes.io/safe-to-evict", "false"),
    ("karpenter.sh/do-not-disrupt", "true"),
];

pub(super) enum Spared {
    Because(String),
    /// The pod is no longer as it was judged, or another attempt is under way.
    Later,
    Error(kube::Error),
}

impl From<kube::Error> for Spared {
    fn from(error: kube::Error) -> Self {
        Self::Error(error)
    }
}

impl From<&str> for Spared {
    fn from(reason: &str) -> Self {
        Self::Because(reason.to_owned())
    }
}

pub(super) fn require(holds: bool, otherwise: &str) -> Result<(), Spared> {
    holds.then_some(()).ok_or_else(|| otherwise.into())
}

/// The last hour's evictions, each with its owner's UID. It is locked throughout an attempt.
#[derive(Default)]
pub(super) struct Ledger(Mutex<Vec<(Instant, String)>>);

pub(super) async fn attempt(
    turn: &Turn<'_>,
    judged: &[Judged],
    node: &NodeState,
    ledger: &Ledger,
) -> Result<(), Spared> {
    let config::Eviction {
        enabled,
        ready_pods,
        per_minute,
        per_owner_per_hour,
    } = turn.operator.config.eviction;
    require(
        enabled && turn.mode == Mode::Enforce,
        "eviction is off here",
    )?;
    require(ready_pods || !turn.view.is_ready, "it is Ready")?;
    // What can be told from memory comes first: after a bad driver upgrade, thousands of pods pass here.
    require(!turn.view.belongs_to_its_node, "it belongs to its node")?;
    require(
        turn.view.has_controller,
        "it has no controller to recreate it",
    )?;
    let selector = turn
        .view
        .demand
        .as_ref()
        .ok_or(Spared::Later)?
        .selector
        .unsteered();
    require(
        has_place(turn, judged, |place| selector.selects(place)),
        NOWHERE,
    )?;
    let mut ledger = ledger.0.try_lock().map_err(|_| Spared::Later)?;
    ledger.retain(|(at, _)| at.elapsed() < HOUR);
    let in_last_minute = || ledger.iter().filter(|(at, _)| at.elapsed() < MINUTE);
    require(
        in_last_minute().count() < per_minute,
        "the cluster's limit of evictions for this minute is reached",
    )?;

    let pod = turn.whole().await?.ok_or(Spared::Later)?;
    if let Some((key, _)) = PINNING
        .iter()
        .find(|(key, value)| pod.annotations().get(*key).is_some_and(|set| set == value))
    {
        return Err(Spared::Because(format!("of its annotation {key}")));
    }
    let reference = pod::controller_of(&pod).ok_or(Spared::Later)?;
    let of_owner = ledger
        .iter()
        .filter(|(_, owner)| *owner == reference.uid)
        .count();
    require(
        of_owner < per_owner_per_hour,
        "its owner's limit of evictions for this hour is reached",
    )?;
    let owner = Owner::get(&turn.operator.client, turn.namespace, reference).await?;
    owner.can_spare(
        &pod,
        in_last_minute()
            .filter(|(_, owner)| *owner == reference.uid)
            .count(),
    )?;

    let replacement = owner.replacement(&pod);
    require(
        pod::node_of(&replacement).is_none(),
        "its replacement would name the same node",
    )?;

    rehearse(turn, judged, node, &replacement).await?;

    // A version would not do as a precondition: the API server itself changes the pod while it evicts it.
    let unchanged = Preconditions {
        uid: pod.uid(),
        resource_version: None,
    };
    turn.whole().await?.ok_or(Spared::Later)?;
    let delete_options = Some(DeleteParams::default().preconditions(unchanged));
    match turn
        .api()
        .evict(
            turn.name,
            &EvictParams {
                delete_options,
                ..EvictParams::default()
            },
        )
        .await
    {
        Err(kube::Error::Api(status)) if status.code == 429 => {
            return Err("a disruption budget forbids it".into());
        }
        evicted => evicted?,
    };
    ledger.push((Instant::now(), reference.uid.clone()));
    Ok(())
}

fn has_place(turn: &Turn<'_>, judged: &[Judged], would_take: impl Fn(&Place) -> bool) -> bool {
    let (subjects, groups) = (subjects(judged), turn.snapshot.fleet.groups.iter());
    let fitting =
        groups.filter(|group| Assessment::of(&subjects, &group.profile).is_some_and(|it| it.fits));
    fitting
        .flat_map(|group| &group.places)
        .any(|it| !it.is_closed && it.health() != Health::Unhealthy && would_take(it))
}

/// Creates the replacement in a dry run. If the webhook is down, or passes it over, it would land here again.
async fn rehearse(
    turn: &Turn<'_>,
    judged: &[Judged],
    node: &NodeState,
    replacement: &Pod,
) -> Result<(), Spared> {
    let admitted = match turn
        .api()
        .create(
            &PostParams {
                dry_run: true,
                field_manager: None,
            },
            replacement,
        )
        .await
    {
        Err(kube::Error::Api(status)) if (400..500).contains(&status.code) => {
            // The generated name is new each time, and must not make the condition change.
            let why = status
                .message
                .split_once("\" is ")
                .map_or(&*status.message, |(_, why)| why);
            let why = text::shorten(&text::printable(why), 300).into_owned();
            return Err(Spared::Because(format!(
                "its replacement would be refused: {why}"
            )));
        }
        admitted => admitted?,
    };
    let spec = admitted.spec.as_ref().ok_or(Spared::Later)?;
    let (selector, tolerations) = (
        Selector::of(spec),
        spec.tolerations.as_deref().unwrap_or_default(),
    );
    let avoids_this_node = !selector.selects(&node.place);
    require(
        pod::is_gated(&admitted) || avoids_this_node,
        "a dry run shows that its replacement would not be steered",
    )?;
    require(
        has_place(turn, judged, |place| {
            selector.selects(place) && tolerates(tolerations, &place.taints)
        }),
        NOWHERE,
    )
}
