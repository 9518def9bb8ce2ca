//! `--image`: what is judged in place of an image that the manifests name, and that may not be pushed yet.

use anyhow::bail;
use cudafit_image::{Reference, Source};

#[derive(Clone)]
pub(crate) struct StandIn {
    /// As the manifests have it, or without its tag.
    name: String,
    source: String,
}

impl std::str::FromStr for StandIn {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, source) = match text.split_once('=') {
            Some((name, source)) if !name.is_empty() && !source.is_empty() => (name, source),
            _ => return Err("expected NAME=SOURCE".to_owned()),
        };
        source
            .parse::<Source>()
            .map_err(|error| error.to_string())?;
        Ok(Self {
            name: name.to_owned(),
            source: source.to_owned(),
        })
    }
}

impl StandIn {
    /// A name may be a placeholder that is no reference at all.
    fn is_exactly(&self, image: &str) -> bool {
        match (self.name.parse::<Reference>(), image.parse::<Reference>()) {
            (Ok(own), Ok(other)) => own.to_string() == other.to_string(),
            _ => self.name == image,
        }
    }

    fn has_name_of(&self, other: &Self) -> bool {
        self.is_exactly(&other.name) && self.is_for_every_tag() == other.is_for_every_tag()
    }

    fn is_for_every_tag(&self) -> bool {
        repository_of(&self.name) == self.name
    }

    fn is_repository_of(&self, image: &str) -> bool {
        self.is_for_every_tag() && self.is_exactly(repository_of(image))
    }
}

/// Without its tag and digest, either of which may be a placeholder.
fn repository_of(image: &str) -> &str {
    let last_part = image.rfind('/').unwrap_or(0);
    match image[last_part..].find([':', '@']) {
        Some(at) => &image[..last_part + at],
        None => image,
    }
}

#[derive(Clone, Default)]
pub(crate) struct StandIns(Vec<StandIn>);

impl StandIns {
    pub(crate) fn new(all: Vec<StandIn>) -> anyhow::Result<Self> {
        for (at, stand_in) in all.iter().enumerate() {
            if all[..at].iter().any(|it| it.has_name_of(stand_in)) {
                bail!("--image: {} is given twice", stand_in.name);
            }
        }
        Ok(Self(all))
    }

    /// One for that very tag outranks one for the repository.
    pub(crate) fn source_for(&self, image: &str) -> Option<&str> {
        let exact = self.0.iter().find(|it| it.is_exactly(image));
        let found = exact.or_else(|| self.0.iter().find(|it| it.is_repository_of(image)));
        found.map(|it| it.source.as_str())
    }

    /// A mistyped name would have the old image judged, and pass for the new one.
    pub(crate) fn check_all_used(&self, images: &[&str]) -> anyhow::Result<()> {
        for stand_in in &self.0 {
            if !images
                .iter()
                .any(|it| stand_in.is_exactly(it) || stand_in.is_repository_of(it))
            {
                bail!(
                    "--image: no GPU container in the manifests has the image {}",
                    stand_in.name
                );
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stands_for_itself_and_without_a_tag_for_its_whole_repository() {
        let given = [
            "a.io:5000/app=oci:any",
            "a.io:5000/app:v2=oci:two",
            "torch=oci:hub",
            "${IMAGE}=oci:text",
        ];
        let stand_ins = StandIns(given.map(|it| it.parse().unwrap()).into());
        for (image, expected) in [
            ("a.io:5000/app", Some("oci:any")),
            ("a.io:5000/app:v1", Some("oci:any")),
            ("a.io:5000/app:${TAG}", Some("oci:any")),
            ("a.io:5000/app:v2", Some("oci:two")),
            ("a.io:5000/app-new:v2", None),
            ("docker.io/library/torch:2", Some("oci:hub")),
            ("${IMAGE}", Some("oci:text")),
        ] {
            assert_eq!(stand_ins.source_for(image), expected, "{image}");
        }
    }
}
