//! One workload in an audit.

use crate::{
    examination::{Examination, Standing, State},
    formats::{Cause, Entry, Origin},
    history::{self, LastWords},
    output,
    prospects::Prospects,
    story::Story,
    why::Why,
    workloads::Name,
};
use cudafit_cluster::{placement::Assessment, plan::forecast::Forecast};
use cudafit_compat::{Code, Finding, Severity, Verdict};
use cudafit_text as text;
use serde::Serialize;
use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, HashSet},
    rc::Rc,
};

pub(super) const COLUMNS: &str = "NAMESPACE,WORKLOAD,VERDICT,PODS,ON THEIR NODES,NODES THAT FIT,REASON,+IMAGES,+NEW PODS,+MISPLACED ON";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Row<'a> {
    #[serde(flatten)]
    pub(super) name: &'a Name,
    pub(super) verdict: Verdict,
    pub(super) state: State,
    /// What the operator does with a new pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    action: Option<Forecast>,
    pods: usize,
    /// The pods that are on nodes, by their verdict there.
    running: BTreeMap<String, Vec<&'a str>>,
    /// The nodes of the pods that cannot run there.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    misplaced_on: BTreeSet<&'a str>,
    #[serde(flatten)]
    room: Room<'a>,
    images: BTreeSet<&'a str>,
    findings: Vec<Finding>,
    /// Where it would run, but for a taint, a cordon, a resource or a claim.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    obstacles: Vec<&'a String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a str>,
    /// From its history, if it could not be judged here.
    #[serde(rename = "lastRecorded", skip_serializing_if = "Option::is_none")]
    last_word: Option<&'a history::Row>,
    #[serde(skip)]
    examination: &'a Examination<'a>,
}

/// Of the places that a workload selects, those that can run it and those that cannot.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
struct Room<'a> {
    fitting_nodes: usize,
    unfit_nodes: usize,
    fitting_pools: Vec<&'a str>,
}

impl<'a> Room<'a> {
    /// It is empty if it is not known which places those are.
    fn of(prospects: &Prospects<'a>) -> Self {
        if prospects.is_unsure() {
            return Self::default();
        }
        let (fitting, unfit) = prospects.room();
        let fitting_profiles = prospects.profiles.iter().filter(|it| it.fits);
        Self {
            fitting_nodes: fitting.nodes,
            unfit_nodes: unfit.nodes,
            fitting_pools: fitting_profiles.flat_map(|it| it.pools.clone()).collect(),
        }
    }

    fn cell(&self) -> String {
        if *self == Self::default() {
            return String::new();
        }
        let mut cell = format!(
            "{} of {}",
            self.fitting_nodes,
            self.fitting_nodes + self.unfit_nodes
        );
        if !self.fitting_pools.is_empty() {
            cell += &format!(", {}", text::count(self.fitting_pools.len(), "pool"));
        }
        cell
    }
}

impl<'a> Row<'a> {
    /// `None` if, after all, the workload gets no GPU.
    pub(super) fn of(examination: &'a Examination<'a>, words: &'a LastWords) -> Option<Self> {
        let Examination {
            workload,
            templates,
            pods,
            ..
        } = examination;
        let mut running: BTreeMap<String, Vec<&str>> = BTreeMap::new();
        for examined in pods {
            if let Standing::OnNode { verdict, .. } = examined.standing {
                running
                    .entry(verdict.to_string())
                    .or_default()
                    .push(examined.pod.name());
            }
        }
        let misplaced = pods.iter().filter(|it| it.is_misplaced());
        let rooms = templates.iter().map(|it| Room::of(&it.prospects));
        let containers = workload
            .templates
            .iter()
            .flat_map(|it| &it.request.containers);
        let live = examination.live_templates().iter();
        Some(Self {
            name: examination.name,
            verdict: examination.verdict()?,
            state: examination.state(),
            action: examination.action(),
            pods: workload.pods.len(),
            running,
            misplaced_on: misplaced.filter_map(|it| it.pod.node()).collect(),
            room: rooms.min().unwrap_or_default(),
            images: containers.map(|it| it.image.as_str()).collect(),
            findings: worth_listing(findings_of(examination)),
            obstacles: live.flat_map(|it| &it.prospects.obstacles).collect(),
            error: examination.error(),
            last_word: examination.last_word(words),
            examination,
        })
    }

