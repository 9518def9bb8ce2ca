//! Reads the policy's sections from a file that someone wrote, where an unknown key is a mistake. A published policy may
//! have keys that its reader does not know.

use cudafit_cluster::policy::{EvictionPolicy, HealthPolicy, HoldPolicy, OutcomePolicy};
use serde::Deserialize;
use std::time::Duration;

#[derive(Deserialize)]
#[serde(remote = "EvictionPolicy", default = "EvictionPolicy::default")]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct StrictEviction {
    enabled: bool,
    ready_pods: bool,
    per_minute: usize,
    per_owner_per_hour: usize,
    #[serde(with = "humantime_serde")]
    recreate_after: Duration,
}

#[derive(Deserialize)]
#[serde(remote = "HealthPolicy", default = "HealthPolicy::default")]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct StrictHealth {
    #[serde(with = "humantime_serde")]
    stale_after: Duration,
    max_unhealthy_percent: usize,
    taint: bool,
    startup_taint: Option<String>,
    #[serde(with = "humantime_serde")]
    startup_limit: Duration,
}

#[derive(Deserialize)]
#[serde(remote = "HoldPolicy", default = "HoldPolicy::default")]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct StrictHolds {
    #[serde(with = "humantime_serde")]
    limit: Option<Duration>,
    never_for: Vec<String>,
    #[serde(with = "humantime_serde")]
    remind_every: Duration,
}

#[derive(Deserialize)]
#[serde(remote = "OutcomePolicy", default = "OutcomePolicy::default")]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct StrictOutcomes {
    read_logs: bool,
    #[serde(with = "humantime_serde")]
    ready_for: Duration,
    #[serde(with = "humantime_serde")]
    lapse_after: Duration,
}
