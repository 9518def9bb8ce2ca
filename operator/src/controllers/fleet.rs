//! Keeps the `Fleet` object up to date.

use crate::watch::{Snapshot, Snapshots};
use cudafit_cluster::{
    decode::Decoded,
    fleet::{FleetSpec, Growth, PublishedException, PublishedFleet},
    names,
    policy::Policy,
};
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject, PostParams},
};
use serde_json::{Value, json};
use std::{sync::Arc, time::Duration};
use tokio::{
    task::spawn_blocking,
    time::{Instant, sleep, timeout},
};

/// Counts change with every node that joins, and nobody needs each of them.
const LEAST_PAUSE: Duration = Duration::from_secs(1);

/// Only its learned pools are watched, so this is how long it can stay deleted or edited.
const REPAIR_PERIOD: Duration = Duration::from_secs(30);

/// Where working it out takes long, the pause is so many times longer.
const PAUSE_PER_WORK: u32 = 10;

/// All that the `Fleet` is made of, besides the policy. A snapshot also changes for much else.
#[derive(PartialEq)]
struct Basis {
    generation: u64,
    growth: Growth,
    exceptions: Vec<PublishedException>,
}

impl Basis {
    fn of(snapshot: &Snapshot) -> Self {
        Self {
            generation: snapshot.generation,
            growth: snapshot.growth.clone(),
            exceptions: snapshot.precedents.exceptions.published(),
        }
    }
}

pub(super) async fn run(client: Client, policy: Arc<Policy>, mut snapshots: Snapshots) {
    let mut basis = None;
    let mut wanted = Value::Null;
    loop {
        let started = Instant::now();
        let snapshot = snapshots.borrow_and_update().clone();
        let present = Arc::new(Basis::of(&snapshot));
        if basis.as_ref() != Some(&present) {
            basis = Some(present.clone());
            let policy = policy.clone();
            // Sorting thousands of nodes into kinds would hold up the reviews on this thread.
            let work = spawn_blocking(move || {
                FleetSpec::of(
                    &snapshot.fleet,
                    &present.growth,
                    &present.exceptions,
                    &policy,
                )
            });
            let Ok(spec) = work.await else {
                return;
            };
            wanted = json!({ "spec": spec });
        }
        let pause = LEAST_PAUSE.max(started.elapsed() * PAUSE_PER_WORK);
        if let Err(error) = publish(&client, wanted.clone()).await {
            tracing::warn!(%error, "cannot publish the fleet");
            sleep(REPAIR_PERIOD).await;
            continue;
        }
        sleep(pause).await;
        let _ = timeout(REPAIR_PERIOD, snapshots.changed()).await;
    }
}

/// It is read untyped, so that one which another release wrote, or someone has damaged, is replaced too.
async fn publish(client: &Client, wanted: Value) -> kube::Result<()> {
    let kind = ApiResource::erase::<PublishedFleet>(&());
    let api: Api<DynamicObject> = Api::all_with(client.clone(), &kind);
    let stored: Api<Decoded<DynamicObject>> = Api::all_with(client.clone(), &kind);
    let mut object = DynamicObject::new(names::MANAGER, &kind).data(wanted);
    let options = PostParams::default();
    let Some(present) = stored.get_opt(names::MANAGER).await? else {
        return api.create(&options, &object).await.map(drop);
    };
    if let Some(readable) = present.ok() {
        if readable.data == object.data {
            return Ok(());
        }
        object.metadata = readable.metadata.clone();
    }
    present.prepare_replacement(&mut object.metadata);
    api.replace(names::MANAGER, &options, &object)
        .await
        .map(drop)
}
