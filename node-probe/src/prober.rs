//! One round of probing: the inventory, then the test kernel on each device that is free and due.

use crate::{
    Cli,
    child::{Children, Task},
    devices::{Device, is_in_mode},
    inventory::Inventory,
    kernel::TestResult,
    measure::{self, Measurement},
    mounts,
    results::Results,
    round::{Outcome, Round},
    trouble::Trouble,
};
use cudafit_cluster::crd::{GpuInfo, GpuNodeSpec, State};
use nvml_wrapper::enum_wrappers::device::ComputeMode;
use std::{collections::BTreeSet, time::Instant};

pub(crate) struct Prober {
    children: Children,
    tests_devices_in_use: bool,
    /// The driver and the GPUs for which the results hold.
    tested: GpuNodeSpec,
    results: Results,
    /// The UUIDs of the devices that were free when NVML was last asked.
    free: BTreeSet<String>,
    /// A kernel has run since then, which gave a job time to start.
    is_free_outdated: bool,
    /// The devices on which the kernel ran to its end in this very round.
    just_ran: Vec<Device>,
    measured: Measurement,
    has_measured_without_device: bool,
}

impl Prober {
    pub(crate) fn new(flags: &Cli) -> Self {
        Self {
            children: Children::new(flags.deadline),
            tests_devices_in_use: flags.even_in_use,
            tested: GpuNodeSpec::default(),
            results: Results::new(flags.kernel_interval),
            free: BTreeSet::new(),
            is_free_outdated: false,
            just_ran: Vec::new(),
            measured: Measurement::default(),
            has_measured_without_device: false,
        }
    }

    /// From an earlier container's report. It holds if the driver and the GPUs turn out to be the same.
    pub(crate) fn inherit(&mut self, last: GpuNodeSpec) {
        let mut gpus = last.gpus;
        for (index, gpu) in gpus.iter_mut().enumerate() {
            for device in Device::all_of(gpu, index) {
                self.results.inherit(&device.uuid, gpu.state);
            }
            gpu.state = State::NotProbed;
        }
        self.tested = GpuNodeSpec {
            driver: last.driver,
            cuda: last.cuda,
            gpus,
            ..GpuNodeSpec::default()
        };
    }

    pub(crate) async fn probe(&mut self) -> Round {
        let mut inventory = self.take_inventory().await;
        self.forget_what_is_outdated(&inventory.found);
        let mut outcomes = Vec::new();
        if inventory.trouble.as_ref().is_none_or(Trouble::allows_tests) {
            for (index, gpu) in inventory.found.gpus.iter().enumerate() {
                outcomes.push(self.test_gpu(gpu, index, &inventory).await);
            }
        }
        if inventory.found.driver.is_some() {
            self.add_measurement(&mut inventory.found);
        }
        Round::of(inventory, outcomes)
    }

    /// Once for each driver. After a failure it waits for the next test, so that it touches no device more often.
    pub(crate) async fn measure(&mut self, found: &mut GpuNodeSpec) {
        if self.measured.ptx.is_none()
            && let Some(task) = self.way_to_measure(found).await
        {
            self.measured = self.children.ask(&task).await.unwrap_or_default();
            self.add_measurement(found);
        }
    }

    async fn way_to_measure(&mut self, found: &GpuNodeSpec) -> Option<Task> {
        let likely = measure::likely_ptx(found);
        for device in std::mem::take(&mut self.just_ran) {
            if self.may_use(&device).await {
                let device = device.name_for_cuda;
                return Some(Task::Measure { device, likely });
            }
        }
        if self.has_measured_without_device || !matches!(found.state, State::Healthy | State::Busy)
        {
            return None;
        }
        self.has_measured_without_device = true;
        let gpu = found.gpus.first()?.compute_capability.parse().ok()?;
        Some(Task::MeasureWithoutDevice { gpu, likely })
    }

