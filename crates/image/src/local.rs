//! Images on disk: OCI layouts, their tar files, and both forms of `docker save` output.

use crate::{
    Error, Reference,
    manifest::{self, Blob, Document, Documents, Image, MAX_DOCUMENT, Settings},
};
use cudafit_facts::path;
use cudafit_scan::{Archive, Digest};
use cudafit_text as text;
use serde::Deserialize;
use std::{
    collections::HashMap,
    fs::File,
    io::{self, BufReader, Read},
    path::{Path, PathBuf},
};

#[derive(Debug)]
pub(crate) struct Local {
    place: PathBuf,
    archive: Option<Archive>,
    /// The layers that the old `docker save` keeps outside `blobs/`, and whether the digest is that of their unpacked form.
    elsewhere: HashMap<Digest, (String, bool)>,
}

/// An entry of Docker's `manifest.json`.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Saved {
    config: String,
    repo_tags: Option<Vec<String>>,
    layers: Vec<String>,
}

impl Local {
    pub(crate) fn layout(dir: &Path) -> Self {
        Self {
            place: dir.to_owned(),
            archive: None,
            elsewhere: HashMap::new(),
        }
    }

    pub(crate) fn archive(file: &Path) -> Result<Self, Error> {
        Ok(Self {
            archive: Some(Archive::open(file)?),
            ..Self::layout(file)
        })
    }

    fn open(&self, name: &str) -> Result<Box<dyn Read + Send>, Error> {
        let file = self.place.join(name);
        let opened = match &self.archive {
            Some(archive) => archive.read(name),
            // Opening a pipe would wait for a writer.
            None if file.exists() && !file.is_file() => {
                Err(io::Error::other("it is not a regular file"))
            }
            None => File::open(&file).map(|file| Box::new(file) as _),
        };
        opened.map_err(Error::file(file))
    }

    fn read(&self, name: &str) -> Result<Vec<u8>, Error> {
        let mut bytes = Vec::new();
        self.open(name)?
            .take(MAX_DOCUMENT)
            .read_to_end(&mut bytes)
            .map_err(Error::file(self.place.join(name)))?;
        Ok(bytes)
    }

    pub(crate) fn open_layer(&self, digest: &Digest) -> Result<Box<dyn Read + Send>, Error> {
        match self.elsewhere.get(digest) {
            Some((name, true)) => cudafit_scan::decompress(BufReader::new(self.open(name)?))
                .map_err(Error::file(self.place.join(name))),
            Some((name, false)) => self.open(name),
            None => self.open(&blob_name(digest)),
        }
    }

    pub(crate) async fn image(
        &mut self,
        tag: Option<&str>,
        architecture: Option<&str>,
    ) -> Result<Image, Error> {
        let has = |name| {
            self.archive
                .as_ref()
                .is_some_and(|archive| archive.size_of(name).is_some())
        };
        // Docker's own list names only what was saved. Its index may name platforms that were never pulled.
        if has("manifest.json") && (architecture.is_none() || !has("index.json")) {
            let image = self.saved_image(tag)?;
            let found = image.settings.architecture.clone();
            return match architecture.filter(|wanted| *wanted != found) {
                Some(wanted) => Err(Error::Platform {
                    wanted: wanted.to_owned(),
                    found,
                }),
                None => Ok(image),
            };
        }
        let bytes = self.read("index.json")?;
        let Document::Index(mut index) = Document::parse(&bytes)? else {
            return Err(Error::malformed("index.json", "it lists no manifests"));
        };
        let names = |entry: &oci_spec::image::Descriptor| -> Vec<String> {
            let keys = [
                "org.opencontainers.image.ref.name",
                "io.containerd.image.name",
            ];
            keys.iter()
                .filter_map(|key| entry.annotations().as_ref()?.get(*key).cloned())
                .collect()
        };
        // Entries that differ only by platform are one image.
        let mut images: Vec<Vec<String>> = index.manifests().iter().map(names).collect();
        images.sort();
        images.dedup();
        if images.len() > 1 {
            images.retain(|names| !names.is_empty());
        }
        let chosen = &images[select(&images, tag)?];
        index.set_manifests(
            index
                .manifests()
                .iter()
                .filter(|entry| names(entry) == *chosen)
                .cloned()
                .collect(),
        );
        let bytes =
            serde_json::to_vec(&index).map_err(|error| Error::malformed("index.json", error))?;
        let platforms = manifest::platforms(self, &Digest::sha256(&bytes), &bytes).await?;
        manifest::image(self, manifest::choose(&platforms, architecture)?).await
    }

