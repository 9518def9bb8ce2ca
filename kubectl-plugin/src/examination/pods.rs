//! Where each pod of a workload stands.

use super::ExaminedTemplate;
use crate::{
    inventory::View,
    judging::{Judges, Reading},
    prospects::Prospects,
    workloads::{GpuPod, Workload},
};
use cudafit_cluster::{
    fleet::Profile,
    placement::{Assessment, JudgedContainer},
    pod::GpuRequest,
};
use cudafit_compat::Verdict;
use std::{collections::HashMap, rc::Rc, sync::Arc};

pub(crate) struct ExaminedPod<'a> {
    pub(crate) pod: &'a GpuPod,
    pub(crate) standing: Standing<'a>,
    /// Why one of its images could not be read.
    pub(super) error: Option<&'a str>,
}

pub(crate) enum Standing<'a> {
    OnNode {
        verdict: Verdict,
        profile: Option<&'a Profile>,
        assessment: Option<Rc<Assessment>>,
    },
    /// It has no node. Whether it can get one is a question about its template.
    Unplaced,
    /// Nothing fits it, though its template has been mended. It stays until somebody removes it.
    Stuck,
}

impl ExaminedPod<'_> {
    pub(crate) fn verdict(&self) -> Option<Verdict> {
        match self.standing {
            Standing::OnNode { verdict, .. } => Some(verdict),
            Standing::Unplaced => None,
            Standing::Stuck => Some(Verdict::Incompatible),
        }
    }

    pub(crate) fn is_misplaced(&self) -> bool {
        self.pod.node().is_some() && self.verdict() == Some(Verdict::Incompatible)
    }

    pub(crate) fn is_stuck(&self) -> bool {
        matches!(self.standing, Standing::Stuck)
    }
}

/// Those that get a GPU.
pub(super) fn examine<'a>(
    judges: &'a Judges,
    namespace: &str,
    workload: &'a Workload,
    templates: &[ExaminedTemplate],
) -> Vec<ExaminedPod<'a>> {
    let mut examiner = Examiner {
        judges,
        namespace,
        templates: if workload.has_own_templates {
            templates
        } else {
            &[]
        },
        on_profiles: HashMap::new(),
        on_any_node: HashMap::new(),
        fits_nowhere: HashMap::new(),
    };
    let mut pods = Vec::from_iter(workload.pods.iter().filter_map(|pod| examiner.examine(pod)));
    if is_rolling_on(&pods, templates) {
        for pod in pods.iter_mut().filter(|it| it.is_stuck()) {
            pod.standing = Standing::Unplaced;
        }
    }
    pods
}

/// A Deployment removes its old pods by itself, once those of a new ReplicaSet are Ready.
fn is_rolling_on(pods: &[ExaminedPod], templates: &[ExaminedTemplate]) -> bool {
    let stuck = pods.iter().find(|it| it.is_stuck());
    let Some(old) = stuck.and_then(|it| it.pod.controller()) else {
        return false;
    };
    let mut others = pods
        .iter()
        .map(|it| it.pod)
        .filter(|pod| pod.controller() != Some(old));
    old.kind == "ReplicaSet" && others.any(|pod| templates.iter().any(|it| is_made_from(pod, it)))
}

fn is_made_from(pod: &GpuPod, examined: &ExaminedTemplate) -> bool {
    pod.request.may_be_made_from(&examined.template.request)
}

/// Whether a new pod may fare better than this one, which nothing fits.
fn is_mended(examined: &ExaminedTemplate, pod: &GpuPod) -> bool {
    match examined.verdict {
        Verdict::Compatible | Verdict::Degraded => true,
        Verdict::Unknown => !is_made_from(pod, examined),
        Verdict::Incompatible => false,
    }
}

type RequestId = *const GpuRequest;

/// Replicas share their request and nodes their profile, so each question is answered once.
struct Examiner<'a, 't> {
    judges: &'a Judges<'a>,
    namespace: &'t str,
    templates: &'t [ExaminedTemplate<'t>],
    on_profiles: HashMap<(RequestId, *const Profile), Option<Rc<Assessment>>>,
    on_any_node: HashMap<RequestId, Option<Verdict>>,
    fits_nowhere: HashMap<RequestId, bool>,
}

