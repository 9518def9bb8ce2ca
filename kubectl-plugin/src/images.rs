//! The flags that say how to get an image, and the scan behind every command.

use crate::{catalog::Catalog, cluster::Cluster};
use anyhow::{Context, anyhow};
use cudafit_compat::Report;
use cudafit_image::{Cache, DockerConfig, Keychain, Registries, RegistryOptions, Scanner, Source};
use indicatif::{ProgressBar, ProgressStyle};
use std::{env, path::PathBuf, sync::atomic::Ordering::Relaxed, time::Duration};

const CACHE_BYTES: u64 = 256 << 20;

/// Each layer being read takes up to about 100 MiB.
const MAX_WORKERS: usize = 16;

#[derive(clap::Args)]
#[command(next_help_heading = "Images")]
pub(crate) struct ImageFlags {
    /// The platform to take from a multi-platform image [default: linux/amd64]
    #[arg(long, value_name = "linux/ARCH", value_parser = architecture)]
    pub(crate) platform: Option<String>,
    /// Read every layer, and leave the layer cache alone
    #[arg(long)]
    no_cache: bool,
    /// Where to keep the layer cache [default: $XDG_CACHE_HOME/cudafit]
    #[arg(long, value_name = "DIR", env = "CUDAFIT_CACHE_DIR")]
    layer_cache: Option<PathBuf>,
    /// Try a mirror before a registry
    #[arg(long, value_name = "REGISTRY=HOST[/PREFIX]", value_parser = pair)]
    mirror: Vec<(String, String)>,
    /// Also trust the certificate authorities in this PEM file
    #[arg(long, value_name = "FILE")]
    registry_ca: Vec<PathBuf>,
    /// Let this registry speak plain HTTP. One on loopback always may
    #[arg(long, value_name = "HOST")]
    plain_http: Vec<String>,
}

fn architecture(platform: &str) -> Result<String, String> {
    match platform.split('/').collect::<Vec<_>>()[..] {
        ["linux", "x86_64", ..] | ["x86_64"] => Ok("amd64".to_owned()),
        ["linux", "aarch64", ..] | ["aarch64"] => Ok("arm64".to_owned()),
        ["linux", name @ ("amd64" | "arm64" | "ppc64le"), ..]
        | [name @ ("amd64" | "arm64" | "ppc64le")] => Ok(name.to_owned()),
        _ => Err("CUDA runs on linux/amd64, linux/arm64 and linux/ppc64le".to_owned()),
    }
}

pub(crate) fn pair(text: &str) -> Result<(String, String), String> {
    let (key, value) = text
        .split_once('=')
        .filter(|(key, _)| !key.is_empty())
        .ok_or("expected NAME=VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}

pub(crate) struct Images {
    pub(crate) scanner: Scanner,
    pub(crate) registries: Registries,
    pub(crate) keychain: Keychain,
}

impl ImageFlags {
    pub(crate) fn open(&self) -> anyhow::Result<Images> {
        let mut options = RegistryOptions {
            ca_files: self.registry_ca.clone(),
            plain_http: self.plain_http.clone(),
            ..RegistryOptions::default()
        };
        for (registry, mirror) in &self.mirror {
            options
                .mirrors
                .entry(registry.clone())
                .or_default()
                .push(mirror.clone());
        }
        options
            .validate()
            .map_err(|(_, problem)| anyhow!(problem))?;
        let caches = env::var_os("XDG_CACHE_HOME")
            .map(PathBuf::from)
            .filter(|dir| dir.is_absolute())
            .or_else(|| Some(env::home_dir()?.join(".cache")));
        let dir = self
            .layer_cache
            .clone()
            .or(caches.map(|dir| dir.join("cudafit")))
            .filter(|_| !self.no_cache);
        let workers =
            std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MAX_WORKERS));
        Ok(Images {
            scanner: Scanner::new(dir.map(|dir| Cache::new(&dir, CACHE_BYTES)), workers),
            registries: Registries::new(options)?,
            keychain: Keychain {
                docker: DockerConfig::of_user(),
                ..Keychain::default()
            },
        })
    }
}

impl Images {
    pub(crate) async fn scan(
        &self,
        source: &str,
        architecture: Option<&str>,
    ) -> anyhow::Result<Report> {
        let parsed: Source = source.parse()?;
        let scan = self
            .scanner
            .scan(&parsed, architecture, &self.registries, &self.keychain);
        self.with_progress(scan)
            .await
            .with_context(|| source.to_owned())
    }

    /// `None` if the source has no build for this architecture.
    pub(crate) async fn scan_if_built_for(
        &self,
        source: &str,
        architecture: &str,
        cluster: Option<&Cluster>,
    ) -> anyhow::Result<Option<Report>> {
        if let Source::Registry(_) = source.parse()? {
            let (catalog, own_credentials) = (
                Catalog::new(self, cluster, [architecture].into()),
                Default::default(),
            );
            let builds = self
                .with_progress(catalog.builds(source, &own_credentials))
                .await;
            return Ok(builds
                .map_err(anyhow::Error::msg)?
                .remove(architecture)
                .flatten());
        }
        // A directory has no platform to choose; its files tell.
        let wanted = Some(architecture).filter(|_| !source.starts_with("dir:"));
        match self.scan(source, wanted).await {
            Err(error)
                if matches!(
                    error.downcast_ref(),
                    Some(cudafit_image::Error::Platform { .. })
                ) =>
            {
                Ok(None)
            }
            scanned => Ok(Some(scanned?).filter(|report| report.architecture == architecture)),
        }
    }

    /// Draws on the error stream, and only if that is a terminal.
    pub(crate) async fn with_progress<T>(&self, work: impl Future<Output = T>) -> T {
        let style = |template| {
            ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar())
        };
        let bar = ProgressBar::no_length().with_style(style("{spinner} Reading"));
        let draw = async {
            loop {
                tokio::time::sleep(Duration::from_millis(100)).await;
                let total = self.scanner.progress.total.load(Relaxed);
                if total > 0 && bar.length() != Some(total) {
                    bar.set_length(total);
                    bar.set_style(style(
                        "Reading layers {wide_bar} {bytes} of {total_bytes}, {bytes_per_sec}, {eta} left",
                    ));
                }
                bar.set_position(self.scanner.progress.done.load(Relaxed));
                bar.tick();
            }
        };
        let outcome = tokio::select! {
            outcome = work => outcome,
            never = draw => never,
        };
        bar.finish_and_clear();
        outcome
    }
}
