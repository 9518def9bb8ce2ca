//! What the operator has published in `Fleet`, so that the plugin decides as it does.

use crate::{cluster::Cluster, output};
use anyhow::Context;
use cudafit_cluster::{
    fleet::{FleetSpec, Growth, PublishedFleet},
    names,
    pod::{Malformed, typed},
    policy::{Mode, Policy},
};
use cudafit_gather::get_named;
use k8s_openapi::api::core::v1::Namespace;
use kube::{ResourceExt, api::ApiResource};
use serde_json::Value;
use std::sync::Arc;

#[derive(Clone)]
pub(crate) struct Rules {
    pub(crate) policy: Policy,
    pub(crate) growth: Growth,
    /// Without it the rules are the defaults, and nothing is said of what an operator would do.
    pub(crate) published: Option<Arc<FleetSpec>>,
    /// The API server also says so where cudafit is not installed.
    pub(crate) are_forbidden: bool,
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            policy: Policy::default(),
            growth: Growth {
                is_complete: true,
                ..Growth::default()
            },
            published: None,
            are_forbidden: false,
        }
    }
}

impl Rules {
    pub(crate) async fn read(cluster: &Cluster) -> anyhow::Result<Self> {
        let kind = ApiResource::erase::<PublishedFleet>(&());
        let api = cluster.api(&kind, None);
        let fleet = match get_named(&api, names::MANAGER).await {
            Ok(Some(fleet)) => cluster.readable(&kind, fleet),
            Ok(None) => None,
            Err(kube::Error::Api(status)) if status.code == 403 => {
                return Ok(Self {
                    are_forbidden: true,
                    ..Self::default()
                });
            }
            Err(error) => return Err(error).context("cannot get the operator's Fleet"),
        };
        let Some(fleet) = fleet else {
            return Ok(Self::default());
        };
        Ok(Self::of_fleet(&fleet.data).unwrap_or_else(|error| {
            output::warn(&format!(
                "the operator's Fleet needs a newer plugin: {error}"
            ));
            Self::default()
        }))
    }

    pub(crate) fn of_fleet(fleet: &Value) -> Result<Self, Malformed> {
        let version = &fleet["spec"]["schemaVersion"];
        if *version != FleetSpec::SCHEMA_VERSION {
            return Err(Malformed {
                path: vec!["spec".to_owned(), "schemaVersion".to_owned()],
                problem: format!("this release cannot read version {version}"),
            });
        }
        let spec: FleetSpec = typed(&fleet["spec"], &["spec".to_owned()])?;
        Ok(Self {
            growth: spec.growth(),
            policy: spec.policy.clone(),
            published: Some(Arc::new(spec)),
            are_forbidden: false,
        })
    }

    pub(crate) fn are_published(&self) -> bool {
        self.published.is_some()
    }

    /// `None` if the namespace's label cannot be read.
    pub(crate) async fn mode_in(
        &self,
        cluster: &Cluster,
        namespace: &str,
    ) -> anyhow::Result<Option<Mode>> {
        let kind = ApiResource::erase::<Namespace>(&());
        let outcome = get_named(&cluster.api(&kind, None), namespace).await;
        let Some(object) = cluster.allowed(outcome, "get", &kind, None)? else {
            return Ok(None);
        };
        let label = object
            .as_ref()
            .and_then(|object| object.labels().get(names::MODE));
        Ok(Some(
            self.policy.mode_in(namespace, label.map(String::as_str)),
        ))
    }
}
