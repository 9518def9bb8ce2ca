//! Scans an image's layers side by side, through the cache, and merges them into a report.

use crate::{
    Cache, Error, Keychain, Registries, RemoteImage, Source,
    local::Local,
    manifest::{self, Blob, Image, MAX_LAYERS},
    registry::Repository,
};
use cudafit_facts::{Config, Report};
use cudafit_scan::{Digest, Layer, Origin, Tree};
use futures::{StreamExt, TryStreamExt};
use std::{
    io::{self, Read},
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};
use tokio::{sync::Semaphore, task::spawn_blocking};

/// How many layers may be finished or under way while an earlier one is still being read.
const LOOKAHEAD: usize = 16;

/// Stored bytes, for a progress bar.
#[derive(Debug, Default)]
pub struct Progress {
    pub total: AtomicU64,
    pub done: AtomicU64,
}

#[derive(Debug)]
pub struct Scanner {
    cache: Option<Cache>,
    per_image: usize,
    workers: Arc<Semaphore>,
    serves_tenants: bool,
    pub progress: Arc<Progress>,
}

enum Store {
    Remote(Arc<Repository>),
    Local(Arc<Local>),
}

impl Scanner {
    /// At most `workers` layers are read at a time, over all images.
    pub fn new(cache: Option<Cache>, workers: usize) -> Self {
        Self {
            cache,
            per_image: workers.max(1),
            workers: Arc::new(Semaphore::new(workers.max(1))),
            serves_tenants: false,
            progress: Arc::default(),
        }
    }

    /// Uses a cached layer only for callers who could pull it.
    ///
    /// A manifest can list anyone's layers, so the repository is asked whether it has each one. A tenant's own
    /// registry would say yes to anything, so entries are also kept apart by registry.
    ///
    /// The workers are doubled, and one image still gets no more than before, so that a slow one cannot take them all.
    pub fn for_tenants(self) -> Self {
        self.workers.add_permits(self.per_image);
        Self {
            serves_tenants: true,
            ..self
        }
    }

    pub async fn scan(
        &self,
        source: &Source,
        architecture: Option<&str>,
        registries: &Registries,
        keychain: &Keychain,
    ) -> Result<Report, Error> {
        let (mut local, tag) = match source.clone() {
            Source::Registry(reference) => {
                let image = registries.resolve(&reference, keychain).await?;
                return self
                    .scan_remote(&image, manifest::choose(&image.platforms, architecture)?)
                    .await;
            }
            Source::Layout(dir, tag) => (Local::layout(&dir), tag),
            Source::Archive(file, tag) => {
                (spawn_blocking(move || Local::archive(&file)).await??, tag)
            }
            Source::Report(file) => {
                return Ok(Report::from_json(
                    &read_report(&file).map_err(Error::file(&file))?,
                )?);
            }
            Source::Dir(root) => {
                let origin = Origin {
                    architecture: architecture.map(str::to_owned),
                    ..Origin::default()
                };
                return spawn_blocking(move || alone(&cudafit_scan::scan_dir(&root)?, origin))
                    .await?;
            }
            Source::File(file) => {
                // A program given by itself is the one to judge.
                let entrypoint = file
                    .file_name()
                    .iter()
                    .map(|name| format!("/{}", name.to_string_lossy()))
                    .collect();
                let origin = Origin {
                    partial: true,
                    config: Config {
                        entrypoint,
                        ..Config::default()
                    },
                    ..Origin::default()
                };
                return spawn_blocking(move || alone(&cudafit_scan::scan_file(&file)?, origin))
                    .await?;
            }
        };
        let image = local.image(tag.as_deref(), architecture).await?;
        self.scan_image(&Store::Local(Arc::new(local)), image).await
    }

    /// Scans one of the image's platforms.
    pub async fn scan_remote(
        &self,
        remote: &RemoteImage,
        manifest: &Digest,
    ) -> Result<Report, Error> {
        let image = manifest::image(&*remote.repository, manifest).await?;
        self.scan_image(&Store::Remote(remote.repository.clone()), image)
            .await
    }

