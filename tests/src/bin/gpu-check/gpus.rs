//! Asks the probe what this machine has, and picks one idle GPU of each model.

use crate::budget::{Budget, Ending};
use anyhow::{Context, bail};
use cudafit_cluster::{
    Profile,
    crd::{GpuInfo, GpuNodeSpec, State},
};
use cudafit_node_probe::devices::Device;
use cudafit_tests::launches::Outcome;
use std::{env, process::Command};

const PROBE: &str = "cudafit-node-probe";

/// One model of GPU, under this machine's driver.
pub(crate) struct Gpu {
    pub(crate) profile: Profile,
    /// As `CUDA_VISIBLE_DEVICES` takes it. `None` if all of this model are busy.
    pub(crate) device: Option<String>,
}

/// What a launch came to, with the words of a process that failed.
pub(crate) struct Launched {
    pub(crate) outcome: Outcome,
    pub(crate) last_words: Option<String>,
}

impl From<Outcome> for Launched {
    fn from(outcome: Outcome) -> Self {
        let last_words = None;
        Self {
            outcome,
            last_words,
        }
    }
}

impl Gpu {
    /// Runs a command that sees only this GPU.
    pub(crate) fn run(&self, command: &mut Command, budget: &Budget) -> anyhow::Result<Ending> {
        let Some(device) = &self.device else {
            return Ok(Ending::NotRun);
        };
        command.env("CUDA_VISIBLE_DEVICES", device);
        // PTX that the driver has compiled before would load even where compiling fails.
        command.env("CUDA_CACHE_DISABLE", "1");
        let ending = budget.run(command);
        ending.with_context(|| format!("cannot start {}", command.get_program().display()))
    }
}

/// It is an error unless the probe's own kernel ran on some GPU, and failed on none.
pub(crate) fn probe(budget: &Budget) -> anyhow::Result<GpuNodeSpec> {
    let program = env::current_exe()?.with_file_name(PROBE);
    let mut command = Command::new(&program);
    command.args(["--once", "-o", "json", "--deadline"]);
    command.arg(format!("{}s", budget.deadline.as_secs()));
    // The probe holds each of its own children to the deadline.
    let ending = budget.run_within(budget.left(), &mut command);
    let ending = ending.with_context(|| format!("cannot start {}", program.display()))?;
    let Ending::Exited(output) = ending else {
        bail!("this machine cannot be checked: the probe did not answer in time");
    };
    let Ok(found) = serde_json::from_str::<GpuNodeSpec>(&output.stdout) else {
        bail!("the probe gave no answer: {}", output.last_words());
    };
    match found.state {
        state if !state.is_fault() && found.gpus.iter().any(is_idle) => Ok(found),
        State::Busy => bail!(
            "this machine cannot be checked now: every GPU is busy or has a busy MIG device, and the check leaves such a GPU alone. \
             Stop the processes that nvidia-smi lists, and try again"
        ),
        state => bail!(
            "this machine cannot be checked: the probe reports {state}. {}",
            found.message
        ),
    }
}

pub(crate) fn one_of_each_model(found: &GpuNodeSpec) -> anyhow::Result<Vec<Gpu>> {
    let mut gpus = Vec::new();
    for (at, info) in found.gpus.iter().enumerate() {
        if found.gpus[..at].iter().any(|it| it.model == info.model) {
            continue;
        }
        let mut alone = found.clone();
        alone.gpus = vec![info.clone()];
        let profile = Profile::from_probe(&alone)
            .with_context(|| format!("the probe's facts about {} are incomplete", info.model))?;
        let device = idle_device(found, &info.model);
        gpus.push(Gpu { profile, device });
    }
    Ok(gpus)
}

fn is_idle(gpu: &GpuInfo) -> bool {
    gpu.state == State::Healthy
}

fn idle_device(found: &GpuNodeSpec, model: &str) -> Option<String> {
    let mut all = found.gpus.iter().enumerate();
    let (index, gpu) = all.find(|(_, it)| it.model == model && is_idle(it))?;
    let first = Device::all_of(gpu, index).into_iter().next()?;
    Some(first.name_for_cuda)
}