impl<'a> Examiner<'a, '_> {
    fn examine(&mut self, pod: &'a GpuPod) -> Option<ExaminedPod<'a>> {
        let (containers, error) = match self.judges.containers(self.namespace, &pod.request) {
            Reading::NoGpu => return None,
            Reading::Failed(error) => (None, Some(error)),
            Reading::Done(containers) => (Some(containers), None),
        };
        let standing = match pod.node() {
            Some(node) => self.on_node(pod, node, containers.as_deref()),
            None if self.is_stuck(pod) => Standing::Stuck,
            None => Standing::Unplaced,
        };
        Some(ExaminedPod {
            pod,
            standing,
            error,
        })
    }

    fn on_node(
        &mut self,
        pod: &GpuPod,
        node: &str,
        containers: Option<&[JudgedContainer]>,
    ) -> Standing<'a> {
        let inventory = self.judges.inventory;
        let profile = inventory.profile_of(node).map(Arc::as_ref);
        let mut assessment = None;
        let verdict = match (containers, profile) {
            (Some(containers), Some(profile)) => {
                let known = self.on_profiles.entry((Arc::as_ptr(&pod.request), profile));
                assessment = known
                    .or_insert_with(|| Assessment::of_running(containers, profile).map(Rc::new))
                    .clone();
                assessment.as_ref().map(|it| it.verdict())
            }
            (Some(containers), None) if inventory.view == View::Published => {
                self.on_unnamed_node(pod, containers)
            }
            (Some(_), None) if inventory.view == View::Nodes => None,
            _ => pod.verdict_of_operator(),
        };
        // Whatever its images show, one that has crashed there is not compatible.
        let verdict = match verdict.unwrap_or(Verdict::Unknown) {
            Verdict::Compatible | Verdict::Unknown if pod.has_crashed() => Verdict::Degraded,
            verdict => verdict,
        };
        Standing::OnNode {
            verdict,
            profile,
            assessment,
        }
    }

    /// If all the nodes that it could be on agree, that is the answer. Otherwise only the operator knows.
    fn on_unnamed_node(&mut self, pod: &GpuPod, containers: &[JudgedContainer]) -> Option<Verdict> {
        let fleet = &self.judges.inventory.fleet;
        let agreed = self
            .on_any_node
            .entry(Arc::as_ptr(&pod.request))
            .or_insert_with(|| {
                let own = pod.request.selector.unsteered();
                let mut verdicts = Vec::new();
                for group in fleet
                    .groups
                    .iter()
                    .filter(|it| it.nodes().any(|node| own.selects(node)))
                {
                    verdicts.push(Assessment::of_running(containers, &group.profile)?.verdict());
                }
                if fleet.unprobed.iter().any(|node| own.selects(node)) {
                    verdicts.push(Verdict::Unknown);
                }
                verdicts.dedup();
                if verdicts.len() == 1 {
                    verdicts.pop()
                } else {
                    None
                }
            });
        agreed.or(pod.verdict_of_operator())
    }

    fn is_stuck(&mut self, pod: &GpuPod) -> bool {
        !self.templates.is_empty()
            && self.templates.iter().all(|it| is_mended(it, pod))
            && self.fits_nowhere(pod)
    }

    fn fits_nowhere(&mut self, pod: &GpuPod) -> bool {
        if pod.verdict_of_operator() != Some(Verdict::Incompatible) {
            return false;
        }
        // A node that fits may have joined since the operator last looked.
        *self
            .fits_nowhere
            .entry(Arc::as_ptr(&pod.request))
            .or_insert_with(|| {
                let Some(judged) = self.judges.pod(self.namespace, &pod.request).done() else {
                    return true;
                };
                let prospects = Prospects::of(&judged, &pod.as_template(), self.judges.inventory);
                !matches!(prospects.verdict, Verdict::Compatible | Verdict::Degraded)
            })
    }
}
