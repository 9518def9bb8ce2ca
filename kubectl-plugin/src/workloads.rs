//! The GPU workloads of a cluster: its pods, grouped under whoever owns them.

use crate::{cluster::Cluster, templates};
use cudafit_cluster::{
    Interner,
    condition::PodReason,
    pod::{self, GpuRequest, KeyPath, PodSummary, PodTraits, Template},
    policy::Policy,
};
use cudafit_compat::Verdict;
use k8s_openapi::api::{
    apps::v1::{DaemonSet, Deployment, ReplicaSet, StatefulSet},
    batch::v1::{CronJob, Job},
    core::v1::Pod,
};
use kube::api::{ApiResource, DynamicObject, ObjectMeta};
use serde::Serialize;
use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub(crate) struct Name {
    pub(crate) namespace: String,
    pub(crate) kind: String,
    pub(crate) name: String,
}

impl Name {
    fn of(kind: &str, metadata: &ObjectMeta) -> Self {
        Self {
            namespace: metadata.namespace.clone().unwrap_or_default(),
            kind: kind.to_owned(),
            name: metadata.name.clone().unwrap_or_default(),
        }
    }

    fn controller_of(metadata: &ObjectMeta) -> Option<Self> {
        let owner = pod::controller_of(metadata)?;
        Some(Self {
            name: owner.name.clone(),
            ..Self::of(&owner.kind, metadata)
        })
    }
}

/// As kubectl takes it: "deployment/trainer".
impl std::fmt::Display for Name {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.kind.to_lowercase(), self.name)
    }
}

pub(crate) struct GpuPod {
    /// Itself, then its controller, then that one's.
    pub(crate) lineage: Vec<Name>,
    pub(crate) request: Arc<GpuRequest>,
    pub(crate) summary: PodSummary,
    pub(crate) gates: Vec<String>,
}

impl GpuPod {
    pub(crate) fn of(
        pod: &Pod,
        policy: &Policy,
        requests: &mut Interner<GpuRequest>,
    ) -> Option<Self> {
        let summary = PodSummary::of(pod, policy, requests)?;
        let mut lineage = vec![Name::of("Pod", &pod.metadata)];
        // A static pod's controller is its node, which is no workload.
        if !pod::is_static(&pod.metadata) {
            lineage.extend(Name::controller_of(&pod.metadata));
        }
        let gates = pod
            .spec
            .iter()
            .flat_map(|spec| spec.scheduling_gates.iter().flatten());
        Some(Self {
            lineage,
            request: summary.request.clone()?,
            summary,
            gates: gates.map(|gate| gate.name.clone()).collect(),
        })
    }

    pub(crate) fn name(&self) -> &str {
        &self.lineage[0].name
    }

    pub(crate) fn node(&self) -> Option<&str> {
        self.summary.traits.node.as_deref()
    }

    /// The operator has found a CUDA error in its last run.
    pub(crate) fn has_crashed(&self) -> bool {
        self.summary.reason() == Some(PodReason::Crashed)
    }

    pub(crate) fn controller(&self) -> Option<&Name> {
        self.lineage.get(1)
    }

    /// What the operator's condition amounts to: on its node if it has one, and otherwise on the best that it selects.
    pub(crate) fn verdict_of_operator(&self) -> Option<Verdict> {
        use PodReason::*;
        match self.summary.reason()? {
            Steered | Fits => Some(Verdict::Compatible),
            Degraded | Crashed | Stranded => Some(Verdict::Degraded),
            NothingFits | HoldEnded | Incompatible => Some(Verdict::Incompatible),
            _ => None,
        }
    }

    /// For another pod like this one, which the scheduler is yet to place.
    pub(crate) fn as_template(&self) -> Template {
        let traits = PodTraits {
            node: None,
            is_gated: false,
            ..self.summary.traits.clone()
        };
        Template {
            path: KeyPath::new(),
            request: GpuRequest::clone(&self.request),
            traits,
        }
    }
}

pub(crate) struct Workload {
    pub(crate) pods: Vec<GpuPod>,
    /// What its next pods will ask for.
    pub(crate) templates: Vec<Template>,
    /// Otherwise its templates are only modelled on its pods.
    pub(crate) has_own_templates: bool,
}

impl Workload {
    /// With no template, its next pods are taken to be like its present ones.
    pub(crate) fn new(pods: Vec<GpuPod>, mut templates: Vec<Template>) -> Self {
        let has_own_templates = !templates.is_empty();
        if !has_own_templates {
            templates = distinct(&pods).map(GpuPod::as_template).collect();
        }
        // A runtime class or a policy may add tolerations to every pod.
        if let ([template], Some(pod)) = (&mut templates[..], pods.first())
            && template.request != *pod.request
        {
            template.request.tolerate_as(&pod.request);
        }
        Self {
            pods,
            templates,
            has_own_templates,
        }
    }

    /// A bare pod that has its node will never be placed again.
    pub(crate) fn is_placed_for_good(&self) -> bool {
        matches!(&self.pods[..], [only] if only.node().is_some() && !only.summary.traits.has_controller())
    }

    /// Those of its templates, and those of its pods.
    pub(crate) fn requests(&self) -> impl Iterator<Item = &GpuRequest> {
        let of_templates = self.templates.iter().map(|template| &template.request);
        of_templates.chain(distinct(&self.pods).map(|pod| &*pod.request))
    }

    /// Its pods may run an earlier image than its template names.
    pub(crate) fn earlier_requests(&self) -> impl Iterator<Item = &GpuRequest> {
        let of_pods = distinct(&self.pods).map(|pod| &*pod.request);
        of_pods.filter(|request| {
            self.templates
                .iter()
                .all(|template| template.request != **request)
        })
    }
}

