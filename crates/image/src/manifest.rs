//! Manifests and indexes, in their Docker and OCI forms.

use crate::{Error, settings::Settings};
use cudafit_scan::Digest;
use oci_spec::image::{Descriptor, ImageIndex, ImageManifest, Os};
use serde::Deserialize;
use std::collections::{BTreeMap, VecDeque};

pub(crate) const OCI_MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
pub(crate) const OCI_INDEX: &str = "application/vnd.oci.image.index.v1+json";
pub(crate) const ACCEPT: &str = "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, application/vnd.docker.distribution.manifest.v2+json";

/// A manifest, an index or a configuration. Registries refuse manifests over 4 MiB.
pub(crate) const MAX_DOCUMENT: u64 = 8 << 20;

/// In all lists and objects of one document. Each takes tens of times its text once it is parsed, and a manifest with
/// the most layers has about ten thousand.
const MAX_ITEMS: usize = 100_000;

/// Runtimes cannot mount more than about 500.
pub(crate) const MAX_LAYERS: usize = 1024;

pub(crate) const DEFAULT_ARCHITECTURE: &str = "amd64";

/// The most tags or architectures that a message names.
pub(crate) const MAX_LISTED: usize = 20;

/// Go knows about twenty, and the longest name has 11 letters.
const MAX_ARCHITECTURES: usize = 32;
const MAX_ARCHITECTURE_BYTES: usize = 32;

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
pub(crate) trait Documents: Sync {
    fn manifest(&self, digest: &Digest) -> impl Future<Output = Result<Vec<u8>, Error>> + Send;
    fn blob(&self, digest: &Digest) -> impl Future<Output = Result<Vec<u8>, Error>> + Send;

    fn verified_manifest(
        &self,
        digest: &Digest,
    ) -> impl Future<Output = Result<Vec<u8>, Error>> + Send {
        async move { verified(digest, self.manifest(digest).await?) }
    }

    fn verified_blob(
        &self,
        digest: &Digest,
    ) -> impl Future<Output = Result<Vec<u8>, Error>> + Send {
        async move { verified(digest, self.blob(digest).await?) }
    }
}

fn malformed(reason: impl ToString) -> Error {
    Error::malformed("the manifest", reason)
}

/// Commas within strings count too, since telling them apart would take a parser.
pub(crate) fn check_items(document: &[u8]) -> Result<(), Error> {
    check_count(document.iter().filter(|byte| **byte == b',').count())
}

pub(crate) fn check_count(items: usize) -> Result<(), Error> {
    if items > MAX_ITEMS {
        return Err(Error::Scan(cudafit_scan::Error::Limit {
            what: "items in a manifest or configuration",
            limit: MAX_ITEMS as u64,
        }));
    }
    Ok(())
}

pub(crate) fn verified(digest: &Digest, bytes: Vec<u8>) -> Result<Vec<u8>, Error> {
    if digest.matches(&bytes) {
        Ok(bytes)
    } else {
        Err(Error::DigestMismatch(digest.clone()))
    }
}

pub(crate) fn digest_of(descriptor: &Descriptor) -> Result<Digest, Error> {
    descriptor.digest().as_ref().parse().map_err(malformed)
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
        check_items(bytes)?;
        let shape: Shape = serde_json::from_slice(bytes).map_err(malformed)?;
        if shape.schema_version == 1 {
            return Err(malformed(
                "Docker's schema 1 is obsolete; push the image again",
            ));
        }
        let document = if shape.manifests.is_some() {
            serde_json::from_slice(bytes).map(Self::Index)
        } else {
            serde_json::from_slice(bytes).map(Self::Manifest)
        };
        document.map_err(malformed)
    }
}

