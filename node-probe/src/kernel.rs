//! The test kernel. It runs in a child.

use crate::{
    cuda::{Context, Error},
    device_files,
};
use cudafit_cluster::crd::State;
use cudafit_compat::PtxVersion;
use serde::{Deserialize, Serialize};

const VALUES: u32 = 1000;
const FACTOR: u32 = 0x9e37_79b1;

/// The first with sm_75, and older than any driver that we support.
pub const OLDEST_PTX: PtxVersion = PtxVersion::new(6, 3);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct TestResult {
    pub(crate) state: State,
    /// Continues a sentence that starts "The test kernel".
    pub(crate) detail: String,
    /// The `CUresult` with which CUDA refused to start on the device.
    pub(crate) refusal: Option<i32>,
    /// It lies with what this container was given.
    pub(crate) is_denial: bool,
}

impl TestResult {
    pub(crate) fn new(state: State, detail: impl Into<String>) -> Self {
        Self {
            state,
            detail: detail.into(),
            refusal: None,
            is_denial: false,
        }
    }

    pub(crate) fn denied(detail: impl Into<String>) -> Self {
        Self {
            is_denial: true,
            ..Self::new(State::NotProbed, detail)
        }
    }
}

/// The kernel for a GPU. New drivers may drop old targets, so it names the oldest only where it must.
pub fn source(version: PtxVersion, capability: (i32, i32)) -> String {
    let target = if capability >= (7, 5) { 75 } else { 30 };
    format!(
        ".version {version}\n.target sm_{target}\n{}",
        include_str!("kernel.ptx")
    )
}

pub(crate) fn test() -> TestResult {
    match Context::open() {
        Ok(context) => run(&context).unwrap_or_else(|error| explain(&error)),
        Err(error) => explain_refusal(&error),
    }
}

/// What the kernel is given at each index.
fn input(index: u32) -> u32 {
    !index.rotate_left(11)
}

fn expected(index: u32) -> u32 {
    input(index).wrapping_mul(FACTOR).wrapping_add(index)
}

fn run(context: &Context) -> Result<TestResult, Error> {
    let mut values: Vec<u32> = (0..VALUES).map(input).collect();
    context
        .load(source(OLDEST_PTX, context.capability).as_bytes())?
        .run(c"probe", &mut values, FACTOR)?;
    let wrong = (0..VALUES)
        .zip(values)
        .filter(|&(index, value)| value != expected(index))
        .count();
    if wrong == 0 {
        return Ok(TestResult::new(State::Healthy, "passed"));
    }
    let detail = format!("got {wrong} of {VALUES} numbers wrong");
    Ok(TestResult::new(State::WrongResult, detail))
}

fn explain_refusal(error: &Error) -> TestResult {
    let mut result = explain(error);
    if result.state == State::Failed
        && let Some(file) = device_files::FOR_CUDA.iter().find(|it| it.is_withheld())
    {
        return TestResult::denied(format!("was not given the use of {}", file.path));
    }
    if let Error::Call(_, code) = error {
        result.refusal = Some(*code);
    }
    result
}

fn explain(error: &Error) -> TestResult {
    let Error::Call(function, code) = error else {
        return TestResult::new(
            State::NotProbed,
            "cannot run without libcuda.so.1, which the probe was not given",
        );
    };
    let (state, cause) = match code {
        2 => (State::Busy, "found no free memory"),
        46 => (State::Busy, "found the device taken by another process"),
        805..=809 => (State::Busy, "could not get past MPS"),
        34 => (State::NotProbed, "was given a stub for libcuda"),
        221 | 223 => (State::NotProbed, "was not given the driver's PTX compiler"),
        100 => (State::Failed, "found no device"),
        802 => (
            State::FabricNotReady,
            "found the NVLink fabric not ready; check the fabric manager",
        ),
        803 | 804 => (
            State::DriverMismatch,
            "found that libcuda does not match the kernel module",
        ),
        _ => (State::Failed, "failed"),
    };
    TestResult::new(state, format!("{cause} (error {code} from {function})"))
}
