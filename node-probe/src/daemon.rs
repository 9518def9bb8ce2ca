//! Probes round after round, and decides what a round may say about the node.

use crate::{Cli, features, prober::Prober, publish::Publisher};
use cudafit_cluster::crd::{GpuNodeSpec, State};
use tokio::signal::unix::{SignalKind, signal};

/// Rounds in a row that a fault must last.
const CONFIRMATIONS: u32 = 2;

/// Rounds after which a container that still has no working driver is replaced, since only a new one is given new
/// libraries. At the default interval this is past the ten minutes after which the kubelet forgets its back-off.
const PATIENCE: u32 = 11;

/// It returns when the container is to be restarted, or is told to stop.
pub(crate) async fn run(flags: &Cli, node: &str) -> anyhow::Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    tokio::select! {
        outcome = rounds(flags, node) => outcome,
        _ = terminate.recv() => Ok(()),
    }
}

async fn rounds(flags: &Cli, node: &str) -> anyhow::Result<()> {
    let mut publisher = Publisher::new(node, flags.refresh).await?;
    let mut prober = Prober::new(flags.deadline, flags.kernel_interval);
    let (mut has_worked, mut faults, mut without_driver) = (false, 0, 0);
    loop {
        let mut found = prober.probe().await;
        let lacks_driver = found.state == State::DriverMismatch
            || (!prober.has_driver && found.state != State::Hung);
        let is_stale = lacks_driver && has_worked;
        has_worked |= prober.has_driver && !lacks_driver;
        faults = if found.state.is_fault() {
            faults + 1
        } else {
            0
        };
        without_driver = if lacks_driver && found.state != State::NoGpu {
            without_driver + 1
        } else {
            0
        };

        let last = publisher.last().await;
        let same_driver = last
            .clone()
            .filter(|last| last.driver == found.driver || found.driver.is_none());
        // A busy GPU cannot be asked, and a profile must not change for that.
        found.ptx = found.ptx.or(same_driver
            .as_ref()
            .filter(|_| found.driver.is_some())
            .and_then(|last| last.ptx.clone()));
        if is_stale {
            let message =
                "The driver has changed or gone, and the probe is restarting to get its libraries."
                    .to_owned();
            found = GpuNodeSpec {
                schema_version: found.schema_version,
                probed_at: found.probed_at,
                driver: last.and_then(|last| last.driver),
                message,
                ..GpuNodeSpec::default()
            };
        } else if (1..CONFIRMATIONS).contains(&faults) {
            tracing::warn!(state = %found.state, detail = found.message, "a first failure; probing again");
            let message = "A first probe failed, and is being repeated.".to_owned();
            found = same_driver.unwrap_or(GpuNodeSpec {
                state: State::NotProbed,
                message,
                ..found
            });
        }
        if let Some(Err(error)) = flags
            .feature_file
            .as_ref()
            .map(|file| features::write(file, &found))
        {
            tracing::warn!(
                error = format!("{error:#}"),
                "cannot write the feature file"
            );
        }
        publisher.publish(found).await;
        if is_stale || without_driver >= PATIENCE {
            tracing::info!("exiting, so that a new container gets the driver's current libraries");
            return Ok(());
        }
        tokio::time::sleep(flags.interval).await;
    }
}
