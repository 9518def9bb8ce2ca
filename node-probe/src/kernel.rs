//! The test kernel, and the measurement of the driver's newest PTX and of its exports. It runs in a child.

use crate::cuda::{Context, Error};
use cudafit_cluster::crd::State;
use cudafit_compat::{PtxVersion, tables::driver_functions};
use serde::{Deserialize, Serialize};

const VALUES: u32 = 1000;
const FACTOR: u32 = 0x9e37_79b1;

/// Values of `CUresult`.
const INVALID_PTX: i32 = 218;
const UNSUPPORTED_PTX_VERSION: i32 = 222;

/// The first with sm_75, and older than any driver that we support.
pub const OLDEST_PTX: PtxVersion = PtxVersion::new(6, 3);

/// Every driver exports it. A library without it only passes some calls on, and says nothing of the driver.
const ANCIENT_FUNCTION: &str = "cuCtxGetApiVersion";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct TestResult {
    pub(crate) state: State,
    /// Continues a sentence that starts "The test kernel".
    pub(crate) detail: String,
    /// The `CUresult` that stopped it.
    pub(crate) code: Option<i32>,
    pub(crate) ptx: Option<PtxVersion>,
    pub(crate) missing_functions: Option<Vec<String>>,
}

impl TestResult {
    pub(crate) fn new(state: State, detail: String) -> Self {
        Self {
            state,
            detail,
            code: None,
            ptx: None,
            missing_functions: None,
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

/// Versions that do not exist yet are included, the newest first.
pub fn candidates() -> impl Iterator<Item = PtxVersion> {
    let all = (6..=20).flat_map(|major| (0..=15).map(move |minor| PtxVersion::new(major, minor)));
    all.rev().filter(|version| *version >= OLDEST_PTX)
}

pub(crate) fn test() -> TestResult {
    run().unwrap_or_else(explain)
}

/// What the kernel is given at each index.
fn input(index: u32) -> u32 {
    !index.rotate_left(11)
}

fn expected(index: u32) -> u32 {
    input(index).wrapping_mul(FACTOR).wrapping_add(index)
}

fn run() -> Result<TestResult, Error> {
    let context = Context::open()?;
    let mut values: Vec<u32> = (0..VALUES).map(input).collect();
    context
        .load(source(OLDEST_PTX, context.capability).as_bytes())?
        .run(c"probe", &mut values, FACTOR)?;
    let wrong = (0..VALUES)
        .zip(values)
        .filter(|&(index, value)| value != expected(index))
        .count();
    let (state, detail) = match wrong {
        0 => (State::Healthy, "passed".to_owned()),
        _ => (
            State::WrongResult,
            format!("got {wrong} of {VALUES} numbers wrong"),
        ),
    };
    Ok(TestResult {
        ptx: newest_ptx(&context),
        missing_functions: missing_functions(&context),
        ..TestResult::new(state, detail)
    })
}

fn missing_functions(context: &Context) -> Option<Vec<String>> {
    if !context.exports(ANCIENT_FUNCTION) {
        return None;
    }
    let names = driver_functions::all().iter().map(|it| it.name);
    Some(
        names
            .filter(|it| !context.exports(it))
            .map(str::to_owned)
            .collect(),
    )
}

fn newest_ptx(context: &Context) -> Option<PtxVersion> {
    for version in candidates() {
        match context.load(source(version, context.capability).as_bytes()) {
            Ok(_) => return Some(version),
            // Too new, which drivers before 455 call invalid.
            Err(Error::Call(_, INVALID_PTX | UNSUPPORTED_PTX_VERSION)) => {}
            // Going on would measure too low, and pods would be refused for that.
            Err(_) => return None,
        }
    }
    None
}

fn explain(error: Error) -> TestResult {
    let Error::Call(function, code) = error else {
        return TestResult::new(
            State::NotProbed,
            "cannot run without libcuda.so.1, which the probe was not given".to_owned(),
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
    TestResult {
        code: Some(code),
        ..TestResult::new(state, format!("{cause} (error {code} from {function})"))
    }
}
