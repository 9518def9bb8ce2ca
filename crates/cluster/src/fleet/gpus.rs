//! Counts of GPU resources, as a node offers them and a pod asks for them.

use crate::names;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use std::collections::BTreeMap;

/// The API server writes 1000 as `1k`, and a manifest may write 1 as `1000m`.
const SUFFIXES: [(&str, f64); 5] = [
    ("m", 0.001),
    ("k", 1e3),
    ("M", 1e6),
    ("Ki", 1024.0),
    ("Mi", 1024.0 * 1024.0),
];

/// Sorted by the resource's name, with no count of zero. Every node has one, and a map would be ten times the size.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct GpuCounts(Vec<(String, u64)>);

impl GpuCounts {
    /// `None` if one of the GPU resources has an amount that cannot be read.
    pub(crate) fn of(resources: &BTreeMap<String, Quantity>) -> Option<Self> {
        let mut counts = Vec::new();
        for (name, quantity) in resources {
            if names::is_gpu_resource(name) {
                counts.push((name.clone(), count_of(quantity)?));
            }
        }
        counts.retain(|(_, count)| *count > 0);
        counts.shrink_to_fit();
        Some(Self(counts))
    }

    pub(crate) fn one_whole_gpu() -> Self {
        Self(vec![(names::WHOLE_GPU.to_owned(), 1)])
    }

    pub(crate) fn covers(&self, wanted: &Self) -> bool {
        wanted
            .0
            .iter()
            .all(|(name, count)| self.get(name) >= *count)
    }

    pub(crate) fn resources(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| name.as_str())
    }

    /// For containers that run together.
    pub(crate) fn plus(&self, other: &Self) -> Self {
        self.combined(other, u64::saturating_add)
    }

    /// For containers that run in turn.
    pub(crate) fn at_least(&self, other: &Self) -> Self {
        self.combined(other, u64::max)
    }

    fn combined(&self, other: &Self, combine: fn(u64, u64) -> u64) -> Self {
        let mut counts = BTreeMap::from_iter(self.0.iter().cloned());
        for (name, count) in &other.0 {
            counts.insert(name.clone(), combine(self.get(name), *count));
        }
        Self(Vec::from_iter(counts))
    }

    fn get(&self, resource: &str) -> u64 {
        match self
            .0
            .binary_search_by(|(name, _)| name.as_str().cmp(resource))
        {
            Ok(at) => self.0[at].1,
            Err(_) => 0,
        }
    }
}

fn count_of(Quantity(text): &Quantity) -> Option<u64> {
    let mut digits = text.as_str();
    let mut factor = 1.0;
    for (suffix, its_factor) in SUFFIXES {
        if let Some(rest) = text.strip_suffix(suffix) {
            digits = rest;
            factor = its_factor;
        }
    }
    let count = digits.parse::<f64>().ok()? * factor;
    if count >= 0.0 {
        Some(count.round() as u64)
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_is_read_in_each_of_its_spellings() {
        for (text, expected) in [
            ("8", Some(8)),
            ("1k", Some(1000)),
            ("2000m", Some(2)),
            ("1Ki", Some(1024)),
            ("1e2", Some(100)),
            ("-1", None),
            ("NaN", None),
            ("{{ gpus }}", None),
        ] {
            assert_eq!(count_of(&Quantity(text.to_owned())), expected, "{text}");
        }
    }
}
