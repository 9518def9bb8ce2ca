//! Everything about a node that a verdict depends on, and the three places where it can be read.

use crate::{crd::GpuNodeSpec, names};
use cudafit_compat::{Capability, CudaVersion, Gpu, Node, RuntimeMode, tables::releases};
use cudafit_text as text;
use k8s_openapi::api::{core::v1 as core, resource::v1::ResourceSlice};
use kube::ResourceExt;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum FactSource {
    Probe,
    FeatureDiscovery,
    ResourceSlice,
    /// A pool in the operator's configuration.
    Declared,
}

/// Two nodes with the same profile always get the same verdict.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Profile {
    pub architecture: String,
    #[serde(flatten)]
    pub node: Node,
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

fn gpu(capability: Capability, model: Option<&str>, brand: Option<&str>) -> Gpu {
    let tidy = |name: &str| text::shorten(&text::printable(name), 80).into_owned();
    let mut gpu = Gpu::from(capability);
    gpu.model = model.filter(|model| !model.is_empty()).map(tidy);
    gpu.brand = brand.map(|brand| tidy(&brand.to_ascii_lowercase()));
    gpu
}

/// From `9.0.0`.
fn major_minor<T: std::str::FromStr>(version: &str) -> Option<T> {
    version
        .split('.')
        .take(2)
        .collect::<Vec<_>>()
        .join(".")
        .parse()
        .ok()
}

impl Profile {
    fn new(mut gpus: Vec<Gpu>, driver: &str, cuda: Option<CudaVersion>) -> Option<Self> {
        gpus.sort();
        gpus.dedup();
        let mut node = Node::new(gpus.first()?.clone(), driver.parse().ok()?);
        (node.gpus, node.cuda) = (gpus, cuda);
        Some(Self {
            architecture: String::new(),
            node,
        })
    }

    /// Adds what comes from the Node object and from configuration.
    pub fn on(mut self, architecture: &str, runtime: Option<RuntimeMode>) -> Self {
        architecture.clone_into(&mut self.architecture);
        self.node.runtime = runtime;
        self
    }

    pub fn from_probe(spec: &GpuNodeSpec) -> Option<Self> {
        let gpus = spec.gpus.iter().map(|info| {
            Some(gpu(
                info.compute_capability.parse().ok()?,
                Some(&info.model),
                info.brand.as_deref(),
            ))
        });
        let mut profile = Self::new(
            gpus.collect::<Option<_>>()?,
            spec.driver.as_ref()?,
            spec.cuda.as_deref().and_then(major_minor),
        )?;
        profile.node.ptx = spec.ptx.as_deref().and_then(major_minor);
        Some(profile)
    }

    /// Reads GPU Feature Discovery's labels, in their current or their older spelling.
    pub fn from_labels(labels: &BTreeMap<String, String>) -> Option<Self> {
        let get = |key: &str| {
            labels
                .get(&format!("nvidia.com/{key}"))
                .map(String::as_str)
                .filter(|value| !value.is_empty())
        };
        let joined = |prefix: &str, parts: &[&str]| {
            let parts: Vec<&str> = parts
                .iter()
                .map_while(|part| get(&format!("{prefix}.{part}")))
                .collect();
            (!parts.is_empty()).then(|| parts.join("."))
        };
        let driver = joined("cuda.driver-version", &["full"])
            .or_else(|| joined("cuda.driver-version", &["major", "minor", "revision"]))
            .or_else(|| joined("cuda.driver", &["major", "minor", "rev"]))?;
        // Despite its name, this is the driver's CUDA version.
        let cuda = joined("cuda.runtime-version", &["full"])
            .or_else(|| joined("cuda.runtime-version", &["major", "minor"]))
            .or_else(|| joined("cuda.runtime", &["major", "minor"]));
        let model = get("gpu.product").map(|product| {
            product
                .trim_end_matches("-SHARED")
                .split("-MIG-")
                .next()
                .unwrap_or(product)
                .replace('-', " ")
        });
        let capability = match joined("gpu.compute", &["major", "minor"]) {
            Some(stated) => stated
                .parse()
                .ok()
                .filter(|capability: &Capability| capability.major > 0)?,
            None => cudafit_compat::tables::gpus::capability_of(model.as_ref()?)?,
        };
        Self::new(
            vec![gpu(capability, model.as_deref(), None)],
            &driver,
            cuda.as_deref().and_then(major_minor),
        )
    }

    /// Reads what NVIDIA's DRA driver publishes.
    pub fn from_slice(slice: &ResourceSlice) -> Option<Self> {
        let devices = slice
            .spec
            .devices
            .iter()
            .flatten()
            .filter_map(|device| device.attributes.as_ref());
        let mut found = devices.filter_map(|attributes| {
            let get = |name: &str| {
                attributes
                    .get(name)
                    .and_then(|value| value.version.as_deref().or(value.string.as_deref()))
            };
            let gpu = gpu(
                major_minor(get("cudaComputeCapability")?)?,
                get("productName"),
                get("brand"),
            );
            Self::new(
                vec![gpu],
                get("driverVersion")?,
                get("cudaDriverVersion").and_then(major_minor),
            )
        });
        let first = found.next()?;
        Some(found.fold(first, |all, next| all.with_gpus_of(&next)))
    }

