//! Reads a node's profile from the labels of GPU Feature Discovery.

use super::profile::{Profile, gpu, major_minor};
use cudafit_compat::{Capability, tables::gpus};
use std::collections::BTreeMap;

impl Profile {
    /// They may be in their current or their older spelling.
    pub(super) fn from_labels(labels: &BTreeMap<String, String>) -> Option<Self> {
        let labels = DiscoveryLabels(labels);
        let driver = labels
            .version("cuda.driver-version", &["full"])
            .or_else(|| labels.version("cuda.driver-version", &["major", "minor", "revision"]))
            .or_else(|| labels.version("cuda.driver", &["major", "minor", "rev"]))?;
        // Despite its name, this is the driver's CUDA version.
        let cuda = labels
            .version("cuda.runtime-version", &["full"])
            .or_else(|| labels.version("cuda.runtime-version", &["major", "minor"]))
            .or_else(|| labels.version("cuda.runtime", &["major", "minor"]));
        let model = labels.get("gpu.product").map(model_of_product);
        let capability: Capability = match labels.version("gpu.compute", &["major", "minor"]) {
            Some(stated) => stated.parse().ok()?,
            None => gpus::capability_of(model.as_ref()?)?,
        };
        if capability.major == 0 {
            return None;
        }
        let gpu = gpu(capability, model.as_deref(), None);
        Self::new(vec![gpu], &driver, cuda.as_deref().and_then(major_minor))
    }
}

/// A node's labels, asked for without their `nvidia.com/`.
struct DiscoveryLabels<'a>(&'a BTreeMap<String, String>);

impl DiscoveryLabels<'_> {
    fn get(&self, key: &str) -> Option<&str> {
        let value = self.0.get(&format!("nvidia.com/{key}"))?;
        if value.is_empty() { None } else { Some(value) }
    }

    /// Joins the labels `PREFIX.PART` with dots, up to the first that is missing.
    fn version(&self, prefix: &str, parts: &[&str]) -> Option<String> {
        let found: Vec<&str> = parts
            .iter()
            .map_while(|part| self.get(&format!("{prefix}.{part}")))
            .collect();
        if found.is_empty() {
            None
        } else {
            Some(found.join("."))
        }
    }
}

/// Without the endings that say how the GPU is shared.
pub(super) fn model_of_product(product: &str) -> String {
    let unshared = product.trim_end_matches("-SHARED");
    let whole = unshared
        .split_once("-MIG-")
        .map_or(unshared, |(whole, _)| whole);
    whole.replace('-', " ")
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    pub(crate) fn profile(labels: &[(&str, &str)]) -> Option<Profile> {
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
}
