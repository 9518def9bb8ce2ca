//! The command line.

use crate::{child::Task, daemon, features, prober::Prober};
use anyhow::Context;
use cudafit_cluster::crd::{GpuInfo, GpuNodeSpec, State};
use cudafit_text::printable;
use humantime_serde::re::humantime;
use std::{io::Write, path::PathBuf, process::ExitCode, time::Duration};

/// Reports a node's GPUs and driver, and runs a test kernel on each GPU
#[derive(clap::Parser)]
#[command(name = "cudafit-node-probe", version)]
#[command(after_help = "Examples:
  cudafit-node-probe --once
  cudafit-node-probe --once -o json

With --once the exit status is 0 if the node is healthy, and 1 if not.")]
pub struct Cli {
    /// Probe once, print what was found, and exit. It needs no cluster
    #[arg(long)]
    once: bool,
    /// The output format of --once
    #[arg(short, long, value_enum, default_value_t, requires = "once")]
    output: Format,
    /// Also write the findings to this Node Feature Discovery feature file
    #[arg(long, value_name = "FILE")]
    pub(crate) feature_file: Option<PathBuf>,
    /// The node whose GpuNode is written
    #[arg(long, value_name = "NAME", env = "NODE_NAME")]
    node_name: Option<String>,
    /// The longest that the driver may take to answer, for each device
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = duration)]
    pub(crate) deadline: Duration,
    /// How often NVML is asked. That disturbs no job
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = duration)]
    pub(crate) interval: Duration,
    /// How often the test kernel runs on a device that passed, if nothing changes
    #[arg(long, value_name = "DURATION", default_value = "12h", value_parser = duration)]
    pub(crate) kernel_interval: Duration,
    /// How often an unchanged report is written again
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = duration)]
    pub(crate) refresh: Duration,
    /// Also test devices that are in use, as on a workstation with a desktop. That can make a job fail
    #[arg(long)]
    pub(crate) even_in_use: bool,
    #[arg(long, hide = true, value_parser = Task::parse)]
    child: Option<Task>,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
}

fn duration(text: &str) -> Result<Duration, String> {
    let duration = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    let range = Duration::from_millis(10)..=Duration::from_secs(365 * 24 * 3600);
    if !range.contains(&duration) {
        return Err("it must be between 10ms and 365d".to_owned());
    }
    Ok(duration)
}

impl Cli {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        if let Some(task) = &self.child {
            task.perform();
            return Ok(ExitCode::SUCCESS);
        }
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        if self.once {
            return self.print(&runtime.block_on(self.probe_once()));
        }
        let node = self
            .node_name
            .as_deref()
            .context("give --once, or --node-name to report to a cluster")?;
        tracing_subscriber::fmt().json().flatten_event(true).init();
        runtime.block_on(daemon::run(&self, node))?;
        Ok(ExitCode::SUCCESS)
    }

    async fn probe_once(&self) -> GpuNodeSpec {
        let mut prober = Prober::new(self);
        let mut found = prober.probe().await.found;
        prober.measure(&mut found).await;
        found
    }

    fn print(&self, found: &GpuNodeSpec) -> anyhow::Result<ExitCode> {
        let text = match self.output {
            Format::Json => serde_json::to_string_pretty(found)? + "\n",
            Format::Text => describe(found),
        };
        // Whoever closed the pipe still gets the status.
        let _ = std::io::stdout().write_all(text.as_bytes());
        if let Some(file) = &self.feature_file {
            features::write(file, found)?;
        }
        if found.state == State::Healthy {
            return Ok(ExitCode::SUCCESS);
        }
        eprintln!("{}", printable(&found.message));
        Ok(ExitCode::FAILURE)
    }
}

fn describe(found: &GpuNodeSpec) -> String {
    let versions = [
        ("Driver", &found.driver),
        ("CUDA", &found.cuda),
        ("PTX", &found.ptx),
    ];
    let versions: Vec<_> = versions
        .iter()
        .filter_map(|(name, it)| Some(format!("{name} {}", it.as_ref()?)))
        .collect();
    let mut lines = Vec::new();
    if !versions.is_empty() {
        lines.push(versions.join(", "));
    }
    lines.extend(found.gpus.iter().map(describe_gpu));
    if found.state == State::Healthy {
        lines.push(found.message.clone());
    }
    lines
        .iter()
        .map(|line| format!("{}\n", printable(line)))
        .collect()
}

fn describe_gpu(gpu: &GpuInfo) -> String {
    let mut line = format!("{}: {} ({})", gpu.uuid, gpu.model, gpu.compute_capability);
    if let Some(bytes) = gpu.memory_bytes {
        line += &format!(", {} MiB", bytes >> 20);
    }
    if let Some(devices) = &gpu.mig_devices {
        line += &format!(", MIG devices: {}", devices.len());
    }
    format!("{line}: {}", gpu.state)
}
