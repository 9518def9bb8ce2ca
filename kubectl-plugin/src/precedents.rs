//! Reads the cluster's exceptions and observed crashes, which amend verdicts here as they do in the operator.

use crate::{
    cluster::{Cluster, for_each, if_available},
    output,
    rules::Rules,
};
use anyhow::Context;
use cudafit_cluster::{
    crd::{ImageException, WorkloadReport},
    names,
    outcome::{Observation, Observations},
};
use cudafit_gather::exceptions::{ExceptionRecord, Exceptions};
use k8s_openapi::jiff::Timestamp;
use kube::{
    Api,
    api::{ApiResource, ListParams},
};
use std::collections::BTreeSet;

/// The objects themselves if they can be listed, and otherwise what the `Fleet` tells of them.
pub(crate) async fn exceptions(
    cluster: Option<&Cluster>,
    rules: &Rules,
) -> anyhow::Result<Exceptions> {
    let now = Timestamp::now();
    if let Some(cluster) = cluster
        && let Some(records) = exception_records(cluster).await?
    {
        return Ok(Exceptions::active(&records, now));
    }
    let Some(spec) = &rules.published else {
        return Ok(Exceptions::default());
    };
    let untold = spec.exceptions.saturating_sub(spec.exception_rules.len());
    match cluster {
        _ if untold == 0 => {}
        Some(cluster) => {
            cluster.note_missing("list imageexceptions.cudafit.dev in the whole cluster".to_owned())
        }
        None => output::warn(&format!(
            "the Fleet leaves out {untold} of the cluster's exceptions"
        )),
    }
    Ok(Exceptions::of_published(&spec.exception_rules, now))
}

async fn exception_records(cluster: &Cluster) -> anyhow::Result<Option<Vec<ExceptionRecord>>> {
    let api = Api::all(cluster.client.clone());
    let mut records = Vec::new();
    let listing = for_each::<ImageException>(&api, ListParams::default(), |object| {
        records.push(ExceptionRecord::of(&object));
    });
    let listed = if_available(listing.await).context("cannot list the ImageExceptions")?;
    Ok(listed.map(|()| records))
}

pub(crate) async fn observations(
    cluster: &Cluster,
    rules: &Rules,
    namespaces: &BTreeSet<&str>,
) -> anyhow::Result<Observations> {
    // Whoever asks about one namespace may have rights only there.
    let only = match Vec::from_iter(namespaces)[..] {
        [] => return Ok(Observations::default()),
        [only] if names::is_object_name(only) => Some(*only),
        _ => None,
    };
    let mut all = Vec::new();
    reports(cluster, only, Some(names::HAS_CRASHES), |report| {
        all.extend(Observation::all_in(&report));
    })
    .await?;
    let policy = &rules.policy.outcomes;
    Ok(Observations::new(&all, policy, Timestamp::now()))
}

/// How a listing of `WorkloadReport`s went.
#[derive(PartialEq)]
pub(crate) enum Listing {
    Done,
    Forbidden,
    /// The cluster has no such kind.
    NotServed,
}

/// `None` stands for all namespaces.
pub(crate) async fn reports(
    cluster: &Cluster,
    namespace: Option<&str>,
    selector: Option<&str>,
    mut visit: impl FnMut(WorkloadReport),
) -> anyhow::Result<Listing> {
    let kind = ApiResource::erase::<WorkloadReport>(&());
    let api = match namespace {
        Some(namespace) => Api::namespaced(cluster.client.clone(), namespace),
        None => Api::all(cluster.client.clone()),
    };
    let filter = ListParams {
        label_selector: selector.map(str::to_owned),
        ..ListParams::default()
    };
    let listing = for_each(&api, filter, |report| {
        cluster.readable(&kind, report).map(&mut visit);
    });
    match listing.await {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(Listing::NotServed),
        outcome => Ok(match cluster.allowed(outcome, "list", &kind, namespace)? {
            Some(()) => Listing::Done,
            None => Listing::Forbidden,
        }),
    }
}
