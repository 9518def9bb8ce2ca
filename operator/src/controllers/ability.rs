//! Whether the leader could take our gate off a pod that is created now.

use crate::gating::Obstacle;
use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec,
};
use kube::{Api, Client, api::PostParams};
use std::{
    collections::BTreeSet,
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

/// A watch does not say when it works again. One that goes on failing does so more often than this.
const FAILURE_LASTS: Duration = crate::watch::LONGEST_RETRY.saturating_mul(3);

const RIGHTS_PERIOD: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Ability {
    watch: Mutex<Watch>,
    lacks_rights: AtomicBool,
    /// The namespaces in which some policy keeps a pod gated.
    stuck_in: tokio::sync::watch::Sender<BTreeSet<String>>,
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) enum Watch {
    #[default]
    Listing,
    Following,
    FailedAt(Instant),
}

impl Ability {
    pub(super) fn obstacle(&self) -> Obstacle {
        let sees_pods = match *self.watch() {
            Watch::Listing => false,
            Watch::Following => true,
            Watch::FailedAt(time) => time.elapsed() >= FAILURE_LASTS,
        };
        if sees_pods && !self.lacks_rights.load(Relaxed) {
            Obstacle::In(self.stuck_in.borrow().clone())
        } else {
            Obstacle::Everywhere
        }
    }

    pub(super) fn note_stuck(&self, namespaces: BTreeSet<String>) {
        self.stuck_in.send_replace(namespaces);
    }

    pub(super) fn note(&self, state: Watch) {
        let mut watch = self.watch();
        // A listing that has failed is still to be done.
        if !matches!((*watch, state), (Watch::Listing, Watch::FailedAt(_))) {
            *watch = state;
        }
    }

    fn watch(&self) -> MutexGuard<'_, Watch> {
        self.watch.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs for ever. Where the API server does not tell, its last answer stands.
    pub(super) async fn follow_rights(&self, client: Client) {
        let api = Api::all(client);
        loop {
            let answers = futures::future::try_join(may(&api, "get"), may(&api, "patch"));
            if let Ok(Ok(answers)) = tokio::time::timeout(RIGHTS_PERIOD, answers).await {
                let lacks_rights = answers != (true, true);
                let lacked_rights = self.lacks_rights.swap(lacks_rights, Relaxed);
                if lacks_rights && !lacked_rights {
                    tracing::error!("the operator lacks the right to get or patch pods");
                }
            }
            tokio::time::sleep(RIGHTS_PERIOD).await;
        }
    }
}

async fn may(api: &Api<SelfSubjectAccessReview>, verb: &str) -> kube::Result<bool> {
    let question = SelfSubjectAccessReview {
        spec: SelfSubjectAccessReviewSpec {
            resource_attributes: Some(ResourceAttributes {
                resource: Some("pods".to_owned()),
                verb: Some(verb.to_owned()),
                ..ResourceAttributes::default()
            }),
            non_resource_attributes: None,
        },
        ..SelfSubjectAccessReview::default()
    };
    let answer = api.create(&PostParams::default(), &question).await?;
    Ok(answer.status.is_some_and(|status| status.allowed))
}
