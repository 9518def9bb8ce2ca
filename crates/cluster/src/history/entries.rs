//! What is worth recording of one pod. A pod that nothing stands against leaves no entry.

use crate::{
    condition::PodReason,
    crd::{CrashRecord, CrashSite, Tally},
    outcome::FailedRun,
    placement::{JudgedContainer, JudgedPod, Reasons},
    plan::{
        Notice, OnNode, Situation, Spared,
        admission::Objection,
        forecast::{self, Arrival, Forecast},
    },
    pod::{GpuRequest, PodSummary, PodTraits},
    policy::Mode,
};
use cudafit_compat::tables::errors::{Blame, CudaError};

/// What was done to a pod, or what mode `enforce` would have done.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Hash, strum::Display, strum::EnumString, strum::IntoStaticStr,
)]
#[strum(serialize_all = "snake_case")]
pub enum Deed {
    Reject,
    Hold,
    Steer,
    Evict,
    WouldReject,
    WouldHold,
    WouldSteer,
    WouldEvict,
    /// It was let go though nothing fits, because it may not be held any longer.
    Release,
    /// Its images could not be read.
    Unjudged,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Entry {
    Deed(Deed, Reasons),
    Contradiction(Reasons),
    Crash {
        container: String,
        error: CudaError,
        record: Box<CrashRecord>,
    },
}

impl Entry {
    /// One word for what has happened.
    pub fn label(&self) -> &'static str {
        match self {
            Self::Deed(deed, _) => deed.into(),
            Self::Contradiction(_) => "contradiction",
            Self::Crash { .. } => "crash",
        }
    }

    /// Those of its findings, or its error.
    pub fn codes(&self) -> Vec<String> {
        match self {
            Self::Deed(_, reasons) | Self::Contradiction(reasons) => reasons.code_names(),
            Self::Crash { error, .. } => vec![error.to_string()],
        }
    }

    /// The name of the image that it is about.
    pub fn image_in<'a>(&self, request: &'a GpuRequest) -> &'a str {
        let name = match self {
            Self::Deed(_, reasons) | Self::Contradiction(reasons) => &reasons.container,
            Self::Crash { container, .. } => container,
        };
        let container = request.container(name).or(request.containers.first());
        container.map_or("", |it| it.image_as_written())
    }
}

pub fn of_rejection(objection: &Objection, judged: &JudgedPod) -> Option<Entry> {
    let reasons = match objection {
        Objection::OnNode(on_node) => on_node.reasons(),
        _ => judged.objection.clone()?,
    };
    Some(Entry::Deed(Deed::Reject, reasons))
}

/// Whether the first mark of a pod that is past the gate could lead to an entry on its admission.
pub fn awaits_arrival(pod: &PodSummary, situation: &Situation) -> bool {
    !pod.was_judged() && (pod.is_steered() || situation.mode < Mode::Enforce)
}

/// For a pod that is judged for the first time: what its admission did, or would have done in mode `enforce`.
fn of_arrival(pod: &PodSummary, judged: &JudgedPod, situation: &Situation) -> Option<Entry> {
    if pod.is_steered() {
        return Some(Entry::Deed(Deed::Steer, judged.objection.clone()?));
    }
    if situation.mode == Mode::Enforce {
        return None;
    }
    let mut as_new = PodTraits {
        is_gated: false,
        ..pod.traits.clone()
    };
    let mut enforcing = Situation {
        mode: Mode::Enforce,
        ..*situation
    };
    if !pod.named_its_node {
        as_new.node = None;
        enforcing.node = None;
    }
    let arrival = Arrival {
        applied: None,
        request: pod.request.as_ref()?,
        pod: &as_new,
        needs_scan: false,
    };
    let deed = match forecast::of(&arrival, judged, &enforcing) {
        Forecast::Reject => Deed::WouldReject,
        Forecast::Hold => Deed::WouldHold,
        Forecast::Steer => Deed::WouldSteer,
        Forecast::Admit => return None,
    };
    let reasons = match OnNode::of(&judged.containers, enforcing.node) {
        Some(on_node) => on_node.reasons(),
        None => judged.objection.clone()?,
    };
    Some(Entry::Deed(deed, reasons))
}

