//! The images that an exception is for.

use super::published::fingerprint;
use cudafit_image::Reference;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct ImagePattern {
    /// The fingerprint of its name with its registry, as the kubelet would complete it.
    pub(super) repository: String,
    pub(super) version: Version,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Version {
    Any,
    /// It may have wildcards.
    Tag(String),
    Digest(String),
}

impl ImagePattern {
    /// The error is a sentence for its author.
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let (named, _) = text.split_once('@').unwrap_or((text, ""));
        // A colon before a slash belongs to the registry's port.
        let (repository, tag) = match named.rsplit_once(':') {
            Some((repository, tag)) if !tag.contains('/') => (repository, Some(tag)),
            _ => (named, None),
        };
        if repository.contains('*') {
            return Err("only the tag may have a wildcard".to_owned());
        }
        let example: Reference = text
            .replace('*', "x")
            .parse()
            .map_err(|_| "it is no repository with an optional tag or digest")?;
        let version = match (&example.digest, tag) {
            (Some(digest), _) => Version::Digest(digest.to_string()),
            (None, Some(tag)) => Version::Tag(tag.to_owned()),
            (None, None) => Version::Any,
        };
        Ok(Self {
            repository: fingerprint(&example.name()),
            version,
        })
    }

    /// For an image in its repository. `digests` are all that it is known to go by.
    pub(super) fn matches(&self, image: &Reference, digests: &[String]) -> bool {
        match &self.version {
            Version::Any => true,
            Version::Tag(glob) => image.has_tag_like(glob),
            Version::Digest(digest) => digests.contains(digest),
        }
    }
}
