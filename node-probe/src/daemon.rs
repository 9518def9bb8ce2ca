//! Probes round after round, and publishes what each may say about the node.

use crate::{Cli, features, history::History, prober::Prober, publish::Publisher, requests};
use cudafit_cluster::crd::GpuNodeSpec;
use std::{pin::pin, time::Duration};
use tokio::{
    signal::unix::{SignalKind, signal},
    time::timeout,
};

/// How long the kernel's result waits for the measurement. The measured PTX is a part of the node's profile label, so
/// two reports would give a new node two labels in a row.
const WAIT_FOR_MEASUREMENT: Duration = Duration::from_secs(5);

/// It returns when the container is to be restarted, or is told to stop.
pub(crate) async fn run(flags: &Cli, node: &str) -> anyhow::Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    tokio::select! {
        result = rounds(flags, node) => result,
        _ = terminate.recv() => Ok(()),
    }
}

async fn rounds(flags: &Cli, node: &str) -> anyhow::Result<()> {
    let mut publisher = Publisher::new(node, flags.refresh).await?;
    let mut prober = Prober::new(flags);
    if let Some(last) = publisher.last().await {
        prober.inherit(last);
    }
    let mut history = History::default();
    let request = requests::follow(publisher.client.clone(), node);
    loop {
        let mut found = history.record(prober.probe().await);
        let last = publisher.last().await;
        let unmeasured = history.report(found.clone(), last.clone());
        {
            let mut measuring = pin!(prober.measure(&mut found));
            if timeout(WAIT_FOR_MEASUREMENT, &mut measuring).await.is_err() {
                publish(unmeasured, flags, &mut publisher).await;
                measuring.await;
            }
        }
        publish(history.report(found, last), flags, &mut publisher).await;
        if history.needs_restart() {
            tracing::info!(
                "exiting, so that a new container gets the driver's current libraries and devices"
            );
            return Ok(());
        }
        if timeout(flags.interval, request.notified()).await.is_ok() {
            tracing::info!("testing again, because a pod's error points at this node");
            prober.test_again();
        }
    }
}

async fn publish(report: GpuNodeSpec, flags: &Cli, publisher: &mut Publisher) {
    if let Some(file) = &flags.feature_file
        && let Err(error) = features::write(file, &report)
    {
        tracing::warn!(
            error = format!("{error:#}"),
            "cannot write the feature file"
        );
    }
    publisher.publish(report).await;
}