/// For a pod whose gate has been taken off, with this notice.
pub fn of_release(
    pod: &PodSummary,
    notice: &Notice,
    judged: Option<&JudgedPod>,
    situation: &Situation,
) -> Option<Entry> {
    let objection = judged.and_then(|it| it.objection.clone());
    match notice {
        Notice::ScanFailed { .. } => Some(unjudged(Deed::Unjudged, notice)),
        Notice::HoldEnded { .. } => Some(match objection {
            Some(reasons) => Entry::Deed(Deed::Release, reasons),
            None => unjudged(Deed::Release, notice),
        }),
        Notice::LetThrough(_) => of_arrival(pod, judged?, situation),
        Notice::NotSteered(_) => None,
        _ => Some(Entry::Deed(Deed::Steer, objection?)),
    }
}

/// For a pod that has been given this notice, and stays as it is.
pub fn of_mark(
    pod: &PodSummary,
    notice: &Notice,
    judged: Option<&JudgedPod>,
    situation: &Situation,
) -> Vec<Entry> {
    let is_new = pod.reason() != Some(notice.reason());
    let mut entries = Vec::new();
    if let Some(judged) = judged
        && !pod.traits.is_gated
        && awaits_arrival(pod, situation)
        && notice.reason() != PodReason::NotJudged
    {
        entries.extend(of_arrival(pod, judged, situation));
    }
    match notice {
        Notice::Held(_) if is_new => {
            let objection = judged.and_then(|it| it.objection.clone());
            entries.extend(objection.map(|reasons| Entry::Deed(Deed::Hold, reasons)));
        }
        Notice::ScanFailed { is_held, .. } if is_new => {
            let deed = if *is_held { Deed::Hold } else { Deed::Unjudged };
            entries.push(unjudged(deed, notice));
        }
        Notice::Incompatible {
            on_node,
            is_contradicted: true,
            ..
        } => entries.push(Entry::Contradiction(on_node.reasons())),
        _ => {}
    }
    if let Some((on_node, Spared::NotEnforced)) = notice.sparing() {
        entries.push(Entry::Deed(Deed::WouldEvict, on_node.reasons()));
    }
    entries
}

fn unjudged(deed: Deed, notice: &Notice) -> Entry {
    let mut reasons = Reasons::default();
    if let Notice::ScanFailed { failure, .. } = notice {
        reasons.container = failure.container().unwrap_or_default().to_owned();
    }
    reasons.message = notice.to_string().lines().next().unwrap_or_default().into();
    Entry::Deed(deed, reasons)
}

/// `judged` is empty if the pod's images could not be read.
pub fn of_crash(
    pod: &PodSummary,
    run: &FailedRun,
    error: CudaError,
    judged: &[JudgedContainer],
    situation: &Situation,
) -> Option<Entry> {
    let container = pod.request.as_ref()?.container(&run.container)?;
    let name = format!("{}/{}/{}", pod.uid, run.container, run.id);
    let ended_at = run.ended_at.unwrap_or(situation.now).min(situation.now);
    let mut record = CrashRecord {
        error: error.to_string(),
        site: CrashSite {
            digest: container.digest().unwrap_or_default().to_owned(),
            start: container.start_hash(),
            profile: String::new(),
        },
        capabilities: Vec::new(),
        driver: String::new(),
        foretold: false,
        standing: 0,
        ran_seconds: run.lasted.as_secs() as i64,
        runs: vec![crate::names::hash_of(name)],
        tally: Tally::once(ended_at),
    };
    if let Some(profile) = situation.certain_profile() {
        let capabilities = profile.capabilities();
        let own = judged.iter().find(|it| it.name == run.container);
        record.site.profile = profile.label();
        record.capabilities = capabilities.map(|it| it.to_string()).collect();
        record.driver = profile.node.driver.to_string();
        record.foretold = own.is_some_and(|it| it.image.foretells(error, profile));
        record.standing = (error.blame() == Blame::Profile && container.names_digest()).into();
    }
    Some(Entry::Crash {
        container: run.container.clone(),
        error,
        record: Box::new(record),
    })
}
