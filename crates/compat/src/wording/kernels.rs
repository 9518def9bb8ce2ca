//! Words for device code that does not load.

use super::{
    Words, builds,
    drivers::{describe, or_node_for},
};
use crate::{
    Capability, CudaVersion, PtxVersion,
    cuda::{Driver, Kernels},
    issue::Subject,
    problem::KernelProblem,
    tables::releases,
};
use cudafit_facts::Target;
use cudafit_text as text;
use std::collections::BTreeSet;

const NO_KERNEL_IMAGE: &str = "no kernel image is available for execution on the device";
pub(super) const INVALID_IMAGE: &str = "device kernel image is invalid";
pub(super) const UNSUPPORTED_PTX: &str =
    "the provided PTX was compiled with an unsupported toolchain";

pub(super) fn kernels(
    problem: &KernelProblem,
    package: &str,
    subject: &Subject,
    gpu: Capability,
    driver: &Driver,
) -> Words {
    match problem {
        KernelProblem::NoneForGpu(kernels) => Words::new(
            format!("{package} has {}", inventory(kernels, gpu)),
            builds::with_kernels(subject, gpu, built_for(kernels).iter().all(|&it| it < gpu)),
        )
        .seen_as(NO_KERNEL_IMAGE),
        KernelProblem::CubinsRuledOut => {
            ruled_out(package, "PTX", gpu, "CUDA_FORCE_PTX_JIT").seen_as(NO_KERNEL_IMAGE)
        }
        KernelProblem::PtxRuledOut => ruled_out(package, "kernels", gpu, "CUDA_DISABLE_PTX_JIT")
            .seen_as("PTX JIT compilation was disabled"),
        KernelProblem::PtxTooNew { version, is_forced } => {
            let cause = format!("{}, and its PTX", why_ptx(package, gpu, *is_forced));
            ptx_too_new(
                &cause,
                *version,
                &format!(" or with sm_{} kernels", gpu.sm()),
                driver,
            )
        }
        KernelProblem::TextTooNew(version) => ptx_too_new(
            &format!("{package} holds PTX as text, and its version"),
            *version,
            "",
            driver,
        ),
        KernelProblem::PtxJit { is_forced } => {
            let cause = why_ptx(package, gpu, *is_forced);
            Words::new(
                format!("{cause}, so the driver compiles its PTX at start, which can take minutes"),
                builds::with_kernels(subject, gpu, true) + ", or keep CUDA_CACHE_PATH on a volume",
            )
        }
        KernelProblem::CubinTooNew { major } => cubin_too_new(package, *major, driver),
        KernelProblem::Compressed => compressed(package, driver),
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

fn ptx_too_new(cause: &str, version: PtxVersion, other_build: &str, driver: &Driver) -> Words {
    let release = releases::of_ptx(version);
    let mut message = format!("{cause} {version}");
    if let Some(release) = release {
        message += &format!(", from CUDA {},", release.cuda);
    }
    message += &format!(" is too new for {}", describe(driver));
    if let Some(limit) = driver.ptx {
        message += &format!(", which compiles up to {limit}");
    }
    let node = match release {
        Some(release) => or_node_for(release.cuda),
        None => String::new(),
    };
    let remedy = builds::no_newer_than(driver) + other_build + &node;
    Words::new(message, remedy).seen_as(UNSUPPORTED_PTX)
}

fn cubin_too_new(package: &str, major: u16, driver: &Driver) -> Words {
    Words::new(
        format!(
            "{package} has cubins from CUDA {major}, which {} may refuse",
            describe(driver)
        ),
        builds::for_driver(driver) + &or_node_for(CudaVersion::new(major, 0)),
    )
    .seen_as(INVALID_IMAGE)
}

fn compressed(package: &str, driver: &Driver) -> Words {
    let build = builds::no_newer_than(driver);
    Words::new(
        format!(
            "{package} has zstd-compressed kernels, which {} cannot unpack",
            describe(driver)
        ),
        format!(
            "{build} or with --compress-mode=speed{}",
            or_node_for(releases::ZSTD_SINCE)
        ),
    )
    .seen_as(INVALID_IMAGE)
}

fn concatenated(package: &str, driver: &str) -> Words {
    Words::new(
        format!("{package} has concatenated kernels, which {driver} may pass over"),
        format!(
            "Build without --concat{}",
            or_node_for(releases::GROUPS_SINCE)
        ),
    )
    .seen_as(NO_KERNEL_IMAGE)
}

fn built_for(kernels: &Kernels) -> Vec<Capability> {
    let targets = kernels
        .cubin_targets()
        .into_iter()
        .chain(kernels.ptx_targets());
    targets.map(Target::capability).collect()
}

/// "kernels for 7.0 to 12.0 and no PTX; 6.0 is too old for it"
fn inventory(kernels: &Kernels, gpu: Capability) -> String {
    let cubins = kernels.cubin_targets();
    let ptx = kernels.ptx_targets();
    let built = built_for(kernels);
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
