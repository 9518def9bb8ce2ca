//! The DRA claims on which it depends whether a container gets a GPU.

use crate::cluster::Cluster;
use cudafit_cluster::{
    dra::{ClaimSpec, GpuClasses},
    names::is_object_name,
    pod::{Claim, GpuContainer, GpuRequest},
};
use cudafit_gather::claims;
use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

#[derive(Default)]
pub(crate) struct Claims {
    /// By namespace and claim. `None` for one that does not exist, or cannot be read.
    specs: HashMap<(String, Claim), Option<Arc<ClaimSpec>>>,
    /// The names of the DeviceClasses among the manifests, whatever devices they are for.
    pub(crate) listed_classes: HashSet<String>,
    /// A cluster or its `Fleet` has told of every class that is for GPUs.
    pub(crate) knows_all_classes: bool,
}

impl Claims {
    pub(crate) fn add(&mut self, namespace: &str, claim: Claim, spec: ClaimSpec) {
        self.specs
            .insert((namespace.to_owned(), claim), Some(spec.into()));
    }

    /// Reads those of the request that are not known yet.
    pub(crate) async fn read(
        &mut self,
        cluster: &Cluster,
        namespace: &str,
        request: &GpuRequest,
    ) -> anyhow::Result<()> {
        for claim in request.containers.iter().flat_map(|it| &it.claims.named) {
            let key = (namespace.to_owned(), claim.clone());
            if is_object_name(namespace) && !self.specs.contains_key(&key) {
                let outcome = claims::read(&cluster.client, namespace, claim).await;
                let answer = cluster.allowed(outcome, "get", &claim.resource(), Some(namespace))?;
                self.specs.insert(key, answer.flatten());
            }
        }
        Ok(())
    }

    fn spec_of(&self, namespace: &str, claim: &Claim) -> Option<&Arc<ClaimSpec>> {
        self.specs
            .get(&(namespace.to_owned(), claim.clone()))?
            .as_ref()
    }

    /// Those that give the container its GPU, or `None` if it is not known to get one.
    pub(crate) fn for_gpus(
        &self,
        namespace: &str,
        container: &GpuContainer,
        classes: &GpuClasses,
    ) -> Option<Vec<Arc<ClaimSpec>>> {
        let named = container.claims.named.iter();
        let found = named.filter_map(|claim| self.spec_of(namespace, claim));
        container.claims.for_gpus(found.cloned().collect(), classes)
    }

    /// Why it cannot be told whether one of the request's containers gets a GPU.
    pub(crate) fn doubt(
        &self,
        namespace: &str,
        request: &GpuRequest,
        classes: &GpuClasses,
    ) -> Option<String> {
        let containers = request.containers.iter();
        let mut without_gpu =
            containers.filter(|it| self.for_gpus(namespace, it, classes).is_none());
        let missing = without_gpu.find_map(|it| self.missing_object(namespace, it))?;
        Some(format!(
            "Its {missing} may be for a GPU, and cannot be found. Add it to the manifests"
        ))
    }

    /// By its kind and name.
    fn missing_object(&self, namespace: &str, container: &GpuContainer) -> Option<String> {
        let mut classes = Vec::from_iter(container.claims.classes.iter().map(String::as_str));
        for claim in &container.claims.named {
            match self.spec_of(namespace, claim) {
                Some(spec) => classes.extend(spec.classes()),
                None => return Some(format!("{} {}", claim.resource().kind, claim.name())),
            }
        }
        if self.knows_all_classes {
            return None;
        }
        let mut unlisted = classes
            .into_iter()
            .filter(|it| !self.listed_classes.contains(*it));
        let class = unlisted.next()?;
        Some(format!("DeviceClass {class}"))
    }
}
