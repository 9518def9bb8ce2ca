//! Clusters and images for the table tests, which need no cluster. The images are the corpus's real reports.

mod nodes;
mod pods;

pub(crate) use nodes::*;
pub(crate) use pods::*;

use crate::{
    Interner,
    dra::{ClaimSpec, GpuClasses},
    fleet::{
        Autoscalers, Fleet, Growth, LearnedPool, NodeMemory, NodeReader, NodeStates, Pool,
        ProbeRecord, SliceRecord, Sources,
    },
    outcome::{Clue, Diagnosis},
    placement::{Amendments, Exception, ImageJudge, JudgedContainer, JudgedPod, Steering},
    plan::{
        Plan, Situation,
        bound::{self, BoundPlan},
        gated,
    },
    pod::{GpuRequest, PodSummary},
    policy::Policy,
};
use cudafit_compat::{Report, tables::errors::CudaError};
use k8s_openapi::{api::core::v1::Pod, jiff::Timestamp};
use serde_json::{Value, from_value};
use std::{collections::BTreeMap, sync::Arc, time::Duration};

/// It runs on a T4 and an H100, and has no kernels for a P100.
pub(crate) const TORCH: &str = "torch-2.8.0";
/// It runs on a T4, and on an H100 once its PTX is compiled.
pub(crate) const BY_PTX: &str = "ctranslate2-4.7.1";
/// It needs a library that is not there, so it runs nowhere.
pub(crate) const BROKEN: &str = "onnxruntime-gpu-1.22.0-alone";
/// It has no CUDA code.
pub(crate) const UNJUDGED: &str = "empty";

pub(crate) const DRIVER: &str = "570.86.15";

/// [`TORCH`] runs on no GPU under it.
pub(crate) const OLD_DRIVER: &str = "470.256.02";

pub(crate) const DAY: Duration = Duration::from_secs(24 * 3600);

pub(crate) const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

pub(crate) fn ago(seconds: u64) -> Timestamp {
    NOW - Duration::from_secs(seconds)
}

pub(crate) fn merged(mut object: Value, patch: Value) -> Value {
    json_patch::merge(&mut object, &patch);
    object
}

#[derive(Debug)]
pub(crate) struct Cluster {
    nodes: Vec<TestNode>,
    pub(crate) growth: Growth,
    /// What each of a pod's named claims asks for.
    pub(crate) claim: Option<Arc<ClaimSpec>>,
    pub(crate) hides_probes: bool,
    pub(crate) policy: Policy,
    /// Of every container.
    pub(crate) amendments: Amendments,
}

impl Cluster {
    pub(crate) fn of(nodes: impl IntoIterator<Item = TestNode>) -> Self {
        Self {
            nodes: Vec::from_iter(nodes),
            growth: Growth {
                is_complete: true,
                ..Growth::default()
            },
            claim: None,
            hides_probes: false,
            policy: Policy::default(),
            amendments: Amendments::default(),
        }
    }

    /// One node for each model, named after it.
    pub(crate) fn of_models(models: &[&str]) -> Self {
        Self::of(
            models
                .iter()
                .map(|model| node(&model.to_lowercase(), model)),
        )
    }

    pub(crate) fn with_pools(mut self, pools: impl IntoIterator<Item = Pool>) -> Self {
        self.growth.declared = Vec::from_iter(pools);
        self
    }

    /// As `Fleet` holds it.
    pub(crate) fn with_policy(self, policy: Value) -> Self {
        Self {
            policy: from_value(policy).unwrap(),
            ..self
        }
    }

    pub(crate) fn with_exception(mut self, exception: Exception) -> Self {
        self.amendments.exceptions.push(Arc::new(exception));
        self
    }

    /// Every container has crashed on that node's profile, often enough to count.
    pub(crate) fn with_crashes_on(mut self, node: &str) -> Self {
        let label = self.states()[node].profile().unwrap().label();
        self.amendments
            .crashes
            .insert(label, CudaError::NoKernelImage);
        self
    }

    /// One of which nothing more is known.
    pub(crate) fn with_autoscaler(mut self) -> Self {
        self.growth.is_complete = false;
        self
    }

    pub(crate) fn with_cluster_autoscaler(mut self) -> Self {
        self.growth.autoscalers.cluster_autoscaler = true;
        self.with_autoscaler()
    }

    /// With pools of this provider.
    pub(crate) fn with_karpenter(mut self, provider: &str) -> Self {
        self.growth.autoscalers = Autoscalers {
            karpenter: true,
            karpenter_providers: [provider.to_owned()].into(),
            ..self.growth.autoscalers
        };
        self.with_autoscaler()
    }

    /// It has had these nodes until just now, besides its own.
    pub(crate) fn having_had(mut self, nodes: impl IntoIterator<Item = TestNode>) -> Self {
        let all = Self::of(nodes.into_iter().chain(self.nodes.clone()));
        let known = &self.growth.learned;
        self.growth.learned = LearnedPool::after(known, &all.states(), &self.policy, DAY, NOW);
        self
    }