    async fn scan_image(&self, store: &Store, image: Image) -> Result<Report, Error> {
        if image.layers.len() > MAX_LAYERS {
            return Err(cudafit_scan::Error::Limit {
                what: "layers",
                limit: MAX_LAYERS as u64,
            }
            .into());
        }
        self.progress.total.fetch_add(
            image
                .layers
                .iter()
                .fold(0, |sum: u64, blob| sum.saturating_add(blob.size)),
            Relaxed,
        );
        let turns = Semaphore::new(self.per_image);
        let layers = futures::stream::iter(image.layers)
            .map(|blob| self.layer(store, blob, &turns))
            .buffered(LOOKAHEAD);
        let merge = |mut tree: Tree, layer: Layer| async move {
            Ok(spawn_blocking(move || tree.apply(&layer).map(|()| tree)).await??)
        };
        let tree = layers.try_fold(Tree::default(), merge).await?;
        let settings = image.settings;
        let origin = Origin {
            digest: image.digest,
            architecture: Some(settings.architecture),
            config: settings.config,
            partial: false,
        };
        Ok(spawn_blocking(move || cudafit_scan::report(&tree, origin)).await??)
    }

    async fn layer(&self, store: &Store, blob: Blob, turns: &Semaphore) -> Result<Layer, Error> {
        let Some(cache) = &self.cache else {
            return self.read_layer(store, &blob, turns).await;
        };
        let guarded = match store {
            Store::Remote(repository) if self.serves_tenants => Some(repository),
            _ => None,
        };
        let slot = cache.slot(
            guarded.map_or("", |repository| repository.host()),
            &blob.digest,
        );
        let load = || {
            let slot = slot.clone();
            spawn_blocking(move || slot.load())
        };
        let (cached, _lock) = match load().await? {
            Some(layer) => (Some(layer), None),
            None => {
                let lock = slot.lock().await;
                // Whoever held the lock has probably stored it.
                (load().await?, lock)
            }
        };
        if let Some(layer) = cached {
            if let Some(repository) = guarded {
                repository.confirm_blob(&blob.digest).await?;
            }
            self.progress.done.fetch_add(blob.size, Relaxed);
            return Ok(layer);
        }
        let layer = self.read_layer(store, &blob, turns).await?;
        Ok(spawn_blocking(move || {
            slot.store(&layer);
            layer
        })
        .await?)
    }

    /// Dropping the future ends the download, and with it the scan.
    async fn read_layer(
        &self,
        store: &Store,
        blob: &Blob,
        turns: &Semaphore,
    ) -> Result<Layer, Error> {
        let _turn = turns.acquire().await;
        match store {
            Store::Local(local) => {
                let (local, digest) = (local.clone(), blob.digest.clone());
                self.work(blob, move || local.open_layer(&digest)).await
            }
            Store::Remote(repository) => {
                let (download, mut reader) = repository.download(blob);
                let scan = async {
                    // A registry that hangs holds no worker.
                    reader.first_bytes().await;
                    self.work(blob, || Ok(Box::new(reader))).await
                };
                // If the download fails, that is the cause to report.
                Ok(futures::future::try_join(download, scan).await?.1)
            }
        }
    }

    async fn work(
        &self,
        blob: &Blob,
        open: impl FnOnce() -> Result<Box<dyn Read + Send>, Error> + Send + 'static,
    ) -> Result<Layer, Error> {
        let worker = self.workers.clone().acquire_owned().await;
        let (digest, progress) = (blob.digest.clone(), self.progress.clone());
        spawn_blocking(move || {
            let _worker = worker;
            cudafit_scan::scan_blob(
                Counted {
                    inner: open()?,
                    progress,
                },
                &digest,
            )
            .map_err(|source| Error::Layer { digest, source })
        })
        .await?
    }
}

fn alone(layer: &Layer, origin: Origin) -> Result<Report, Error> {
    let mut tree = Tree::default();
    tree.apply(layer)?;
    Ok(cudafit_scan::report(&tree, origin)?)
}

/// Bounded, because it may be a pipe.
fn read_report(file: &Path) -> io::Result<Vec<u8>> {
    const MAX_BYTES: u64 = 256 << 20;
    let mut bytes = Vec::new();
    std::fs::File::open(file)?
        .take(MAX_BYTES)
        .read_to_end(&mut bytes)?;
    Ok(bytes)
}

struct Counted {
    inner: Box<dyn Read + Send>,
    progress: Arc<Progress>,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.progress.done.fetch_add(count as u64, Relaxed);
        Ok(count)
    }
}
