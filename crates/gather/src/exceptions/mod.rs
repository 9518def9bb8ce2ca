//! The `ImageException`s that are in force, and those of them that apply to one image.

mod pattern;
mod published;
mod rule;

pub use rule::ExceptionRecord;

use cudafit_cluster::{fleet::PublishedException, placement::Exception};
use cudafit_image::Reference;
use k8s_openapi::jiff::Timestamp;
use published::fingerprint;
use rule::Rule;
use std::{collections::BTreeMap, sync::Arc};

/// By the fingerprint of their repository.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Exceptions(BTreeMap<String, Vec<Arc<Rule>>>);

impl Exceptions {
    pub fn active<'a>(
        records: impl IntoIterator<Item = &'a ExceptionRecord>,
        now: Timestamp,
    ) -> Self {
        let rules = records.into_iter().filter_map(|it| it.active_rule(now));
        Self::of(rules.cloned())
    }

    /// Those that the `Fleet` tells of. One that this release cannot read is left out.
    pub fn of_published(published: &[PublishedException], now: Timestamp) -> Self {
        let rules = published.iter().filter_map(Rule::of_published);
        Self::of(rules.filter(|it| !it.has_expired(now)).map(Arc::new))
    }

    fn of(rules: impl Iterator<Item = Arc<Rule>>) -> Self {
        let mut by_repository: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for rule in rules {
            let alike = by_repository.entry(rule.image.repository.clone());
            alike.or_default().push(rule);
        }
        Self(by_repository)
    }

    pub fn published(&self) -> Vec<PublishedException> {
        self.0.values().flatten().map(|it| it.published()).collect()
    }

    pub fn count(&self) -> usize {
        self.0.values().map(Vec::len).sum()
    }

    /// `name` is as a pod has it, and `digests` are all that the image is known to go by.
    pub fn of_image(
        &self,
        namespace: Option<&str>,
        name: &str,
        digests: &[String],
    ) -> Vec<Arc<Exception>> {
        // Most clusters have none, and this is on the path of every admission.
        if self.0.is_empty() {
            return Vec::new();
        }
        let Ok(image) = name.parse::<Reference>() else {
            return Vec::new();
        };
        let rules = self
            .0
            .get(&fingerprint(&image.name()))
            .into_iter()
            .flatten();
        let matching =
            rules.filter(|it| it.holds_in(namespace) && it.image.matches(&image, digests));
        matching.map(|rule| rule.exception.clone()).collect()
    }
}

#[cfg(test)]
mod tests;
