//! What the `WorkloadReport`s tell: one row for each thing that has happened to a workload, however often.

use crate::{
    cluster::Cluster,
    output,
    precedents::{self, Listing},
    workloads::Name,
};
use cudafit_cluster::{
    crd::{CrashRecord, Tally, WorkloadReport, WorkloadReportSpec},
    policy::OutcomePolicy,
};
use cudafit_compat::tables::errors::CudaError;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use serde::Serialize;
use std::{collections::HashMap, time::Duration};

#[derive(Serialize)]
pub(crate) struct Row {
    #[serde(flatten)]
    pub(crate) name: Name,
    image: String,
    /// An action, `crash` or `contradiction`.
    pub(crate) what: String,
    /// Of findings, or a crash's error.
    pub(crate) codes: Vec<String>,
    message: String,
    #[serde(flatten)]
    tally: Tally,
    #[serde(flatten)]
    crash: Option<CrashDetails>,
}

#[derive(Serialize)]
struct CrashDetails {
    digest: String,
    profile: String,
    /// How many of them count against the image there now.
    standing: i64,
}

/// `None` stands for all namespaces.
pub(crate) async fn read(
    cluster: &Cluster,
    namespace: Option<&str>,
    policy: &OutcomePolicy,
) -> anyhow::Result<(Listing, Vec<Row>)> {
    let now = Timestamp::now();
    let mut rows = Vec::new();
    let listing = precedents::reports(cluster, namespace, None, |report| {
        if report.spec.schema_version == WorkloadReportSpec::SCHEMA_VERSION {
            rows.extend(Row::all_in(&report, policy, now));
        } else {
            output::warn(&format!("{} needs a newer plugin", report.name_any()));
        }
    });
    Ok((listing.await?, rows))
}

/// For each workload and image, the last thing on record. It stands in where an image cannot be read from here.
#[derive(Default)]
pub(crate) struct LastWords(HashMap<Name, Vec<Row>>);

impl LastWords {
    pub(crate) async fn read(
        cluster: &Cluster,
        namespace: Option<&str>,
        policy: &OutcomePolicy,
    ) -> anyhow::Result<Self> {
        let mut all = Self::default();
        for row in read(cluster, namespace, policy).await?.1 {
            all.0.entry(row.name.clone()).or_default().push(row);
        }
        Ok(all)
    }

    /// Of the images that `counts` accepts.
    pub(crate) fn on(&self, workload: &Name, counts: impl Fn(&str) -> bool) -> Option<&Row> {
        let rows = self
            .0
            .get(workload)?
            .iter()
            .filter(|row| counts(&row.image));
        rows.max_by_key(|row| row.tally.last_seen.0)
    }
}

impl Row {
    fn all_in(report: &WorkloadReport, policy: &OutcomePolicy, now: Timestamp) -> Vec<Self> {
        let spec = &report.spec;
        let mut rows = Vec::new();
        for it in &spec.actions {
            rows.push(Self::new(
                report,
                &it.action,
                &it.codes,
                &it.message,
                &it.tally,
            ));
        }
        for it in &spec.contradictions {
            let what = "contradiction";
            rows.push(Self::new(report, what, &it.codes, &it.message, &it.tally));
        }
        for it in &spec.crashes {
            let has_lapsed = policy.has_lapsed(it.tally.last_seen.0, now);
            let details = CrashDetails {
                digest: it.site.digest.clone(),
                profile: it.site.profile.clone(),
                standing: if has_lapsed { 0 } else { it.standing },
            };
            let codes = std::slice::from_ref(&it.error);
            rows.push(Self {
                crash: Some(details),
                ..Self::new(report, "crash", codes, &crash_message(it), &it.tally)
            });
        }
        rows
    }

    fn new(
        report: &WorkloadReport,
        what: &str,
        codes: &[String],
        message: &str,
        tally: &Tally,
    ) -> Self {
        Self {
            name: Name {
                namespace: report.namespace().unwrap_or_default(),
                kind: report.spec.workload.kind.clone(),
                name: report.spec.workload.name.clone(),
            },
            image: report.spec.image.clone(),
            what: what.to_owned(),
            codes: codes.to_vec(),
            message: message.to_owned(),
            tally: tally.clone(),
            crash: None,
        }
    }

    pub(crate) fn age(&self, now: Timestamp) -> Duration {
        age_of(self.tally.last_seen.0, now)
    }

    /// Each workload's rows read as its story.
    pub(crate) fn order(&self) -> (&Name, Timestamp, &str) {
        (&self.name, self.tally.first_seen.0, &self.what)
    }

    pub(crate) fn sentence(&self, now: Timestamp) -> String {
        let Self {
            what,
            image,
            message,
            ..
        } = self;
        format!(
            "The operator last recorded {what} for {image}, {}. {message}",
            ago(self.age(now))
        )
    }

    pub(crate) fn cells(&self, now: Timestamp) -> Vec<String> {
        vec![
            self.name.namespace.clone(),
            self.name.to_string(),
            self.image.clone(),
            self.what.clone(),
            self.tally.count.to_string(),
            output::commas(&self.codes),
            ago(self.age(now)),
            ago(age_of(self.tally.first_seen.0, now)),
            self.message.clone(),
        ]
    }
}

fn crash_message(crash: &CrashRecord) -> String {
    // The error may be one that only a newer operator knows.
    let known = crash.error.parse().map(CudaError::meaning);
    let meaning = known.unwrap_or(&crash.error);
    match crash.site.profile.as_str() {
        "" => format!("On a node that was not known: {meaning}"),
        profile => format!("On profile {profile}: {meaning}"),
    }
}

fn age_of(time: Timestamp, now: Timestamp) -> Duration {
    Duration::try_from(now.duration_since(time)).unwrap_or_default()
}

/// In the largest unit of which it has at least two.
fn ago(age: Duration) -> String {
    let seconds = age.as_secs();
    for (length, unit) in [(24 * 3600, 'd'), (3600, 'h'), (60, 'm')] {
        if seconds >= 2 * length {
            return format!("{}{unit} ago", seconds / length);
        }
    }
    format!("{seconds}s ago")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_age_has_one_unit() {
        let ages = [0, 119, 120, 7200, 47 * 3600, 9 * 24 * 3600];
        assert_eq!(
            ages.map(|seconds| ago(Duration::from_secs(seconds))),
            [
                "0s ago", "119s ago", "2m ago", "2h ago", "47h ago", "9d ago"
            ]
        );
    }
}
