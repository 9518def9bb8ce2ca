//! What all parts share, and the order in which they start and stop.

use crate::{
    cli::Flags, config::Config, controllers, decide::Decider, images::Images, inventory::Inventory,
    lease::Leases, metrics::Metrics, server, tls,
};
use anyhow::Context;
use cudafit_cluster::{Mode, names};
use kube::Client;
use std::{
    net::TcpListener,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};
use tokio::signal::unix::{SignalKind, signal};

/// Longer than any webhook call.
const DRAIN: Duration = Duration::from_secs(10);

pub(crate) struct Operator {
    pub(crate) client: Client,
    pub(crate) config: Arc<Config>,
    pub(crate) namespace: String,
    pub(crate) inventory: Arc<Inventory>,
    pub(crate) decider: Decider,
    pub(crate) leases: Leases,
    pub(crate) metrics: Arc<Metrics>,
    pub(crate) is_ready: AtomicBool,
}

impl Operator {
    pub(crate) fn mode_in(&self, namespace: &str) -> Mode {
        let is_exempt = namespace == self.namespace
            || names::EXEMPT_NAMESPACES.contains(&namespace)
            || self
                .config
                .exempt_namespaces
                .iter()
                .any(|exempt| exempt == namespace);
        match self.inventory.mode_label(namespace) {
            _ if is_exempt => Mode::Off,
            None => self.config.mode,
            Some(label) => Mode::of_label(&label, self.config.mode),
        }
    }
}

pub(crate) async fn run(client: Client, config: Config, flags: Flags) -> anyhow::Result<()> {
    let (config, metrics) = (Arc::new(config), Arc::new(Metrics::new()));
    let leases = Leases::new(client.clone(), &flags.namespace, config.lease_duration);
    let images = Images::new(
        client.clone(),
        config.clone(),
        &flags,
        leases.clone(),
        metrics.clone(),
    )?;
    let operator = Arc::new(Operator {
        inventory: Arc::new(Inventory::new(config.clone(), metrics.clone())),
        decider: Decider::new(client.clone(), images, config.policy()),
        namespace: flags.namespace.clone(),
        is_ready: AtomicBool::new(false),
        client,
        config,
        leases,
        metrics,
    });
    let bind = |address| {
        let listener =
            TcpListener::bind(address).with_context(|| format!("cannot listen on {address}"))?;
        listener.set_nonblocking(true)?;
        anyhow::Ok(listener)
    };
    let (webhooks, status) = (bind(flags.listen)?, bind(flags.metrics_listen)?);
    let mut stop = std::pin::pin!(stop_signal()?);
    tokio::spawn(
        axum_server::from_tcp(status)?.serve(server::status(operator.clone()).into_make_service()),
    );
    operator.inventory.start(&operator.client);

    let prepare = async {
        let certificate = tls::start(&operator, &flags).await?;
        operator.inventory.synced().await;
        anyhow::Ok(certificate)
    };
    let certificate = tokio::select! {
        prepared = prepare => prepared?,
        () = &mut stop => return Ok(()),
    };
    let handle = axum_server::Handle::new();
    let serving = tokio::spawn(server::serve_webhooks(
        operator.clone(),
        webhooks,
        certificate,
        handle.clone(),
    ));
    operator.is_ready.store(true, Relaxed);
    tracing::info!(version = env!("CARGO_PKG_VERSION"), address = %flags.listen, "serving");

    controllers::lead_until(&operator, stop).await;

    tracing::info!("shutting down");
    operator.is_ready.store(false, Relaxed);
    tokio::time::sleep(flags.shutdown_delay).await;
    handle.graceful_shutdown(Some(DRAIN));
    Ok(serving.await??)
}

fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (
        signal(SignalKind::terminate())?,
        signal(SignalKind::interrupt())?,
    );
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
