//! Scans an image's layers side by side, through the cache, and merges them into a report.

use crate::{
    Cache, Error, Keychain, Registries, RemoteImage, Source, Traffic,
    cache::Slot,
    local::Local,
    manifest::{self, Blob, Image, MAX_LAYERS},
    registry::{Link, Repository},
    workers::{Share, Workers},
};
use cudafit_facts::{Config, Report};
use cudafit_scan::{Cores, Digest, Layer, Memory, Origin, Tree};
use futures::{StreamExt, TryStreamExt};
use std::{
    io::{self, Read},
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};
use tokio::task::spawn_blocking;

/// How many layers may be finished or under way while an earlier one is still being read. Their facts count
/// against the image's [`Memory`] while they wait.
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
    workers: Workers,
    layers_at_once: usize,
    cores: Arc<Cores>,
    serves_tenants: bool,
    pub progress: Arc<Progress>,
}

enum Store<'a> {
    Remote(&'a Repository, Link<'a>),
    Local(Arc<Local>),
}

impl Scanner {
    /// At most `workers` layers are read at a time, over all images.
    pub fn new(cache: Option<Cache>, workers: usize) -> Self {
        Self {
            cache,
            workers: Workers::shared(workers),
            layers_at_once: workers,
            cores: Arc::default(),
            serves_tenants: false,
            progress: Arc::default(),
        }
    }

