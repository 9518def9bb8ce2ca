//! Leases, by which replicas choose a leader and share out scans.
//!
//! A lease has lapsed when we have seen it unchanged for its duration, so clocks need not agree.

use cudafit_cluster::names;
use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
    jiff::Timestamp,
};
use kube::{
    Api, Client,
    api::{DeleteParams, ListParams, ObjectMeta, PostParams, Preconditions},
};
use std::{hash::BuildHasher, time::Duration};
use tokio::time::{Instant, sleep, timeout, timeout_at};

const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
const ABANDONED: Duration = Duration::from_secs(3600);

#[derive(Clone)]
pub(crate) struct Leases {
    api: Api<Lease>,
    identity: String,
    duration: Duration,
}

pub(crate) struct Lock {
    leases: Leases,
    name: String,
    /// The last version seen, and since when.
    seen: Option<(Option<String>, Instant)>,
    is_held: bool,
}

impl Leases {
    pub(crate) fn new(client: Client, namespace: &str, duration: Duration) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| names::MANAGER.to_owned());
        let identity = format!("{host}_{:016x}", std::hash::RandomState::new().hash_one(()));
        Self {
            api: Api::namespaced(client, namespace),
            identity,
            duration,
        }
    }

    pub(crate) fn lock(&self, name: &str) -> Lock {
        Lock {
            leases: self.clone(),
            name: format!("cudafit-{name}"),
            seen: None,
            is_held: false,
        }
    }

    /// Those that killed replicas left.
    pub(crate) async fn delete_abandoned(&self) -> kube::Result<()> {
        self.delete_renewed_before(Timestamp::now() - ABANDONED)
            .await
    }

    pub(crate) async fn delete_all(&self) -> kube::Result<()> {
        self.delete_renewed_before(Timestamp::MAX).await
    }

    async fn delete_renewed_before(&self, limit: Timestamp) -> kube::Result<()> {
        let ours = ListParams::default().labels(&format!("{MANAGED_BY}={}", names::MANAGER));
        for Lease { metadata, spec } in self.api.list(&ours).await? {
            let renewed = spec.and_then(|spec| spec.renew_time);
            if renewed.is_none_or(|at| at.0 < limit) {
                self.delete(
                    &metadata.name.unwrap_or_default(),
                    metadata.resource_version,
                )
                .await?;
            }
        }
        Ok(())
    }

    async fn delete(&self, name: &str, resource_version: Option<String>) -> kube::Result<()> {
        let unchanged = DeleteParams::default().preconditions(Preconditions {
            resource_version,
            uid: None,
        });
        self.api.delete(name, &unchanged).await.map(drop)
    }
}

impl Lock {
    pub(crate) fn retry_period(&self) -> Duration {
        self.leases.duration / 6
    }

    /// Takes or renews the lease. `None` if the API server did not tell.
    pub(crate) async fn try_hold(&mut self) -> Option<bool> {
        self.is_held = match timeout(self.leases.duration / 3, self.write()).await.ok()? {
            Ok(is_held) => is_held,
            Err(kube::Error::Api(status)) if status.code == 409 => false,
            Err(error) => {
                tracing::warn!(%error, lease = self.name, "cannot reach the lease");
                return None;
            }
        };
        Some(self.is_held)
    }

    async fn write(&mut self) -> kube::Result<bool> {
        let Leases {
            api,
            identity,
            duration,
        } = &self.leases;
        let spec = Some(LeaseSpec {
            holder_identity: Some(identity.clone()),
            lease_duration_seconds: Some(duration.as_secs() as i32),
            renew_time: Some(MicroTime(Timestamp::now())),
            ..LeaseSpec::default()
        });
        let written = match api.get_opt(&self.name).await? {
            None => {
                let labels = Some([(MANAGED_BY.to_owned(), names::MANAGER.to_owned())].into());
                let metadata = ObjectMeta {
                    name: Some(self.name.clone()),
                    labels,
                    ..ObjectMeta::default()
                };
                api.create(&PostParams::default(), &Lease { metadata, spec })
                    .await?
            }
            Some(Lease {
                metadata,
                spec: current,
            }) => {
                let current = current.unwrap_or_default();
                self.seen
                    .take_if(|(version, _)| *version != metadata.resource_version);
                let (_, since) = self
                    .seen
                    .get_or_insert_with(|| (metadata.resource_version.clone(), Instant::now()));
                let has_lapsed = since.elapsed().as_secs()
                    >= current.lease_duration_seconds.unwrap_or(0).max(0) as u64;
                if current.holder_identity.as_ref() != Some(identity) && !has_lapsed {
                    return Ok(false);
                }
                api.replace(
                    &self.name,
                    &PostParams::default(),
                    &Lease { metadata, spec },
                )
                .await?
            }
        };
        self.seen = Some((written.metadata.resource_version, Instant::now()));
        Ok(true)
    }

    /// Renews the lease, and returns before anyone else could take it if that stops working.
    pub(crate) async fn keep(&mut self) {
        let margin = self.leases.duration * 2 / 3;
        let mut until = Instant::now() + margin;
        while Instant::now() < until {
            sleep(self.retry_period()).await;
            let asked = Instant::now();
            match timeout_at(until, self.try_hold()).await {
                Ok(Some(true)) => until = asked + margin,
                Ok(None) => {}
                Ok(Some(false)) | Err(_) => return,
            }
        }
    }

    /// Spares the next holder the wait. If it fails, the lease lapses by itself.
    pub(crate) async fn release(self) {
        let release = async {
            // A renewal may have been cut short after it was written.
            let lease = self.leases.api.get(&self.name).await.ok()?;
            lease
                .spec?
                .holder_identity
                .filter(|holder| *holder == self.leases.identity)?;
            self.leases
                .delete(&self.name, lease.metadata.resource_version)
                .await
                .ok()
        };
        if self.is_held {
            let _ = timeout(self.leases.duration / 3, release).await;
        }
    }
}
