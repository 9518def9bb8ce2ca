//! The roles of packages and directories, where structure does not show them.
//!
//! Sources: the packages' own files, as built by tests/corpus.

use cudafit_facts::{libraries, path};

/// Packages that are never what a workload is there to run.
const SUPPORT_PACKAGES: &[&str] = &[
    // NVIDIA's libraries and tools, on PyPI and in conda.
    "nvidia-*",
    "cuda-*",
    "cudatoolkit*",
    "cudnn*",
    "nccl*",
    "nsight-*",
    "nvtx",
    "tensorrt*",
    "cutensor*",
    "cusparselt",
    "gds-tools",
    // JIT compilers and bindings.
    "triton*",
    "pytorch-triton*",
    "torchtriton",
    "numba*",
    "pycuda",
    "pynvjitlink*",
    "ptxcompiler*",
    "cubinlinker*",
    "nvmath-python",
    // Plumbing with kernels of its own.
    "magma*",
    "libmagma*",
    "ucx*",
    "libucx*",
    "ucc",
    "openmpi",
    "mpich",
    "gloo",
    "nixl*",
    "gdrcopy",
    "ffmpeg",
];

/// The same for libraries that belong to no package, by stem.
const SUPPORT_LIBRARIES: &[&str] = &[
    "nvidia-*",
    "cudadebugger",
    "nvcuvid",
    "magma*",
    "ucc*",
    "ucp*",
    "uct*",
    "ucm*",
    "mpi*",
    "mca_*",
    "gloo*",
    "avfilter",
    "avcodec",
];

/// Libraries that their users call only on the GPUs that they support, or only on request.
const OPTIONAL_LIBRARIES: &[&str] = &[
    "cusparseLt",
    "nvshmem",
    "cufile",
    "cupti",
    "nvperf",
    "cudss",
];

/// Directories that hold a toolkit, profilers or communication stacks.
const TOOL_DIRS: &[&str] = &[
    "cuda",
    "cuda-*",
    "nvidia",
    "nvidia-*",
    "nsight*",
    "hpcx*",
    "amazon",
    "compute-sanitizer",
];

/// Directories that hold sample and test programs.
const SAMPLE_DIRS: &[&str] = &[
    "samples",
    "Samples",
    "cuda-samples*",
    "NVIDIA_CUDA-*",
    "demo_suite",
    "nccl-tests*",
    "tensorrt",
];

/// Parts of the paths of profilers, which bring CUDA libraries for their own use.
const PROFILER_PATHS: &[&str] = &["nsight"];

/// What tells the builds of one package apart, at the end of its name.
const VARIANT_PARTS: &[&str] = &["cpu", "cu1*", "cuda*", "gpu", "nightly"];

/// The directories in which a server keeps what it opens by path.
pub(crate) const PLUG_IN_DIRS: &[&str] = &["backends", "plugins"];

/// A final `*` in a pattern matches any ending.
pub(super) fn matches(patterns: &[&str], name: &str) -> bool {
    patterns.iter().any(|pattern| {
        pattern
            .strip_suffix('*')
            .map_or(*pattern == name, |prefix| name.starts_with(prefix))
    })
}

pub(crate) fn is_support_package(name: &str) -> bool {
    matches(SUPPORT_PACKAGES, name)
}

pub(crate) fn is_support_library(name: &str) -> bool {
    libraries::is_cuda(name)
        || libraries::is_driver(name)
        || (name.contains(".so") && matches(SUPPORT_LIBRARIES, libraries::stem(name)))
}

/// Only system locations count: an application may well have a `cuda` directory of its own.
pub(crate) fn is_in_toolkit(path: &str) -> bool {
    let below = ["/usr/local/", "/usr/lib/", "/opt/"]
        .iter()
        .filter_map(|system| path.strip_prefix(system));
    below
        .filter_map(|rest| rest.split_once('/'))
        .any(|(dir, _)| matches(TOOL_DIRS, dir))
}

pub(crate) fn is_sample(path: &str) -> bool {
    path::parent(path)
        .split('/')
        .any(|dir| matches(SAMPLE_DIRS, dir))
}

pub(crate) fn is_in_profiler(path: &str) -> bool {
    PROFILER_PATHS.iter().any(|part| path.contains(part))
}

/// Whether unrelated software puts its libraries in this directory.
pub(crate) fn is_shared_library_dir(dir: &str) -> bool {
    matches!(dir, "/usr/lib" | "/usr/lib64" | "/usr/local/lib") || dir.ends_with("-linux-gnu")
}

pub(crate) fn is_optional_library(name: &str) -> bool {
    OPTIONAL_LIBRARIES
        .iter()
        .any(|prefix| libraries::stem(name).starts_with(prefix))
}

/// `cupy` for `cupy-cuda12x`. Installing one build replaces another.
pub(crate) fn without_variant(mut name: &str) -> &str {
    while let Some((rest, last)) = name.rsplit_once('-')
        && matches(VARIANT_PARTS, last)
    {
        name = rest;
    }
    name
}
