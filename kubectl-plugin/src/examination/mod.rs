//! All that is found out about one workload. `audit` sums it up, and `explain` tells it.
//!
//! The plugin judges as the operator does. Where it cannot, because an image or a node is hidden from it, the operator's
//! condition on the pods gives the verdict.

mod pods;
mod state;

pub(crate) use pods::{ExaminedPod, Standing};
pub(crate) use state::State;

use crate::{
    history::{LastWords, Row},
    judging::{Judges, Reading},
    output,
    prospects::Prospects,
    workloads::{GpuPod, Name, Workload},
};
use cudafit_cluster::{
    placement::{JudgedPod, rank},
    plan::forecast::Forecast,
    pod::{Stage, Template},
};
use cudafit_compat::Verdict;

pub(crate) struct Examination<'a> {
    pub(crate) judges: &'a Judges<'a>,
    pub(crate) name: &'a Name,
    pub(crate) workload: &'a Workload,
    /// Those that get a GPU.
    pub(crate) templates: Vec<ExaminedTemplate<'a>>,
    pub(crate) pods: Vec<ExaminedPod<'a>>,
}

pub(crate) struct ExaminedTemplate<'a> {
    pub(crate) template: &'a Template,
    /// Or why it could not be judged here.
    pub(crate) judged: Result<JudgedPod, &'a str>,
    pub(crate) prospects: Prospects<'a>,
    /// The best that a new pod gets.
    pub(crate) verdict: Verdict,
    /// What the operator does with a new pod.
    pub(crate) action: Option<Forecast>,
}

impl<'a> ExaminedTemplate<'a> {
    /// `None` if, after all, it gets no GPU.
    fn of(
        judges: &'a Judges,
        namespace: &str,
        template: &'a Template,
        pods: &[GpuPod],
    ) -> Option<Self> {
        let judged = match judges.pod(namespace, &template.request) {
            Reading::NoGpu => return None,
            Reading::Failed(error) => Err(error),
            Reading::Done(judged) => Ok(judged),
        };
        let prospects = match &judged {
            Ok(judged) => Prospects::of(judged, template, judges.inventory),
            Err(_) => Prospects::unknown(),
        };
        let mut examined = Self {
            template,
            verdict: prospects.verdict,
            judged,
            prospects,
            action: None,
        };
        match &examined.judged {
            Ok(judged) if !examined.prospects.is_unsure() => {
                examined.action = judges.forecast(None, namespace, template, judged);
            }
            _ => examined.take_operators_word(pods),
        }
        Some(examined)
    }

    /// A pod that fails on its node says nothing of the other nodes, unless its template names that one.
    fn take_operators_word(&mut self, pods: &[GpuPod]) {
        let mut told = Vec::new();
        for pod in pods
            .iter()
            .filter(|it| it.request.may_be_made_from(&self.template.request))
        {
            match pod.verdict_of_operator() {
                Some(Verdict::Incompatible)
                    if pod.node().is_some() && self.template.traits.node.is_none() => {}
                Some(verdict) => told.push((verdict, pod)),
                None => {}
            }
        }
        let Some((best, pod)) = told.into_iter().min_by_key(|(verdict, _)| rank(*verdict)) else {
            return;
        };
        self.verdict = best;
        if best == Verdict::Incompatible && pod.summary.stage() == Stage::Gated {
            self.action = Some(Forecast::Hold);
        }
    }

    pub(crate) fn is_judged_here(&self) -> bool {
        self.judged.is_ok() && !self.prospects.is_unsure()
    }
}

impl<'a> Examination<'a> {
    pub(crate) fn of(judges: &'a Judges, name: &'a Name, workload: &'a Workload) -> Self {
        let mut templates = Vec::new();
        for template in &workload.templates {
            templates.extend(ExaminedTemplate::of(
                judges,
                &name.namespace,
                template,
                &workload.pods,
            ));
        }
        Self {
            judges,
            name,
            workload,
            pods: pods::examine(judges, &name.namespace, workload, &templates),
            templates,
        }
    }

    /// Those from which pods will yet be made.
    pub(crate) fn live_templates(&self) -> &[ExaminedTemplate<'a>] {
        if self.workload.is_placed_for_good() {
            &[]
        } else {
            &self.templates
        }
    }

    /// The worse of how its pods fare, and the best that a new pod could get. `None` if nothing of it gets a GPU.
    pub(crate) fn verdict(&self) -> Option<Verdict> {
        let of_pods = self.pods.iter().filter_map(ExaminedPod::verdict);
        output::overall(of_pods.chain(self.live_templates().iter().map(|it| it.verdict)))
    }

    pub(crate) fn action(&self) -> Option<Forecast> {
        self.live_templates()
            .iter()
            .filter_map(|it| it.action)
            .max()
    }

    /// Why an image could not be read.
    pub(crate) fn error(&self) -> Option<&'a str> {
        let of_pod = self.pods.iter().find_map(|it| it.error);
        of_pod.or(self
            .templates
            .iter()
            .find_map(|it| it.judged.as_ref().err().copied()))
    }

    /// For a workload of which something could not be judged here.
    pub(crate) fn last_word<'w>(&self, words: &'w LastWords) -> Option<&'w Row> {
        let is_whole = self.templates.iter().all(ExaminedTemplate::is_judged_here);
        if is_whole && self.error().is_none() {
            return None;
        }
        // A pod's history is kept under its topmost owner.
        let owner = self
            .workload
            .pods
            .first()
            .and_then(|pod| pod.lineage.last());
        let containers = self.workload.requests().flat_map(|it| &it.containers);
        let images = Vec::from_iter(containers.map(|it| it.image_as_written()));
        words.on(owner.unwrap_or(self.name), |image| images.contains(&image))
    }
}
