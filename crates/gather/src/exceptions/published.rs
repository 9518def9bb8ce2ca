//! An exception as the `Fleet` holds it. Every tenant reads that, so it names no image and no namespace.

use super::{
    pattern::{ImagePattern, Version},
    rule::Rule,
};
use cudafit_cluster::{fleet::PublishedException, placement::Exception};
use cudafit_image::Digest;
use std::{collections::BTreeSet, str::FromStr, sync::Arc};

const NAME: &str = "(name withheld)";
const REASON: &str = "the condition cudafit.dev/Excepted of a pod gives the reason";

/// It can be matched against a name, and does not give the name away.
pub(super) fn fingerprint(name: &str) -> String {
    Digest::sha256(name.as_bytes()).to_string()
}

impl Rule {
    pub(super) fn published(&self) -> PublishedException {
        let Exception {
            ignore,
            uses,
            avoid,
            ..
        } = &*self.exception;
        let (tag, digest) = match &self.image.version {
            Version::Any => (None, None),
            Version::Tag(tag) => (Some(tag.clone()), None),
            Version::Digest(digest) => (None, Some(digest.clone())),
        };
        PublishedException {
            repository: self.image.repository.clone(),
            tag,
            digest,
            namespaces: self.namespaces.iter().cloned().collect(),
            expires: self.expires,
            ignore: ignore.iter().map(ToString::to_string).collect(),
            uses: uses.clone(),
            avoid: avoid.iter().map(ToString::to_string).collect(),
        }
    }

    /// `None` if it has a code that is newer than this release. Without that part it could be wider than was meant.
    pub(super) fn of_published(published: &PublishedException) -> Option<Self> {
        let version = match (&published.digest, &published.tag) {
            (Some(digest), _) => Version::Digest(digest.clone()),
            (None, Some(tag)) => Version::Tag(tag.clone()),
            (None, None) => Version::Any,
        };
        let exception = Exception {
            name: NAME.to_owned(),
            reason: REASON.to_owned(),
            ignore: all_parsed(&published.ignore)?,
            uses: published.uses.clone(),
            avoid: all_parsed(&published.avoid)?,
        };
        Some(Self {
            image: ImagePattern {
                repository: published.repository.clone(),
                version,
            },
            namespaces: published.namespaces.iter().cloned().collect(),
            expires: published.expires,
            exception: Arc::new(exception),
        })
    }
}

fn all_parsed<T: FromStr + Ord>(texts: &[String]) -> Option<BTreeSet<T>> {
    texts.iter().map(|text| text.parse().ok()).collect()
}