    /// Uses a cached layer only for callers who could pull it.
    ///
    /// A manifest can list anyone's layers, so the repository is asked whether it has each one. A tenant's own
    /// registry would say yes to anything, so entries are also kept apart by registry.
    ///
    /// Each image gets one worker of its own, so the caller must bound how many it scans at once.
    pub fn for_tenants(self) -> Self {
        Self {
            workers: self.workers.with_one_for_each_image(),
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
        match source.clone() {
            Source::Registry(reference) => {
                let image = registries.resolve(&reference, keychain).await?;
                let manifest = manifest::choose(&image.platforms, architecture)?;
                self.scan_remote(&image, manifest).await
            }
            Source::Layout(dir, tag) => {
                self.scan_local(Local::layout(&dir), tag, architecture)
                    .await
            }
            Source::Archive(file, tag) => {
                let local = spawn_blocking(move || Local::archive(&file)).await??;
                self.scan_local(local, tag, architecture).await
            }
            Source::Report(file) => {
                let bytes = read_report(&file).map_err(Error::file(&file))?;
                Ok(Report::from_json(&bytes)?)
            }
            Source::Dir(root) => {
                let architecture = architecture.map(str::to_owned);
                spawn_blocking(move || report_of_dir(&root, architecture)).await?
            }
            Source::File(file) => spawn_blocking(move || report_of_file(&file)).await?,
        }
    }

    async fn scan_local(
        &self,
        mut local: Local,
        tag: Option<String>,
        architecture: Option<&str>,
    ) -> Result<Report, Error> {
        let image = local.image(tag.as_deref(), architecture).await?;
        self.scan_image(&Store::Local(Arc::new(local)), image).await
    }

    /// Scans one of the image's platforms.
    pub async fn scan_remote(
        &self,
        remote: &RemoteImage,
        manifest: &Digest,
    ) -> Result<Report, Error> {
        self.scan_watched(remote, manifest, &Traffic::default())
            .await
    }

    /// The same, for a caller who watches how fast it goes.
    pub async fn scan_watched(
        &self,
        remote: &RemoteImage,
        manifest: &Digest,
        traffic: &Traffic,
    ) -> Result<Report, Error> {
        let image = manifest::image(&*remote.repository, manifest).await?;
        let store = Store::Remote(&remote.repository, Link::new(traffic));
        self.scan_image(&store, image).await
    }

    async fn scan_image(&self, store: &Store<'_>, image: Image) -> Result<Report, Error> {
        if image.layers.len() > MAX_LAYERS {
            return Err(cudafit_scan::Error::Limit {
                what: "layers",
                limit: MAX_LAYERS as u64,
            }
            .into());
        }
        let sizes = image.layers.iter().map(|blob| blob.size);
        let total = sizes.fold(0, u64::saturating_add);
        self.progress.total.fetch_add(total, Relaxed);

        let share = self.workers.share();
        let memory = Memory::for_layers_at_once(self.layers_at_once);
        // Blocking tasks outlive a future that is dropped, and a small download can keep them busy for minutes.
        scopeguard::defer!(memory.recall());
        let tree = futures::stream::iter(image.layers)
            .map(|blob| self.layer(store, blob, &share, &memory))
            .buffered(LOOKAHEAD)
            .try_fold(Tree::within(&memory), apply)
            .await?;
        let settings = image.settings;
        let origin = Origin {
            digest: image.digest,
            architecture: Some(settings.architecture),
            config: settings.config,
            partial: false,
        };
        Ok(spawn_blocking(move || cudafit_scan::report(&tree, origin)).await??)
    }

    async fn layer(
        &self,
        store: &Store<'_>,
        blob: Blob,
        share: &Share,
        memory: &Memory,
    ) -> Result<Layer, Error> {
        // Before the cache's lock, so that other images wait only for a layer that is really being read.
        let _permit = share.layer().await;
        let Some(cache) = &self.cache else {
            return self.read_layer(store, &blob, share, memory).await;
        };
        // For tenants, a cached layer counts only with the word of the repository that it is asked from.
        let must_confirm = match store {
            Store::Remote(repository, _) if self.serves_tenants => Some(repository),
            _ => None,
        };
        let scope = must_confirm.map_or("", |repository| repository.host());
        let slot = cache.slot(scope, &blob.digest);
        let mut cached = load(&slot, memory).await?;
        let mut _lock = None;
        if cached.is_none() {
            _lock = slot.lock().await;
            // Whoever held the lock has probably stored it.
            cached = load(&slot, memory).await?;
        }
        if let Some(layer) = cached {
            if let Some(repository) = must_confirm {
                repository.confirm_blob(&blob.digest).await?;
            }
            self.progress.done.fetch_add(blob.size, Relaxed);
            return Ok(layer);
        }
        let layer = self.read_layer(store, &blob, share, memory).await?;
        Ok(spawn_blocking(move || {
            slot.store(&layer);
            layer
        })
        .await?)
    }

    /// Dropping the future ends the download.
    async fn read_layer(
        &self,
        store: &Store<'_>,
        blob: &Blob,
        share: &Share,
        memory: &Memory,
    ) -> Result<Layer, Error> {
        match store {
            Store::Local(local) => {
                let local = local.clone();
                let digest = blob.digest.clone();
                self.scan_on_worker(blob, share, memory, move || local.open_layer(&digest))
                    .await
            }
            Store::Remote(repository, link) => {
                let (download, mut reader) = repository.download(blob, link);
                let scan = async {
                    // A registry that hangs holds no worker.
                    reader.first_bytes().await;
                    self.scan_on_worker(blob, share, memory, || Ok(Box::new(reader)))
                        .await
                };
                // If the download fails, that is the cause to report.
                Ok(futures::future::try_join(download, scan).await?.1)
            }
        }
    }

    async fn scan_on_worker(
        &self,
        blob: &Blob,
        share: &Share,
        memory: &Memory,
        open: impl FnOnce() -> Result<Box<dyn Read + Send>, Error> + Send + 'static,
    ) -> Result<Layer, Error> {
        let worker = share.worker().await;
        let digest = blob.digest.clone();
        let progress = self.progress.clone();
        let cores = self.cores.clone();
        let memory = memory.clone();
        spawn_blocking(move || {
            let _worker = worker;
            let inner = open()?;
            cudafit_scan::scan_layer(Counted { inner, progress }, &digest, &cores, &memory)
                .map_err(|source| Error::Layer { digest, source })
        })
        .await?
    }
}

async fn load(slot: &Slot, memory: &Memory) -> Result<Option<Layer>, Error> {
    let slot = slot.clone();
    let memory = memory.clone();
    Ok(spawn_blocking(move || slot.load(&memory)).await?)
}

async fn apply(mut tree: Tree, layer: Layer) -> Result<Tree, Error> {
    spawn_blocking(move || {
        tree.apply(&layer)?;
        Ok(tree)
    })
    .await?
}

fn report_of_dir(root: &Path, architecture: Option<String>) -> Result<Report, Error> {
    let origin = Origin {
        architecture,
        ..Origin::default()
    };
    report_of_layer(&cudafit_scan::scan_dir(root)?, origin)
}

fn report_of_file(file: &Path) -> Result<Report, Error> {
    // A program given by itself is the one to judge.
    let mut config = Config::default();
    if let Some(name) = file.file_name() {
        config.entrypoint = vec![format!("/{}", name.to_string_lossy())];
    }
    let origin = Origin {
        partial: true,
        config,
        ..Origin::default()
    };
    report_of_layer(&cudafit_scan::scan_file(file)?, origin)
}

fn report_of_layer(layer: &Layer, origin: Origin) -> Result<Report, Error> {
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
