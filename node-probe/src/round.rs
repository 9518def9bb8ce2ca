//! Sums up one round of probing as a state and a sentence.

use crate::{inventory::Inventory, kernel::TestResult, trouble::Trouble};
use cudafit_cluster::crd::{GpuNodeSpec, State};
use cudafit_text as text;
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};

/// How one device fared.
pub(crate) struct Outcome {
    pub(crate) device: String,
    pub(crate) result: TestResult,
}

pub(crate) struct Round {
    pub(crate) found: GpuNodeSpec,
    pub(crate) trouble: Option<Trouble>,
    /// This container lacks a device that the node has.
    pub(crate) is_denied: bool,
}

impl Round {
    /// `outcomes` are by GPU, and empty if no test could run.
    pub(crate) fn of(inventory: Inventory, outcomes: Vec<Vec<Outcome>>) -> Self {
        let Inventory {
            mut found, trouble, ..
        } = inventory;
        found.schema_version = GpuNodeSpec::SCHEMA_VERSION;
        found.probed_at = Some(Time(Timestamp::now()));
        for (gpu, outcomes) in found.gpus.iter_mut().zip(&outcomes) {
            gpu.state = worst(outcomes).map_or(State::NotProbed, |it| it.result.state);
        }

        let outcomes = Vec::from_iter(outcomes.into_iter().flatten());
        if let Some(worst) = worst(&outcomes) {
            let passed = outcomes
                .iter()
                .filter(|it| it.result.state == State::Healthy);
            found.passed = passed.count().try_into().ok();
            found.state = worst.result.state;
            found.message = describe(worst, found.gpus.len());
        }
        if let Some(trouble) = &trouble
            && !found.state.is_fault()
        {
            found.state = trouble.state();
            found.message = trouble.message();
        }
        let is_denied = trouble.as_ref().is_some_and(Trouble::is_denial)
            || outcomes.iter().any(|it| it.result.is_denial);
        Self {
            found,
            trouble,
            is_denied,
        }
    }
}

/// The first of the gravest. A fault outweighs all else, and an untested device outweighs one that passed.
fn worst(outcomes: &[Outcome]) -> Option<&Outcome> {
    // `max_by_key` takes the last of equals.
    let last_first = outcomes.iter().rev();
    last_first.max_by_key(|it| (it.result.state.is_fault(), it.result.state))
}

fn describe(worst: &Outcome, gpus: usize) -> String {
    if worst.result.state == State::Healthy {
        return format!("The test kernel passed on {}.", text::count(gpus, "GPU"));
    }
    format!(
        "On {} the test kernel {}.",
        worst.device, worst.result.detail
    )
}
