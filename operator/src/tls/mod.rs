//! The webhooks' certificate: given files or our own, reloaded when it changes.

mod own;

pub(crate) use own::SECRET;

use crate::{cli::Flags, operator::Operator};
use anyhow::Context;
use axum_server::tls_rustls::RustlsConfig;
use std::{path::PathBuf, time::Duration};

const RETRY: Duration = Duration::from_secs(1);

/// A certificate and its key, in PEM.
type Pair = (Vec<u8>, Vec<u8>);

enum Source {
    Given(PathBuf),
    Own(Box<own::Issuer>),
}

impl Source {
    /// What to serve, and when to look again.
    async fn current(&self) -> anyhow::Result<(Pair, Duration)> {
        match self {
            Self::Own(issuer) => issuer.current().await,
            Self::Given(dir) => {
                let read = |name| {
                    std::fs::read(dir.join(name))
                        .with_context(|| format!("cannot read {}", dir.join(name).display()))
                };
                Ok(((read("tls.crt")?, read("tls.key")?), 2 * RETRY))
            }
        }
    }
}

pub(crate) async fn start(operator: &Operator, flags: &Flags) -> anyhow::Result<RustlsConfig> {
    let source = match &flags.tls_dir {
        Some(dir) => Source::Given(dir.clone()),
        None => Source::Own(Box::new(own::Issuer::new(operator, flags.tls_name.clone()))),
    };
    let (mut served, mut pause) = loop {
        match source.current().await {
            Err(error) if matches!(source, Source::Own(_)) => {
                tracing::warn!(
                    error = format!("{error:#}"),
                    "cannot get a certificate; trying again"
                );
                tokio::time::sleep(RETRY).await;
            }
            outcome => break outcome?,
        }
    };
    let (certificate, key) = served.clone();
    let config = RustlsConfig::from_pem(certificate, key)
        .await
        .context("cannot use the certificate and key")?;
    let live = config.clone();
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(pause).await;
            let reload = async {
                let (pair, next) = source.current().await?;
                if pair != served {
                    live.reload_from_pem(pair.0.clone(), pair.1.clone()).await?;
                    tracing::info!("serving a new certificate");
                }
                anyhow::Ok((pair, next))
            };
            match reload.await {
                Ok(current) => (served, pause) = current,
                Err(error) => tracing::warn!(
                    error = format!("{error:#}"),
                    "cannot reload the certificate"
                ),
            }
        }
    });
    Ok(config)
}