    pub(crate) fn states_at(&self, memory: &mut NodeMemory, now: Timestamp) -> NodeStates {
        let mut nodes = BTreeMap::new();
        let mut probes = BTreeMap::new();
        let mut slices = Vec::new();
        for TestNode { node, probe, slice } in self.nodes.clone() {
            let record = NodeReader::default().read(&from_value(node).unwrap());
            let name: Arc<str> = record.place.name.as_str().into();
            nodes.insert(name.clone(), Arc::new(record));
            if let Some(probe) = probe {
                probes.insert(
                    name,
                    Arc::new(ProbeRecord::of(
                        &from_value(probe).unwrap(),
                        &mut Interner::default(),
                    )),
                );
            }
            if let Some(slice) = slice {
                slices.push(
                    SliceRecord::of(&from_value(slice).unwrap(), &mut Interner::default()).unwrap(),
                );
            }
        }
        let probes = if self.hides_probes {
            None
        } else {
            Some(&probes)
        };
        Sources {
            nodes: &nodes,
            probes,
            slices: slices.iter().collect(),
            pools: &self.growth.declared,
        }
        .states(&self.policy, memory, now)
    }

    pub(crate) fn states(&self) -> NodeStates {
        self.states_at(&mut NodeMemory::default(), NOW)
    }

    pub(crate) fn fleet(&self) -> Fleet {
        Fleet::of(
            &self.states(),
            &self.growth,
            GpuClasses::default(),
            &self.policy,
        )
    }

    pub(crate) fn judged(&self, request: &GpuRequest) -> JudgedPod {
        JudgedPod::new(self.containers(request), &request.selector, &self.fleet())
    }

    fn containers(&self, request: &GpuRequest) -> Vec<JudgedContainer> {
        let mut containers = Vec::new();
        for container in &request.containers {
            let report = report(container.image.split('@').next().unwrap());
            let image = ImageJudge::new(
                [("amd64", Some(&report))],
                &container.start,
                self.amendments.clone(),
                &self.policy,
            );
            let found = Vec::from_iter(self.claim.clone());
            let claims = container.claims.for_gpus(found, &GpuClasses::default());
            containers.push(JudgedContainer {
                name: container.name.clone(),
                image_name: container.image_as_written().to_owned(),
                digest: Some("sha256:1".to_owned()),
                image: Arc::new(image),
                claims: claims.unwrap_or_default(),
            });
        }
        containers
    }

    /// Gathers as the operator would.
    pub(crate) fn case(self, pod: Value) -> Case {
        let pod: Pod = from_value(pod).unwrap();
        let summary = PodSummary::of(&pod, &self.policy, &mut Interner::default()).unwrap();
        let request = GpuRequest::of_pod(&pod, &self.policy).unwrap();
        let fleet = self.fleet();
        let judged = self.judged(&request);
        Case {
            nodes: self.states(),
            policy: self.policy,
            fleet,
            pod,
            summary,
            request,
            judged,
        }
    }
}

fn report(name: &str) -> Report {
    if name == UNJUDGED {
        return Report::default();
    }
    let file = format!(
        "{}/../../tests/corpus/reports/{name}.json",
        env!("CARGO_MANIFEST_DIR")
    );
    let mut report = Report::from_json(&std::fs::read(file).unwrap()).unwrap();
    if name == BY_PTX {
        let cublas = "/usr/lib/python3.11/site-packages/nvidia/cublas/lib";
        report
            .config
            .env
            .insert("LD_LIBRARY_PATH".to_owned(), cublas.to_owned());
    }
    report
}

/// One pod in one cluster.
pub(crate) struct Case {
    pub(crate) policy: Policy,
    pub(crate) nodes: NodeStates,
    pub(crate) fleet: Fleet,
    pub(crate) pod: Pod,
    pub(crate) summary: PodSummary,
    pub(crate) request: GpuRequest,
    pub(crate) judged: JudgedPod,
}

impl Case {
    pub(crate) fn situation(&self) -> Situation<'_> {
        Situation {
            policy: &self.policy,
            mode: self.policy.mode,
            deadline: None,
            fleet: &self.fleet,
            node: self
                .summary
                .traits
                .node
                .as_deref()
                .and_then(|name| self.nodes.get(name)),
            now: NOW,
        }
    }

    /// No log is read.
    pub(crate) fn diagnosis(&self) -> Diagnosis {
        match self.summary.runs.failed.as_ref().map(|run| run.clue) {
            Some(Clue::Told(error)) => Diagnosis::Crashed(error),
            Some(Clue::InLog) | None => Diagnosis::Clear,
        }
    }

    pub(crate) fn bound_plan(&self) -> BoundPlan<'_> {
        let containers = Ok(&self.judged.containers[..]);
        bound::plan(
            &self.summary,
            containers,
            self.diagnosis(),
            &self.situation(),
        )
    }

    /// As a new leader would make it long after its start.
    pub(crate) fn gated_plan(&self) -> Plan {
        let judged = Ok(&self.judged);
        gated::plan(
            &self.summary,
            &self.request,
            judged,
            &self.situation(),
            Duration::MAX,
        )
    }

    /// The pod with its steering.
    pub(crate) fn steered(&self) -> Value {
        let mut pod = serde_json::to_value(&self.pod).unwrap();
        let patch = Steering::of(&self.judged, &self.fleet)
            .patch(&self.pod, &[])
            .unwrap();
        json_patch::patch(&mut pod, &patch).unwrap();
        pod
    }
}
