//! Manifests, indexes and image configurations, in their Docker and OCI forms.

use crate::Error;
use cudafit_facts::Config;
use cudafit_scan::Digest;
use oci_spec::image::{Descriptor, ImageIndex, ImageManifest, Os};
use serde::Deserialize;
use std::collections::BTreeMap;

pub(crate) const OCI_MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
pub(crate) const OCI_INDEX: &str = "application/vnd.oci.image.index.v1+json";
pub(crate) const ACCEPT: &str = "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, application/vnd.docker.distribution.manifest.v2+json";

/// A manifest, an index or a configuration. Registries refuse manifests over 4 MiB.
pub(crate) const MAX_DOCUMENT: u64 = 8 << 20;

/// Runtimes cannot mount more than about 500.
pub(crate) const MAX_LAYERS: usize = 1024;

/// Indexes read for one image.
const MAX_INDEXES: usize = 8;

#[derive(Debug, Clone)]
pub(crate) struct Blob {
    pub(crate) digest: Digest,
    pub(crate) size: u64,
}

/// One platform's image.
#[derive(Debug)]
pub(crate) struct Image {
    /// `None` in archives that keep no manifest.
    pub(crate) digest: Option<Digest>,
    pub(crate) settings: Settings,
    pub(crate) layers: Vec<Blob>,
}

/// The manifest for each Linux architecture.
pub(crate) type Platforms = BTreeMap<String, Digest>;

/// Where manifests and configurations come from.
pub(crate) trait Documents {
    fn manifest(&self, digest: &Digest) -> impl Future<Output = Result<Vec<u8>, Error>> + Send;
    fn blob(&self, digest: &Digest) -> impl Future<Output = Result<Vec<u8>, Error>> + Send;
}

pub(crate) fn verified(digest: &Digest, bytes: Vec<u8>) -> Result<Vec<u8>, Error> {
    if digest.matches(&bytes) {
        Ok(bytes)
    } else {
        Err(Error::DigestMismatch(digest.clone()))
    }
}

pub(crate) fn digest_of(descriptor: &Descriptor) -> Result<Digest, Error> {
    descriptor
        .digest()
        .as_ref()
        .parse()
        .map_err(|error| Error::malformed("the manifest", error))
}

pub(crate) enum Document {
    Index(Box<ImageIndex>),
    Manifest(Box<ImageManifest>),
}

impl Document {
    pub(crate) fn parse(bytes: &[u8]) -> Result<Self, Error> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Shape {
            schema_version: u32,
            manifests: Option<serde::de::IgnoredAny>,
        }
        let malformed = |error| Error::malformed("the manifest", error);
        match serde_json::from_slice(bytes).map_err(malformed)? {
            Shape {
                schema_version: 1, ..
            } => Err(Error::malformed(
                "the manifest",
                "Docker's schema 1 is obsolete; push the image again",
            )),
            Shape {
                manifests: Some(_), ..
            } => serde_json::from_slice(bytes)
                .map(Self::Index)
                .map_err(malformed),
            Shape { .. } => serde_json::from_slice(bytes)
                .map(Self::Manifest)
                .map_err(malformed),
        }
    }
}

/// Lists what `top` offers. Attestations and other systems' images are left out.
pub(crate) async fn platforms(
    store: &impl Documents,
    top: &Digest,
    bytes: &[u8],
) -> Result<Platforms, Error> {
    let mut platforms = Platforms::new();
    let mut pending = vec![(top.clone(), Document::parse(bytes)?)];
    let mut fetched = 0;
    while let Some((digest, document)) = pending.pop() {
        match document {
            Document::Manifest(manifest) => {
                platforms
                    .entry(settings(store, &manifest).await?.architecture)
                    .or_insert(digest);
            }
            Document::Index(index) => {
                for entry in index.manifests().iter().filter(|entry| {
                    entry
                        .artifact_type()
                        .as_ref()
                        .is_none_or(|kind| is_image_config(kind.as_ref()))
                }) {
                    let digest = digest_of(entry)?;
                    match entry.platform() {
                        Some(platform) if *platform.os() == Os::Linux => {
                            platforms
                                .entry(platform.architecture().to_string())
                                .or_insert(digest);
                        }
                        None if fetched < MAX_INDEXES => {
                            fetched += 1;
                            let nested = Document::parse(&verified(
                                &digest,
                                store.manifest(&digest).await?,
                            )?)?;
                            pending.insert(0, (digest, nested));
                        }
                        _ => {}
                    }
                }
            }
        }
    }
    Ok(platforms)
}