    /// So that the next round tests every device that is free.
    pub(crate) fn test_again(&mut self) {
        self.results.make_all_due();
    }

    fn forget_what_is_outdated(&mut self, found: &GpuNodeSpec) {
        self.just_ran.clear();
        // NVML gave no answer, which says nothing of a change.
        if found.driver.is_none() {
            return;
        }
        if found.driver != self.tested.driver {
            self.measured = Measurement::default();
            self.has_measured_without_device = false;
        }
        if *found != self.tested {
            self.tested = found.clone();
            self.results.clear();
        }
    }

    fn add_measurement(&self, found: &mut GpuNodeSpec) {
        found.ptx = self.measured.ptx.map(|ptx| ptx.to_string());
        found.missing_functions = self.measured.missing_functions.clone();
    }

    async fn take_inventory(&mut self) -> Inventory {
        let inventory = if mounts::are_libraries_replaced() {
            Inventory::troubled(Trouble::LibrariesReplaced)
        } else {
            let answer = self.children.ask(&Task::Inventory).await;
            answer.unwrap_or_else(|it| {
                Inventory::troubled(Trouble::NvmlGaveNoAnswer(it.state, it.detail))
            })
        };
        self.free = inventory.free.clone();
        self.is_free_outdated = false;
        inventory
    }

    fn seemed_free(&self, device: &Device) -> bool {
        self.tests_devices_in_use || self.free.contains(&device.uuid)
    }

    async fn may_use(&mut self, device: &Device) -> bool {
        if self.is_free_outdated && self.seemed_free(device) {
            self.take_inventory().await;
        }
        self.seemed_free(device)
    }

    /// At least one outcome.
    async fn test_gpu(
        &mut self,
        gpu: &GpuInfo,
        index: usize,
        inventory: &Inventory,
    ) -> Vec<Outcome> {
        let devices = Device::all_of(gpu, index);
        if let Some(result) = why_not_test(gpu, &devices, inventory) {
            let device = gpu.uuid.clone();
            return vec![Outcome { device, result }];
        }
        let mut outcomes = Vec::new();
        for device in devices {
            let result = self.test_device(&device, inventory.is_confidential).await;
            let is_hung = result.state == State::Hung;
            outcomes.push(Outcome {
                device: device.uuid,
                result,
            });
            if is_hung {
                break;
            }
        }
        outcomes
    }

    async fn test_device(&mut self, device: &Device, is_confidential: bool) -> TestResult {
        let task = Task::Kernel {
            device: device.name_for_cuda.clone(),
        };
        if let Some(result) = self.results.current(&device.uuid, Instant::now())
            && self.seemed_free(device)
        {
            return result;
        }
        // What a stuck child of ours holds on the device is no job.
        if !self.children.is_stuck(&task) && !self.may_use(device).await {
            return self.results.while_in_use(&device.uuid);
        }
        let result = match self.children.ask(&task).await {
            Ok(result) => device.interpret(result, is_confidential),
            Err(no_answer) => TestResult::new(no_answer.state, no_answer.detail),
        };
        self.is_free_outdated = true;
        if matches!(result.state, State::Healthy | State::WrongResult) {
            self.just_ran.push(device.clone());
        }
        self.results.record(&device.uuid, result, Instant::now())
    }
}

fn why_not_test(gpu: &GpuInfo, devices: &[Device], inventory: &Inventory) -> Option<TestResult> {
    let (state, reason) = if is_in_mode(gpu, ComputeMode::Prohibited) {
        (State::Busy, "the compute mode forbids it")
    } else if !devices.is_empty() {
        return None;
    } else if inventory.trouble == Some(Trouble::MigIsHidden) {
        (State::NotProbed, "the MIG devices are hidden")
    } else {
        (State::Busy, "MIG is on and there is no MIG device")
    };
    Some(TestResult::new(
        state,
        format!("was not run, because {reason}"),
    ))
}
