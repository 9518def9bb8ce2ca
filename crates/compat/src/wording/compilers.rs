//! Words for compilers that run in the container, and cannot write code that loads.

use super::{
    Words,
    drivers::{describe, or_node_for},
    kernels::{INVALID_IMAGE, UNSUPPORTED_PTX},
};
use crate::{
    Capability, CudaVersion,
    cuda::{Driver, Toolkits},
    tables::compilers::Compiler,
};

pub(super) fn too_new(
    package: &str,
    compiler: Compiler,
    version: CudaVersion,
    driver: &Driver,
) -> Words {
    let has = describe(driver);
    let older = up_to(compiler, Toolkits::for_driver(driver).newest);
    Words::new(
        format!("{compiler} {version} in {package} writes code that {has} cannot load"),
        older + &or_node_for(CudaVersion::new(version.major, 0)),
    )
    .seen_as(INVALID_IMAGE)
}

pub(super) fn ptx_too_new(
    package: &str,
    compiler: Compiler,
    version: CudaVersion,
    driver: &Driver,
) -> Words {
    let has = describe(driver);
    Words::new(
        format!(
            "{compiler} {version} in {package} is asked only for PTX, and what it writes is too new for {has}"
        ),
        up_to(compiler, driver.cuda) + &or_node_for(version),
    )
    .seen_as(UNSUPPORTED_PTX)
}

fn up_to(compiler: Compiler, newest: Option<CudaVersion>) -> String {
    match newest {
        Some(version) => format!("Install {compiler} {version} or older"),
        None => format!("Install an older {compiler}"),
    }
}

pub(super) fn unknown_gpu(
    package: &str,
    compiler: Compiler,
    version: CudaVersion,
    gpu: Capability,
    is_fatal: bool,
) -> Words {
    let sm = gpu.sm();
    let result = if is_fatal {
        "and the workload compiles every kernel with it"
    } else {
        "so compiling at run time fails or falls back"
    };
    let message = format!("{compiler} {version} in {package} does not know {gpu} GPUs, {result}");
    let remedy = match Toolkits::for_gpu(gpu) {
        Toolkits {
            oldest: Some(oldest),
            ..
        } if oldest > version => format!("Install {compiler} {oldest} or newer"),
        Toolkits {
            newest: Some(newest),
            ..
        } => up_to(compiler, Some(newest)),
        _ => format!("Install a release of {compiler} that supports sm_{sm}"),
    };
    let symptom = match compiler {
        Compiler::Ptxas => format!("Value 'sm_{sm}' is not defined for option 'gpu-name'"),
        Compiler::Nvrtc => "nvrtc: error: invalid value for --gpu-architecture (-arch)".to_owned(),
        Compiler::Nvvm => format!("-arch=compute_{sm} is an unsupported option"),
    };
    Words::new(message, remedy).seen_as(symptom)
}

pub(super) fn gpu_unknown_to_xla(package: &str, newest: Capability, gpu: Capability) -> Words {
    let sm = newest.sm();
    let message = format!(
        "XLA in {package} knows GPUs up to {newest}, so on {gpu} it falls back to sm_{sm} code"
    );
    Words::new(message, "Use a newer release of the framework")
}
