//! Asks the driver one question, in a child process with a deadline.

use crate::{kernel, nvml};
use cudafit_cluster::crd::State;
use serde::de::DeserializeOwned;
use std::{collections::HashMap, os::unix::process::ExitStatusExt, process::Stdio, time::Duration};
use tokio::{
    io::AsyncReadExt,
    process::{Child, Command},
};

const SIGKILL: i32 = 9;

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum Task {
    Inventory,
    /// On the one device that `CUDA_VISIBLE_DEVICES` leaves.
    Kernel,
}

impl Task {
    /// In the child. The answer is the last line, because the driver's libraries print too.
    pub(crate) fn perform(self) {
        let answer = match self {
            Self::Inventory => serde_json::to_string(&nvml::inventory()),
            Self::Kernel => serde_json::to_string(&kernel::test()),
        };
        println!("\n{}", answer.unwrap_or_default());
    }
}

/// What a child that gave no answer says about the node, and the rest of a sentence on it.
pub(crate) type Silence = (State, String);

pub(crate) struct Children {
    deadline: Duration,
    /// By device. A process that is stuck in the kernel outlives SIGKILL, and another would only join it.
    killed: HashMap<Option<String>, Child>,
}

impl Children {
    pub(crate) fn new(deadline: Duration) -> Self {
        Self {
            deadline,
            killed: HashMap::new(),
        }
    }

    /// With a device it runs the test kernel, and without it takes the inventory.
    pub(crate) async fn ask<T: DeserializeOwned>(
        &mut self,
        device: Option<&str>,
    ) -> Result<T, Silence> {
        let deadline = humantime_serde::re::humantime::format_duration(self.deadline);
        let hung = || (State::Hung, format!("did not answer within {deadline}"));
        self.killed
            .retain(|_, child| matches!(child.try_wait(), Ok(None)));
        if self.killed.contains_key(&device.map(str::to_owned)) {
            return Err(hung());
        }
        let not_run = |error| (State::NotProbed, format!("could not be started: {error}"));
        let mut command = Command::new(std::env::current_exe().map_err(not_run)?);
        command.args([
            "--child",
            if device.is_some() {
                "kernel"
            } else {
                "inventory"
            },
        ]);
        command
            .envs(device.map(|device| ("CUDA_VISIBLE_DEVICES", device)))
            .env("CUDA_CACHE_DISABLE", "1");
        // A module that is loaded lazily might show its errors only when it is used.
        command
            .env("CUDA_MODULE_LOADING", "EAGER")
            .env_remove("CUDA_DISABLE_PTX_JIT")
            .env_remove("CUDA_DISABLE_JIT");
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .kill_on_drop(true);
        let mut child = command.spawn().map_err(not_run)?;

        let mut output = Vec::new();
        let finish = async {
            if let Some(stdout) = child.stdout.take() {
                stdout.take(1 << 20).read_to_end(&mut output).await?;
            }
            child.wait().await
        };
        let Ok(status) = tokio::time::timeout(self.deadline, finish).await else {
            let _ = child.start_kill();
            self.killed.insert(device.map(str::to_owned), child);
            return Err(hung());
        };
        let status = status.map_err(not_run)?;
        let answer = String::from_utf8_lossy(&output)
            .lines()
            .rev()
            .find_map(|line| serde_json::from_str(line).ok());
        answer.ok_or_else(|| match status.signal() {
            Some(SIGKILL) => (
                State::NotProbed,
                "was killed; the probe may need more memory".to_owned(),
            ),
            _ => (State::Failed, format!("crashed ({status})")),
        })
    }
}
