//! The settings that plans depend on. The operator takes them from its configuration, and publishes them.

use crate::{names, pod::PodTraits};
use cudafit_compat::{RuntimeMode, Severities, Severity};
use k8s_openapi::jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, time::Duration};

const MINUTE: Duration = Duration::from_secs(60);
const DAY: Duration = Duration::from_secs(24 * 3600);

/// How far cudafit goes in a namespace. Each does all that the one before it does.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::EnumString,
)]
#[serde(try_from = "String", rename_all = "lowercase")]
#[strum(ascii_case_insensitive)]
pub enum Mode {
    Off,
    /// Warnings, events and conditions.
    Audit,
    /// Gates and affinity.
    Steer,
    /// Rejections, holds and evictions.
    Enforce,
}

impl TryFrom<String> for Mode {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
            .map_err(|_| format!("{text:?} is not off, audit, steer or enforce"))
    }
}

/// What becomes of a place where a pod is likely to fail.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Likely {
    /// It is excluded, if the pod has a better place.
    #[default]
    KeepOff,
    /// Other places are preferred, as for any warning.
    Prefer,
    /// It does not fit.
    Refuse,
}

/// The operator's settings, with every default filled in. The configuration's manual describes them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Policy {
    #[schemars(with = "String")]
    pub mode: Mode,
    /// All of them, including those that need no configuration.
    pub exempt_namespaces: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub runtime: Option<RuntimeMode>,
    #[serde(deserialize_with = "known_codes")]
    #[schemars(with = "BTreeMap<String, String>")]
    pub severities: Severities,
    #[serde(deserialize_with = "known_or_default")]
    #[schemars(with = "String")]
    pub likely: Likely,
    pub refuse_degraded: bool,
    pub allow_annotations: bool,
    pub pin_digests: bool,
    pub reject_workloads: bool,
    pub trust_reports_from: Vec<String>,
    /// Besides those that need no configuration.
    pub gpu_resources: Vec<String>,
    pub scans: ScanPolicy,
    pub eviction: EvictionPolicy,
    pub health: HealthPolicy,
    pub holds: HoldPolicy,
    pub outcomes: OutcomePolicy,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ScanPolicy {
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub deadline: Duration,
    #[serde(with = "humantime_serde", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub bare_pod_deadline: Option<Duration>,
    pub hold_on_failure: bool,
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub keep_reports: Duration,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct EvictionPolicy {
    pub enabled: bool,
    pub ready_pods: bool,
    #[schemars(with = "i64")]
    pub per_minute: usize,
    #[schemars(with = "i64")]
    pub per_owner_per_hour: usize,
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub recreate_after: Duration,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct HealthPolicy {
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub stale_after: Duration,
    #[schemars(with = "i64")]
    pub max_unhealthy_percent: usize,
    pub taint: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub startup_taint: Option<String>,
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub startup_limit: Duration,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct HoldPolicy {
    #[serde(with = "humantime_serde", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub limit: Option<Duration>,
    /// Kinds of controller, each as KIND.GROUP.
    pub never_for: Vec<String>,
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub remind_every: Duration,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct OutcomePolicy {
    pub read_logs: bool,
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub ready_for: Duration,
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub lapse_after: Duration,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            mode: Mode::Enforce,
            exempt_namespaces: names::EXEMPT_NAMESPACES.map(str::to_owned).to_vec(),
            runtime: None,
            severities: Severities::new(),
            likely: Likely::default(),
            refuse_degraded: false,
            allow_annotations: true,
            pin_digests: false,
            reject_workloads: false,
            trust_reports_from: Vec::new(),
            gpu_resources: Vec::new(),
            scans: ScanPolicy::default(),
            eviction: EvictionPolicy::default(),
            health: HealthPolicy::default(),
            holds: HoldPolicy::default(),
            outcomes: OutcomePolicy::default(),
        }
    }
}

impl Default for ScanPolicy {
    fn default() -> Self {
        Self {
            deadline: 10 * MINUTE,
            bare_pod_deadline: None,
            hold_on_failure: false,
            keep_reports: 30 * DAY,
        }
    }
}

impl Default for EvictionPolicy {
    fn default() -> Self {
        Self {
            enabled: true,
            ready_pods: false,
            per_minute: 10,
            per_owner_per_hour: 10,
            recreate_after: MINUTE,
        }
    }
}

impl Default for HealthPolicy {
    fn default() -> Self {
        Self {
            stale_after: 30 * MINUTE,
            max_unhealthy_percent: 33,
            taint: false,
            startup_taint: None,
            startup_limit: 10 * MINUTE,
        }
    }
}

impl Default for HoldPolicy {
    fn default() -> Self {
        Self {
            limit: None,
            // Each fails its step when its pod is refused, and shows no reason for one that is gated.
            never_for: vec![
                "Workflow.argoproj.io".to_owned(),
                "TaskRun.tekton.dev".to_owned(),
            ],
            // The API server keeps an event for an hour.
            remind_every: 10 * MINUTE,
        }
    }
}

impl Default for OutcomePolicy {
    fn default() -> Self {
        Self {
            read_logs: true,
            ready_for: 10 * MINUTE,
            lapse_after: 7 * DAY,
        }
    }
}

impl HoldPolicy {
    /// Whether the pod's controller would rather have it fail than wait.
    pub(crate) fn wants_failure(&self, pod: &PodTraits) -> bool {
        let controller = pod.controller.as_ref();
        controller.is_some_and(|it| self.never_for.iter().any(|kind| it.is_of_kind(kind)))
    }
}

impl OutcomePolicy {
    pub fn has_lapsed(&self, crashed_at: Timestamp, now: Timestamp) -> bool {
        let age = Duration::try_from(now.duration_since(crashed_at));
        age.is_ok_and(|age| age >= self.lapse_after)
    }
}

/// A newer operator may publish a code that this release never finds, so its severity does not matter here.
fn known_codes<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Severities, D::Error> {
    let named = BTreeMap::<String, Severity>::deserialize(deserializer)?;
    Ok(named
        .into_iter()
        .filter_map(|(code, severity)| Some((code.parse().ok()?, severity)))
        .collect())
}

/// A value that only a newer operator knows must not cost the reader all the other settings.
fn known_or_default<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Likely, D::Error> {
    let value = serde_json::Value::deserialize(deserializer)?;
    Ok(Likely::deserialize(value).unwrap_or_default())
}

/// The value of [`names::DEADLINE`].
pub fn parse_deadline(text: &str) -> Option<Duration> {
    humantime_serde::re::humantime::parse_duration(text).ok()
}

impl Policy {
    pub(crate) fn is_gpu_resource(&self, name: &str) -> bool {
        names::is_gpu_resource(name) || self.gpu_resources.iter().any(|it| it == name)
    }

    /// `label` is the namespace's [`names::MODE`].
    pub fn mode_in(&self, namespace: &str, label: Option<&str>) -> Mode {
        if self
            .exempt_namespaces
            .iter()
            .any(|exempt| exempt == namespace)
        {
            return Mode::Off;
        }
        match label.map(str::parse) {
            None => self.mode,
            Some(Ok(mode)) => mode,
            // A mistyped label may have been meant to switch enforcement off, so it blocks nothing.
            Some(Err(_)) => self.mode.min(Mode::Audit),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Mode::*, *};
    use cudafit_compat::Code;
    use serde_json::json;

    #[test]
    fn a_namespaces_label_outranks_the_default_but_not_an_exemption() {
        for (default, namespace, label, expected) in [
            (Enforce, "team", None, Enforce),
            (Audit, "team", Some("enforce"), Enforce),
            (Enforce, "team", Some("Steer"), Steer),
            (Enforce, "team", Some("of"), Audit),
            (Off, "team", Some("of"), Off),
            (Enforce, "kube-system", Some("enforce"), Off),
            (Enforce, "kube-flannel", None, Enforce),
        ] {
            let policy = Policy {
                mode: default,
                ..Policy::default()
            };
            assert_eq!(
                policy.mode_in(namespace, label),
                expected,
                "{namespace} {label:?}"
            );
        }
    }

    #[test]
    fn what_a_newer_operator_adds_is_passed_over() {
        let published = json!({
            "refuseDegraded": true,
            "newSetting": 1,
            "likely": "newValue",
            "severities": { "PtxJit": "error", "NewCode": "note" },
        });
        let expected = Policy {
            refuse_degraded: true,
            severities: [(Code::PtxJit, Severity::Error)].into(),
            ..Policy::default()
        };
        assert_eq!(
            serde_json::from_value::<Policy>(published).unwrap(),
            expected
        );
    }
}
