//! Asks the driver one question, in a child process with a deadline.

use crate::{inventory::Inventory, kernel, measure};
use cudafit_cluster::crd::State;
use cudafit_compat::{Capability, PtxVersion};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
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

/// A device is named as `CUDA_VISIBLE_DEVICES` takes it.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Task {
    Inventory,
    Kernel { device: String },
    Measure { device: String, likely: PtxVersion },
    MeasureWithoutDevice { gpu: Capability, likely: PtxVersion },
}

impl Task {
    /// From a child's argument.
    pub(crate) fn parse(text: &str) -> serde_json::Result<Self> {
        serde_json::from_str(text)
    }

    /// In the child. The answer is the last line, because the driver's libraries print too.
    pub(crate) fn perform(&self) {
        let answer = match self {
            Self::Inventory => serde_json::to_string(&Inventory::take()),
            Self::Kernel { .. } => serde_json::to_string(&kernel::test()),
            Self::Measure { likely, .. } => serde_json::to_string(&measure::on_device(*likely)),
            Self::MeasureWithoutDevice { gpu, likely } => {
                serde_json::to_string(&measure::without_device(*likely, *gpu))
            }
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
    /// A process that is stuck in the kernel outlives SIGKILL, and another would only join it.
    killed: HashMap<Task, Child>,
}

impl Children {
    pub(crate) fn new(deadline: Duration) -> Self {
        Self {
            deadline,
            killed: HashMap::new(),
        }
    }

    /// Whether an earlier child with this task is still there.
    pub(crate) fn is_stuck(&mut self, task: &Task) -> bool {
        self.killed
            .retain(|_, child| matches!(child.try_wait(), Ok(None)));
        self.killed.contains_key(task)
    }

    pub(crate) async fn ask<T: DeserializeOwned>(&mut self, task: &Task) -> Result<T, NoAnswer> {
        if self.is_stuck(task) {
            return Err(NoAnswer::hung(self.deadline));
        }
        let mut child = spawn(task).map_err(NoAnswer::not_started)?;
        let Ok(finished) = tokio::time::timeout(self.deadline, finish(&mut child)).await else {
            let _ = child.start_kill();
            self.killed.insert(task.clone(), child);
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

fn spawn(task: &Task) -> io::Result<Child> {
    let mut command = Command::new(std::env::current_exe()?);
    command.arg("--child").arg(serde_json::to_string(task)?);
    if let Task::Kernel { device } | Task::Measure { device, .. } = task {
        command.env("CUDA_VISIBLE_DEVICES", device);
    }
    command
        // So that an index means what it does to NVML.
        .env("CUDA_DEVICE_ORDER", "PCI_BUS_ID")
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
