//! Says where a workload's pods stand.

use super::advice::Advice;
use crate::{
    examination::{Examination, ExaminedPod, Standing},
    inventory::View,
    output,
    workloads::GpuPod,
};
use cudafit_cluster::{
    condition::PodReason,
    plan::{Notice, waiting},
    pod::Stage,
};
use cudafit_text as text;
use serde::Serialize;
use std::collections::BTreeMap;

/// Pods of which the same can be said.
#[derive(Serialize)]
pub(super) struct Alike<'a> {
    pods: Vec<&'a str>,
    status: Status<'a>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Status<'a> {
    /// It follows "is".
    standing: String,
    /// The operator's, unless it adds nothing.
    message: Option<&'a str>,
    steering: Vec<String>,
}

impl Status<'_> {
    fn details(&self, with_steering: bool) -> Vec<String> {
        let mut details = Vec::from_iter(self.message.map(|it| format!("the operator says: {it}")));
        if with_steering {
            details.extend(
                self.steering
                    .iter()
                    .map(|rule| format!("steered by {rule}")),
            );
        }
        details
    }
}

/// As one text.
impl Serialize for Status<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut lines = vec![self.standing.clone()];
        lines.extend(self.details(true));
        serializer.serialize_str(&lines.join("\n"))
    }
}

pub(super) fn alike<'a>(examination: &'a Examination, advice: &mut Advice) -> Vec<Alike<'a>> {
    let mut by_status: BTreeMap<Status, Vec<&str>> = BTreeMap::new();
    for pod in &examination.pods {
        let status = status_of(pod, examination, advice);
        by_status.entry(status).or_default().push(pod.pod.name());
    }
    advice.add_for_pods(examination);
    by_status
        .into_iter()
        .map(|(status, pods)| Alike { pods, status })
        .collect()
}

fn status_of<'a>(
    examined: &ExaminedPod<'a>,
    examination: &Examination,
    advice: &mut Advice,
) -> Status<'a> {
    let pod = examined.pod;
    let mut cause = None;
    let standing = match &examined.standing {
        Standing::OnNode {
            verdict, profile, ..
        } => {
            let node = pod.node().unwrap_or_default();
            let place = match (profile, examination.judges.inventory.view) {
                (Some(profile), _) => format!("a node with {profile}"),
                (None, View::Nodes) => format!("node {node}, of which nothing is known"),
                (None, _) => "a node".to_owned(),
            };
            format!("{}on {place}: {verdict}", trouble_of(pod))
        }
        Standing::Stuck => {
            "stuck: nothing fits it, and its template has changed since it was made".to_owned()
        }
        Standing::Unplaced => {
            cause = cause_of_waiting(pod, examination);
            status_without_node(pod, cause.as_ref(), advice)
        }
    };
    // What was worked out here as well is shown in full among the containers.
    let mut message = None;
    if let Some(condition) = &pod.summary.condition
        && !matches!(condition.reason, PodReason::Steered | PodReason::Fits)
        && !cause.is_some_and(|cause| is_told_as(&cause, condition.reason))
    {
        message = Some(condition.message.as_str());
    }
    let steering = pod.request.selector.steering();
    Status {
        standing,
        message,
        steering: steering.iter().map(ToString::to_string).collect(),
    }
}

/// Only the operator knows what becomes of a pod that has to be recreated.
fn is_told_as(cause: &Notice, reason: PodReason) -> bool {
    cause.reason() == reason && !reason.leads_to_recreation()
}

fn trouble_of(pod: &GpuPod) -> &'static str {
    match (pod.has_crashed(), pod.summary.runs.ending) {
        (true, Some(_)) => "dead after a crash ",
        (true, None) => "crashing ",
        (false, _) => "",
    }
}

fn cause_of_waiting(pod: &GpuPod, examination: &Examination) -> Option<Notice> {
    let judges = examination.judges;
    let judged = judges
        .pod(&examination.name.namespace, &pod.request)
        .done()?;
    waiting::cause(
        &judged,
        &pod.request.selector,
        pod.summary.created,
        &judges.inventory.fleet,
    )
}

fn status_without_node(pod: &GpuPod, cause: Option<&Notice>, advice: &mut Advice) -> String {
    if pod.summary.stage() == Stage::Gated {
        status_at_gate(pod, advice).to_owned()
    } else if pod.gates.is_empty() {
        status_in_queue(cause, advice).to_owned()
    } else {
        format!("gated by {}", text::list(&pod.gates))
    }
}

fn status_at_gate(pod: &GpuPod, advice: &mut Advice) -> &'static str {
    if pod.summary.condition.is_none() {
        advice.add(
            "If it stays gated, the operator is not running. `kubectl cudafit ungate` releases it",
        );
    }
    match pod.summary.reason() {
        None | Some(PodReason::Inspecting) => "gated until its images are inspected",
        Some(PodReason::CannotUngate) => "gated, because the operator may not change it",
        Some(_) => "held by the operator",
    }
}

fn status_in_queue(cause: Option<&Notice>, advice: &mut Advice) -> &'static str {
    match cause {
        None => return "waiting for the scheduler",
        // Its template's prospects tell these.
        Some(Notice::NothingFits(_) | Notice::NothingFitsYet(_)) => {}
        Some(Notice::Stranded { fate, .. }) => {
            advice.add(fate);
            return "waiting, kept off the nodes where it is likely to fail, with no better place left";
        }
        Some(notice) => advice.add(notice),
    }
    "waiting, with no node that it can take"
}

impl Alike<'_> {
    pub(super) fn quotes_operator(&self) -> bool {
        self.status.message.is_some()
    }

    pub(super) fn describe(&self, is_wide: bool) -> String {
        let who = match &self.pods[..] {
            [only] => format!("Pod {only} is"),
            pods => format!("{} pods, such as {}, are", pods.len(), pods[0]),
        };
        let details = self.status.details(is_wide).join("\n");
        output::lines([format!("{who} {}", self.status.standing)])
            + &output::indented_text(&details)
    }
}
