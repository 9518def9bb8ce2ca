//! Everything about a node that a verdict depends on, and the places where it can be read.

use super::{clouds, machines};
use crate::{crd::GpuNodeSpec, names};
use cudafit_compat::{
    Capability, CudaVersion, DriverVersion, Gpu, Node, RuntimeMode,
    tables::{driver_functions::FunctionSet, gpus, releases},
};
use cudafit_text as text;
use k8s_openapi::api::{
    core::v1 as core,
    resource::v1::{Device, ResourceSlice},
};
use kube::ResourceExt;
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, sync::Arc};

/// A model's or brand's name goes into messages.
const MAX_NAME_BYTES: usize = 80;

/// With these, a profile's label stays below the 63 characters that a label may have.
const MAX_LABEL_WORDS: usize = 3;
const MAX_LABEL_WORD_BYTES: usize = 12;

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, strum::Display,
)]
pub enum FactSource {
    Probe,
    FeatureDiscovery,
    ResourceSlice,
    /// A pool in the operator's configuration.
    Declared,
    /// They may give no driver.
    CloudLabels,
    /// A pool's earlier nodes.
    Learned,
}

impl FactSource {
    /// Whether it is a program on the node, which may only be restarting.
    pub(super) fn outlasts_silence(self) -> bool {
        matches!(
            self,
            Self::Probe | Self::FeatureDiscovery | Self::ResourceSlice
        )
    }
}

/// Two nodes with the same profile always get the same verdict.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Profile {
    pub architecture: String,
    #[serde(flatten)]
    pub node: Node,
    /// It has unseen GPUs, and needs another label than the nodes that have none.
    #[serde(
        default,
        rename = "setApart",
        skip_serializing_if = "std::ops::Not::not"
    )]
    pub(super) is_set_apart: bool,
}

/// A node's profile, and where it was read.
#[derive(Debug, Clone, PartialEq)]
pub struct Facts {
    pub profile: Arc<Profile>,
    pub source: FactSource,
}

impl Facts {
    pub(crate) fn annotation(&self) -> String {
        let recorded = Recorded {
            schema_version: 1,
            source: self.source,
            profile: Profile::clone(&self.profile),
        };
        serde_json::to_string(&recorded).unwrap_or_default()
    }
}

/// The value of the [`names::FACTS`] annotation.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Recorded {
    schema_version: u32,
    source: FactSource,
    #[serde(flatten)]
    profile: Profile,
}

fn tidy(name: &str) -> String {
    text::tidy(name, MAX_NAME_BYTES)
}

pub(super) fn gpu(capability: Capability, model: Option<&str>, brand: Option<&str>) -> Gpu {
    let mut gpu = Gpu::from(capability);
    gpu.model = model.filter(|model| !model.is_empty()).map(tidy);
    gpu.brand = brand.map(|brand| tidy(&brand.to_ascii_lowercase()));
    gpu
}

/// From `9.0.0`.
pub(super) fn major_minor<T: std::str::FromStr>(version: &str) -> Option<T> {
    version
        .split('.')
        .take(2)
        .collect::<Vec<_>>()
        .join(".")
        .parse()
        .ok()
}

impl Profile {
    pub fn of(architecture: &str, node: Node) -> Self {
        Self {
            architecture: architecture.to_owned(),
            node,
            is_set_apart: false,
        }
    }

    pub(super) fn new(mut gpus: Vec<Gpu>, driver: &str, cuda: Option<CudaVersion>) -> Option<Self> {
        gpus.sort();
        gpus.dedup();
        let mut node = Node::new(gpus.first()?.clone(), driver.parse().ok()?);
        node.gpus = gpus;
        node.cuda = cuda;
        Some(Self::of("", node))
    }

    /// Adds what comes from the Node object and from configuration.
    pub fn on(mut self, architecture: &str, runtime: Option<RuntimeMode>) -> Self {
        architecture.clone_into(&mut self.architecture);
        self.node.runtime = runtime;
        self
    }