/// Lists what `top` offers. Attestations and other systems' images are left out.
///
/// It keeps no document while it waits for the next, because many names are resolved at once.
pub(crate) async fn platforms(
    store: &impl Documents,
    top: &Digest,
    bytes: Vec<u8>,
) -> Result<Platforms, Error> {
    let mut platforms = Platforms::new();
    let mut unread = VecDeque::new();
    let mut asked = 0;
    let mut next = (top.clone(), bytes);
    loop {
        let (digest, bytes) = next;
        match Contents::of(bytes)? {
            Contents::Image { config } => {
                let architecture = settings(store, &config).await?.architecture;
                add_platform(&mut platforms, architecture, digest);
            }
            Contents::Index(entries) => {
                for (architecture, digest) in entries {
                    match architecture {
                        Some(architecture) => add_platform(&mut platforms, architecture, digest),
                        None if asked < MAX_INDEXES => {
                            asked += 1;
                            unread.push_back(digest);
                        }
                        None => {}
                    }
                }
            }
        }
        let Some(digest) = unread.pop_front() else {
            return Ok(platforms);
        };
        let bytes = store.verified_manifest(&digest).await?;
        next = (digest, bytes);
    }
}

fn add_platform(platforms: &mut Platforms, architecture: String, digest: Digest) {
    if platforms.len() < MAX_ARCHITECTURES && architecture.len() <= MAX_ARCHITECTURE_BYTES {
        platforms.entry(architecture).or_insert(digest);
    }
}

/// What a document says about platforms.
enum Contents {
    Image {
        config: Digest,
    },
    /// Each with its architecture, if the index names a platform for it.
    Index(Vec<(Option<String>, Digest)>),
}

impl Contents {
    fn of(bytes: Vec<u8>) -> Result<Self, Error> {
        let index = match Document::parse(&bytes)? {
            Document::Index(index) => index,
            Document::Manifest(manifest) => {
                let config = config_of(&manifest)?;
                return Ok(Self::Image { config });
            }
        };
        let mut entries = Vec::new();
        for entry in index.manifests() {
            if is_artifact(entry) {
                continue;
            }
            let digest = digest_of(entry)?;
            match entry.platform() {
                Some(platform) if *platform.os() == Os::Linux => {
                    entries.push((Some(platform.architecture().to_string()), digest));
                }
                Some(_) => {}
                None => entries.push((None, digest)),
            }
        }
        Ok(Self::Index(entries))
    }
}

/// Such as a signature, and not an image.
fn is_artifact(entry: &Descriptor) -> bool {
    let kind = entry.artifact_type().as_ref();
    kind.is_some_and(|kind| !is_image_config(kind.as_ref()))
}

/// With no wish, amd64, or else the only one there is.
pub(crate) fn choose<'a>(
    platforms: &'a Platforms,
    wanted: Option<&str>,
) -> Result<&'a Digest, Error> {
    if wanted.is_none()
        && platforms.len() == 1
        && let Some(only) = platforms.values().next()
    {
        return Ok(only);
    }
    let wanted = wanted.unwrap_or(DEFAULT_ARCHITECTURE);
    if let Some(digest) = platforms.get(wanted) {
        return Ok(digest);
    }
    let found = if platforms.is_empty() {
        "other systems".to_owned()
    } else {
        cudafit_text::list(platforms.keys().take(MAX_LISTED))
    };
    Err(Error::Platform {
        wanted: wanted.to_owned(),
        found,
    })
}

pub(crate) async fn image(store: &impl Documents, digest: &Digest) -> Result<Image, Error> {
    let bytes = store.verified_manifest(digest).await?;
    let Document::Manifest(manifest) = Document::parse(&bytes)? else {
        return Err(malformed("it is an index where an image was announced"));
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
        settings: settings(store, &config_of(&manifest)?).await?,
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

fn config_of(manifest: &ImageManifest) -> Result<Digest, Error> {
    let kind = manifest.config().media_type().to_string();
    if !is_image_config(&kind) {
        return Err(malformed(format!(
            "it describes {kind}, and not a container image"
        )));
    }
    digest_of(manifest.config())
}

async fn settings(store: &impl Documents, config: &Digest) -> Result<Settings, Error> {
    Settings::parse(&store.verified_blob(config).await?)
}