    fn saved_image(&mut self, tag: Option<&str>) -> Result<Image, Error> {
        let malformed = |reason: &dyn std::fmt::Display| Error::malformed("manifest.json", reason);
        let images: Vec<Saved> = serde_json::from_slice(&self.read("manifest.json")?)
            .map_err(|error| malformed(&error))?;
        let names: Vec<Vec<String>> = images
            .iter()
            .map(|image| image.repo_tags.clone().unwrap_or_default())
            .collect();
        let saved = &images[select(&names, tag)?];
        let config = self.read(&saved.config)?;
        let config = match digest_in(&saved.config) {
            Some(digest) => manifest::verified(&digest, config)?,
            None => config,
        };
        let settings = Settings::parse(&config)?;
        if settings.diff_ids.len() != saved.layers.len() {
            return Err(malformed(
                &"it lists other layers than the image's configuration",
            ));
        }
        let layers = saved
            .layers
            .iter()
            .zip(&settings.diff_ids)
            .map(|(name, unpacked)| {
                let stored = digest_in(name);
                let digest = stored.clone().unwrap_or_else(|| unpacked.clone());
                self.elsewhere
                    .insert(digest.clone(), (name.clone(), stored.is_none()));
                Blob {
                    digest,
                    size: self
                        .archive
                        .as_ref()
                        .and_then(|archive| archive.size_of(name))
                        .unwrap_or(0),
                }
            });
        Ok(Image {
            digest: None,
            layers: layers.collect(),
            settings,
        })
    }
}

fn blob_name(digest: &Digest) -> String {
    format!("blobs/{}/{}", digest.algorithm_name(), digest.hex())
}

/// From `blobs/sha256/HEX`, `HEX.tar.gz`, `HEX.json` or `sha256:HEX`.
fn digest_in(name: &str) -> Option<Digest> {
    format!(
        "sha256:{}",
        path::name(name)
            .trim_start_matches("sha256:")
            .split('.')
            .next()?
    )
    .parse()
    .ok()
}

/// The image that has `tag` among its names, or the only one.
fn select(images: &[Vec<String>], tag: Option<&str>) -> Result<usize, Error> {
    let complete = |name: &str| name.parse::<Reference>().ok();
    let is_named = |name: &String, tag: &str| {
        name == tag
            || name.ends_with(&format!(":{tag}"))
            || complete(name).is_some_and(|name| Some(name) == complete(tag))
    };
    let matching: Vec<usize> = (0..images.len())
        .filter(|&at| tag.is_none_or(|tag| images[at].iter().any(|name| is_named(name, tag))))
        .collect();
    let tags = text::list(images.iter().filter_map(|names| names.first()).take(20));
    match (&matching[..], tag) {
        ([only], _) => Ok(*only),
        ([], None) => Err(Error::Source("it holds no image".to_owned())),
        ([], Some(tag)) => Err(Error::Source(format!(
            "it has no image tagged {tag}; its tags are: {tags}"
        ))),
        _ => Err(Error::Source(format!(
            "it holds several images; add one of these after a colon: {tags}"
        ))),
    }
}

impl Documents for Local {
    async fn manifest(&self, digest: &Digest) -> Result<Vec<u8>, Error> {
        self.blob(digest).await
    }

    async fn blob(&self, digest: &Digest) -> Result<Vec<u8>, Error> {
        self.read(&blob_name(digest))
    }
}
