//! Leases, by which replicas choose a leader and share out scans.
//!
//! A lease has lapsed when we have seen it unchanged for its duration, so clocks need not agree.

use cudafit_cluster::{decode::Decoded, names};
use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
    jiff::Timestamp,
};
use kube::{
    Api, Client, ResourceExt,
    api::{DeleteParams, ListParams, ObjectMeta, PostParams, Preconditions},
};
use std::{collections::BTreeMap, hash::BuildHasher, time::Duration};
use tokio::time::{Instant, sleep, timeout, timeout_at};

const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
const ABANDONED: Duration = Duration::from_secs(3600);

/// What a holder tells the others.
type Annotations = BTreeMap<String, String>;

#[derive(Clone)]
pub(crate) struct Leases {
    api: Api<Decoded<Lease>>,
    client: Client,
    namespace: String,
    identity: String,
    duration: Duration,
}

pub(crate) struct Lock {
    leases: Leases,
    name: String,
    /// The last version seen, and since when.
    seen: Option<(Option<String>, Instant)>,
    is_held: bool,
    /// As they were last seen.
    annotations: Annotations,
}

impl Leases {
    pub(crate) fn new(client: Client, namespace: &str, duration: Duration) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| names::MANAGER.to_owned());
        let identity = format!("{host}_{:016x}", std::hash::RandomState::new().hash_one(()));
        Self {
            api: Api::namespaced(client.clone(), namespace),
            client,
            namespace: namespace.to_owned(),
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
            annotations: Annotations::new(),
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
        for lease in self.api.list(&ours).await? {
            if spec_of(&lease).renew_time.is_none_or(|at| at.0 < limit) {
                self.delete(&lease.name_any(), lease.resource_version())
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

/// One that cannot be read is nobody's.
fn spec_of(lease: &Decoded<Lease>) -> LeaseSpec {
    let spec = lease.ok().and_then(|lease| lease.spec.clone());
    spec.unwrap_or_default()
}

impl Lock {
    pub(crate) fn retry_period(&self) -> Duration {
        self.leases.duration / 6
    }

    pub(crate) fn annotations(&self) -> &Annotations {
        &self.annotations
    }

    /// Takes or renews the lease. `None` if the API server did not tell.
    pub(crate) async fn try_hold(&mut self) -> Option<bool> {
        self.hold_with(Annotations::new()).await
    }

    async fn hold_with(&mut self, annotations: Annotations) -> Option<bool> {
        self.is_held = match timeout(self.leases.duration / 3, self.write(annotations))
            .await
            .ok()?
        {
            Ok(is_held) => is_held,
            Err(kube::Error::Api(status)) if status.code == 409 => false,
            Err(error) => {
                tracing::warn!(%error, lease = self.name, "cannot reach the lease");
                return None;
            }
        };
        Some(self.is_held)
    }

    async fn write(&mut self, annotations: Annotations) -> kube::Result<bool> {
        let present = self.leases.api.get_opt(&self.name).await?;
        if present.as_ref().is_some_and(|it| self.is_anothers(it)) {
            return Ok(false);
        }
        let mut lease = self.as_ours(annotations);
        let api: Api<Lease> = Api::namespaced(self.leases.client.clone(), &self.leases.namespace);
        let written = match present {
            None => api.create(&PostParams::default(), &lease).await?,
            Some(present) => {
                present.prepare_replacement(&mut lease.metadata);
                api.replace(&self.name, &PostParams::default(), &lease)
                    .await?
            }
        };
        self.seen = Some((written.metadata.resource_version, Instant::now()));
        Ok(true)
    }

    /// Whether another holds it, and it has not lapsed.
    fn is_anothers(&mut self, lease: &Decoded<Lease>) -> bool {
        let version = lease.resource_version();
        self.seen.take_if(|(seen, _)| *seen != version);
        let (_, since) = self.seen.get_or_insert_with(|| (version, Instant::now()));
        self.annotations = lease.annotations().clone();
        let spec = spec_of(lease);
        let seconds = spec.lease_duration_seconds.unwrap_or(0).max(0) as u64;
        spec.holder_identity.as_ref() != Some(&self.leases.identity)
            && since.elapsed().as_secs() < seconds
    }

    fn as_ours(&self, annotations: Annotations) -> Lease {
        let metadata = ObjectMeta {
            name: Some(self.name.clone()),
            labels: Some([(MANAGED_BY.to_owned(), names::MANAGER.to_owned())].into()),
            annotations: Some(annotations),
            ..ObjectMeta::default()
        };
        let spec = LeaseSpec {
            holder_identity: Some(self.leases.identity.clone()),
            lease_duration_seconds: Some(self.leases.duration.as_secs() as i32),
            renew_time: Some(MicroTime(Timestamp::now())),
            ..LeaseSpec::default()
        };
        Lease {
            metadata,
            spec: Some(spec),
        }
    }

    /// Renews the lease, and returns before anyone else could take it if that stops working.
    pub(crate) async fn keep(&mut self, annotations: impl Fn() -> Annotations) {
        let margin = self.leases.duration * 2 / 3;
        let mut until = Instant::now() + margin;
        while Instant::now() < until {
            sleep(self.retry_period()).await;
            let asked = Instant::now();
            match timeout_at(until, self.hold_with(annotations())).await {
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
            spec_of(&lease)
                .holder_identity
                .filter(|holder| *holder == self.leases.identity)?;
            self.leases
                .delete(&self.name, lease.resource_version())
                .await
                .ok()
        };
        if self.is_held {
            let _ = timeout(self.leases.duration / 3, release).await;
        }
    }
}
