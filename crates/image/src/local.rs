//! Images on disk: OCI layouts, their tar files, and both forms of `docker save` output.

use crate::{
    Error, Reference,
    manifest::{self, Blob, Document, Documents, Image, MAX_DOCUMENT, MAX_LISTED},
    settings::Settings,
};
use cudafit_facts::path;
use cudafit_scan::{Archive, Digest};
use cudafit_text as text;
use oci_spec::image::{Descriptor, ImageIndex};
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
    /// The layers that Docker's list names, which the old `docker save` keeps outside `blobs/`.
    saved_layers: HashMap<Digest, SavedLayer>,
}

#[derive(Debug)]
struct SavedLayer {
    name: String,
    /// The only digest known for it is that of its unpacked form.
    must_unpack: bool,
}

const DOCKER_LIST: &str = "manifest.json";
const OCI_INDEX: &str = "index.json";

/// An entry of Docker's `manifest.json`.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct SavedImage {
    config: String,
    repo_tags: Option<Vec<String>>,
    layers: Vec<String>,
}

impl Local {
    pub(crate) fn layout(dir: &Path) -> Self {
        Self {
            place: dir.to_owned(),
            archive: None,
            saved_layers: HashMap::new(),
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
            .take(MAX_DOCUMENT + 1)
            .read_to_end(&mut bytes)
            .map_err(Error::file(self.place.join(name)))?;
        if bytes.len() as u64 > MAX_DOCUMENT {
            return Err(Error::Scan(cudafit_scan::Error::Limit {
                what: "bytes in a manifest or configuration",
                limit: MAX_DOCUMENT,
            }));
        }
        Ok(bytes)
    }

    pub(crate) fn open_layer(&self, digest: &Digest) -> Result<Box<dyn Read + Send>, Error> {
        let Some(layer) = self.saved_layers.get(digest) else {
            return self.open(&blob_name(digest));
        };
        let stored = self.open(&layer.name)?;
        if !layer.must_unpack {
            return Ok(stored);
        }
        cudafit_scan::decompress(BufReader::new(stored))
            .map_err(Error::file(self.place.join(&layer.name)))
    }

    /// `None` unless this is an archive with such a member.
    fn member_size(&self, name: &str) -> Option<u64> {
        self.archive.as_ref()?.size_of(name)
    }

    pub(crate) async fn image(
        &mut self,
        tag: Option<&str>,
        architecture: Option<&str>,
    ) -> Result<Image, Error> {
        // Docker's own list names only what was saved. Its index may name platforms that were never pulled.
        let has_docker_list = self.member_size(DOCKER_LIST).is_some();
        let needs_index = architecture.is_some() && self.member_size(OCI_INDEX).is_some();
        if !has_docker_list || needs_index {
            return self.indexed_image(tag, architecture).await;
        }
        let image = self.saved_image(tag)?;
        if let Some(wanted) = architecture
            && wanted != image.settings.architecture
        {
            return Err(Error::Platform {
                wanted: wanted.to_owned(),
                found: image.settings.architecture,
            });
        }
        Ok(image)
    }

    async fn indexed_image(
        &self,
        tag: Option<&str>,
        architecture: Option<&str>,
    ) -> Result<Image, Error> {
        let Document::Index(mut index) = Document::parse(&self.read(OCI_INDEX)?)? else {
            return Err(Error::malformed(OCI_INDEX, "it lists no manifests"));
        };
        index.set_manifests(entries_tagged(&index, tag)?);
        let bytes =
            serde_json::to_vec(&index).map_err(|error| Error::malformed(OCI_INDEX, error))?;
        let platforms = manifest::platforms(self, &Digest::sha256(&bytes), bytes).await?;
        manifest::image(self, manifest::choose(&platforms, architecture)?).await
    }

    fn saved_image(&mut self, tag: Option<&str>) -> Result<Image, Error> {
        let list = self.read(DOCKER_LIST)?;
        manifest::check_items(&list)?;
        let images: Vec<SavedImage> =
            serde_json::from_slice(&list).map_err(|error| Error::malformed(DOCKER_LIST, error))?;
        let names: Vec<Vec<String>> = images
            .iter()
            .map(|image| image.repo_tags.clone().unwrap_or_default())
            .collect();
        let saved = &images[select(&names, tag)?];
        let mut config = self.read(&saved.config)?;
        if let Some(digest) = digest_in(&saved.config) {
            config = manifest::verified(&digest, config)?;
        }
        let settings = Settings::parse(&config)?;
        if settings.diff_ids.len() != saved.layers.len() {
            let reason = "it lists other layers than the image's configuration";
            return Err(Error::malformed(DOCKER_LIST, reason));
        }
        let layers = std::iter::zip(&saved.layers, &settings.diff_ids)
            .map(|(name, diff_id)| self.add_saved_layer(name, diff_id))
            .collect();
        Ok(Image {
            digest: None,
            layers,
            settings,
        })
    }

    fn add_saved_layer(&mut self, name: &str, diff_id: &Digest) -> Blob {
        let stored_digest = digest_in(name);
        let layer = SavedLayer {
            name: name.to_owned(),
            must_unpack: stored_digest.is_none(),
        };
        let digest = stored_digest.unwrap_or_else(|| diff_id.clone());
        self.saved_layers.insert(digest.clone(), layer);
        Blob {
            digest,
            size: self.member_size(name).unwrap_or(0),
        }
    }
}

/// The entries of one image. Those that differ only by platform have the same names.
fn entries_tagged(index: &ImageIndex, tag: Option<&str>) -> Result<Vec<Descriptor>, Error> {
    let mut images: Vec<Vec<String>> = index.manifests().iter().map(names_of).collect();
    images.sort();
    images.dedup();
    if images.len() > 1 {
        images.retain(|names| !names.is_empty());
    }
    let chosen = &images[select(&images, tag)?];
    let mut entries = index.manifests().clone();
    entries.retain(|entry| names_of(entry) == *chosen);
    Ok(entries)
}

fn names_of(entry: &Descriptor) -> Vec<String> {
    const KEYS: [&str; 2] = [
        "org.opencontainers.image.ref.name",
        "io.containerd.image.name",
    ];
    KEYS.iter()
        .filter_map(|key| entry.annotations().as_ref()?.get(*key).cloned())
        .collect()
}

fn blob_name(digest: &Digest) -> String {
    format!("blobs/{}/{}", digest.algorithm_name(), digest.hex())
}

/// From `blobs/sha256/HEX`, `HEX.tar.gz`, `HEX.json` or `sha256:HEX`.
fn digest_in(name: &str) -> Option<Digest> {
    let file_name = path::name(name).trim_start_matches("sha256:");
    let hex = file_name.split('.').next()?;
    format!("sha256:{hex}").parse().ok()
}

/// `tag` may be the whole name, its last part, or another way to write the same reference.
fn is_tagged(name: &str, tag: &str) -> bool {
    if name == tag || name.ends_with(&format!(":{tag}")) {
        return true;
    }
    match (name.parse::<Reference>(), tag.parse::<Reference>()) {
        (Ok(name), Ok(tag)) => name == tag,
        _ => false,
    }
}

/// The image that has `tag` among its names, or the only one.
fn select(images: &[Vec<String>], tag: Option<&str>) -> Result<usize, Error> {
    let mut matching = Vec::from_iter(0..images.len());
    if let Some(tag) = tag {
        matching.retain(|&at| images[at].iter().any(|name| is_tagged(name, tag)));
    }
    let tags = text::list(
        images
            .iter()
            .filter_map(|names| names.first())
            .take(MAX_LISTED),
    );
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