    pub fn with_gpus_of(mut self, other: &Self) -> Self {
        self.node.gpus.extend_from_slice(&other.node.gpus);
        self.node.gpus.sort();
        self.node.gpus.dedup();
        self
    }

    /// What the operator last wrote on a node.
    pub fn recorded_on(node: &core::Node) -> Option<(Self, FactSource)> {
        let recorded: Recorded =
            serde_json::from_str(node.annotations().get(names::FACTS)?).ok()?;
        (!recorded.profile.node.gpus.is_empty()).then_some((recorded.profile, recorded.source))
    }

    pub fn annotation(&self, source: FactSource) -> String {
        serde_json::to_string(&Recorded {
            schema_version: 1,
            source,
            profile: self.clone(),
        })
        .unwrap_or_default()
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
        let words = words
            .filter(|word| {
                !matches!(*word, "" | "nvidia" | "tesla" | "geforce") && word.len() <= 12
            })
            .take(3);
        let hash = xxhash_rust::xxh3::xxh3_64(&serde_json::to_vec(self).unwrap_or_default());
        format!(
            "{}{}-{:010x}",
            words.map(|word| format!("{word}-")).collect::<String>(),
            self.node.driver.branch(),
            hash >> 24
        )
    }

    /// All of a node's labels but its health.
    pub fn labels(&self) -> BTreeMap<&'static str, String> {
        let mut capabilities = self.node.gpus.iter().map(|gpu| gpu.capability);
        let first = capabilities.next();
        let capability = first
            .filter(|first| capabilities.all(|other| other == *first))
            .map_or("mixed".to_owned(), |only| only.to_string());
        let listed = releases::around(self.node.driver.branch())
            .0
            .filter(|release| release.driver.branch() == self.node.driver.branch());
        let cuda = self
            .node
            .cuda
            .or(listed.map(|release| release.cuda))
            .map(|cuda| (names::CUDA, cuda.to_string()));
        let always = [
            (names::COMPUTE_CAPABILITY, capability),
            (names::DRIVER, self.node.driver.to_string()),
            (names::PROFILE, self.label()),
        ];
        always.into_iter().chain(cuda).collect()
    }
}

/// "Tesla T4 (7.5) and driver 535.104.05"
impl std::fmt::Display for Profile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let gpus: Vec<String> = self.node.gpus.iter().map(Gpu::to_string).collect();
        write!(
            f,
            "{} and driver {}",
            text::printable(&gpus.join(", ")),
            self.node.driver
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn profile(labels: &[(&str, &str)]) -> Option<Profile> {
        Profile::from_labels(
            &labels
                .iter()
                .map(|(key, value)| (format!("nvidia.com/{key}"), (*value).to_owned()))
                .collect(),
        )
    }

    #[test]
    fn both_spellings_of_the_labels_give_one_profile() {
        let gpu = [("gpu.compute.major", "8"), ("gpu.compute.minor", "0")];
        let new = [
            ("gpu.product", "A100-SXM4-40GB"),
            ("cuda.driver-version.full", "570.26"),
            ("cuda.runtime-version.full", "12.8"),
        ];
        let old = [
            ("gpu.product", "A100-SXM4-40GB-MIG-1g.5gb-SHARED"),
            ("cuda.driver.major", "570"),
            ("cuda.driver.minor", "26"),
            ("cuda.driver.rev", ""),
            ("cuda.runtime.major", "12"),
            ("cuda.runtime.minor", "8"),
        ];
        let (new, old) = (
            profile(&[&gpu[..], &new].concat()).unwrap(),
            profile(&[&gpu[..], &old].concat()).unwrap(),
        );
        assert_eq!(new, old);
        assert_eq!(new.to_string(), "A100 SXM4 40GB (8.0) and driver 570.26");
    }

    #[test]
    fn a_value_that_cannot_be_parsed_means_not_probed() {
        assert_eq!(
            profile(&[
                ("gpu.compute.major", "x"),
                ("gpu.compute.minor", "0"),
                ("cuda.driver.major", "535")
            ]),
            None
        );
        assert_eq!(
            profile(&[("gpu.product", "Tesla-T4"), ("cuda.driver.major", "7364")])
                .map(|p| p.node.cuda),
            Some(None)
        );
        assert_eq!(
            profile(&[
                ("gpu.product", "Tesla-T4"),
                ("cuda.driver.major", "unknown")
            ]),
            None
        );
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
        ];
        assert!(
            others
                .iter()
                .all(|other| other.label() != base.clone().on("amd64", None).label())
        );
    }
}