    pub fn from_probe(spec: &GpuNodeSpec) -> Option<Self> {
        let mut gpus = Vec::new();
        for info in &spec.gpus {
            let capability = info.compute_capability.parse().ok()?;
            gpus.push(gpu(capability, Some(&info.model), info.brand.as_deref()));
        }
        let cuda = spec.cuda.as_deref().and_then(major_minor);
        let mut profile = Self::new(gpus, spec.driver.as_ref()?, cuda)?;
        profile.node.ptx = spec.ptx.as_deref().and_then(major_minor);
        profile.set_missing_functions(spec.missing_functions.as_ref().map(FunctionSet::named));
        Some(profile)
    }

    /// What the table of functions says as well is left out.
    pub(super) fn set_missing_functions(&mut self, measured: Option<FunctionSet>) {
        let branch = self.node.driver.branch();
        let completed = measured.map(|it| it.completed_for(branch));
        self.node.missing_functions =
            completed.filter(|it| *it != FunctionSet::absent_from(branch));
    }

    /// Whether its libcuda cannot be that of its driver's version, going by what it exports.
    pub(super) fn has_odd_exports(&self) -> bool {
        let measured = self.node.missing_functions;
        measured.is_some_and(|it| !it.may_be_absent_from(self.node.driver.branch()))
    }

    /// Reads what its cloud puts on every node. Only GKE tells the driver.
    pub(super) fn from_cloud(node: &core::Node) -> Option<Self> {
        let model = machines::model_of(node)?;
        let name = model.to_ascii_uppercase().replace('-', " ");
        let gpu = gpu(gpus::capability_of(model)?, Some(&name), None);
        let driver = node.annotations().get(clouds::GKE_DRIVER);
        let driver = driver.and_then(|it| it.parse().ok());
        let node = Node::new(gpu, driver.unwrap_or(DriverVersion::unknown()));
        Some(Self::of("", node))
    }

    pub fn knows_driver(&self) -> bool {
        !self.node.driver.is_unknown()
    }

    pub(crate) fn capabilities(&self) -> impl Iterator<Item = Capability> {
        self.node.gpus.iter().map(|gpu| gpu.capability)
    }

    pub(crate) fn has_gpus_like(&self, other: &Self) -> bool {
        self.capabilities().eq(other.capabilities())
    }

    /// Reads what NVIDIA's DRA driver publishes.
    pub(super) fn from_slice(slice: &ResourceSlice) -> Option<Self> {
        let of_each = slice
            .spec
            .devices
            .iter()
            .flatten()
            .filter_map(Self::from_device);
        of_each.reduce(|all, next| all.with_gpus_of(&next))
    }

    fn from_device(device: &Device) -> Option<Self> {
        let capability = major_minor(attribute(device, "cudaComputeCapability")?)?;
        let gpu = gpu(
            capability,
            attribute(device, "productName"),
            attribute(device, "brand"),
        );
        let cuda = attribute(device, "cudaDriverVersion").and_then(major_minor);
        Self::new(vec![gpu], attribute(device, "driverVersion")?, cuda)
    }

    pub(super) fn with_gpus_of(mut self, other: &Self) -> Self {
        self.node.gpus.extend_from_slice(&other.node.gpus);
        self.node.gpus.sort();
        self.node.gpus.dedup();
        self
    }

    /// What the operator last wrote on a node.
    pub(super) fn recorded_on(node: &core::Node) -> Option<(Self, FactSource)> {
        let recorded: Recorded =
            serde_json::from_str(node.annotations().get(names::FACTS)?).ok()?;
        if recorded.profile.node.gpus.is_empty() {
            return None;
        }
        Some((recorded.profile, recorded.source))
    }

