//! Measures the driver's newest PTX and its exports. It runs in a child of its own, and cannot find a fault.

use crate::{
    compiler::Compiler,
    cuda::{Context, Error, Exports},
    kernel::{self, OLDEST_PTX},
};
use cudafit_cluster::crd::GpuNodeSpec;
use cudafit_compat::{
    Capability, PtxVersion,
    tables::{
        driver_functions,
        releases::{self, RELEASES},
    },
};
use serde::{Deserialize, Serialize};

/// Values of `CUresult`.
const INVALID_PTX: i32 = 218;
const UNSUPPORTED_PTX_VERSION: i32 = 222;

/// A compiler that takes more versions than this in a row does not look at them.
const MAX_STEPS: u16 = 20;

/// Every driver exports it. A library without it only passes some calls on, and says nothing of the driver.
const ANCIENT_FUNCTION: &str = "cuCtxGetApiVersion";

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Measurement {
    pub(crate) ptx: Option<PtxVersion>,
    pub(crate) missing_functions: Option<Vec<String>>,
}

/// What the table gives for the driver's CUDA version. A try takes up to 50 ms, so the search starts there.
pub(crate) fn likely_ptx(found: &GpuNodeSpec) -> PtxVersion {
    let cuda = found.cuda.as_ref().and_then(|cuda| cuda.parse().ok());
    let release = cuda.and_then(releases::of_cuda).or(RELEASES.last());
    release.map_or(OLDEST_PTX, |release| release.ptx)
}

/// Through libcuda, on the one device that `CUDA_VISIBLE_DEVICES` leaves. That is how a pod's PTX is compiled.
pub(crate) fn on_device(likely: PtxVersion) -> Measurement {
    let context = Context::open().ok();
    Measurement {
        ptx: context.and_then(|context| newest_ptx(likely, |version| loads(&context, version))),
        missing_functions: missing_functions(),
    }
}

/// For a node whose devices are all in use. Without a figure it would get another profile label than its likes.
pub(crate) fn without_device(likely: PtxVersion, gpu: Capability) -> Measurement {
    let gpu = (gpu.major.into(), gpu.minor.into());
    let ptx = Compiler::of_node().and_then(|compiler| {
        newest_ptx(likely, |version| {
            compiler.takes_version(&kernel::source(version, gpu), gpu)
        })
    });
    Measurement {
        ptx,
        missing_functions: missing_functions(),
    }
}

/// `None` after any other error. Taking that for a refusal would measure too low, and pods would be refused for it.
fn loads(context: &Context, version: PtxVersion) -> Option<bool> {
    match context.load(kernel::source(version, context.capability).as_bytes()) {
        Ok(_) => Some(true),
        // Too new, which drivers before 455 call invalid.
        Err(Error::Call(_, INVALID_PTX | UNSUPPORTED_PTX_VERSION)) => Some(false),
        Err(_) => None,
    }
}

/// Tells whether a version compiles, or nothing if it cannot say.
trait Trial: FnMut(PtxVersion) -> Option<bool> {}

impl<T: FnMut(PtxVersion) -> Option<bool>> Trial for T {}

fn newest_ptx(likely: PtxVersion, mut compiles: impl Trial) -> Option<PtxVersion> {
    let accepted = descend(likely, &mut compiles)?;
    let major = climb(accepted, &mut compiles, |it| {
        PtxVersion::new(it.major + 1, 0)
    })?;
    climb(major, &mut compiles, |it| {
        PtxVersion::new(it.major, it.minor + 1)
    })
}

/// The first listed version that compiles, from this one downwards.
fn descend(from: PtxVersion, compiles: &mut impl Trial) -> Option<PtxVersion> {
    let listed = RELEASES.iter().rev().map(|release| release.ptx);
    for version in listed.filter(|version| (OLDEST_PTX..=from).contains(version)) {
        if compiles(version)? {
            return Some(version);
        }
    }
    None
}

/// The last version that compiles, in these steps from one that does.
fn climb(
    mut accepted: PtxVersion,
    compiles: &mut impl Trial,
    step: fn(PtxVersion) -> PtxVersion,
) -> Option<PtxVersion> {
    for _ in 0..MAX_STEPS {
        if !compiles(step(accepted))? {
            return Some(accepted);
        }
        accepted = step(accepted);
    }
    None
}

fn missing_functions() -> Option<Vec<String>> {
    let exports = Exports::open().ok()?;
    if !exports.has(ANCIENT_FUNCTION) {
        return None;
    }
    let names = driver_functions::all().iter().map(|it| it.name);
    let missing = names.filter(|it| !exports.has(it));
    Some(missing.map(str::to_owned).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_version_is_found_in_a_handful_of_tries_also_where_the_table_is_wrong() {
        for (likely, newest, expected, expected_tries) in [
            ("8.2", "8.2", Some("8.2"), 3),
            ("8.2", "8.4", Some("8.4"), 5),
            ("8.8", "9.1", Some("9.1"), 5),
            ("9.5", "11.1", Some("11.1"), 6),
            ("8.0", "7.7", Some("7.7"), 5),
            ("6.4", "6.0", None, 2),
            ("8.2", "999.0", None, 1 + MAX_STEPS),
        ] {
            let newest: PtxVersion = newest.parse().unwrap();
            let mut tries = 0;
            let found = newest_ptx(likely.parse().unwrap(), |version| {
                tries += 1;
                Some(version <= newest)
            });
            let found = found.map(|version| version.to_string());
            assert_eq!(
                (found.as_deref(), tries),
                (expected, expected_tries),
                "{newest}"
            );
        }
    }
}
