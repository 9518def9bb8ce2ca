//! The configuration file. docs/configuration.md describes each key.

use anyhow::{Context, anyhow};
use cudafit_cluster::{Mode, Policy, Pool, yaml};
use cudafit_compat::{Code, RuntimeMode, Severity};
use cudafit_image::RegistryOptions;
use serde::Deserialize;
use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::Duration,
};

const MINUTE: Duration = Duration::from_secs(60);
const DAY: Duration = Duration::from_secs(24 * 3600);

/// Declares a section: camel-case keys, no unknown ones, and a default beside each.
macro_rules! section {
    ($name:ident { $($(#[$attribute:meta])* $key:ident: $kind:ty = $default:expr,)* }) => {
        #[derive(Debug, Deserialize)]
        #[serde(rename_all = "camelCase", deny_unknown_fields, default)]
        pub(crate) struct $name {
            $($(#[$attribute])* pub(crate) $key: $kind,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($key: $default,)* }
            }
        }
    };
}

section!(Config {
    schema_version: u32 = 1,
    mode: Mode = Mode::Enforce,
    exempt_namespaces: Vec<String> = Vec::new(),
    runtime: Option<RuntimeMode> = None,
#[serde(deserialize_with = "by_code")]
    severities: BTreeMap<Code, Severity> = BTreeMap::new(),
    refuse_degraded: bool = false,
    allow_annotations: bool = true,
    pin_digests: bool = false,
    reject_workloads: bool = false,
    #[serde(with = "humantime_serde")]
    lease_duration: Duration = Duration::from_secs(15),
    #[serde(with = "humantime_serde")]
    certificate_lifetime: Duration = 90 * DAY,
    scans: Scans = Scans::default(),
    registries: Registries = Registries::default(),
    fleet: Fleet = Fleet::default(),
    eviction: Eviction = Eviction::default(),
    health: Health = Health::default(),
});

section!(Scans {
    #[serde(with = "humantime_serde")]
    deadline: Duration = 10 * MINUTE,
    hold_on_failure: bool = false,
    workers: usize = 2,
    #[serde(with = "humantime_serde")]
    remember_tags: Duration = Duration::from_secs(30),
    #[serde(with = "humantime_serde")]
    keep_reports: Duration = 30 * DAY,
});

section!(Registries {
    allow: Vec<String> = Vec::new(),
    mirrors: BTreeMap<String, Vec<String>> = BTreeMap::new(),
    plain_http: Vec<String> = Vec::new(),
    ca_files: Vec<PathBuf> = Vec::new(),
    trust_reports_from: Vec<String> = Vec::new(),
    secrets: Vec<OwnSecret> = Vec::new(),
    credential_providers: Option<CredentialProviders> = None,
});

section!(Fleet {
    complete: Option<bool> = None,
    pools: Vec<Pool> = Vec::new(),
});

section!(Eviction {
    enabled: bool = true,
    ready_pods: bool = false,
    per_minute: usize = 10,
    per_owner_per_hour: usize = 10,
});

section!(Health {
    #[serde(with = "humantime_serde")]
    stale_after: Duration = 30 * MINUTE,
    max_unhealthy_percent: usize = 33,
    taint: bool = false,
    startup_taint: Option<String> = None,
});

/// A pull secret in the operator's namespace.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct OwnSecret {
    pub(crate) name: String,
    /// Whose pods it serves. Without the key, everyone's.
    pub(crate) namespaces: Option<Vec<String>>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct CredentialProviders {
    pub(crate) config: PathBuf,
    pub(crate) bin_dir: PathBuf,
    pub(crate) namespaces: Option<Vec<String>>,
}

/// By way of text, so that an error can name the key.
fn by_code<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<BTreeMap<Code, Severity>, D::Error> {
    let named = BTreeMap::<String, Severity>::deserialize(deserializer)?.into_iter();
    named
        .map(|(code, severity)| Ok((code.parse().map_err(serde::de::Error::custom)?, severity)))
        .collect()
}

impl Registries {
    pub(crate) fn options(&self) -> RegistryOptions {
        RegistryOptions {
            allow: self.allow.clone(),
            mirrors: self.mirrors.clone(),
            plain_http: self.plain_http.clone(),
            ca_files: self.ca_files.clone(),
        }
    }
}

impl Config {
    pub(crate) fn load(file: &Path) -> anyhow::Result<Self> {
        let read = || Self::parse(&std::fs::read(file)?);
        read().with_context(|| format!("cannot use the configuration in {}", file.display()))
    }

    fn parse(bytes: &[u8]) -> anyhow::Result<Self> {
        let config: Self = yaml::from_slice(bytes)?;
        config
            .validate()
            .map_err(|(key, problem)| anyhow!("{key}: {problem}"))?;
        Ok(config)
    }

    fn validate(&self) -> Result<(), (String, String)> {
        let require = |holds: bool, key: &str, problem: &str| {
            holds.then_some(()).ok_or((key.into(), problem.into()))
        };
        require(
            self.schema_version == 1,
            "schemaVersion",
            "this release reads version 1",
        )?;
        for (key, value, least) in [
            ("leaseDuration", self.lease_duration, 2),
            ("certificateLifetime", self.certificate_lifetime, 10),
            ("scans.deadline", self.scans.deadline, 1),
            ("scans.rememberTags", self.scans.remember_tags, 2),
            ("scans.keepReports", self.scans.keep_reports, 4),
            ("health.staleAfter", self.health.stale_after, 1),
        ] {
            let is_in_range = (Duration::from_secs(least)..=3650 * DAY).contains(&value);
            require(
                is_in_range,
                key,
                &format!("must be between {least}s and 3650d"),
            )?;
        }
        require(
            (1..=256).contains(&self.scans.workers),
            "scans.workers",
            "must be between 1 and 256",
        )?;
        require(
            self.health.max_unhealthy_percent <= 100,
            "health.maxUnhealthyPercent",
            "must be at most 100",
        )?;
        require(
            self.severities.get(&Code::NodeUnhealthy) != Some(&Severity::Error),
            "severities.NodeUnhealthy",
            "cannot be an error, because the state may pass",
        )?;
        for (at, pool) in self.fleet.pools.iter().enumerate() {
            let is_new = self.fleet.pools[..at]
                .iter()
                .all(|earlier| earlier.name != pool.name);
            require(
                is_new,
                &format!("fleet.pools[{at}].name"),
                "another pool has this name",
            )?;
        }
        self.registries
            .options()
            .validate()
            .map_err(|(key, problem)| (format!("registries.{key}"), problem))?;
        let mut trusted = self.registries.trust_reports_from.iter();
        trusted
            .try_for_each(|prefix| RegistryOptions::validate_prefix(prefix))
            .map_err(|problem| ("registries.trustReportsFrom".to_owned(), problem))
    }

    pub(crate) fn policy(&self) -> Policy {
        Policy {
            severities: self.severities.clone(),
            refuse_degraded: self.refuse_degraded,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mistake_is_refused_with_its_key() {
        for (yaml, key) in [
            ("mode: enforcing", "mode"),
            ("mdoe: audit", "mdoe"),
            ("schemaVersion: 2", "schemaVersion"),
            ("scans: {deadline: 10}", "scans.deadline"),
            ("scans: {deadline: 0s}", "scans.deadline"),
            ("scans: {workers: 0}", "scans.workers"),
            ("severities: {PtxJitt: error}", "PtxJitt"),
            ("severities: {PtxJit: fatal}", "severities.PtxJit"),
            (
                "severities: {NodeUnhealthy: error}",
                "severities.NodeUnhealthy",
            ),
            (
                "registries: {allow: ['https://ghcr.io']}",
                "registries.allow",
            ),
            (
                "registries: {trustReportsFrom: ['ghcr.io/*']}",
                "registries.trustReportsFrom",
            ),
            (
                "fleet: {pools: [{name: a, gpu: Z9000, driver: 535}]}",
                "fleet.pools[0].gpu",
            ),
            (
                "fleet: {pools: [{name: a, gpu: T4, driver: 570.10}]}",
                "fleet.pools[0].driver",
            ),
            (
                "fleet: {pools: [{name: a, gpu: T4, driver: 535}, {name: a, gpu: L4, driver: 535}]}",
                "fleet.pools[1].name",
            ),
        ] {
            let error = format!("{:#}", Config::parse(yaml.as_bytes()).unwrap_err());
            assert!(error.contains(key), "{yaml}: {error}");
        }
    }

    #[test]
    fn empty_files_and_sections_mean_the_defaults() {
        for yaml in [
            "",
            "# nothing\n",
            "---\n",
            "\u{feff}scans:\r\nfleet:\r\n  pools:\r\nseverities:\r\n",
        ] {
            assert_eq!(
                format!("{:?}", Config::parse(yaml.as_bytes()).unwrap()),
                format!("{:?}", Config::default())
            );
        }
    }

    #[test]
    fn the_manual_shows_the_real_defaults() {
        let manual = include_str!("../../docs/configuration.md");
        let shown = manual
            .split("```yaml\n")
            .nth(1)
            .unwrap()
            .split("```")
            .next()
            .unwrap();
        assert_eq!(
            format!("{:?}", Config::parse(shown.as_bytes()).unwrap()),
            format!("{:?}", Config::default())
        );
    }
}
