//! What to do about a workload. What its owner can do comes first.

use crate::{
    examination::{Examination, ExaminedTemplate, State},
    workloads::GpuPod,
};
use cudafit_cluster::{
    names,
    placement::{Alternative, JudgedPod, Misfit, deciding_findings},
};
use cudafit_compat::Verdict;
use serde::Serialize;
use std::collections::BTreeSet;

/// A command for more is too long to read.
const MAX_NAMES: usize = 5;

#[derive(Default, Serialize)]
pub(super) struct Advice(Vec<String>);

impl Advice {
    pub(super) fn lines(&self) -> &[String] {
        &self.0
    }

    pub(super) fn add(&mut self, advice: impl ToString) {
        let advice = advice.to_string();
        if !self.0.contains(&advice) {
            self.0.push(advice);
        }
    }

    pub(super) fn add_for_pods(&mut self, examination: &Examination) {
        let pods = &examination.pods;
        let stuck = Vec::from_iter(pods.iter().filter(|it| it.is_stuck()).map(|it| it.pod));
        if let Some(first) = stuck.first() {
            self.add(way_to_replace(first, &stuck));
        }
        let misplaced = Vec::from_iter(pods.iter().filter(|it| it.is_misplaced()).map(|it| it.pod));
        if let Some(first) = misplaced.first()
            && examination.state() == State::Misplaced
        {
            let command = command("delete pod", first, misplaced.iter().map(|it| it.name()));
            self.add(format!("A pod stays on its node. Delete it, so that it can be made again where it fits: {command}"));
        }
    }

    pub(super) fn add_for_templates(&mut self, examination: &Examination) {
        for examined in &examination.templates {
            for mistake in &examined.template.request.mistakes {
                self.add(mistake);
            }
        }
        for examined in examination.live_templates() {
            if let Ok(judged) = &examined.judged {
                self.add_for_judged(examined, judged);
            }
        }
        match examination.error() {
            Some(error) if examination.verdict() == Some(Verdict::Unknown) => self.add(error),
            _ => {}
        }
        let mut templates = examination.live_templates().iter();
        if templates.any(|it| it.verdict == Verdict::Incompatible || it.prospects.is_waiting) {
            self.add_overrides(examination);
        }
    }

    fn add_for_judged(&mut self, examined: &ExaminedTemplate, judged: &JudgedPod) {
        let prospects = &examined.prospects;
        if let Some(failure) = &prospects.likely_failure {
            self.add(prospects.caveat().trim_end());
            for finding in deciding_findings(&failure.judgement) {
                self.add(&finding.remedy);
            }
        }
        if examined.verdict != Verdict::Incompatible && !prospects.is_waiting {
            if prospects.is_unsure() && examined.verdict == Verdict::Unknown {
                self.add(prospects.caveat().trim_end());
            } else if prospects.profiles.is_empty() {
                self.add("It selects no node whose GPU is known; see `kubectl cudafit nodes`");
            }
            return;
        }
        // The operator has seen which of the nodes it selects, and its message has the way out.
        if prospects.is_unsure() {
            return;
        }
        self.add_remedies(examined);
        for line in prospects.caveat().lines() {
            self.add(line);
        }
        if let Some(Misfit::Selected { elsewhere, .. }) = judged.fit.misfit() {
            for alternative in Alternative::sentences(elsewhere) {
                self.add(alternative);
            }
        }
    }

    /// Each profile may ask for another build. The one that suits them all is then worth more than the list.
    fn add_remedies(&mut self, examined: &ExaminedTemplate) {
        let prospects = &examined.prospects;
        let gravest = prospects
            .profiles
            .iter()
            .filter_map(|it| it.judgement.findings.first());
        let remedies: BTreeSet<&String> = gravest.map(|finding| &finding.remedy).collect();
        if remedies.len() == 1 || prospects.advice.is_none() {
            for remedy in remedies {
                self.add(remedy);
            }
        }
        if let Some(advice) = &prospects.advice {
            self.add(advice);
        }
    }

    fn add_overrides(&mut self, examination: &Examination) {
        if examination.judges.inventory.rules.policy.allow_annotations {
            self.add(format!(
                "If this verdict is wrong, give the pod the annotation {}=true",
                names::SKIP
            ));
        }
        self.add(
            "An administrator can override it for every pod of the image, with an ImageException",
        );
    }
}

/// Deleting a pod is no use where its own controller would make it again from the earlier template.
fn way_to_replace(first: &GpuPod, stuck: &[&GpuPod]) -> String {
    let controllers = stuck.iter().filter_map(|pod| pod.controller());
    let controllers = controllers.map(|it| it.name.as_str());
    match first.controller().map(|it| it.kind.as_str()) {
        Some("ReplicaSet") => {
            let command = command("scale --replicas=0 replicaset", first, controllers);
            format!(
                "No new pod has been made, as when the old ones fill a quota. Make room: {command}"
            )
        }
        Some("Job") if first.lineage.len() > 2 => {
            format!(
                "A Job keeps the template that it was made with: {}",
                command("delete job", first, controllers)
            )
        }
        _ => {
            let command = command("delete pod", first, stuck.iter().map(|it| it.name()));
            format!("A pod that has never been Ready is not replaced by itself: {command}")
        }
    }
}

fn command<'a>(verb: &str, pod: &GpuPod, names: impl Iterator<Item = &'a str>) -> String {
    let names = Vec::from_iter(names.collect::<BTreeSet<_>>());
    let shown = names[..names.len().min(MAX_NAMES)].join(" ");
    let mut command = format!("kubectl {verb} {shown} -n {}", pod.lineage[0].namespace);
    if names.len() > MAX_NAMES {
        command += &format!(", and the same for {} more", names.len() - MAX_NAMES);
    }
    command
}
