//! Image names, completed as Docker and the kubelet complete them.

use crate::Error;
use cudafit_scan::Digest;
use std::{fmt, str::FromStr};

pub(crate) const DOCKER_HUB: &str = "docker.io";

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Reference {
    pub(crate) registry: String,
    pub(crate) repository: String,
    tag: Option<String>,
    pub digest: Option<Digest>,
}

impl Reference {
    /// Registry and repository: `docker.io/library/python`.
    pub fn name(&self) -> String {
        format!("{}/{}", self.registry, self.repository)
    }

    /// What to ask the registry for. A digest outranks a tag beside it.
    pub(crate) fn version(&self) -> String {
        self.digest
            .as_ref()
            .map(Digest::to_string)
            .or_else(|| self.tag.clone())
            .unwrap_or_else(|| "latest".to_owned())
    }
}

/// Docker Hub goes by several names.
pub(crate) fn canonical_host(host: &str) -> &str {
    if matches!(
        host,
        "index.docker.io" | "registry-1.docker.io" | "registry.hub.docker.com"
    ) {
        DOCKER_HUB
    } else {
        host
    }
}

/// Whether an image's [`Reference::name`] is `prefix`, or lies below it.
pub fn is_below(name: &str, prefix: &str) -> bool {
    cudafit_facts::path::is_within(name, prefix)
}

impl FromStr for Reference {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let invalid = |reason: String| Error::Reference {
            text: text.chars().take(200).collect(),
            reason,
        };
        if text.len() > 1024 || !text.is_ascii() {
            return Err(invalid("it is too long, or not ASCII".to_owned()));
        }
        // oci-spec does not know IPv6 hosts, so one is set aside while the rest is parsed.
        let ipv6 = text.split_once('/').filter(|(host, _)| {
            host.starts_with('[') && reqwest::Url::parse(&format!("https://{host}")).is_ok()
        });
        let ipv6 = ipv6.filter(|(host, _)| {
            host.chars()
                .all(|c| c.is_ascii_hexdigit() || "[]:.".contains(c))
        });
        let parsed = ipv6.map_or(text.to_owned(), |(_, rest)| format!("localhost/{rest}"));
        let parsed: oci_spec::distribution::Reference = parsed
            .parse()
            .map_err(|error| invalid(format!("{error}")))?;
        let registry =
            canonical_host(ipv6.map_or(parsed.registry(), |(host, _)| host)).to_ascii_lowercase();
        let library = if registry == DOCKER_HUB && !parsed.repository().contains('/') {
            "library/"
        } else {
            ""
        };
        Ok(Self {
            repository: format!("{library}{}", parsed.repository()),
            tag: parsed.tag().map(str::to_owned),
            digest: parsed
                .digest()
                .map(str::parse)
                .transpose()
                .map_err(|error| invalid(format!("{error}")))?,
            registry,
        })
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name())?;
        self.tag.iter().try_for_each(|tag| write!(f, ":{tag}"))?;
        self.digest
            .iter()
            .try_for_each(|digest| write!(f, "@{digest}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_names_are_completed() {
        let digest = Digest::sha256(b"").to_string();
        let cases = [
            ("python", "docker.io/library/python", "latest"),
            (
                "vllm/vllm-openai:v0.11.2",
                "docker.io/vllm/vllm-openai",
                "v0.11.2",
            ),
            ("index.docker.io/python:3", "docker.io/library/python", "3"),
            ("localhost:5000/a/b", "localhost:5000/a/b", "latest"),
            ("[::1]:5000/a:b", "[::1]:5000/a", "b"),
            (
                &format!("nvcr.io/nvidia/pytorch:25.01@{digest}"),
                "nvcr.io/nvidia/pytorch",
                &digest,
            ),
        ];
        for (text, name, version) in cases {
            let reference: Reference = text.parse().unwrap();
            assert_eq!(
                (reference.name().as_str(), reference.version().as_str()),
                (name, version)
            );
        }
    }

    #[test]
    fn a_name_cannot_steer_the_request() {
        for text in [
            "",
            "a.io/../v2/x",
            "a.io/x?y=1",
            "user@a.io/x",
            "https://a.io/x",
            "a.io/x:t#f",
            "a.io/x@sha256:12",
            "A b",
        ] {
            assert!(text.parse::<Reference>().is_err(), "{text}");
        }
    }

    #[test]
    fn prefixes_match_whole_parts() {
        assert!(
            is_below("ghcr.io/team/app", "ghcr.io/team/")
                && is_below("ghcr.io/team/app", "ghcr.io")
        );
        assert!(
            !is_below("ghcr.io/team-b/app", "ghcr.io/team")
                && !is_below("ghcr.io.example/app", "ghcr.io")
        );
    }
}
