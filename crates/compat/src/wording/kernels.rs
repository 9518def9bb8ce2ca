//! Words for device code that does not load, and for compilers that cannot write any that does.

use super::{Words, drivers::describe};
use crate::{
    Capability, CudaVersion, PtxVersion,
    cuda::{Driver, Kernels},
    problem::KernelProblem,
    tables::{compilers::Compiler, gpus, releases},
};
use cudafit_facts::Target;
use cudafit_text as text;
use std::collections::BTreeSet;

const NO_KERNEL_IMAGE: &str = "no kernel image is available for execution on the device";
const INVALID_IMAGE: &str = "device kernel image is invalid";

pub(super) fn kernels(
    problem: &KernelProblem,
    package: &str,
    gpu: Capability,
    driver: &Driver,
) -> Words {
    let sm = gpu.sm();
    match problem {
        KernelProblem::NoneForGpu(kernels) => Words::new(
            format!("{package} has {}", inventory(kernels, gpu)),
            format!("Use a build with sm_{sm} kernels"),
        )
        .seen_as(NO_KERNEL_IMAGE),
        KernelProblem::CubinsRuledOut => {
            ruled_out(package, "PTX", gpu, "CUDA_FORCE_PTX_JIT").seen_as(NO_KERNEL_IMAGE)
        }
        KernelProblem::PtxRuledOut => ruled_out(package, "kernels", gpu, "CUDA_DISABLE_PTX_JIT")
            .seen_as("PTX JIT compilation was disabled"),
        KernelProblem::PtxTooNew { version, is_forced } => {
            ptx_too_new(&why_ptx(package, gpu, *is_forced), *version, gpu, driver)
        }
        KernelProblem::PtxJit { is_forced } => {
            let cause = why_ptx(package, gpu, *is_forced);
            Words::new(
                format!("{cause}, so the driver compiles its PTX at start, which can take minutes"),
                format!("Use a build with sm_{sm} kernels, or keep CUDA_CACHE_PATH on a volume"),
            )
        }
        KernelProblem::Compressed => compressed(package, &describe(driver)),
        KernelProblem::Concatenated => concatenated(package, &describe(driver)),
    }
}

fn ruled_out(package: &str, lacking: &str, gpu: Capability, variable: &str) -> Words {
    Words::new(
        format!("{package} has no {lacking} for {gpu}, and {variable} rules out what it has"),
        format!("Unset {variable}"),
    )
}

fn why_ptx(package: &str, gpu: Capability, is_forced: bool) -> String {
    if is_forced {
        format!("{package} runs under CUDA_FORCE_PTX_JIT")
    } else {
        format!("{package} has no kernels for {gpu}")
    }
}

fn ptx_too_new(cause: &str, version: PtxVersion, gpu: Capability, driver: &Driver) -> Words {
    let release = releases::of_ptx(version);
    let mut message = format!("{cause}, and its PTX {version}");
    if let Some(release) = release {
        message += &format!(", from CUDA {},", release.cuda);
    }
    message += &format!(" is too new for {}", describe(driver));
    if let Some(limit) = driver.ptx {
        message += &format!(", which compiles up to {limit}");
    }
    let least = match release {
        Some(release) => format!("driver {} or newer", release.driver.branch()),
        None => "a newer driver".to_owned(),
    };
    let sm = gpu.sm();
    let remedy = format!("Upgrade to {least}, or use a build with sm_{sm} kernels");
    Words::new(message, remedy)
        .seen_as("the provided PTX was compiled with an unsupported toolchain")
}

fn compressed(package: &str, driver: &str) -> Words {
    let cuda = releases::ZSTD_SINCE;
    Words::new(
        format!("{package} has zstd-compressed kernels, which {driver} cannot unpack"),
        format!("Upgrade to a CUDA {cuda} driver, or build with --compress-mode=speed"),
    )
    .seen_as(INVALID_IMAGE)
}

fn concatenated(package: &str, driver: &str) -> Words {
    let cuda = releases::GROUPS_SINCE;
    Words::new(
        format!("{package} has concatenated kernels, which {driver} may pass over"),
        format!("Build without --concat, or use a CUDA {cuda} driver"),
    )
    .seen_as(NO_KERNEL_IMAGE)
}

/// "kernels for 7.0 to 12.0 and no PTX; 6.0 is too old for it"
fn inventory(kernels: &Kernels, gpu: Capability) -> String {
    let cubins = kernels.cubin_targets();
    let ptx = kernels.ptx_targets();
    let built: Vec<Capability> = cubins.union(&ptx).map(|it| it.capability()).collect();
    let is_too_old = built.iter().all(|&target| gpu < target);
    let is_too_new = built.iter().all(|&target| target < gpu);

    // Where the GPU lies among the targets, a range would hide the gap.
    let as_range = is_too_old || is_too_new;
    let cubin_names = spell(&cubins, as_range);
    let ptx_names = spell(&ptx, as_range);
    let has = if cubins.is_empty() {
        format!("only PTX for {ptx_names}")
    } else if ptx.is_empty() {
        format!("kernels for {cubin_names} and no PTX")
    } else {
        format!("kernels for {cubin_names} and PTX for {ptx_names}")
    };
    let relation = if is_too_old {
        "too old for it"
    } else if is_too_new {
        "too new for it"
    } else {
        "not among them"
    };
    format!("{has}; {gpu} is {relation}")
}

fn spell(targets: &BTreeSet<Target>, as_range: bool) -> String {
    let names: Vec<String> = targets
        .iter()
        .map(|target| format!("{}{}", target.capability(), target.suffix.letter()))
        .collect();
    match names.as_slice() {
        [first, _, .., last] if as_range => format!("{first} to {last}"),
        _ => text::list(&names),
    }
}

pub(super) fn compiler_too_new(
    package: &str,
    compiler: Compiler,
    version: CudaVersion,
    driver: &Driver,
) -> Words {
    let driver = describe(driver);
    let major = version.major;
    Words::new(
        format!("{compiler} {version} in {package} writes code that {driver} cannot load"),
        format!("Upgrade to a CUDA {major} driver, or use an older {compiler}"),
    )
    .seen_as(INVALID_IMAGE)
}

pub(super) fn gpu_unknown_to_compiler(
    package: &str,
    compiler: Compiler,
    version: CudaVersion,
    gpu: Capability,
) -> Words {
    let sm = gpu.sm();
    let message = format!(
        "{compiler} {version} in {package} does not know {gpu} GPUs, so compiling at run time fails or falls back"
    );
    let remedy = match gpus::architecture(gpu) {
        Some(known) if known.since > version => format!("Use {compiler} {} or newer", known.since),
        _ => format!("Use a release of {compiler} that supports sm_{sm}"),
    };
    let symptom = match compiler {
        Compiler::Ptxas => format!("Value 'sm_{sm}' is not defined for option 'gpu-name'"),
        Compiler::Nvrtc => "nvrtc: error: invalid value for --gpu-architecture (-arch)".to_owned(),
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
