//! The GPU workloads of a cluster: its pods, grouped under whoever owns them.

use crate::{cluster::Cluster, manifests};
use cudafit_cluster::{Demand, names, pod};
use k8s_openapi::api::{
    apps::v1::{DaemonSet, Deployment, ReplicaSet, StatefulSet},
    batch::v1::{CronJob, Job},
    core::v1::Pod,
};
use kube::{
    Api, ResourceExt,
    api::{ApiResource, DynamicObject, ObjectMeta},
};
use serde::Serialize;
use std::{
    collections::{BTreeMap, HashMap, HashSet},
    rc::Rc,
};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub(crate) struct Name {
    pub(crate) namespace: String,
    pub(crate) kind: String,
    pub(crate) name: String,
}

impl Name {
    fn of(kind: &str, metadata: &ObjectMeta) -> Self {
        let ObjectMeta {
            namespace, name, ..
        } = metadata;
        Self {
            namespace: namespace.clone().unwrap_or_default(),
            kind: kind.to_owned(),
            name: name.clone().unwrap_or_default(),
        }
    }

    fn controller_of(metadata: &ObjectMeta) -> Option<Self> {
        let owner = metadata
            .owner_references
            .iter()
            .flatten()
            .find(|owner| owner.controller == Some(true))?;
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
    pub(crate) demand: Rc<Demand>,
    pub(crate) node: Option<String>,
    pub(crate) gates: Vec<String>,
    /// The reason and message of our condition.
    pub(crate) condition: Option<(String, String)>,
}

impl GpuPod {
    pub(crate) fn of(pod: &Pod) -> Option<Self> {
        let condition = pod::condition(pod, names::COMPATIBLE).cloned();
        Some(Self {
            demand: Rc::new(Demand::as_running(pod, true)?),
            lineage: [Name::of("Pod", &pod.metadata)]
                .into_iter()
                .chain(Name::controller_of(&pod.metadata))
                .collect(),
            node: pod::node_of(pod).map(str::to_owned),
            gates: pod
                .spec
                .iter()
                .flat_map(|spec| spec.scheduling_gates.iter().flatten())
                .map(|gate| gate.name.clone())
                .collect(),
            condition: condition.map(|it| {
                (
                    it.reason.unwrap_or_default(),
                    it.message.unwrap_or_default(),
                )
            }),
        })
    }
}

#[derive(Default)]
pub(crate) struct Workload {
    pub(crate) pods: Vec<GpuPod>,
    /// What its next pods will ask for: its template, or else what its present ones do.
    pub(crate) demands: Vec<Rc<Demand>>,
}

pub(crate) struct Workloads {
    pub(crate) all: BTreeMap<Name, Workload>,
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

fn has_finished(job: &DynamicObject) -> bool {
    let mut conditions = job.data["status"]["conditions"]
        .as_array()
        .into_iter()
        .flatten();
    conditions
        .any(|it| it["status"] == "True" && (it["type"] == "Complete" || it["type"] == "Failed"))
}

impl Workloads {
    /// With a selector, a workload counts if it or one of its pods has the labels.
    pub(crate) async fn read(
        cluster: &Cluster,
        namespace: Option<&str>,
        selector: Option<&str>,
    ) -> anyhow::Result<Self> {
        let mut workloads = Self {
            all: BTreeMap::new(),
            is_complete: true,
        };
        let (mut controllers, mut templates) = (HashMap::new(), HashMap::new());
        for kind in built_in_kinds() {
            let note = |object: DynamicObject| {
                let name = Name::of(&kind.kind, &object.metadata);
                match Name::controller_of(&object.metadata) {
                    Some(controller) => drop(controllers.insert(name, controller)),
                    None if has_finished(&object) => {}
                    None => {
                        let demand = manifests::templates(&object.data).ok()?.pop()?.demand;
                        templates.insert(name.clone(), Rc::new(demand));
                        return Some(name);
                    }
                }
                None
            };
            let mut listed = cluster
                .list(cluster.api(&kind, namespace), &kind, None, note)
                .await?;
            if selector.is_some() && listed.as_ref().is_some_and(|all| !all.is_empty()) {
                let name = |object: DynamicObject| {
                    Some(Name::of(&kind.kind, &object.metadata))
                        .filter(|it| templates.contains_key(it))
                };
                listed = cluster
                    .list(cluster.api(&kind, namespace), &kind, selector, name)
                    .await?;
            }
            workloads.is_complete &= listed.is_some();
            workloads.all.extend(
                listed
                    .into_iter()
                    .flatten()
                    .map(|name| (name, Workload::default())),
            );
        }

        let mut demands: HashSet<Rc<Demand>> = HashSet::new();
        let note = |pod: Pod| {
            let phase = pod
                .status
                .as_ref()
                .and_then(|status| status.phase.as_deref());
            let is_over = matches!(phase, Some("Succeeded" | "Failed"))
                || pod.metadata.deletion_timestamp.is_some();
            let mut found = GpuPod::of(&pod).filter(|_| !is_over)?;
            found.demand = demands.get(&found.demand).unwrap_or(&found.demand).clone();
            demands.insert(found.demand.clone());
            while let Some(next) = controllers
                .get(found.lineage.last()?)
                .filter(|next| !found.lineage.contains(next))
            {
                found.lineage.push(next.clone());
            }
            // A static pod's owner is its node.
            found.lineage.retain(|name| {
                name.kind != "Node"
                    || !pod
                        .annotations()
                        .contains_key("kubernetes.io/config.mirror")
            });
            workloads
                .all
                .entry(found.lineage.last()?.clone())
                .or_default()
                .pods
                .push(found);
            None::<()>
        };
        let api = namespace.map_or(Api::all(cluster.client.clone()), |name| {
            Api::namespaced(cluster.client.clone(), name)
        });
        workloads.is_complete &= cluster
            .list(api, &ApiResource::erase::<Pod>(&()), selector, note)
            .await?
            .is_some();

        for (name, workload) in &mut workloads.all {
            workload.demands = templates.remove(name).map_or_else(
                || distinct_demands(&workload.pods),
                |template| vec![template],
            );
        }
        Ok(workloads)
    }

    /// With their namespaces.
    pub(crate) fn demands(&self) -> impl Iterator<Item = (&str, &Demand)> {
        self.all.iter().flat_map(|(name, workload)| {
            workload
                .demands
                .iter()
                .chain(workload.pods.iter().map(|pod| &pod.demand))
                .map(|demand| (name.namespace.as_str(), &**demand))
        })
    }
}

pub(crate) fn distinct_demands(pods: &[GpuPod]) -> Vec<Rc<Demand>> {
    let mut seen = HashSet::new();
    pods.iter()
        .map(|pod| pod.demand.clone())
        .filter(|demand| seen.insert(demand.clone()))
        .collect()
}
