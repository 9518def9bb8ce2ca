//! Words for problems with a node, its driver, and the image's own copies of `libcuda`.

use super::{Words, builds, linking};
use crate::{
    CudaVersion, DriverVersion, Gpu,
    cuda::{Chooser, Driver, Requirement},
    problem::{ConflictCause, LibcudaProblem},
    tables::{driver_functions::FunctionSet, releases},
};
use cudafit_facts::{Runtime, path};
use cudafit_text as text;
use std::ops::RangeInclusive;

const MISMATCH: &str = "system has unsupported display driver / cuda driver combination (803)";
const NOT_SUPPORTED_HW: &str = "forward compatibility was attempted on non supported HW (804)";

/// The conditions of NVIDIA's own images run to hundreds of characters.
const MAX_CONDITION_BYTES: usize = 80;

/// The loader names any one of them, and people search for that. One feature of the driver has about this many.
const MAX_FUNCTIONS: usize = 8;

/// "driver 535.104.05 (CUDA 12.2)"
pub(super) fn describe(driver: &Driver) -> String {
    match driver.cuda {
        Some(cuda) => format!("driver {} (CUDA {cuda})", driver.version),
        None => format!("driver {}", driver.version),
    }
}

/// The end of a remedy, for what needs a driver of this CUDA version.
pub(super) fn or_node_for(cuda: CudaVersion) -> String {
    match releases::of_cuda(cuda) {
        Some(release) => format!(
            ", or use a node with driver {} or newer",
            release.driver.branch()
        ),
        None => ", or use a node with a newer driver".to_owned(),
    }
}

pub(super) fn lacks_functions(
    package: &str,
    importer: &str,
    functions: FunctionSet,
    driver: &Driver,
) -> Words {
    let mut names = Vec::from_iter(functions.iter().map(|it| it.name.to_owned()));
    let symptom = format!("{}: undefined symbol: {}", path::name(importer), names[0]);
    if names.len() > MAX_FUNCTIONS {
        let others = names.split_off(MAX_FUNCTIONS);
        names.push(format!("{} more", others.len()));
    }
    let branch = functions
        .iter()
        .map(|it| it.present_from)
        .max()
        .unwrap_or_default();
    Words::new(
        format!(
            "{package} needs what {} does not export: {}",
            describe(driver),
            text::list(names)
        ),
        format!(
            "{}, or a node with a newer driver; {branch} is known to be new enough",
            builds::no_newer_than(driver)
        ),
    )
    .seen_as(symptom)
}

pub(super) fn runtime_too_new(
    package: &str,
    runtime: Runtime,
    assumed: CudaVersion,
    driver: &Driver,
) -> Words {
    let version = if runtime.or_newer {
        runtime.version.major.to_string()
    } else {
        runtime.version.to_string()
    };
    let least = match releases::least_driver(assumed) {
        Some(least) => format!("driver {least}"),
        None => format!("a CUDA {} driver", assumed.major),
    };
    let has = describe(driver);
    // Below the floor, no other build of this major version would do better.
    let remedy = if driver.has_cuda_for(assumed) {
        format!("Use a node with {least} or newer")
    } else {
        let build = builds::for_driver(driver);
        format!("{build}, or a node with {least} or newer")
    };
    Words::new(
        format!(
            "{package} uses CUDA {version}, which needs {least} or newer, and the node has {has}"
        ),
        remedy,
    )
    .seen_as("CUDA driver version is insufficient for CUDA runtime version")
}

pub(super) fn libcuda(problem: &LibcudaProblem, chooser: &Chooser, file: &str) -> Words {
    let dir = path::parent(file);
    let chooser = match chooser {
        Chooser::Loader(via) => linking::search_step(via),
        Chooser::ContainerRuntime => "the NVIDIA container runtime",
        Chooser::Ldconfig => "ldconfig",
        Chooser::StartupCode => "its start-up code",
    };
    match problem {
        LibcudaProblem::Stub => Words::new(
            format!("{chooser} puts the link stub of libcuda ahead of the node's driver"),
            format!("Take {dir} off the library path; stubs are for building only"),
        )
        .seen_as("CUDA driver is a stub library"),
        LibcudaProblem::Conflict {
            version,
            host,
            cause,
        } => {
            let (objection, symptom) = conflict(cause);
            Words::new(
                format!("{chooser} puts the image's libcuda {version} ahead of the node's driver {host}, {objection}"),
                format!("Remove {dir} from the image or its library path, or use a node with driver {version}"),
            )
            .seen_as(symptom)
        }
        LibcudaProblem::ForwardCompat { version, host } => {
            let branch = version.branch();
            Words::new(
                format!(
                    "driver {host} is too old for it, so it runs only through the image's forward-compatibility driver {version}"
                ),
                format!(
                    "Use a build for the node's own CUDA, or a node with driver {branch} or newer; forward compatibility needs a data-centre GPU"
                ),
            )
        }
        LibcudaProblem::UnknownVersion { host } => Words::new(
            format!(
                "it runs only if the image's own libcuda, which {chooser} puts first, works with driver {host}"
            ),
            "Use a build for the node's own CUDA, or a node with a newer driver",
        ),
    }
}

/// The end of the message, and the symptom.
fn conflict(cause: &ConflictCause) -> (String, &'static str) {
    match cause {
        ConflictCause::HostIsNewer => ("which is newer".to_owned(), MISMATCH),
        ConflictCause::ConsumerGpu(gpu) => (
            format!("but {gpu} does not support forward compatibility"),
            NOT_SUPPORTED_HW,
        ),
        ConflictCause::UnlistedBranch(branches) => (
            format!("but it works only with branches {}", text::list(branches)),
            MISMATCH,
        ),
    }
}

pub(super) fn requirement_unmet(unmet: &Requirement, gpu: &Gpu, driver: DriverVersion) -> Words {
    let variable = &unmet.variable;
    let condition = text::shorten(&unmet.condition, MAX_CONDITION_BYTES);
    let mut alternatives = unmet.condition.split(' ');
    let first = alternatives.find(|it| !it.is_empty()).unwrap_or_default();
    Words::new(
        format!("{variable} asks for {condition}, which {gpu} with driver {driver} does not meet"),
        "Set NVIDIA_DISABLE_REQUIRE=1 if the condition is stricter than the code needs, or use a base image or a node that meets it",
    )
    .seen_as(format!("unsatisfied condition: {first}"))
}

pub(super) fn unsupported_gpu(
    gpu: &Gpu,
    driver: DriverVersion,
    branches: &RangeInclusive<u16>,
) -> Words {
    let (end, branch, direction) = if driver.branch() < *branches.start() {
        ("first", branches.start(), "newer")
    } else {
        ("last", branches.end(), "older")
    };
    Words::new(
        format!("driver {driver} does not support {gpu}; the {end} branch that does is {branch}"),
        format!("Use driver {branch} or {direction} with this GPU"),
    )
}

pub(super) fn node_unhealthy(count: usize, example: &str) -> Words {
    Words::new(
        format!("CUDA fails its test on {count} of them, such as {example}"),
        "Pods avoid such nodes; `kubectl get gpunodes` says what is wrong",
    )
}
