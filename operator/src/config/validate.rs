//! The mistakes in a configuration that its types do not rule out.

use super::{Config, DAY};
use anyhow::{anyhow, bail, ensure};
use cudafit_cluster::{fleet::DeclaredPool, names};
use cudafit_compat::{Code, Severity};
use cudafit_image::RegistryOptions;
use std::time::Duration;

/// Far longer ones would overflow the clock.
const MAX_DAYS: u32 = 3650;
const MAX_WORKERS: usize = 256;

/// A namespace's reports are listed in one request.
const MAX_REPORTS_PER_NAMESPACE: usize = 5000;
const MAX_WRITES_PER_SECOND: u32 = 1000;

impl Config {
    /// An error starts with the key.
    pub(super) fn validate(&self) -> anyhow::Result<()> {
        ensure!(
            self.schema_version == 1,
            "schemaVersion: this release reads version 1"
        );
        for (key, value, least) in [
            ("leaseDuration", self.lease_duration, 2),
            ("certificateLifetime", self.certificate_lifetime, 10),
            ("scans.deadline", self.scans.deadline, 1),
            ("scans.rememberTags", self.scans.remember_tags, 2),
            ("scans.keepReports", self.scans.keep_reports, 4),
            ("fleet.rememberPools", self.fleet.remember_pools, 4),
            ("eviction.recreateAfter", self.eviction.recreate_after, 1),
            ("health.staleAfter", self.health.stale_after, 1),
            ("health.startupLimit", self.health.startup_limit, 1),
            ("holds.limit", self.holds.limit.unwrap_or(DAY), 1),
            ("holds.remindEvery", self.holds.remind_every, 1),
            ("outcomes.readyFor", self.outcomes.ready_for, 1),
            ("outcomes.lapseAfter", self.outcomes.lapse_after, 1),
            ("history.keep", self.history.keep, 4),
        ] {
            let range = Duration::from_secs(least)..=MAX_DAYS * DAY;
            ensure!(
                range.contains(&value),
                "{key}: must be between {least}s and {MAX_DAYS}d"
            );
        }
        ensure!(
            (1..=MAX_WORKERS).contains(&self.scans.workers),
            "scans.workers: must be between 1 and {MAX_WORKERS}"
        );
        ensure!(
            self.health.max_unhealthy_percent <= 100,
            "health.maxUnhealthyPercent: must be at most 100"
        );
        ensure!(
            (1..=MAX_REPORTS_PER_NAMESPACE).contains(&self.history.per_namespace),
            "history.perNamespace: must be between 1 and {MAX_REPORTS_PER_NAMESPACE}"
        );
        ensure!(
            (1..=MAX_WRITES_PER_SECOND).contains(&self.history.writes_per_second),
            "history.writesPerSecond: must be between 1 and {MAX_WRITES_PER_SECOND}"
        );
        for (at, resource) in self.gpu_resources.iter().enumerate() {
            // With `cpu` every pod would be judged.
            ensure!(
                names::is_extended_resource(resource) && names::is_label(resource, ""),
                "gpuResources[{at}]: must be an extended resource's whole name, such as example.com/gpu"
            );
        }
        for (at, kind) in self.holds.never_for.iter().enumerate() {
            // A resource's name in the plural would silently match nothing.
            ensure!(
                kind.starts_with(|c: char| c.is_ascii_uppercase()) && names::is_object_name(kind),
                "holds.neverFor[{at}]: must be a kind and its group, such as Workflow.argoproj.io"
            );
        }
        ensure!(
            self.severities.get(&Code::ObservedCrash) != Some(&Severity::Error),
            "severities.ObservedCrash: cannot be an error, because a log is no proof"
        );
        for code in [Code::AvoidedGpu, Code::Excepted] {
            ensure!(
                !self.severities.contains_key(&code),
                "severities.{code}: cannot be set; change the ImageException"
            );
        }
        ensure!(
            !self.severities.contains_key(&Code::DriverUnknown),
            "severities.DriverUnknown: cannot be set, because it says nothing of an image"
        );
        ensure!(
            self.severities.get(&Code::NodeUnhealthy) != Some(&Severity::Error),
            "severities.NodeUnhealthy: cannot be an error, because the state may pass"
        );
        if let Some(at) = DeclaredPool::first_repeated(&self.fleet.pools) {
            bail!("fleet.pools[{at}].name: another pool has this name");
        }
        self.registries
            .validate()
            .map_err(|(key, problem)| anyhow!("registries.{key}: {problem}"))?;
        for prefix in &self.registries.trust_reports_from {
            RegistryOptions::validate_prefix(prefix)
                .map_err(|problem| anyhow!("registries.trustReportsFrom: {problem}"))?;
        }
        Ok(())
    }
}
