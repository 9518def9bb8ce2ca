//! Asks the driver one question, in a child process with a deadline.

use crate::{kernel, nvml};
use cudafit_cluster::crd::State;
use serde::de::DeserializeOwned;
use std::{
    collections::HashMap,
    io,
    os::unix::process::ExitStatusExt,
    process::{ExitStatus, Stdio},
    time::Duration,
};
use tokio::{
    io::AsyncReadExt,
    process::{Child, Command},
};

const SIGKILL: i32 = 9;

/// Far more than an answer and whatever the driver's libraries print.
const MAX_OUTPUT_BYTES: u64 = 1 << 20;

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

/// What a child that gave no answer says about the node.
pub(crate) struct NoAnswer {
    pub(crate) state: State,
    /// The rest of a sentence, such as "crashed".
    pub(crate) detail: String,
}

impl NoAnswer {
    fn hung(deadline: Duration) -> Self {
        let deadline = humantime_serde::re::humantime::format_duration(deadline);
        Self {
            state: State::Hung,
            detail: format!("did not answer within {deadline}"),
        }
    }

    fn not_started(error: io::Error) -> Self {
        Self {
            state: State::NotProbed,
            detail: format!("could not be started: {error}"),
        }
    }

    fn ended(status: ExitStatus) -> Self {
        if status.signal() == Some(SIGKILL) {
            return Self {
                state: State::NotProbed,
                detail: "was killed; the probe may need more memory".to_owned(),
            };
        }
        Self {
            state: State::Failed,
            detail: format!("crashed ({status})"),
        }
    }
}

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
    ) -> Result<T, NoAnswer> {
        let key = device.map(str::to_owned);
        self.killed
            .retain(|_, child| matches!(child.try_wait(), Ok(None)));
        if self.killed.contains_key(&key) {
            return Err(NoAnswer::hung(self.deadline));
        }
        let mut child = spawn(device).map_err(NoAnswer::not_started)?;
        let Ok(finished) = tokio::time::timeout(self.deadline, finish(&mut child)).await else {
            let _ = child.start_kill();
            self.killed.insert(key, child);
            return Err(NoAnswer::hung(self.deadline));
        };
        let (output, status) = finished.map_err(NoAnswer::not_started)?;
        let answer = String::from_utf8_lossy(&output)
            .lines()
            .rev()
            .find_map(|line| serde_json::from_str(line).ok());
        answer.ok_or_else(|| NoAnswer::ended(status))
    }
}

fn spawn(device: Option<&str>) -> io::Result<Child> {
    let mut command = Command::new(std::env::current_exe()?);
    match device {
        Some(device) => command
            .args(["--child", "kernel"])
            .env("CUDA_VISIBLE_DEVICES", device),
        None => command.args(["--child", "inventory"]),
    };
    command
        .env("CUDA_CACHE_DISABLE", "1")
        // A module that is loaded lazily might show its errors only when it is used.
        .env("CUDA_MODULE_LOADING", "EAGER")
        .env_remove("CUDA_DISABLE_PTX_JIT")
        .env_remove("CUDA_DISABLE_JIT")
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()
}

/// What it printed, and how it ended.
async fn finish(child: &mut Child) -> io::Result<(Vec<u8>, ExitStatus)> {
    let mut output = Vec::new();
    if let Some(stdout) = child.stdout.take() {
        stdout
            .take(MAX_OUTPUT_BYTES)
            .read_to_end(&mut output)
            .await?;
    }
    Ok((output, child.wait().await?))
}