    /// On some node or pool, or for all of them at once.
    pub(super) fn was_judged(&self) -> bool {
        self.verdict != Verdict::Unknown || self.room != Room::default()
    }

    /// More is known of it than can be seen from here, or will be later.
    pub(super) fn is_open(&self) -> bool {
        let mut templates = self.examination.live_templates().iter();
        let is_hidden =
            self.error.is_some() || templates.clone().any(|it| it.prospects.is_unsure());
        (is_hidden && self.verdict == Verdict::Unknown)
            || templates.any(|it| it.prospects.is_waiting)
    }

    pub(super) fn cells(&self) -> Vec<String> {
        let running = self
            .running
            .iter()
            .map(|(verdict, pods)| format!("{} {verdict}", pods.len()));
        vec![
            self.name.namespace.clone(),
            self.name.to_string(),
            self.verdict.to_string(),
            self.pods.to_string(),
            output::commas(running),
            self.room.cell(),
            self.reason(),
            output::commas(&self.images),
            self.action.map(|it| it.to_string()).unwrap_or_default(),
            output::commas(&self.misplaced_on),
        ]
    }

    fn reason(&self) -> String {
        let codes: BTreeSet<String> = match self.last_word {
            Some(last) => last.codes.iter().cloned().collect(),
            None => self.findings.iter().map(|it| it.code.to_string()).collect(),
        };
        let gist = self.examination.gist();
        if codes.is_empty() {
            gist
        } else {
            format!("{gist} ({})", output::commas(codes))
        }
    }

    pub(super) fn entry(&self) -> Entry {
        let templates = self.examination.templates.iter();
        let mut causes = Vec::new();
        for (place, assessment) in on_their_nodes(self.examination) {
            causes.extend(Cause::all_on(&place, &assessment.judgement.findings));
        }
        // A pod's own node tells more than those that it might have got. A stuck pod is not like its template.
        if causes.is_empty() && self.state != State::Stuck {
            causes.extend(templates.flat_map(|it| Cause::all_in(&it.prospects)));
        }
        Entry {
            subject: self.name.to_string(),
            origin: Origin::Named(format!("{}/{}", self.name.namespace, self.name)),
            verdict: self.verdict,
            fails: self.verdict == Verdict::Incompatible,
            summary: self.reason(),
            details: Story::of(self.examination, self.last_word).describe(Why::default(), false),
            causes,
        }
    }
}

/// One for each profile and request of its pods.
fn on_their_nodes<'a>(examination: &'a Examination) -> Vec<(String, &'a Assessment)> {
    let mut seen = HashSet::new();
    let mut all = Vec::new();
    for examined in &examination.pods {
        if let Standing::OnNode {
            profile: Some(profile),
            assessment: Some(assessment),
            ..
        } = &examined.standing
            && seen.insert(Rc::as_ptr(assessment))
        {
            all.push((format!("its node with {profile}"), &**assessment));
        }
    }
    all
}

fn findings_of(examination: &Examination) -> Vec<Finding> {
    let mut judgements = Vec::from_iter(
        on_their_nodes(examination)
            .into_iter()
            .map(|(_, it)| &it.judgement),
    );
    let mut unmatched_uses = Vec::new();
    for examined in &examination.templates {
        judgements.extend(examined.prospects.judgements());
        unmatched_uses.extend(examined.judged.iter().flat_map(|it| it.unmatched_uses()));
    }
    // One container's name in `uses` may match in another's image.
    let findings = judgements.into_iter().flat_map(|it| &it.findings);
    let others = findings
        .filter(|it| it.code != Code::UnmatchedUses)
        .cloned();
    others.chain(unmatched_uses).collect()
}

/// The gravest of each code and package. Of the notes, only those on an exception or a mistake of the workload's own.
fn worth_listing(mut findings: Vec<Finding>) -> Vec<Finding> {
    findings.retain(|finding| {
        finding.severity > Severity::Note
            || matches!(finding.code, Code::UnmatchedUses | Code::Excepted)
    });
    findings.sort_by_key(|finding| Reverse((finding.severity, finding.certainty)));
    let mut seen = BTreeSet::new();
    findings.retain(|finding| seen.insert((finding.code, finding.package.clone())));
    findings
}
