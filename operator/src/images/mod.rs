//! From a pod's image name to its reports.
//!
//! A name is always resolved with the pod's own credentials first. Only the digest that comes back leads to a report.

mod credentials;
mod image;
mod outages;
mod patience;
mod resolve;
mod tally;

pub(crate) use image::{Image, ImageId};
pub(crate) use patience::Patience;
pub(crate) use resolve::Resolver;
pub(crate) use tally::Tally;

use crate::{
    reports::{Build, Loaded, Reports},
    scans::Scans,
    turns::Priority,
};
use cudafit_cluster::{
    fleet::Fleet,
    plan::{ReadFailure, Unread},
    pod::Selector,
};
use cudafit_gather::pull_secrets::Access;
use resolve::{Query, Resolved};
use std::{sync::Arc, time::Duration};

/// How long a webhook believes that an image has no report. Another replica may store one at any moment.
const ABSENCE_AT_ADMISSION: Duration = Duration::from_secs(1);

/// A name is remembered, even one that is not valid. Valid ones are about half as long at most.
const MAX_NAME_BYTES: usize = 1024;

/// The pod that an image is looked up for.
#[derive(Clone, Copy)]
pub(crate) struct Asker<'a> {
    pub(crate) access: &'a Access,
    pub(crate) selector: &'a Selector,
    /// That of its node, if it has one.
    pub(crate) architecture: Option<&'a str>,
    pub(crate) fleet: &'a Arc<Fleet>,
    pub(crate) patience: Patience,
    pub(crate) tally: &'a Tally,
}

impl Asker<'_> {
    fn needs(&self, architecture: &str) -> bool {
        self.architecture == Some(architecture)
            || self.fleet.may_use_for(self.selector, architecture)
    }
}

pub(crate) struct Images {
    pub(crate) resolver: Resolver,
    pub(crate) reports: Arc<Reports>,
    pub(crate) scans: Arc<Scans>,
    pub(crate) remember: Duration,
}

impl Images {
    pub(crate) async fn find(&self, name: &str, asker: Asker<'_>) -> Result<Image, Unread> {
        if name.len() > MAX_NAME_BYTES {
            return Err(Unread::Failed(ReadFailure::lasting("its name is too long")));
        }
        let query = Query {
            access: asker.access.clone(),
            name: name.to_owned(),
        };
        let unresolved = match self.resolver.resolve(&query, asker).await {
            Ok(resolved) => return self.image(&resolved, asker).await,
            Err(unread) => unread,
        };
        let Some(last) = self.resolver.last_known(&query) else {
            return Err(unresolved);
        };
        if let Some(demand) = asker.patience.demand {
            for (_, build) in last.builds.iter().filter(|(it, _)| asker.needs(it)) {
                self.scans.keep(build, &asker.access.namespace, demand);
            }
        }
        if !asker.patience.takes_last_known || unresolved == Unread::Pending {
            return Err(unresolved);
        }
        // The registry would refuse a scan too.
        let mut asker = asker;
        asker.patience.demand = None;
        match self.image(&last, asker).await {
            Err(unscanned @ (Unread::Scanning { .. } | Unread::Failed(_))) => {
                Err(with_digest_of(&unscanned, unresolved))
            }
            found => found,
        }
    }

    async fn image(&self, resolved: &Resolved, asker: Asker<'_>) -> Result<Image, Unread> {
        // Every scan is asked for before any is found to be missing.
        let mut builds = Vec::new();
        for (architecture, build) in &resolved.builds {
            let report = self.report(architecture, build, asker).await;
            if let Ok(Some(loaded)) = &report {
                asker.tally.add(loaded)?;
            }
            builds.push(report.map(|report| (architecture.clone(), report)));
        }
        let builds = builds.into_iter().collect::<Result<_, _>>()?;
        Ok(Image::new(&resolved.remote, builds))
    }

    /// `None` for a build that has no report, and that the pod cannot be run from.
    async fn report(
        &self,
        architecture: &str,
        build: &Build,
        asker: Asker<'_>,
    ) -> Result<Option<Arc<Loaded>>, Unread> {
        if !asker.fleet.may_use(architecture) {
            return Ok(None);
        }
        let Asker { patience, .. } = asker;
        let at_hand = self
            .reports
            .find(build, self.remember, patience.at_once())
            .await;
        if let Ok(Some(loaded)) = at_hand
            && patience.asked_after.is_none()
        {
            return Ok(Some(loaded));
        }
        if !asker.needs(architecture) {
            return Ok(None);
        }
        let absence_holds = match patience.priority {
            Priority::Admission => ABSENCE_AT_ADMISSION,
            Priority::Background => self.remember,
        };
        match self.reports.find(build, absence_holds, patience).await {
            Ok(Some(loaded)) => Ok(Some(loaded)),
            Err(unread) if !self.scans.knows(build) => Err(unread),
            Ok(None) | Err(_) => {
                Err(self
                    .scans
                    .ask(build, &asker.access.namespace, patience.demand))
            }
        }
    }
}

/// The failure tells what the name last stood for, so that a proof about an earlier digest holds no pod.
fn with_digest_of(unscanned: &Unread, mut unresolved: Unread) -> Unread {
    if let Unread::Failed(failure) = &mut unresolved {
        failure.digest = unscanned.digest().map(Arc::from);
    }
    unresolved
}