/// The first pod with each request.
fn distinct(pods: &[GpuPod]) -> impl Iterator<Item = &GpuPod> {
    let mut seen = HashSet::new();
    pods.iter()
        .filter(move |pod| seen.insert(Arc::as_ptr(&pod.request)))
}

pub(crate) struct Workloads {
    pub(crate) all: BTreeMap<Name, Workload>,
    /// Those that a CUDA error has ended. They are among no workload's pods.
    pub(crate) ended_by_crashes: Vec<GpuPod>,
    /// No right was missing.
    pub(crate) is_complete: bool,
}

pub(crate) fn built_in_kinds() -> [ApiResource; 6] {
    [
        ApiResource::erase::<Deployment>(&()),
        ApiResource::erase::<ReplicaSet>(&()),
        ApiResource::erase::<StatefulSet>(&()),
        ApiResource::erase::<DaemonSet>(&()),
        ApiResource::erase::<Job>(&()),
        ApiResource::erase::<CronJob>(&()),
    ]
}

impl Workloads {
    /// With a selector, a workload counts if it or one of its pods has the labels.
    pub(crate) async fn read(
        cluster: &Cluster,
        namespace: Option<&str>,
        selector: Option<&str>,
        policy: &Policy,
    ) -> anyhow::Result<Self> {
        let mut found = Found::default();
        let mut is_complete = true;
        for kind in built_in_kinds() {
            let api = cluster.api(&kind, namespace);
            // All are listed whatever their labels, because they link pods to their workloads.
            is_complete &= cluster
                .list(api.clone(), &kind, None, |object| {
                    found.add_owner(&kind, &object, policy)
                })
                .await?;
            if selector.is_some() && found.templates.keys().any(|name| name.kind == kind.kind) {
                cluster
                    .list(api, &kind, selector, |object| {
                        found.select(Name::of(&kind.kind, &object.metadata))
                    })
                    .await?;
            }
        }
        if selector.is_none() {
            found.pods.extend(
                found
                    .templates
                    .keys()
                    .map(|name| (name.clone(), Vec::new())),
            );
        }
        let kind = ApiResource::erase::<Pod>(&());
        is_complete &= cluster
            .list(cluster.pods(namespace), &kind, selector, |pod| {
                found.add_pod(&pod, policy)
            })
            .await?;

        let mut all = BTreeMap::new();
        for (name, pods) in found.pods {
            let templates = Vec::from_iter(found.templates.remove(&name));
            all.insert(name, Workload::new(pods, templates));
        }
        Ok(Self {
            all,
            ended_by_crashes: found.ended_by_crashes,
            is_complete,
        })
    }

    /// They have no pods.
    pub(crate) fn of_templates(found: Vec<templates::Found>) -> Self {
        let mut by_name: BTreeMap<Name, Vec<Template>> = BTreeMap::new();
        for it in found {
            by_name.entry(it.name).or_default().push(it.template);
        }
        let all = by_name
            .into_iter()
            .map(|(name, templates)| (name, Workload::new(Vec::new(), templates)));
        Self {
            all: all.collect(),
            ended_by_crashes: Vec::new(),
            is_complete: true,
        }
    }

    /// With their namespaces.
    pub(crate) fn requests(&self) -> impl Iterator<Item = (&str, &GpuRequest)> {
        self.all.iter().flat_map(|(name, workload)| {
            workload
                .requests()
                .map(|request| (name.namespace.as_str(), request))
        })
    }
}

/// What the listings have shown so far.
#[derive(Default)]
struct Found {
    /// For each object that has one.
    controllers: HashMap<Name, Name>,
    /// Of those that have no controller, and ask for a GPU.
    templates: HashMap<Name, Template>,
    /// For each workload that counts.
    pods: BTreeMap<Name, Vec<GpuPod>>,
    ended_by_crashes: Vec<GpuPod>,
    requests: Interner<GpuRequest>,
}

impl Found {
    fn add_owner(&mut self, kind: &ApiResource, object: &DynamicObject, policy: &Policy) {
        let name = Name::of(&kind.kind, &object.metadata);
        if let Some(controller) = Name::controller_of(&object.metadata) {
            self.controllers.insert(name, controller);
        } else if !has_finished(object)
            && let Some(template) = Template::all_in(&kind.kind, &object.data, policy)
                .unwrap_or_default()
                .pop()
        {
            self.templates.insert(name, template);
        }
    }

    fn select(&mut self, name: Name) {
        if self.templates.contains_key(&name) {
            self.pods.entry(name).or_default();
        }
    }

    fn add_pod(&mut self, pod: &Pod, policy: &Policy) {
        if pod.metadata.deletion_timestamp.is_some() {
            return;
        }
        let Some(mut pod) = GpuPod::of(pod, policy, &mut self.requests) else {
            return;
        };
        // Owners can be made to form a circle.
        while let Some(next) = pod
            .lineage
            .last()
            .and_then(|last| self.controllers.get(last))
            && !pod.lineage.contains(next)
        {
            pod.lineage.push(next.clone());
        }
        if pod.summary.runs.ending.is_some() {
            if pod.has_crashed() {
                self.ended_by_crashes.push(pod);
            }
        } else if let Some(workload) = pod.lineage.last() {
            self.pods.entry(workload.clone()).or_default().push(pod);
        }
    }
}

fn has_finished(job: &DynamicObject) -> bool {
    let mut conditions = job.data["status"]["conditions"]
        .as_array()
        .into_iter()
        .flatten();
    conditions
        .any(|it| it["status"] == "True" && (it["type"] == "Complete" || it["type"] == "Failed"))
}
