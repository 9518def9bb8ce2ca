//! Decides what a round may say about the node, given the rounds before it, and when the container is to be replaced.

use crate::{round::Round, trouble::Trouble};
use cudafit_cluster::crd::{GpuNodeSpec, State};

/// Rounds in a row that a fault must last.
const CONFIRMATIONS: u32 = 2;

/// Rounds after which a container that still reaches no GPU is replaced, since only a new one is given new libraries
/// and devices. At the default interval this is past the ten minutes after which the kubelet forgets its back-off.
const PATIENCE: u32 = 11;

#[derive(Default)]
pub(crate) struct History {
    /// This container has had libraries that reached a GPU.
    has_had_gpus: bool,
    /// A device has passed in it, and none was withheld.
    has_had_devices: bool,
    /// What it was given is no longer what a new container would get.
    is_outdated: bool,
    faults_in_a_row: u32,
    rounds_without_gpus: u32,
}

impl History {
    /// It returns what the round found, in the light of the earlier ones.
    pub(crate) fn record(&mut self, round: Round) -> GpuNodeSpec {
        let Round {
            mut found,
            trouble,
            is_denied,
        } = round;
        if self.has_had_gpus && trouble == Some(Trouble::DriverFindsNoGpu) {
            found.state = Trouble::GpusAreGone.state();
            found.message = Trouble::GpusAreGone.message();
        }
        let is_mismatched = found.state == State::DriverMismatch;
        let is_hung = found.state == State::Hung;
        // While NVML tells its version the libraries are right, and what is wrong with a GPU is the node's fault.
        let lacks_driver = is_mismatched || (found.driver.is_none() && !is_hung);
        let has_gpus = !found.gpus.is_empty() && !is_mismatched;
        let has_passed = found.passed.is_some_and(|passed| passed > 0);

        self.is_outdated = trouble == Some(Trouble::LibrariesReplaced)
            || (self.has_had_gpus && lacks_driver)
            || (self.has_had_devices && is_denied);
        self.has_had_gpus |= has_gpus;
        self.has_had_devices |= has_passed && !is_denied;
        if found.state.is_fault() {
            self.faults_in_a_row += 1;
        } else {
            self.faults_in_a_row = 0;
        }
        // Where some device passes, a restart every few minutes would only test that one again and again.
        let reaches_gpus = has_gpus && (has_passed || !is_denied);
        if reaches_gpus || is_hung || found.state == State::NoGpu {
            self.rounds_without_gpus = 0;
        } else {
            self.rounds_without_gpus += 1;
        }
        if self.is_unconfirmed() {
            tracing::warn!(state = %found.state, detail = found.message, "a first failure; probing again");
        }
        found
    }

    /// What to publish, given what this round found and what was published last.
    pub(crate) fn report(&self, mut found: GpuNodeSpec, last: Option<GpuNodeSpec>) -> GpuNodeSpec {
        if self.is_outdated {
            return between_drivers(found, last);
        }
        // A measurement may fail or be late, and a profile must not change for that.
        if let Some(last) = &last
            && found.ptx.is_none()
            && found.driver.is_some()
            && found.driver == last.driver
        {
            found.ptx = last.ptx.clone();
            found.missing_functions = last.missing_functions.clone();
        }
        if self.is_unconfirmed() {
            found = unconfirmed(found, last);
        }
        found.restarting = self.needs_restart();
        found
    }

    pub(crate) fn needs_restart(&self) -> bool {
        self.is_outdated || self.rounds_without_gpus >= PATIENCE
    }

    fn is_unconfirmed(&self) -> bool {
        !self.is_outdated && (1..CONFIRMATIONS).contains(&self.faults_in_a_row)
    }
}

