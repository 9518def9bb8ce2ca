//! The flags that say how to get an image, and the scan behind every command.

use crate::values::pair;
use anyhow::{Context, anyhow};
use cudafit_compat::Report;
use cudafit_image::{Cache, DockerConfig, Keychain, Registries, RegistryOptions, Scanner, Source};
use indicatif::{ProgressBar, ProgressStyle};
use std::{
    convert::Infallible, env, path::PathBuf, sync::atomic::Ordering::Relaxed, time::Duration,
};

const CACHE_BYTES: u64 = 256 << 20;
const REDRAW: Duration = Duration::from_millis(100);

/// Each layer being read takes 100 to 150 MiB.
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
    /// Try a mirror before a registry. With a path, it serves only the images below that
    #[arg(long, value_name = "REGISTRY[/PATH]=HOST[/PREFIX]", value_parser = pair)]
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

pub(crate) struct Images {
    pub(crate) scanner: Scanner,
    pub(crate) registries: Registries,
    pub(crate) keychain: Keychain,
}

impl ImageFlags {
    fn cache_dir(&self) -> Option<PathBuf> {
        if self.no_cache {
            return None;
        }
        if self.layer_cache.is_some() {
            return self.layer_cache.clone();
        }
        let caches = match env::var_os("XDG_CACHE_HOME").map(PathBuf::from) {
            Some(dir) if dir.is_absolute() => dir,
            _ => env::home_dir()?.join(".cache"),
        };
        Some(caches.join("cudafit"))
    }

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
        let dir = self.cache_dir();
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
    ) -> anyhow::Result<Option<Report>> {
        // A directory has no platform to choose; its files tell.
        let wanted = if source.starts_with("dir:") {
            None
        } else {
            Some(architecture)
        };
        match self.scan(source, wanted).await {
            Ok(report) if report.architecture == architecture => Ok(Some(report)),
            Ok(_) => Ok(None),
            Err(error)
                if matches!(
                    error.downcast_ref(),
                    Some(cudafit_image::Error::Platform { .. })
                ) =>
            {
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    /// Draws on the error stream, and only if that is a terminal.
    pub(crate) async fn with_progress<T>(&self, work: impl Future<Output = T>) -> T {
        let bar = ProgressBar::no_length().with_style(style("{spinner} Reading"));
        let outcome = tokio::select! {
            outcome = work => outcome,
            never = self.draw(&bar) => match never {},
        };
        bar.finish_and_clear();
        outcome
    }

    async fn draw(&self, bar: &ProgressBar) -> Infallible {
        loop {
            tokio::time::sleep(REDRAW).await;
            let total = self.scanner.progress.total.load(Relaxed);
            if total > 0 && bar.length() != Some(total) {
                bar.set_length(total);
                bar.set_style(style("Reading layers {wide_bar} {bytes} of {total_bytes}, {bytes_per_sec}, {eta} left"));
            }
            bar.set_position(self.scanner.progress.done.load(Relaxed));
            bar.tick();
        }
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar())
}