/// With no wish, amd64, or else the only one there is.
pub(crate) fn choose<'a>(
    platforms: &'a Platforms,
    wanted: Option<&str>,
) -> Result<&'a Digest, Error> {
    let only = platforms
        .values()
        .next()
        .filter(|_| wanted.is_none() && platforms.len() == 1);
    let wanted = wanted.unwrap_or("amd64");
    platforms.get(wanted).or(only).ok_or_else(|| {
        let found = if platforms.is_empty() {
            "other systems".to_owned()
        } else {
            cudafit_text::list(platforms.keys().take(20))
        };
        Error::Platform {
            wanted: wanted.to_owned(),
            found,
        }
    })
}

pub(crate) async fn image(store: &impl Documents, digest: &Digest) -> Result<Image, Error> {
    let Document::Manifest(manifest) =
        Document::parse(&verified(digest, store.manifest(digest).await?)?)?
    else {
        return Err(Error::malformed(
            "the manifest",
            "it is an index where an image was announced",
        ));
    };
    // A descriptor's `urls` are never followed: the image's author could point them anywhere.
    let layers = manifest.layers().iter().map(|layer| {
        Ok(Blob {
            digest: digest_of(layer)?,
            size: layer.size(),
        })
    });
    Ok(Image {
        digest: Some(digest.clone()),
        layers: layers.collect::<Result<_, Error>>()?,
        settings: settings(store, &manifest).await?,
    })
}

fn is_image_config(media_type: &str) -> bool {
    matches!(
        media_type,
        "application/vnd.oci.image.config.v1+json"
            | "application/vnd.docker.container.image.v1+json"
            | "application/octet-stream"
    )
}

async fn settings(store: &impl Documents, manifest: &ImageManifest) -> Result<Settings, Error> {
    let kind = manifest.config().media_type().to_string();
    if !is_image_config(&kind) {
        return Err(Error::malformed(
            "the manifest",
            format!("it describes {kind}, and not a container image"),
        ));
    }
    let digest = digest_of(manifest.config())?;
    Settings::parse(&verified(&digest, store.blob(&digest).await?)?)
}

/// What we need of an image's configuration.
#[derive(Debug)]
pub(crate) struct Settings {
    pub(crate) architecture: String,
    pub(crate) config: Config,
    /// The digests of the unpacked layers.
    pub(crate) diff_ids: Vec<Digest>,
}

impl Settings {
    /// More lenient than oci-spec's type, because runtimes start images that leave out nearly everything.
    pub(crate) fn parse(bytes: &[u8]) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Stored {
            architecture: Option<String>,
            config: Option<Start>,
            rootfs: Option<RootFs>,
        }
        #[derive(Default, Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Start {
            env: Option<Vec<String>>,
            entrypoint: Option<Vec<String>>,
            cmd: Option<Vec<String>>,
            working_dir: Option<String>,
        }
        #[derive(Deserialize)]
        struct RootFs {
            diff_ids: Option<Vec<Digest>>,
        }
        let stored: Stored = serde_json::from_slice(bytes)
            .map_err(|error| Error::malformed("the image's configuration", error))?;
        let start = stored.config.unwrap_or_default();
        let variables = start
            .env
            .iter()
            .flatten()
            .filter_map(|variable| variable.split_once('='));
        Ok(Self {
            architecture: stored
                .architecture
                .filter(|name| !name.is_empty())
                .unwrap_or_else(|| "amd64".to_owned()),
            diff_ids: stored
                .rootfs
                .and_then(|rootfs| rootfs.diff_ids)
                .unwrap_or_default(),
            config: Config {
                env: variables
                    .map(|(name, value)| (name.to_owned(), value.to_owned()))
                    .collect(),
                entrypoint: start.entrypoint.unwrap_or_default(),
                cmd: start.cmd.unwrap_or_default(),
                working_dir: start.working_dir.unwrap_or_default(),
            },
        })
    }
}