/// The measurement is kept, for the case that the same driver comes back under a job.
fn between_drivers(found: GpuNodeSpec, last: Option<GpuNodeSpec>) -> GpuNodeSpec {
    let last = last.unwrap_or_default();
    GpuNodeSpec {
        schema_version: found.schema_version,
        probed_at: found.probed_at,
        driver: last.driver,
        ptx: last.ptx,
        missing_functions: last.missing_functions,
        message: "The driver or its devices have changed or gone, and the probe is restarting to get them anew.".to_owned(),
        restarting: true,
        ..GpuNodeSpec::default()
    }
}

/// Until a fault is confirmed the last report stands, unless it is of another driver.
fn unconfirmed(found: GpuNodeSpec, last: Option<GpuNodeSpec>) -> GpuNodeSpec {
    if let Some(last) = last
        && (found.driver.is_none() || found.driver == last.driver)
    {
        // That the probe is back is news, though. A fault that it left with would otherwise count as stale.
        let probed_at = if last.restarting {
            found.probed_at
        } else {
            last.probed_at
        };
        return GpuNodeSpec { probed_at, ..last };
    }
    GpuNodeSpec {
        state: State::NotProbed,
        message: "A first probe failed, and is being repeated.".to_owned(),
        ..found
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{inventory::Inventory, kernel::TestResult, round::Outcome};
    use cudafit_cluster::crd::GpuInfo;

    fn round(name: &str) -> Round {
        let mut inventory = Inventory::default();
        let mut results = Vec::new();
        match name {
            "passes" => results.push(TestResult::new(State::Healthy, "")),
            "wrong" => results.push(TestResult::new(State::WrongResult, "")),
            "busy" => results.push(TestResult::new(State::Busy, "")),
            "denied" => results.push(TestResult::denied("")),
            "lost" => inventory.trouble = Some(Trouble::NvmlFails("lost".into())),
            "gone" => inventory.trouble = Some(Trouble::DriverFindsNoGpu),
            "vfio" => inventory.trouble = Some(Trouble::PassedThrough),
            "unloaded" => {
                return Round::of(Inventory::troubled(Trouble::DriverNotLoaded), Vec::new());
            }
            "replaced" => {
                return Round::of(Inventory::troubled(Trouble::LibrariesReplaced), Vec::new());
            }
            _ => panic!("{name}"),
        }
        inventory.found.driver = Some("535.104.05".into());
        inventory.found.gpus = vec![GpuInfo::default(); results.len()];
        let device = String::new();
        let outcomes = results.into_iter().map(|result| {
            vec![Outcome {
                device: device.clone(),
                result,
            }]
        });
        Round::of(inventory, outcomes.collect())
    }

    #[test]
    fn a_fault_counts_from_its_second_round_and_only_a_new_container_is_trusted_after_a_change() {
        let long = PATIENCE as usize;
        for (rounds, state, restarts) in [
            ("passes wrong".to_owned(), State::Healthy, false),
            ("passes wrong wrong".to_owned(), State::WrongResult, false),
            ("wrong".to_owned(), State::NotProbed, false),
            ("passes unloaded".to_owned(), State::NotProbed, true),
            ("passes replaced".to_owned(), State::NotProbed, true),
            ("passes denied".to_owned(), State::NotProbed, true),
            ("busy denied".to_owned(), State::NotProbed, false),
            ("denied ".repeat(long), State::NotProbed, true),
            ("passes lost lost".to_owned(), State::Failed, false),
            ("passes gone gone".to_owned(), State::Failed, false),
            ("passes vfio vfio".to_owned(), State::NoGpu, false),
            ("gone ".repeat(long), State::NoGpu, false),
            ("lost ".repeat(long), State::Failed, true),
            ("unloaded ".repeat(long - 1), State::DriverNotLoaded, false),
            ("unloaded ".repeat(long), State::DriverNotLoaded, true),
        ] {
            let mut history = History::default();
            let mut last = None;
            for name in rounds.split_whitespace() {
                let found = history.record(round(name));
                last = Some(history.report(found, last));
            }
            let last = last.unwrap();
            assert_eq!((last.state, last.restarting), (state, restarts), "{rounds}");
            assert_eq!(history.needs_restart(), restarts);
        }
    }
}