    /// A readable prefix and a hash of everything, such as `a100-sxm4-40gb-535-1f0e3dad`.
    pub fn label(&self) -> String {
        let name = match &self.node.gpus[..] {
            [only] => only
                .model
                .clone()
                .unwrap_or_else(|| format!("cc{}", only.capability)),
            _ => "mixed".to_owned(),
        };
        let name = name.to_ascii_lowercase();
        let words = name
            .split(|c: char| !c.is_ascii_alphanumeric() && c != '.')
            .map(|word| word.trim_matches('.'));
        let telling = words.filter(|word| is_telling(word)).take(MAX_LABEL_WORDS);
        let prefix: String = telling.map(|word| format!("{word}-")).collect();
        // The driver's version stands for its usual exports. Pending pods name labels from before those were measured, and
        // from before unseen GPUs were noticed.
        let mut hashed = self.clone();
        hashed.node.has_unseen_gpus = false;
        if !self.has_odd_exports() {
            hashed.node.missing_functions = None;
        }
        let hash = xxhash_rust::xxh3::xxh3_64(&serde_json::to_vec(&hashed).unwrap_or_default());
        if !self.knows_driver() {
            return format!("{prefix}{:010x}", hash >> 24);
        }
        format!("{prefix}{}-{:010x}", self.node.driver.branch(), hash >> 24)
    }

    /// The driver's CUDA version, if it was measured or its branch is listed.
    pub fn cuda(&self) -> Option<CudaVersion> {
        let branch = self.node.driver.branch();
        let (at_or_below, _) = releases::around(branch);
        let listed = at_or_below.filter(|release| release.driver.branch() == branch);
        self.node.cuda.or(listed.map(|release| release.cuda))
    }

    fn only_capability(&self) -> Option<Capability> {
        let first = self.capabilities().next()?;
        let is_only = self.capabilities().all(|it| it == first) && !self.node.has_unseen_gpus;
        is_only.then_some(first)
    }

    pub fn gpus_in_words(&self) -> String {
        let mut gpus: Vec<String> = self.node.gpus.iter().map(Gpu::to_string).collect();
        if self.node.has_unseen_gpus {
            gpus.push("other GPUs".to_owned());
        }
        text::printable(&gpus.join(", ")).into_owned()
    }

    /// All of a node's labels but its health.
    pub fn labels(&self) -> BTreeMap<&'static str, String> {
        let capability = self.only_capability();
        let capability = capability.map_or_else(|| "mixed".to_owned(), |it| it.to_string());
        let mut labels = BTreeMap::from([
            (names::COMPUTE_CAPABILITY, capability),
            (names::PROFILE, self.label()),
        ]);
        if self.knows_driver() {
            labels.insert(names::DRIVER, self.node.driver.padded());
        }
        if let Some(cuda) = self.cuda() {
            labels.insert(names::CUDA, cuda.to_string());
        }
        labels
    }
}

fn is_telling(word: &str) -> bool {
    !matches!(word, "" | "nvidia" | "tesla" | "geforce") && word.len() <= MAX_LABEL_WORD_BYTES
}

fn attribute<'a>(device: &'a Device, name: &str) -> Option<&'a str> {
    let value = device.attributes.as_ref()?.get(name)?;
    value.version.as_deref().or(value.string.as_deref())
}

/// "Tesla T4 (7.5) and driver 535.104.05"
impl std::fmt::Display for Profile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.gpus_in_words())?;
        if self.knows_driver() {
            write!(f, " and driver {}", self.node.driver)
        } else {
            f.write_str(" and an unknown driver")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{super::discovery::tests::profile, *};

    /// Users select by it.
    #[test]
    fn a_jetsons_driver_label_keeps_its_zeros() {
        let orin = profile(&[
            ("gpu.product", "Orin"),
            ("cuda.driver-version.full", "540.4.0"),
        ])
        .unwrap();
        assert_eq!(orin.labels()[names::DRIVER], "540.04.00");
        assert_eq!(orin.to_string(), "Orin (8.7) and driver 540.4.0");
    }

    /// Pending pods name profiles in affinity that cannot be changed, so a release must not rename them.
    #[test]
    fn the_label_is_stable_and_covers_every_fact() {
        let base = profile(&[
            ("gpu.product", "Tesla-T4"),
            ("cuda.driver-version.full", "535.104.05"),
        ])
        .unwrap();
        assert_eq!(base.clone().on("amd64", None).label(), "t4-535-d6b6eb31f0");
        let others = [
            base.clone().on("arm64", None),
            base.clone().on("amd64", Some(RuntimeMode::Cdi)),
            base.clone().on("amd64", Some(RuntimeMode::None)),
        ];
        assert!(
            others
                .iter()
                .all(|other| other.label() != base.clone().on("amd64", None).label())
        );
    }
}
