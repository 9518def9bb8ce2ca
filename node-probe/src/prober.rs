//! One round of probing: the inventory, then the test kernel on each device that is due.

use crate::{child::Children, kernel::Outcome};
use cudafit_cluster::crd::{GpuInfo, GpuNodeSpec, State};
use cudafit_text as text;
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

const NO_DEVICE: i32 = 100;
const INVALID_DEVICE: i32 = 101;

pub(crate) struct Prober {
    children: Children,
    kernel_interval: Duration,
    /// The inventory for which the results hold.
    inventory: GpuNodeSpec,
    results: HashMap<String, (Instant, Outcome)>,
    /// Whether NVML found GPUs in the last round.
    pub(crate) has_driver: bool,
}

/// A fault outweighs all else, and an untested device outweighs one that passed.
fn gravity(state: State) -> (bool, State) {
    (state.is_fault(), state)
}

impl Prober {
    pub(crate) fn new(deadline: Duration, kernel_interval: Duration) -> Self {
        let children = Children::new(deadline);
        Self {
            children,
            kernel_interval,
            inventory: GpuNodeSpec::default(),
            results: HashMap::new(),
            has_driver: false,
        }
    }

    pub(crate) async fn probe(&mut self) -> GpuNodeSpec {
        let mut found: GpuNodeSpec =
            self.children
                .ask(None)
                .await
                .unwrap_or_else(|(state, detail)| GpuNodeSpec {
                    message: format!("The call to NVML {detail}."),
                    state,
                    ..GpuNodeSpec::default()
                });
        self.has_driver = !found.gpus.is_empty();
        if found != self.inventory {
            self.inventory = found.clone();
            self.results.clear();
        }
        if found.state == State::Healthy {
            let mut outcomes = Vec::new();
            for gpu in &mut found.gpus {
                let (device, outcome) = self.test_gpu(gpu).await;
                gpu.state = outcome.state;
                outcomes.push((device, outcome));
            }
            found.ptx = self
                .results
                .values()
                .filter_map(|(_, outcome)| outcome.ptx)
                .max()
                .map(|ptx| ptx.to_string());
            if let Some((device, worst)) = outcomes
                .into_iter()
                .rev()
                .max_by_key(|(_, outcome)| gravity(outcome.state))
            {
                found.state = worst.state;
                found.message = match worst.state {
                    State::Healthy => format!(
                        "The test kernel passed on {}.",
                        text::count(found.gpus.len(), "GPU")
                    ),
                    _ => format!("On {device} the test kernel {}.", worst.detail),
                };
            }
        }
        GpuNodeSpec {
            schema_version: GpuNodeSpec::SCHEMA_VERSION,
            probed_at: Some(Time(Timestamp::now())),
            ..found
        }
    }

    /// The worst of its devices, and how that fared.
    async fn test_gpu(&mut self, gpu: &GpuInfo) -> (String, Outcome) {
        let busy = |detail: &str| {
            (
                gpu.uuid.clone(),
                Outcome::new(State::Busy, detail.to_owned()),
            )
        };
        let mode = gpu.compute_mode.as_deref().unwrap_or("Default");
        if mode == "Prohibited" {
            return busy("was not run, because the compute mode forbids it");
        }
        let mut worst: Option<(String, Outcome)> = None;
        for device in gpu
            .mig_devices
            .clone()
            .unwrap_or_else(|| vec![gpu.uuid.clone()])
        {
            let mut outcome = self.test_device(&device).await;
            // Old drivers call a taken device invalid, and a MIG device is invisible without its capability files.
            if mode != "Default" && outcome.code == Some(INVALID_DEVICE) {
                outcome.state = State::Busy;
            } else if gpu.mig_devices.is_some() && outcome.code == Some(NO_DEVICE) {
                outcome.state = State::NotProbed;
            }
            let is_hung = outcome.state == State::Hung;
            if worst
                .as_ref()
                .is_none_or(|(_, worst)| gravity(worst.state) < gravity(outcome.state))
            {
                worst = Some((device, outcome));
            }
            if is_hung {
                break;
            }
        }
        worst.unwrap_or_else(|| busy("was not run, because MIG is on and there is no MIG device"))
    }

    /// A device that works, or is in use, is left alone for a long while. Any other is tried in every round.
    async fn test_device(&mut self, device: &str) -> Outcome {
        let known = self.results.get(device).filter(|(at, outcome)| {
            at.elapsed() < self.kernel_interval
                && matches!(outcome.state, State::Healthy | State::Busy)
        });
        if let Some((_, outcome)) = known {
            return outcome.clone();
        }
        let asked = self.children.ask(Some(device)).await;
        let outcome = asked.unwrap_or_else(|(state, detail)| Outcome::new(state, detail));
        self.results
            .insert(device.to_owned(), (Instant::now(), outcome.clone()));
        outcome
    }
}
